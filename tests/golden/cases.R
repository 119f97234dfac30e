# The formulas and studies that R is asked about: chosen ones first, then makers of random ones.

designs <- c(
  "1", "0", "-1 + 1", "1 - 1", "x - 0", "0 + x + 1", "x - (a - 1)", "+x", "-x + a", "1:x", "x:1", "1 * x", "x * 1", "x/1", "x %in% 1",
  "(x + 0):a", "(1 + x)^2", ".", ".^2", ". - a + I(a^2)", "log(x) + .", ". * x", "x:.", "0 + .", "(. - g)^3", "y + x", "x^2",
  "f/x", "f/g/x", "(f + g)/x", "x %in% f + g %in% f", "f:g", "0 + f:g", "f * h", "0 + x + f + g", "0 + x:f + g:h", "0 + x + x:f + a:g",
  "a:b + a:f", "x:f + x:g", "b:a + a + b", "flag", "0 + flag", "flag:x", "flag * f", "I(x > 100)", "odd", "factor(big)",
  "x + offset(a)", "x * offset(a)", "offset(a) + offset(log(x))", "`body mass` + log(`body mass`) + größe",
  "I(x^2) + I(x**3) + I(-x^2) + I(2^-a) + I(k^-1) + I(-2 * x) + I((-2)^k)", "I(x %% 2) + I(-k %% 3) + I(x %/% 2) + I(a %/% -0.5)",
  "I(x * 1e5) + I(x * 100000) + I(x * 10000) + I(x / 1e-4) + I(x * 0.001) + I(x * 123456789012) + I(x * 2L) + I(x * .5) + I(x * 1.50) + I(x * 1e15)",
  "I(x > 3 & a < 0) + I(x > 3 | !flag) + I(!x > 3) + I(k != 2) + I(k %in% c(1, 3)) + I(k %in% 2:4) + xor(flag, a > 0)",
  "I(f == 'p') + I(f != \"Q\") + I(f %in% c('p', 'r')) + I(k == '2') + I(flag == TRUE) + I(flag + 1) + I((x > 5) * (x - 5))", "x > 5", "!flag",
  "log(x) + log(x, 2) + log(x, base = 3) + log(base = 10, x) + log2(x) + log10(x) + log1p(x) + floor(log(big / 100, 10))",
  "exp(a) + expm1(a) + sqrt(x) + abs(a) + sign(a) + floor(a) + ceiling(a) + trunc(a)",
  "sin(2 * pi * x) + cos(x) + tan(a) + asin(share) + acos(share) + atan(a) + atan2(a, b)", "sinh(a) + cosh(a) + tanh(a) + asinh(a) + acosh(x + 1) + atanh(share)",
  "qlogis(share) + plogis(a) + qnorm(share) + pnorm(a) + lgamma(x) + factorial(k)",
  "round(x) + round(x, 1) + round(a, digits = 2) + round(y, -1) + signif(y, 2) + signif(a, 1) + round(k / 2)",
  "pmin(x, 5) + pmax(x - 5, 0) + pmax(a, b, 0) + ifelse(a > 0, x, -x) + ifelse(flag, 1, 0)", "ifelse(x > 5, 'high', ifelse(x > 2, 'Mid', 'low'))",
  "ifelse(f == 'p', 'other', f)", "ifelse(is.na(gappy), 0, gappy) + is.na(gappy)", "as.numeric(flag) + as.integer(x) + as.numeric(factor(f)) + as.logical(k - 1)",
  "as.numeric(as.character(factor(big)))", "as.character(k * 5)",
  "I(x - mean(x)) + I(x / sd(x)) + I(x > median(x)) + I(x - min(x)) + I(x / max(x)) + I(x / sum(x)) + I(x / var(x)) + I(x / IQR(x)) + I(x / mad(x))",
  "I(x - mean(gappy, na.rm = TRUE)) + I(x > quantile(x, 0.3)) + I(x - weighted.mean(x, w)) + I(x / length(x)) + I(x / diff(range(x))) + I(x / max(a, b, 2)) + I(x - mean(x, trim = 0.1))",
  "scale(x) + scale(a, scale = FALSE) + scale(y + 1, center = FALSE) + scale(b, 1, 2) + I(scale(x)^2) + scale(flag)", "scale(x) * scale(a)",
  "poly(x, 1)", "poly(x, 4)", "poly(x, degree = 2, raw = TRUE)", "poly(x, 3, raw = T) * g", "poly(log(x), 2):f", "poly(x, deg = 2):poly(a, 2)",
  "poly(x, a, degree = 2)", "poly(x, a, b, degree = 2, raw = TRUE)", "polym(x, a, degree = 3)", "poly(x, 2, simple = TRUE)",
  "ns(x)", "ns(x, 3)", "ns(x, df = 4) * g", "ns(x, knots = c(3, 6))", "ns(x, 3, intercept = TRUE)", "ns(x, 3, Boundary.knots = c(2, 8))", "ns(pmax(x, 4), 4)",
  "ns(x, knots = quantile(x, c(0.25, 0.75)))", "splines::ns(x, 2)", "bs(x)", "bs(x, df = 6)", "bs(x, knots = 5, degree = 1)", "bs(x, degree = 2, df = 4, intercept = TRUE)",
  "bs(x, knots = c(6, 3, 3))", "bs(x, df = 5, Boundary.knots = c(2, 8))", "bs(k, df = 7)",
  "factor(k)", "as.factor(k) * x", "factor(k / 3)", "factor(flag)", "factor(k, levels = 5:1)", "factor(k, labels = c('a', 'b', 'b', 'c', 'c'))", "factor(k, labels = 'L')",
  "factor(f, levels = c('r', 'unused', 'p', 'Q'))", "factor(g, c('yes', 'no'), c('Y', 'N'))", "relevel(factor(f), 'r')", "relevel(factor(k), ref = 3)", "relevel(factor(k), ref = '4')",
  "ordered(k)", "factor(f, ordered = TRUE) * x", "0 + ordered(f) + ordered(g)", "as.ordered(round(x))", "I(ordered(k) > 2)", "I(ordered(f) >= 'Q')", "droplevels(factor(f))",
  "interaction(f, g)", "interaction(f, h, sep = '_')", "interaction(flag, k > 2, g, drop = TRUE)", "paste(f, g)", "paste0(g, k)",
  "cut(x, 3)", "cut(a, breaks = 4, dig.lab = 2)", "cut(x, c(0, 3, 6, Inf))", "cut(a, c(-Inf, 0, Inf), right = FALSE)", "cut(k, c(1, 3, 5), include.lowest = TRUE)",
  "cut(k, c(1, 3, 5), right = FALSE, include.lowest = TRUE)", "cut(x, quantile(x), include.lowest = TRUE)", "cut(x, seq(0, 10, 2.5))", "cut(x, seq(0, 10, length.out = 4))",
  "cut(x, seq(0, by = 3, length.out = 4))", "cut(x, 3, labels = c('lo', 'mid', 'hi'))", "cut(x, 3, labels = FALSE)", "cut(x, 3, ordered_result = TRUE)", "cut(x * 1000, 3)",
  "cut(x + 1000, 3)", "cut(x, c(0, 5, 10, 20))", "cut(k, 4)", "cut(x, quantile(x, 0:3 / 3, names = FALSE), include.lowest = TRUE)", "findInterval(x, c(3, 6))"
)

# Each left side's inverse at v. It is NaN where no response gives v.
inverses <- c(
  "y" = "v", "log(y)" = "exp(v)", "sqrt(y)" = "v^2", "I(1/y)" = "ifelse(v > 0, 1 / v, NaN)", "log1p(y)" = "expm1(v)",
  "log10(y)" = "10^v", "log2(y + 3)" = "2^v - 3", "I(y/0.7)" = "v * 0.7", "log(y/x)" = "exp(v) * x", "I(y - x)" = "v + x",
  "I(-1/sqrt(y))" = "ifelse(v < 0, 1 / v^2, NaN)", "I(y^(1/3))" = "ifelse(v > 0, v^3, NaN)", "I(y^2)" = "sqrt(v)",
  "I(100 * log(y))" = "exp(v / 100)", "I(x/y)" = "ifelse(v > 0, x / v, NaN)", "sqrt(y + 0.5)" = "v^2 - 0.5", "log(log(y))" = "exp(exp(v))",
  "share" = "v", "log(share/(1 - share))" = "plogis(v)", "asin(sqrt(share))" = "ifelse(v > 0 & v < pi / 2, sin(v)^2, NaN)"
)

pick <- function(...) sample(list(...), 1)[[1]]
model <- function(formula, ...) list(formula = formula, ...)
named <- function(models) setNames(models, paste0("m", seq_along(models)))
formulas <- function(...) named(lapply(c(...), model))
new_rows <- list(
  list(x = 2.5, a = 0.3, b = -1, k = 2, f = "p", g = "no", h = "u", flag = TRUE, gappy = 5, patchy = "left", trials = 5),
  list(x = 9.5, a = -1, b = 0.5, k = 4, f = "Q", g = "yes", h = "v", flag = FALSE, gappy = 4, patchy = "right", trials = 9)
)
links <- list(
  gaussian = c("log", "inverse"), gamma = c("inverse", "log", "identity"), poisson = c("log", "identity", "sqrt"),
  negative_binomial = c("log", "identity", "sqrt"), binomial = c("logit", "probit", "cloglog", "log")
)
lefts <- c(gaussian = "y", gamma = "y", poisson = "count", negative_binomial = "count", binomial = "cbind(hits, trials - hits)")
glm_pair <- function(family, link, left, right, ...) {
  if (link == "identity" && left == "count") left <- "I(count + 2)" # Keeps every mean well above 0.
  models <- lapply(paste(left, "~", c("x", right)), model, family = family, link = link)
  list(models = named(models), nested_tests = list(c("m1", "m2")), predict = new_rows, ...)
}

studies <- c(
  list(
    list(models = formulas(paste(grep("y", names(inverses), value = TRUE), "~ x + g")), predict = new_rows),
    list(models = formulas(paste(grep("share", names(inverses), value = TRUE), "~ x + a")), predict = new_rows, weights = "w"),
    list(models = formulas("y ~ poly(x, 3)", "y ~ ns(x, 3)", "y ~ bs(x, df = 4)", "y ~ cut(a, c(-Inf, 0, Inf)) + scale(x)", "y ~ factor(k) + poly(x, a, degree = 2)"), predict = new_rows),
    list(models = formulas("y ~ x", "y ~ 0 + x + f", "y ~ x + offset(2 * a)", "y ~ f * h"), responses = c("identity", "log"), weights = "w"),
    list(models = formulas("y ~ x", "y ~ x * a + f"), responses = I("boxcox")),
    list(models = formulas("y ~ x + a"), responses = I("boxcox"), weights = "1 / x"),
    list(
      derive = list(sun = "gappy - mean(gappy, na.rm = TRUE)", band = "cut(x, 3)"), filter = "a > -1 & f != 'r'", center = I("x"), standardize = I("a"),
      models = formulas("y ~ sun + band", "y ~ x * a + f + patchy")
    ),
    glm_pair("binomial", "logit", "won", "x * a + f"), glm_pair("binomial", "probit", "factor(outcome)", "x + g", weights = "repeats"),
    glm_pair("binomial", "logit", "I(hits / trials)", "x + a", weights = "trials"), glm_pair("binomial", "logit", "I(y > 14)", "x + a", standard_errors = "hc0"),
    glm_pair("gamma", "log", "y", "x + f", weights = "w"), glm_pair("poisson", "log", "count", "x + a", standard_errors = "hc3", weights = "repeats"),
    list(models = named(lapply(c("poisson", "negative_binomial"), function(family) model("count ~ x + f + offset(log(trials))", family = family, link = "log"))), predict = new_rows),
    list(models = list(m1 = list(subsets = "y ~ x + a:b + a:g + x:f", top = 3, by = "aic"))),
    list(models = list(m1 = list(stepwise = "won ~ (x + a + f + b)^2", direction = "both", start = "~ x", by = "aic", family = "binomial", link = "logit"))),
    list(models = list(m1 = list(stepwise = "count ~ x * a + f + b", direction = "backward", by = "bic", family = "negative_binomial", link = "log"))),
    list(models = list(m1 = list(stepwise = "y ~ x + a * g + f + b", direction = "both", by = "aic", family = "gamma", link = "log"))),
    list(models = named(lapply(c("y ~ x + a * f", "y ~ 0 + x + offset(a)", "y ~ 1"), model, method = "robust")), predict = new_rows),
    list(models = named(lapply(c("y ~ x + g", "log(y) ~ poly(x, 2)"), model, method = "robust")), weights = "1 / x"),
    list(models = named(list(model("y ~ x + a + g", method = "robust"))), standard_errors = "hc0")
  ),
  lapply(c("hc0", "hc1", "hc2", "hc3"), function(kind) {
    list(models = formulas("y ~ x", "y ~ x + f"), standard_errors = kind, weights = "w", nested_tests = list(c("m1", "m2")))
  }),
  unlist(recursive = FALSE, lapply(names(links), function(family) {
    lapply(links[[family]], function(link) glm_pair(family, link, lefts[[family]], "x + a + g"))
  }))
)

random_terms <- function(depth = 3) {
  if (depth == 0 || runif(1) < 0.15) {
    return(pick("x", "a", "b", "f", "g", "f", "g", "h", "flag", "log(x)", "poly(a, 2)", "ordered(g)", "offset(b)", "0", "1", "-1", "I(a > 0)"))
  }
  if (runif(1) < 0.1) return(sprintf("(%s)^%d", random_terms(depth - 1), pick(2, 3)))
  joined <- paste(random_terms(depth - 1), pick("+", "+", "+", "-", "*", ":", ":", "/", "%in%"), random_terms(depth - 1))
  if (runif(1) < 0.4) paste0("(", joined, ")") else joined
}

random_right <- function(most = 3) {
  terms <- c("a", "b", "f", "g", "flag", "gappy", "patchy", "a * g", "f * h", "poly(a, 2)", "ns(b, 2)", "factor(k)", "ordered(f)", "a:b", "g / b")
  paste(c("x", sample(terms, sample(most, 1))), collapse = " + ")
}

present <- function(...) Filter(Negate(is.null), list(...))

random_study <- function() {
  right <- paste0(random_right(), pick("", "", "", " - 1", " + offset(b / 50)"))
  present(
    models = formulas(paste(c("y", sample(grep("y", names(inverses), value = TRUE), 1)), "~", right)),
    filter = pick(NULL, "k < 5", "gappy > 4"), weights = pick(NULL, NULL, "w", "1 / trials"), center = pick(NULL, I("a")),
    standardize = pick(NULL, I("b")), standard_errors = pick(NULL, NULL, NULL, "hc1", "hc3"), predict = new_rows
  )
}

random_glm <- function() {
  family <- sample(names(links), 1)
  left <- if (family == "binomial") pick(lefts[[family]], "won") else lefts[[family]]
  study <- glm_pair(family, sample(links[[family]], 1), left, random_right(2))
  c(study, present(weights = pick(NULL, NULL, "repeats")))
}

random_search <- function() {
  family <- pick(NULL, NULL, NULL, "poisson", "binomial")
  stepwise <- runif(1) < 0.5
  scope <- if (stepwise) {
    pick("(x + a + f + g + b)^2", "x * a * g + poly(b, 2) + flag", "(f + h + x)^2 + a", "0 + x + a * g + b", "x + f / a + g + b", "x + a + I(x^2) + a:b + flag")
  } else {
    pick("x * g + a + f", "f * h + x + poly(a, 2)", "0 + x + f + g + a", "x + a:f + g:h + b", "x + a:b + a:g + b:f", "0 + x + x:f + a:g + b")
  }
  entry <- present(
    paste(if (is.null(family)) "y" else lefts[[family]], "~", scope), by = pick("aic", "bic"), keep = pick(NULL, NULL, I("x")),
    direction = if (stepwise) pick("both", "backward", "forward"), top = if (!stepwise) 3, family = family, link = if (!is.null(family)) links[[family]][1]
  )
  names(entry)[1] <- if (stepwise) "stepwise" else "subsets"
  present(models = list(m1 = entry), responses = if (is.null(family)) c("identity", "log"), weights = pick(NULL, NULL, "repeats"))
}
