# Writes R's answers for test_against_r.py. Run from this folder: Rscript answers.R
# Needs MASS, car, sandwich and jsonlite.

suppressMessages({library(MASS); library(car); library(sandwich); library(splines)})
load <- function(name) read.csv(file.path("../../../studies/data", paste0(name, ".csv")), stringsAsFactors = TRUE)
air <- na.omit(load("airquality")); cars <- load("mtcars"); births <- load("birthwt")
quine <- load("quine"); boston <- load("boston"); iris <- load("iris")
tight <- glm.control(epsilon = 1e-13, maxit = 100)

rows <- function(fit, new) {
  model.matrix(delete.response(terms(fit)), model.frame(delete.response(terms(fit)), new, xlev = fit$xlevels))
}
quantile_of <- function(fit) {
  known <- inherits(fit, "glm") && !family(fit)$family %in% c("Gamma", "gaussian")
  if (known) qnorm(0.975) else qt(0.975, fit$df.residual)
}
# The second row of `new` against the first, on the scale of the coefficients.
contrast <- function(fit, new, back = identity, V = vcov(fit)) {
  d <- diff(rows(fit, new))
  wald <- c(d %*% coef(fit)) + c(0, -1, 1) * quantile_of(fit) * c(sqrt(d %*% V %*% t(d)))
  back(if (inherits(fit, "glm")) profiled(fit, c(d), wald) else wald)
}
# Moves the ends to where the deviance, with the contrast `d` held, has risen by the quantile squared.
profiled <- function(fit, d, wald) {
  X <- model.matrix(fit)
  excess <- function(value) {
    held <- glm.fit(X %*% Null(d), fit$y, offset = c(X %*% d) * value / sum(d^2), family = family(fit), control = tight)
    held$deviance - deviance(fit) - quantile_of(fit)^2
  }
  c(wald[1], sapply(wald[2:3], function(end) uniroot(excess, sort(c(wald[1], 2 * end - wald[1])), tol = 1e-10)$root))
}
# The same for two predictions. `back` is a format that takes the linear predictor to the response.
predicted <- function(fit, new, back) {
  X <- rows(fit, new); b <- setNames(coef(fit), paste0("b", seq_along(coef(fit))))
  eta <- apply(X, 1, function(x) paste(sprintf("%.17g * %s", x, names(b)), collapse = " + "))
  found <- deltaMethod(b, paste(sprintf(back, eta[2]), "-", sprintf(back, eta[1])), unname(vcov(fit)))
  found$Estimate + c(0, -1, 1) * quantile_of(fit) * found$SE
}

crossed <- lm(log(Ozone) ~ Temp * Wind, air)
weighted <- lm(mpg ~ disp * factor(am), cars, weights = wt)
counts <- glm.nb(Days ~ Sex * Age, quine, control = tight)
lines <- lm(Sepal.Width ~ 0 + Species / Petal.Width, iris)
marginal <- Anova(lm(mpg ~ disp * factor(am) + wt, cars))
answers <- list(
  interaction = contrast(crossed, data.frame(Temp = 79:80, Wind = 5.7), exp),
  regrouped = unname(coef(crossed)[c("Temp", "Temp:Wind")]),
  interaction_p = coef(summary(crossed))["Temp:Wind", 4],
  elasticity = contrast(lm(log10(medv) ~ log2(lstat), boston), data.frame(lstat = c(10, 11)), function(v) 10^v),
  spline = contrast(lm(medv ~ ns(lstat, 3) + rm, boston), data.frame(lstat = c(11, 23), rm = 6)),
  robust = contrast(weighted, data.frame(disp = c(0, 100), am = 1), V = vcovHC(weighted, "HC3")),
  robust_p = linearHypothesis(weighted, "disp:factor(am)1", vcov. = vcovHC(weighted, "HC3"))[2, "Pr(>F)"],
  odds = contrast(glm(low ~ lwt + smoke, binomial, births, control = tight), data.frame(lwt = c(120, 130), smoke = 0), exp),
  rate = contrast(counts, data.frame(Sex = "M", Age = c("F0", "F3")), exp),
  rate_p = linearHypothesis(counts, paste0("SexM:AgeF", 1:3))[2, "Pr(>Chisq)"],
  probit = predicted(glm(low ~ lwt + smoke, binomial("probit"), births, control = tight), data.frame(lwt = 121, smoke = 0:1), "pnorm(%s)"),
  shifted_log = predicted(lm(log1p(Ozone) ~ Wind, air), data.frame(Wind = c(5.7, 14.9)), "exp(%s)"),
  inverse = predicted(glm(Ozone ~ Wind, Gamma, air, control = tight), data.frame(Wind = c(5.7, 14.9)), "1 / (%s)"),
  lines = unname(cbind(coef(lines), confint(lines))),
  pooled = contrast(lm(Sepal.Width ~ Petal.Width, iris), data.frame(Petal.Width = 0:1)),
  within = contrast(lm(Sepal.Width ~ Petal.Width + Species, iris), data.frame(Petal.Width = 0:1, Species = "setosa")),
  standardised = unname(coef(lm(scale(log(Ozone)) ~ scale(Temp) + scale(log(Wind)), air))[-1]),
  marginal = unname(as.matrix(marginal[1:4, c("Sum Sq", "F value", "Pr(>F)")])),
  bands = unname(cbind(
    exp(predict(crossed, data.frame(Temp = c(60, 90), Wind = 9.7), interval = "confidence")),
    exp(predict(crossed, data.frame(Temp = c(60, 90), Wind = 9.7), interval = "prediction"))[, -1]
  ))
)
jsonlite::write_json(answers, "answers.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
