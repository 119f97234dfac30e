# R's answers for the residuals and the checks. From the project's root:
#   Rscript tests/golden/diagnostics.R
library(splines)

read <- function(name) read.csv(sprintf("studies/data/%s.csv", name), stringsAsFactors = TRUE)

describe <- function(data, formula, weights = NULL) {
  d <- read(data)
  d$w <- if (is.null(weights)) 1 else d[[weights]]
  fit <- lm(as.formula(formula), d, weights = w)
  outlier <- car::outlierTest(fit, cutoff = Inf, n.max = 1)
  list(
    data = data, formula = formula, weights = weights,
    rstandard = unname(rstandard(fit)), rstudent = unname(rstudent(fit)),
    cooks = unname(cooks.distance(fit)), hat = unname(hatvalues(fit)),
    outlier_p = min(1, nobs(fit) * unname(outlier$p)),
    shapiro_p = shapiro.test(weighted.residuals(fit))$p.value,
    lowess = lowess(fitted(fit), weighted.residuals(fit))$y,
    quantiles = qnorm(ppoints(nobs(fit)))
  )
}

cars <- read("mtcars")
small <- lm(mpg ~ wt, cars, weights = hp)
groups <- lm(Sepal.Width ~ Species, read("iris"))
quine <- glm(Days ~ Eth + Age, poisson, read("quine"))
births <- glm(low ~ lwt + smoke, binomial, read("birthwt"))
yes <- births$y == 1
boston <- lm(medv ~ rm + lstat, read("boston"))

answers <- list(
  fits = list(
    describe("cars", "dist ~ speed"),
    describe("cars", "dist ~ 0 + I(speed^2)"),
    describe("airquality", "log(Ozone) ~ Solar.R + Temp * Wind"),
    describe("mtcars", "mpg ~ wt + factor(cyl)", "hp")
  ),
  groups_p = anova(small, update(small, . ~ . + factor(cyl)))$`Pr(>F)`[2],
  curve_share = 1 - sigma(update(boston, . ~ . + ns(rm, 3)))^2 / sigma(boston)^2,
  levene_p = car::leveneTest(rstandard(groups), read("iris")$Species)$`Pr(>F)`[1],
  durbin_watson_p = lmtest::dwtest(mpg ~ wt + hp, data = cars, exact = FALSE,
                                   alternative = "two.sided")$p.value,
  vif = as.list(car::vif(lm(mpg ~ wt + disp + hp, cars))),
  dispersion = sum(residuals(quine, "pearson")^2) / df.residual(quine),
  zeros = sum(dpois(0, fitted(quine))),
  auc = unname(wilcox.test(fitted(births)[yes], fitted(births)[!yes], exact = FALSE)$statistic) /
    (sum(yes) * sum(!yes))
)
jsonlite::write_json(answers, "tests/golden/diagnostics.json", auto_unbox = TRUE, digits = I(10),
                     null = "null")
