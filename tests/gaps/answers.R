# Writes answers.json: mice's pooling of the three completed data sets in completed.csv.
# Run it in this folder: Rscript answers.R
set.seed(1)
d <- read.csv("../../studies/data/birthwt.csv")[1:189 %% 2 == 0, c("low", "bwt", "age", "lwt", "smoke")]
d$lwt[sample(nrow(d), 30)] <- NA
imputed <- mice::mice(d, m = 3, printFlag = FALSE)
write.csv(mice::complete(imputed, "long")[c(".imp", names(d))], "completed.csv", row.names = FALSE)
pooled <- function(fits) {
  found <- mice::pool(fits)$pooled
  list(estimate = found$estimate, se = sqrt(found$t), df = found$df, fmi = found$fmi)
}
full <- with(imputed, lm(bwt ~ age + lwt + smoke))
answers <- list(
  gaussian = pooled(full),
  binomial = pooled(with(imputed, glm(low ~ age + lwt + smoke, binomial, control = list(epsilon = 1e-14)))),
  d1 = mice::D1(full, with(imputed, lm(bwt ~ age)))$result[1]
)
jsonlite::write_json(answers, "answers.json", digits = NA)
