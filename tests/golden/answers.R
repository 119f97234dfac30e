# R's answers, in the shape of results.json, by the plainest route and none of regpipe's shortcuts.

# A column is recorded as one number: its sum, with a different weight for each row.
design_answer <- function(right) {
  data <- mixed[c("y", "x", "a", "f", "g")]
  if (!grepl("(^|[ (:])\\.([ )^:]|$)", right)) data <- mixed
  formula <- as.formula(paste("y ~", right))
  frame <- model.frame(formula, data, drop.unused.levels = TRUE, na.action = na.fail)
  matrix <- model.matrix(terms(frame), frame)
  if (ncol(matrix) > 24) stop("too wide for a small file")
  list(right = c(right), names = I(as.character(colnames(matrix))), sums = I(unname(colSums(matrix * sin(seq_len(nrow(matrix)))))))
}

evaluated <- function(text, data) eval(str2lang(text), data)

chosen_rows <- function(study) {
  data <- mixed
  for (name in names(study$derive)) data[[name]] <- evaluated(study$derive[[name]], data)
  if (!is.null(study$filter)) data <- data[which(evaluated(study$filter, data)), ]
  used <- unlist(lapply(study$models, function(m) all.vars(as.formula(m[[1]]))))
  data$.w <- if (is.null(study$weights)) 1 else evaluated(study$weights, data)
  data <- data[complete.cases(data[c(used, ".w")]), ]
  data <- data[data$.w > 0, ]
  new <- if (!is.null(study$predict)) do.call(rbind, lapply(study$predict, as.data.frame))
  for (name in c(study$center, study$standardize)) {
    centre <- mean(data[[name]])
    spread <- if (name %in% study$standardize) sd(data[[name]]) else 1
    data[[name]] <- (data[[name]] - centre) / spread
    if (!is.null(new)) new[[name]] <- (new[[name]] - centre) / spread
  }
  list(data = data, new = new)
}

fitted_model <- function(formula, model, study, data) {
  environment(formula) <- list2env(list(data = data))
  control <- glm.control(1e-14, 200)
  call <- if (!is.null(model$method)) {
    bquote(rlm(.(formula), .(data), weights = .w, maxit = 200))
  } else if (is.null(model$family)) {
    bquote(lm(.(formula), .(data), weights = .w))
  } else if (model$family == "negative_binomial") {
    bquote(glm.nb(.(formula), .(data), weights = .w, link = .(as.name(model$link)), control = .(glm.control(1e-12, 100))))
  } else {
    bquote(glm(.(formula), .(get(sub("gamma", "Gamma", model$family))(model$link)), .(data), weights = .w, control = .(control)))
  }
  if (is.null(study$weights)) call$weights <- NULL
  fit <- eval(call)
  if (isFALSE(fit$converged) || isTRUE(fit$boundary) || isTRUE(fit$theta > 1e3)) stop("no proper optimum")
  if (inherits(fit, "glm") && fit$family$family != "gaussian" && min(fitted(fit), abs(1 - fitted(fit))) < 1e-6) stop("at the edge")
  fit
}

rows_of <- function(...) {
  table <- data.frame(..., row.names = NULL)
  lapply(seq_len(nrow(table)), function(i) as.list(table[i, , drop = FALSE]))
}

coefficient_rows <- function(fit, errors) {
  estimate <- coef(fit)
  se <- estimate * NA
  se[!is.na(estimate)] <- sqrt(diag(if (is.null(errors)) vcov(fit, complete = FALSE) else sandwich::vcovHC(fit, toupper(errors))))
  df <- if (family(fit)$family %in% c("gaussian", "Gamma")) df.residual(fit) else Inf
  p <- 2 * pt(-abs(estimate / se), df)
  if (!inherits(fit, "glm") || !is.null(errors)) return(rows_of(term = names(estimate), estimate, se, p, ci_high = estimate + qt(0.975, df) * se))
  ends <- tryCatch(matrix(suppressMessages(confint(fit)), ncol = 2), error = function(e) matrix(NA, length(se), 2))
  rows_of(term = names(estimate), estimate, se, p, profile_low = ends[, 1], profile_high = ends[, 2])
}

test_rows <- function(table) {
  table <- table[!rownames(table) %in% c("Residuals", "NULL") & table$Df > 0, ]
  rows_of(term = rownames(table), df = table$Df, p = table[[grep("^Pr", names(table))]])
}

log_jacobian <- function(left, data) {
  left <- str2lang(gsub("\\bI\\(", "(", deparse1(left)))
  sum(log(abs(eval(D(left, intersect(all.vars(left), c("y", "share", "count"))), data) + 0 * data$y)))
}

# Duan's mean over every residual. NaN where a value has no inverse.
smeared <- function(fit, eta, data, w) {
  left <- deparse1(formula(fit)[[2]])
  bent <- !left %in% c("y", "share", "I(y/0.7)", "I(y - x)")
  each <- sapply(bent * residuals(fit), function(e) evaluated(inverses[[left]], c(list(v = eta + e), data)))
  drop(matrix(each, length(eta)) %*% w) / sum(w)
}

least_squares_answer <- function(fit, study, data, new) {
  left <- formula(fit)[[2]]
  y <- data[[intersect(all.vars(left), c("y", "share", "count"))]]
  w <- data$.w
  brief <- summary(fit)
  eta <- fitted(fit)
  hat <- hatvalues(fit)
  variance <- sum(w * (y - weighted.mean(y, w))^2) / (length(y) - 1)
  answer <- list(
    aic = AIC(fit) - 2 * log_jacobian(left, data), sigma = brief$sigma, r2 = brief$r.squared, adj_r2 = brief$adj.r.squared,
    f = brief$fstatistic[["value"]],
    adj_r2_original = 1 - sum(w * (y - smeared(fit, eta, data, w))^2) / df.residual(fit) / variance,
    loocv_rmse = if (max(hat) < 1 - 1e-8) sqrt(weighted.mean((y - smeared(fit, eta - hat / (1 - hat) * residuals(fit), data, w))^2, w)),
    diagnostics = if (is.null(study$weights) && max(hat) < 1 - 1e-8) list(shapiro_p = shapiro.test(residuals(fit))$p.value, max_cooks_distance = max(cooks.distance(fit)))
  )
  if (!is.null(new) && !anyNA(coef(fit)) && is.null(study$standard_errors)) {
    back <- function(v) eval(str2lang(inverses[[deparse1(left)]]), c(list(v = v), new))
    ci <- apply(predict(fit, new, interval = "confidence"), 2, back)
    pi <- apply(predict(fit, new, interval = "prediction", weights = 1), 2, back)
    if (!anyNA(pi)) answer$predictions <- rows_of(fit = ci[, 1], mean = smeared(fit, predict(fit, new), new, w), ci_low = pmin(ci[, 2], ci[, 3]), pi_high = pmax(pi[, 2], pi[, 3]))
  }
  answer
}

robust_answer <- function(fit, study, new) {
  se <- sqrt(diag(if (is.null(study$standard_errors)) vcov(fit) else sandwich::sandwich(fit)))
  answer <- list(status = "ranked", aic = NA, sigma = fit$s, coefficients = rows_of(term = names(coef(fit)), estimate = coef(fit), se))
  if (!is.null(new) && is.null(fit$offset)) answer$predictions <- rows_of(fit = predict(fit, new))
  answer
}

model_answer <- function(fit, study, data, new) {
  if (inherits(fit, "rlm")) return(robust_answer(fit, study, new))
  plain <- !inherits(fit, "glm")
  test <- if (family(fit)$family %in% c("gaussian", "Gamma")) "F" else "Chisq"
  answer <- list(
    status = "ranked", n = nobs(fit), k = attr(logLik(fit), "df"), aic_as_fitted = AIC(fit), bic_as_fitted = BIC(fit),
    coefficients = coefficient_rows(fit, study$standard_errors), anova = test_rows(anova(fit, test = test)), theta = fit$theta
  )
  if (length(labels(terms(fit))) > 1 && !anyNA(coef(fit)) && is.null(study$standard_errors) && attr(terms(fit), "intercept")) {
    answer$marginal <- test_rows(if (plain) car::Anova(fit) else car::Anova(fit, test.statistic = if (test == "F") "F" else "LR"))
  }
  if (plain) return(c(answer, least_squares_answer(fit, study, data, new)))
  answer$deviance <- deviance(fit)
  if (!is.null(new) && !anyNA(coef(fit))) answer$predictions <- rows_of(mean = predict(fit, new, type = "response"))
  answer
}

boxcox_answer <- function(formula, study, data) {
  fit_at <- function(power) fitted_model(update(formula, bquote(I((y^.(power) - 1) / .(power)) ~ .)), list(), study, data)
  height <- function(power) as.numeric(logLik(fit_at(power))) + (power - 1) * sum(log(data$y))
  best <- optimize(height, c(-2, 2), maximum = TRUE, tol = 1e-9)
  k <- fit_at(best$maximum)$rank + 2
  list(k = k, aic = 2 * k - 2 * best$objective, boxcox = list(lambda = best$maximum))
}

found <- function(fit) list(terms = I(labels(terms(fit))), aic_as_fitted = AIC(fit))

stepwise_answer <- function(formula, model, study, data) {
  lower <- reformulate(c("1", model$keep), formula[[2]], intercept = attr(terms(formula), "intercept") == 1)
  start <- if (!is.null(model$start)) update(formula, paste(".", model$start)) else if (model$direction == "forward") lower else formula
  penalty <- if (model$by == "bic") log(nrow(data)) else 2
  fit <- fitted_model(start, model, study, data)
  list(found(stepAIC(fit, list(lower = lower, upper = formula), direction = model$direction, k = penalty, trace = 0)))
}

# Fits every subset that holds the margins of its terms.
subsets_answer <- function(formula, model, study, data) {
  all <- labels(terms(formula))
  within <- attr(terms(formula), "factors") > 0
  inside <- crossprod(within) == colSums(within)
  choices <- as.matrix(expand.grid(rep(list(c(FALSE, TRUE)), length(all))))
  allowed <- apply(choices, 1, function(s) !any(inside[!s, s]) && all(model$keep %in% all[s]))
  fits <- apply(choices[allowed, , drop = FALSE], 1, simplify = FALSE, function(s) {
    fitted_model(reformulate(c("1", all[s]), formula[[2]], intercept = attr(terms(formula), "intercept") == 1), model, study, data)
  })
  values <- sapply(fits, if (model$by == "bic") BIC else AIC)
  best <- head(order(values), model$top + 1)
  if (any(diff(values[best]) < 1e-6)) stop("a tie")
  lapply(fits[head(best, model$top)], found)
}

study_answer <- function(study) {
  rows <- chosen_rows(study)
  answers <- fits <- list()
  for (name in names(study$models)) for (scale in if (is.null(study$responses)) "identity" else study$responses) {
    model <- study$models[[name]]
    formula <- as.formula(model[[1]])
    shape <- switch(scale, identity = , boxcox = "%s", inverse = "I(1/%s)", paste0(scale, "(%s)"))
    formula[[2]] <- str2lang(sprintf(shape, deparse1(formula[[2]])))
    end <- if (scale == "identity") "" else sprintf(" [%s]", scale)
    made <- switch(if (scale == "boxcox") scale else names(model)[1],
      boxcox = list(boxcox_answer(formula, study, rows$data)),
      stepwise = stepwise_answer(formula, model, study, rows$data),
      subsets = subsets_answer(formula, model, study, rows$data),
      formula = list(model_answer(fits[[paste0(name, end)]] <- fitted_model(formula, model, study, rows$data), study, rows$data, rows$new))
    )
    names(made) <- paste0(name, c("", paste0("-", seq_along(made))[-1]), end)
    answers <- c(answers, lapply(made, function(answer) Filter(Negate(is.null), answer)))
  }
  tests <- lapply(study$nested_tests, function(pair) {
    small <- fits[[pair[1]]]
    large <- fits[[pair[2]]]
    test <- if (family(large)$family %in% c("gaussian", "Gamma")) "F" else "Chisq"
    table <- if (is.null(study$standard_errors)) anova(small, large, test = test) else {
      lmtest::waldtest(small, large, vcov = sandwich::vcovHC(large, toupper(study$standard_errors)), test = test)
    }
    list(df = large$rank - small$rank, p = table[[grep("^Pr", names(table))]][2])
  })
  attr(study, "random") <- NULL
  list(study = study, rows_used = nrow(rows$data), models = answers, nested_tests = tests)
}
