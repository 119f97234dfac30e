# Draws ordinal and zero-inflated cases, and writes what polr() and zeroinfl() make of them.
# Rscript answers.R [cases of each kind] [file] [sizes ...]
given <- commandArgs(TRUE)
count <- if (length(given) > 0) as.integer(given[1]) else 8
file <- if (length(given) > 1) given[2] else "answers.json"
sizes <- if (length(given) > 2) as.integer(given[-(1:2)]) else c(90, 120)
set.seed(16)
pick <- function(x) x[[sample(length(x), 1)]]
rights <- c("x", "x + g", "x * g", "poly(x, 2) + z", "g + offset(log(t))", "log(t) + z + g", "1")

draw <- function(n) data.frame(
  x = round(rnorm(n), 2), z = round(runif(n, 0, 10), 1), g = sample(letters[1:3], n, TRUE),
  t = round(runif(n, 0.5, 3), 1), w = sample(3, n, TRUE), site = sample(15, n, TRUE)
)

answer <- function(data, model, weighted, fit, mean, more) list(
  data = data, model = model, weighted = weighted, log_likelihood = as.numeric(logLik(fit)),
  k = attr(logLik(fit), "df"), se = unname(sqrt(diag(vcov(fit)))), mean = unname(mean[1:5]),
  estimates = unname(c(coef(fit), fit$zeta)), more = more
)

ordinal <- function(i) {
  data <- draw(pick(sizes))
  latent <- with(data, runif(1, 0, 1.5) * x + 0.7 * (g == "b") + rlogis(nrow(data)))
  levels <- pick(3:7)
  data$y <- findInterval(latent, quantile(latent, prop.table(runif(levels, 1, 4)) |> cumsum())[-levels]) + 1
  right <- rights[i %% 7 + 1]
  link <- c("logit", "probit", "cloglog")[i %% 3 + 1]
  data$used <- if (i %% 2) data$w else 1
  fit <- do.call(MASS::polr, list(
    as.formula(paste("factor(y) ~", right)), data, data$used, Hess = TRUE,
    method = sub("logit", "logistic", link), control = list(reltol = 1e-14, maxit = 1000)
  ))
  model <- list(formula = paste("y ~", right), family = "ordinal", link = link)
  # sandwich's scores for polr() leave out an offset.
  clustered <- if (i %% 2 || right %in% c("1", rights[5])) NULL else
    unname(sqrt(diag(sandwich::vcovCL(fit, cluster = data$site))))
  answer(data[names(data) != "used"], model, i %% 2 == 1, fit, drop(fitted(fit) %*% seq_len(levels)), list(clustered = clustered))
}

inflated <- function(i) {
  data <- draw(pick(sizes))
  n <- nrow(data)
  mu <- with(data, exp(runif(1, 0.5, 2.5) + 0.4 * x - 0.3 * (g == "b")))
  is_wide <- i %% 3 > 0
  counts <- if (is_wide) rnbinom(n, runif(1, 1, 5), mu = mu) else rpois(n, mu)
  data$y <- counts * (runif(n) > plogis(runif(1, -2, 0) + 0.15 * data$z))
  right <- rights[i %% 7 + 1]
  zero <- c("1", "z", "x + g", "z + offset(log(t))")[i %% 4 + 1]
  data$used <- if (i %% 2) data$w else 1
  # Rows are repeated, since zeroinfl() leaves the weights out of its gradient for theta.
  rows <- rep(seq_len(n), data$used)
  fit <- do.call(pscl::zeroinfl, list(
    as.formula(paste("y ~", right, "|", zero)), data, subset = rows,
    dist = if (is_wide) "negbin" else "poisson", reltol = 1e-14
  ))
  model <- list(
    formula = paste("y ~", right), family = if (is_wide) "negative_binomial" else "poisson",
    zero_inflation = paste("~", zero)
  )
  clustered <- if (i %% 2 || is_wide) NULL else
    unname(sqrt(diag(sandwich::vcovCL(fit, cluster = data$site))))
  answer(data[names(data) != "used"], model, i %% 2 == 1, fit, fitted(fit)[!duplicated(rows)], list(theta = fit$theta, clustered = clustered))
}

attempt <- function(i, kind) tryCatch(suppressWarnings(kind(i)), error = function(e) NULL)
cases <- c(lapply(seq_len(count), attempt, ordinal), lapply(seq_len(count), attempt, inflated))
cases <- Filter(Negate(is.null), cases)
lines <- sapply(cases, jsonlite::toJSON, dataframe = "columns", auto_unbox = TRUE, digits = 9, null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), file)
