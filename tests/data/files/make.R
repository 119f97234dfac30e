# Makes the files in this folder: Rscript tests/data/files/make.R
library(haven)
setwd("tests/data/files")

trial <- data.frame(
  y = c(1.5, NA, 3.25, 4),
  count = c(1L, 2L, NA, 4L),
  dose = factor(c("low", "high", NA, "mid"), c("low", "mid", "high")),
  grade = factor(c("b", "a", "b", "a"), c("b", "a"), ordered = TRUE),
  site = c("Zürich", NA, iconv("Åre", "UTF-8", "latin1"), "Zürich"),
  ok = c(TRUE, FALSE, NA, TRUE),
  day = as.Date(c("2024-01-05", NA, "1969-12-31", "2024-02-29")),
  at = as.POSIXct("2024-01-05 06:00:00", tz = "UTC") + 0:3 * 3600,
  sequence = 1:4,
  row.names = c("w", "x", "y", "z")
)
attr(trial$y, "label") <- "Yield"
trial$sex <- labelled(c(2, 1, 2, 1), c(Male = 1, Female = 2))
saveRDS(trial, "trial.rds")

awkward <- data.frame(y = c(1, 2, 3))
awkward$nested <- list(1, 2:3, "a")
awkward$scaled <- scale(c(1, 2, 3))
helper <- compiler::cmpfun(function(x) x + 1)
fit <- lm(y ~ 1, awkward[1])
save(helper, fit, awkward, file = "workspace.RData", compress = "xz")
save(trial, awkward, file = "two.RData")
saveRDS(1:3, "vector.rds")

survey <- data.frame(
  y = labelled(c(1.5, NA, 3.25, 4), label = "Yield"),
  sex = labelled(c(2, 1, 2, 1), c(Male = 1, Female = 2)),
  age = labelled(c(30, 41, 98, 52), c(Refused = 98)),
  site = c("Zürich", "", "Åre", "Zürich"),
  day = trial$day
)
write_dta(survey, "survey.dta")
write_sav(survey, "survey.sav")
write_xpt(survey[c("y", "day")], "survey.xpt")
suppressWarnings(write_sas(survey[c("y", "day")], "survey.sas7bdat"))
