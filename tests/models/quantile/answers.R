# Writes answers.json: seeded data, with what rq() and rlm() make of it. Run it in this folder.
# Arguments, for a longer fuzz: the number of cases, the most rows, and the file to write.
given <- c(commandArgs(TRUE), c("24", "60", "answers.json")[seq_len(3) > length(commandArgs(TRUE))])
set.seed(16)
formulas <- c("y ~ x", "y ~ x + z + g", "y ~ x * g", "y ~ g", "y ~ 0 + x + z", "log(y) ~ poly(x, 2)")

case <- function(i) {
  n <- sample(35:as.integer(given[2]), 1)
  data <- data.frame(
    x = signif(rexp(n) * 10^sample(-2:3, 1), 6), z = round(rnorm(n, 2000, 5), 3),
    g = rep_len(c("a", "b", "c"), n), w = if (i %% 5 < 2) round(runif(n, 0.2, 3), 3) else 1
  )
  spread <- 1 + data$x / mean(data$x)
  data$y <- round(abs(40 + 3 * spread + spread * rt(n, 3)) + 1, if (i %% 4) 5 else 0)
  formula <- formulas[i %% length(formulas) + 1]
  tau <- sample(c(0.15, 0.25, 0.5, 0.5, 0.8), 1)
  fit <- suppressWarnings(quantreg::rq(as.formula(formula), tau, data, weights = w))
  nid <- tryCatch(suppressWarnings(summary(fit, se = "nid"))$coefficients[, 2], error = function(e) NULL)
  huber <- MASS::rlm(as.formula(formula), data, weights = w, maxit = 1000)
  list(
    data = data, formula = formula, tau = tau,
    rq = list(estimate = I(unname(coef(fit))), se = I(unname(nid)), loss = sum(data$w * resid(fit) * (tau - (resid(fit) < 0)))),
    rlm = list(estimate = I(unname(coef(huber))), se = I(unname(sqrt(diag(vcov(huber))))), weight = round(huber$w, 4))
  )
}
cases <- suppressWarnings(lapply(seq_len(as.integer(given[1])), case))
jsonlite::write_json(cases, given[3], dataframe = "columns", auto_unbox = TRUE, digits = 11)
