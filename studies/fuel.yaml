# Centring, and an interaction with a factor.
title: Fuel economy of 1974 cars
question: Does economy fall with engine size as steeply in manual cars as in automatics?
data: data/mtcars.csv
id: car                              # names the rows in plots
derive:
  gearbox: factor(am, labels = c("automatic", "manual"))
columns:
  mpg: {label: Fuel economy, unit: mpg}
  disp: {label: Displacement, unit: cu in}
  gearbox: {label: Gearbox}
center: [disp]                       # so that gearboxes are compared at an average engine size
models:
  size: mpg ~ disp
  parallel: mpg ~ disp + gearbox
  separate: mpg ~ disp * gearbox
criteria: [aicc, bic, adj_r2]        # AICc, since there are only 32 cars
nested_tests: [[size, parallel], [parallel, separate]]
