# Writes answers.json. Run it from the project's folder; it needs MuMIn, sandwich and jsonlite.
d <- read.csv("studies/data/birthwt.csv")
smd <- function(x, g) mean(combn(split(x, g), 2, function(s)
  abs(mean(s[[1]]) - mean(s[[2]])) / sqrt((var(s[[1]]) + var(s[[2]])) / 2)))
shares_smd <- function(x, g) mean(combn(split(factor(x), g), 2, function(s) {
  p <- lapply(s, function(v) as.vector(prop.table(table(v)))[-1])
  S <- Reduce(`+`, lapply(p, function(q) diag(q, length(q)) - outer(q, q))) / 2
  sqrt(mahalanobis(p[[1]], p[[2]], MASS::ginv(S), inverted = TRUE))
}))
table1 <- function(g) list(
  p = c(oneway.test(d$age ~ g)$p.value, kruskal.test(d$lwt, g)$p.value,
        chisq.test(d$smoke, g, correct = FALSE)$p.value, fisher.test(d$ht, g)$p.value,
        fisher.test(d$ptl, g)$p.value),
  smd = c(smd(d$age, g), smd(d$lwt, g), sapply(d[c("smoke", "ht", "ptl")], shares_smd, g)),
  sd = as.vector(tapply(d$age, g, sd)), q1 = as.vector(tapply(d$lwt, g, quantile, 0.25)))
full <- glm(low ~ smoke + lwt + factor(race), binomial, d, na.action = na.fail)
crude <- glm(low ~ smoke, binomial, d)
rows <- function(s) list(k = s$df, log_likelihood = s$logLik, aicc = s$AICc, delta = s$delta,
                         weight = as.numeric(s$weight))
writeLines(jsonlite::toJSON(digits = 12, list(
  low = table1(d$low), race = table1(d$race),
  ratios = unname(exp(cbind(coef(full), confint(full)))[-1, ]),
  hc3 = unname(sqrt(diag(sandwich::vcovHC(lm(bwt ~ smoke + lwt, d))))),
  model_sel = rows(MuMIn::model.sel(crude, full)), dredge = rows(MuMIn::dredge(full))
)), "tests/report/paper/answers.json")
