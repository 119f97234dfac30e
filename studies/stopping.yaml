# Polynomials, against a one-parameter model from physics.
title: Stopping distance of cars in the 1920s
question: How does stopping distance grow with speed?
data: data/cars.csv
columns:
  dist: {label: Stopping distance, unit: ft}
  speed: {label: Speed, unit: mph}
models:
  polynomial:
    polynomial: dist ~ speed
    degrees: [1, 2, 3, 4]
  energy:
    formula: dist ~ -1 + I(speed^2)
    note: Kinetic energy grows with the *square* of speed, and a car at rest needs no distance.
criteria: [bic, aic, loocv]          # the first one ranks
nested_tests: [[energy, polynomial degree 2]]
predict: [{speed: 20}, {speed: 40}]  # 40 mph is beyond the data, and is flagged
