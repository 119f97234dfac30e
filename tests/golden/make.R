# Writes the data and R's answers that test_golden.py compares with.
#
#   Rscript make.R                        the committed files, run from this folder
#   Rscript make.R FOLDER SEED MULTIPLE   other data and more random cases, for a wider hunt
#
# Needs MASS, car, lmtest, sandwich and jsonlite.

for (package in c("car", "lmtest", "sandwich", "jsonlite")) loadNamespace(package) # Or cases go missing.
suppressMessages({library(MASS); library(splines)})
icuSetCollate(locale = "en_US")
options(warn = -1)
given <- commandArgs(TRUE)
folder <- if (length(given)) given[1] else "."
set.seed(if (length(given)) as.integer(given[2]) else 1)
multiple <- if (length(given)) as.integer(given[3]) else 1
source("answers.R")
source("cases.R")

n <- 90
made <- data.frame(
  x = round(runif(n, 1, 9), 2), a = round(rnorm(n), 3), b = round(rnorm(n), 3),
  k = sample(1:5, n, TRUE), f = sample(c("p", "Q", "r"), n, TRUE), g = sample(c("no", "yes"), n, TRUE),
  h = sample(c("u", "v", "w"), n, TRUE), flag = runif(n) > 0.5,
  odd = sample(c("b", "B", "a b", "a-b", "a c", "ab", "10", "9", "é", "e", "Z", "<5", ">5", "ß", "a.b", "(c)", "E", "z", "a_b", "+", "$1"), n, TRUE),
  big = sample(c(100000L, 200000L, 1500000L), n, TRUE), `body mass` = round(runif(n, 40, 90)),
  größe = round(runif(n, 1.5, 2), 2), w = sample(c(0, 0.5, 1, 2, 3), n, TRUE),
  repeats = sample(0:4, n, TRUE), trials = sample(3:12, n, TRUE), check.names = FALSE
)
made$h[made$f == "r" & made$h == "w"] <- "u" # An empty cell.
signal <- with(made, 0.12 * x + 0.25 * a + 0.3 * (f == "Q") + 0.1 * a * (g == "yes"))
made$y <- round(exp(2 + signal + rnorm(n, sd = 0.25)), 2)
made$share <- round(plogis(signal - 1 + rnorm(n, sd = 0.5)), 3)
made$count <- rnbinom(n, mu = exp(1 + signal), size = 4)
made$won <- rbinom(n, 1, plogis(2 * signal - 2))
made$outcome <- ifelse(made$won == 1, "well", "ill")
made$hits <- rbinom(n, made$trials, plogis(signal - 1.5))
made$gappy <- replace(round(rnorm(n, 5), 2), sample(n, 9), NA)
made$patchy <- replace(sample(c("left", "right"), n, TRUE), sample(n, 6), NA)
write.csv(made, file.path(folder, "mixed.csv"), row.names = FALSE, quote = FALSE)
mixed <- read.csv(file.path(folder, "mixed.csv"), check.names = FALSE)

# One case to a line.
save <- function(name, cases) {
  text <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(10), na = "null", null = "null")
  writeLines(text, file.path(folder, paste0(name, ".jsonl")))
}
tried <- function(cases, answer) Filter(Negate(is.null), lapply(cases, function(case) {
  tryCatch(answer(case), error = function(e) {
    if (!isTRUE(attr(case, "random"))) message("R cannot answer ", toString(case), ": ", conditionMessage(e))
  })
}))
random <- function(count, make) lapply(seq_len(count * multiple), function(i) structure(make(), random = TRUE))

save("designs", tried(c(as.list(designs), random(150, random_terms)), design_answer))
save("studies", tried(c(studies, random(12, random_study), random(12, random_glm), random(10, random_search)), study_answer))
