# A yes-or-no response: logistic regression.
title: Low birth weight
question: Which of a mother's characteristics go with a birth weight under 2.5 kg?
data: data/birthwt.csv
derive:
  smoker: factor(smoke, labels = c("no", "yes"))
  hypertension: factor(ht, labels = c("no", "yes"))
  early_labour: factor(ptl > 0, labels = c("no", "yes"))
columns:
  low: {label: Low birth weight}
  lwt: {label: Mother's weight, unit: lb}
  age: {label: Mother's age, unit: years}
  smoker: {label: Smoker}
  hypertension: {label: Hypertension}
  early_labour: {label: Earlier premature labour}
family: binomial
models:
  null: low ~ 1
  habits: low ~ lwt + smoker
  history: low ~ lwt + smoker + hypertension + early_labour
  with age: low ~ age + lwt + smoker + hypertension + early_labour
criteria: [aic, bic]
nested_tests: [[habits, history], [history, with age]]
stability: {budget: 2}               # enough work to repeat the choice on resamples
predict: [{lwt: 120, age: 25, smoke: 1, ht: 0, ptl: 0}]
