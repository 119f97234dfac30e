# Writes R's answers for test_sandwiches.py. Run from this folder: Rscript answers.R
# Needs sandwich and jsonlite.

library(sandwich)
air <- na.omit(read.csv("../../../studies/data/airquality.csv"))
line <- lm(Ozone ~ Temp + Wind, air)
weighted <- lm(Ozone ~ Temp + Wind, air, weights = Solar.R)
counts <- glm(Ozone ~ Temp + Wind, poisson, air, control = glm.control(epsilon = 1e-13))
se <- function(covariance) unname(sqrt(diag(covariance)))

answers <- list(
  month = se(vcovCL(line, cluster = ~Month)),
  weighted = se(vcovCL(weighted, cluster = ~Month)),
  counts = se(vcovCL(counts, cluster = ~Month)),
  two_way = se(vcovCL(line, cluster = ~ Month + Day, fix = TRUE)),
  lags = se(NeweyWest(line, lag = 3, prewhite = FALSE)),
  rule_of_thumb = se(NeweyWest(counts, lag = 4, prewhite = FALSE)),
  panel = se(vcovPL(line, cluster = ~Month, order.by = ~Day, lag = 2, adjust = FALSE)),
  reduced_bias = se(vcovCL(line, cluster = ~Month, type = "HC2"))
)
jsonlite::write_json(answers, "answers.json", digits = NA, pretty = TRUE)
