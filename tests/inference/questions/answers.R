# Writes answers.json. Run it in this folder, with car, emmeans, lme4 and jsonlite.
suppressMessages({library(emmeans); library(car); library(lme4)})
emm_options(lmer.df = "asymptotic", msg.interaction = FALSE)
d <- read.csv("../../../studies/data/birthwt.csv", stringsAsFactors = TRUE)
d$race <- factor(c("white", "black", "other")[d$race])
d$smoke <- factor(d$smoke)
d$ward <- seq_len(nrow(d)) %% 9
d$y <- d$bwt + 150 * d$ward

cases <- list(
  linear = function() lm(bwt ~ log(lwt) + race * smoke + age * smoke, d),
  weighted = function() lm(bwt ~ poly(age, 2) + race * smoke, d, weights = lwt),
  logged = function() lm(log(bwt) ~ lwt * race + ht, d),
  logistic = function() glm(low ~ lwt + race * smoke, binomial, d),
  counts = function() glm(ftv ~ age + race + smoke + offset(log(lwt)), poisson, d),
  mixed = function() lmer(y ~ lwt + race * smoke + (1 | ward), d),
  robust = function() lm(bwt ~ lwt + race * smoke, d)
)
answer <- function(name) {
  options(contrasts = c("contr.treatment", "contr.poly"))
  fit <- cases[[name]]()
  errors <- if (name == "robust") list(vcov. = hccm(fit))
  grid <- do.call(emmeans, c(list(fit, "race", data = d), errors))
  means <- as.data.frame(confint(grid, level = 0.9))
  pairs <- as.data.frame(summary(pairs(grid), infer = TRUE, level = 0.9))
  equations <- c("racewhite = 0.1", "2 * raceother - racewhite = 0")
  joint <- do.call(linearHypothesis, c(list(fit, equations), errors))
  options(contrasts = c("contr.sum", "contr.poly"))
  fit <- cases[[name]]()
  table <- function(type) {
    found <- Anova(fit, type = type, white.adjust = name == "robust")
    found <- found[!rownames(found) %in% c("(Intercept)", "Residuals"), ]
    setNames(as.list(found[[grep("^F|Chisq$", names(found))[1]]]), rownames(found))
  }
  list(
    means = unname(as.matrix(means[c(2, 3, 5, 6)])), pairs = unname(as.matrix(pairs[c(2, 3, 5, 6, 8)])),
    joint = joint[2, grep("^F|^Chisq", names(joint))], type2 = table(2), type3 = table(3)
  )
}
range <- expand.grid(q = c(0.2, 1, 3, 4.5, 7), k = c(2, 3, 7, 50), df = c(5, 12, 180, 1e4, Inf))
range$p <- ptukey(range$q, range$k, range$df, lower.tail = FALSE)
range$df[is.infinite(range$df)] <- 1e300
plotted <- lm(bwt ~ log(lwt) + race + age, d, weights = lwt)
pdf(NULL)
jsonlite::write_json(
  list(
    cases = sapply(names(cases), answer, simplify = FALSE), range = unname(as.matrix(range)),
    added = unname(avPlot(plotted, "age")[1:8, ]), partial = unname(residuals(plotted, "partial")[1:8, "log(lwt)"])
  ),
  "answers.json", digits = 10, auto_unbox = TRUE
)
