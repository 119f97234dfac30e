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

declared <- data.frame(
  y = c(2.1, 3.4, 1.2, 5.5, 4.1, 7.9),
  code = labelled_spss(c(1, 97, 3, 98, 2, 1), c(Refused = 97), na_values = c(97, 98)),
  band = labelled_spss(c(1, 2, -5, 1, -1, 2), c(No = 1, Yes = 2), na_range = c(-Inf, -1)),
  word = labelled_spss(c("a", "z", "b", "a", "b", "z"), na_values = "z"),
  added = addNA(factor(c("a", "b", NA, "a", "b", NA))),
  region = c("NA", "EU", NA, "NA", "EU", "EU"),
  digits = as.character(c(1, 2.5, NA, 1e5, 1 / 3, 1)),
  whole = as.character(c(1L, NA, 100000L, 1L, 2L, 3L)),
  falling = 6:1,
  clock = hms::hms(c(0, 30600, NA, 90000, 1.5, 60))
)
g <- factor(rep(c("a", "b", "c"), 2))
for (how in c("sum", "helmert", "SAS", "poly", "treatment", "own")) {
  declared[[how]] <- `attr<-`(g, "contrasts", paste0("contr.", how))
}
declared$planned <- C(g, cbind(first = c(2, -1, -1), rest = c(0, 1, -1)))
declared$single <- C(g, contr.helmert(3), how.many = 1)
saveRDS(declared, "declared.rds", compress = FALSE)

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

# A few bytes that describe very many rows.
vast <- function(x, n) structure(list(x = x), class = "data.frame", row.names = c(NA, -n))
saveRDS(vast(1:2e9, 2000000000L), "vast_sequence.rds")
saveRDS(vast(as.character(1:1e6), 1000000L), "vast_text.rds")
saveRDS(vast(1, 2000000000L), "vast_rows.rds")
