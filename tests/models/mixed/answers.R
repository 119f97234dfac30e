# Writes unbalanced made-up data, and lme4's answers for it. Run from this folder: Rscript answers.R
# Needs lme4 and jsonlite.

library(lme4)
set.seed(11)
g <- rep(1:24, rpois(24, 7) + 1); n <- length(g); h <- sample(6, n, TRUE)
d <- data.frame(g = paste0("g", g), h, x = round(rnorm(n), 2), f = sample(c("a", "b"), n, TRUE),
                w = round(runif(n, 0.5, 3), 2), trials = sample(3:9, n, TRUE))
eta <- 0.4 + (0.5 + rnorm(24, 0, 0.4)[g]) * d$x + rnorm(24, 0, 0.8)[g] + rnorm(6, 0, 0.5)[h]
d$y <- round(5 + eta + rnorm(n, 0, 0.7), 3)
d$count <- rpois(n, exp(eta) * d$w)
d$yes <- rbinom(n, d$trials, plogis(eta))
write.csv(d, "data.csv", row.names = FALSE, quote = FALSE)

one <- function(formula, family = "gaussian", weights = NULL) {
  d$weights <- if (is.null(weights)) 1 else d[[weights]]
  fit <- if (family == "gaussian") {
    lmer(as.formula(formula), d, weights = weights, control = lmerControl(optimizer = "bobyqa"))
  } else {
    glmer(as.formula(formula), d, family, control = glmerControl("bobyqa", tolPwrss = 1e-13))
  }
  parts <- as.data.frame(VarCorr(fit))
  list(formula = formula, family = family, weights = weights, aic = AIC(refitML(fit)),
       estimates = I(unname(fixef(fit))), se = I(unname(sqrt(diag(as.matrix(vcov(fit)))))),
       sds = I(sort(parts$sdcor[is.na(parts$var2)])),
       correlations = I(parts$sdcor[!is.na(parts$var2)]), fitted = unname(fitted(fit))[1:5])
}
answers <- list(
  one("y ~ x + f + (1 | g)"),
  one("y ~ x + (x | g) + (1 | h)"),
  one("y ~ x + offset(w) + (x || g)", weights = "w"),
  one("y ~ x + (1 | g/f)"),
  one("y ~ 1 + (0 + x | g) + (1 | h)"),
  one("count ~ x + offset(log(w)) + (x | g) + (1 | h)", "poisson"),
  one("cbind(yes, trials - yes) ~ x + f + (1 | g) + (1 | h)", "binomial")
)
jsonlite::write_json(answers, "answers.json", digits = 10, auto_unbox = TRUE, null = "null")
