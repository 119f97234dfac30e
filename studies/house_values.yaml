# Transformations of a predictor, a binary predictor, and interactions.
title: House values in Boston
question: How do house values vary with an area's social status, age and the river?
data: data/boston.csv
derive:
  river: factor(chas, labels = c("no", "yes"))
columns:
  medv: {label: Median house value, unit: $1000s}
  lstat: {label: Lower-status population, unit: "%"}
  age: {label: Homes built before 1940, unit: "%"}
  river: {label: Borders the river}
models:
  shape:
    transform: medv ~ lstat
    try: [identity, sqrt, log, "lstat^(1/3)"]
  river: medv ~ log(lstat) + river
  river slopes: medv ~ log(lstat) * river
  age slopes: medv ~ log(lstat) * age + river
responses: [identity, log]
criteria: [bic, aic, adj_r2]
