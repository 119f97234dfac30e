# A weekly job: limits on what is possible, lags, a backtest and checks. See docs/unattended.md.
title: Weekly sales of orange juice
question: How many cartons will each store sell next week, at a given price?
data: data/juice.csv
time: week
group: store
columns:
  store: {type: factor}
  cartons: {label: Cartons sold, min: 1}
  price: {label: Price, unit: $, min: 0.5, max: 6}
  feature: {label: Feature advertising, min: 0, max: 1}
models:
  price: log(cartons) ~ store + log(price) + feature
  last week: log(cartons) ~ store + log(price) + feature + lag(log(price))
  seasons: log(cartons) ~ store + log(price) + feature + lag(log(price)) + fourier(week, 2)
test: {last: 13}                     # the backtest
checks:
  min_rows: 200
  signs: {log(price): negative}
  changes: none
  # max_age: {column: week, days: 14}    # for live data: these weeks ended in 1992
predict:
  - {week: 1992-10-08, store: 54, price: 2.79, feature: 0}
  - {week: 1992-10-08, store: 101, price: 1.99, feature: 1}
