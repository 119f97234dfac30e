# A stepwise search among all two-way interactions, against a model from the literature.
title: Searching for a model of house values
question: Does an automatic search beat the model that Harrison and Rubinfeld chose?
data: data/boston.csv
columns:
  medv: {label: Median house value, unit: $1000s}
  crim: {label: Crime rate}
  zn: {label: Land in large lots, unit: "%"}
  indus: {label: Industrial land, unit: "%"}
  chas: {label: Borders the river}
  nox: {label: Nitrogen oxides, unit: parts per 10 million}
  rm: {label: House size, unit: rooms}
  age: {label: Homes built before 1940, unit: "%"}
  dis: {label: Distance to work}
  rad: {label: Highway access}
  tax: {label: "Tax per $10,000", unit: $}
  ptratio: {label: Pupils per teacher}
  lstat: {label: Lower-status population, unit: "%"}
models:
  additive: medv ~ .
  search:
    stepwise: medv ~ .^2             # the largest model allowed
    start: medv ~ .
  published:
    formula: >
      log(medv) ~ I(rm^2) + age + log(dis) + log(rad) + tax + ptratio + log(lstat)
      + crim + zn + indus + chas + I(nox^2)
    note: Harrison and Rubinfeld's model, less their race variable, which this data leaves out.
responses: [identity, log]           # the search runs once on each scale
criteria: [bic, aic, adj_r2]
stability: {budget: 4}               # enough work to repeat both searches on resamples
