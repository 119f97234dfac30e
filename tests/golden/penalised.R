# Writes glmnet's answers on random problems, for tests/models/test_penalised.py.
#
#     Rscript penalised.R [FILE [CASES [SEED]]]
#
# The defaults write the committed cases. For a wider trial, write more to another file and name it
# in the variable GLMNET_CASES when running that test.
library(glmnet)
given <- c(commandArgs(TRUE), NA, NA, NA)
or <- function(value, default) if (is.na(value)) default else value
set.seed(as.integer(or(given[3], 1)))

draw <- function(number) {
  family <- c("gaussian", "binomial", "poisson")[number %% 3 + 1]
  alpha <- c(1, 0, 0.3)[number %/% 3 %% 3 + 1]
  wide <- number %% 4 == 0
  n <- if (wide) 30 else sample(c(60, 90), 1)
  p <- if (wide) 36 else sample(2:6, 1)
  z <- matrix(rnorm(n * p), n) + runif(1, 0, 2) * rnorm(n)
  units <- 10^sample(-2:3, p, TRUE)
  data <- data.frame(signif(t((t(z) + sample(0:3, p, TRUE)) * units), 3))
  data$g <- sample(rep_len(letters[1:3], n))
  terms <- c(names(data), if (runif(1) < 0.3) "X1:g", if (runif(1) < 0.4) "offset(o)")
  data$o <- round(rnorm(n, 0, 0.3), 2)
  eta <- drop(scale(z[, 1] - z[, 2] / 2)) * 0.8 + (data$g == "b") / 2
  data$y <- switch(family,
    gaussian = round(20 + 7 * (eta + rnorm(n)), 1),
    binomial = rbinom(n, 1, plogis(eta)), poisson = rpois(n, exp(1 + eta))
  )
  data$w <- if (runif(1) < 0.5) 1 else sample(1:4, n, TRUE)
  data$fold <- sample(rep_len(1:10, n))
  formula <- paste("y ~", paste(c(if (runif(1) < 0.2) "0", terms), collapse = " + "))
  frame <- model.frame(as.formula(formula), data)
  x <- model.matrix(as.formula(formula), frame)
  intercept <- colnames(x)[1] == "(Intercept)"
  fit <- function(by, ...) by(
    if (intercept) x[, -1] else x, data$y, family = family, alpha = alpha, weights = data$w,
    offset = model.offset(frame), intercept = intercept,
    control = list(thresh = 1e-16, maxit = 1e7, epsnr = 1e-12, mxitnr = 200), ...
  )
  lambdas <- fit(glmnet)$lambda
  lambdas <- lambdas[seq_len(min(length(lambdas), if (wide) 70 else 100))]
  chosen <- sample(3:length(lambdas), 1)
  estimates <- coef(fit(glmnet, lambda = lambdas[1:chosen]))[, chosen]
  shown <- seq(1, min(length(lambdas), 41), by = if (wide) 8 else 4)
  curve <- fit(cv.glmnet, lambda = lambdas[shown], foldid = data$fold)
  list(
    data = data, formula = formula, family = family, alpha = alpha, lambda = lambdas[chosen],
    estimates = as.list(estimates[colnames(x)]),
    curve = list(lambdas = curve$lambda, loss = curve$cvm, se = curve$cvsd)
  )
}

cases <- lapply(seq_len(as.integer(or(given[2], 18))), function(i) suppressWarnings(draw(i)))
jsonlite::write_json(cases, or(given[1], "penalised.json"), dataframe = "columns", auto_unbox = TRUE, digits = I(10))
