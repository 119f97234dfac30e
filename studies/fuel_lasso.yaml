# Ten correlated predictors and 32 rows: shrinking the coefficients against least squares.
title: Predicting fuel economy from all that is known of a car
question: Which of ten measurements are needed to predict a car's fuel economy?
data: data/mtcars.csv
id: car
columns:
  mpg: {label: Fuel economy, unit: mpg}
  wt: {label: Weight, unit: 1000 lb}
  hp: {label: Power, unit: hp}
  cyl: {label: Cylinders}
  disp: {label: Displacement, unit: in³}
models:
  least squares: mpg ~ .
  ridge: {formula: mpg ~ ., method: ridge}
  lasso: {formula: mpg ~ ., method: lasso}
criteria: [cv]
choose: lasso
