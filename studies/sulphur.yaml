# Overfitting: 21 possible terms and 41 rows. Compare the apparent error with the honest one.
title: Sulphur dioxide in 41 US cities
question: How much of a searched model's fit would hold up in other cities?
data: data/usair.csv
columns:
  so2: {label: Sulphur dioxide, unit: µg/m³}
  temp: {label: Mean temperature, unit: °F}
  firms: {label: Manufacturing, unit: firms}
  population: {label: Population, unit: thousands}
  wind: {label: Wind speed, unit: mph}
  rain: {label: Yearly rainfall, unit: in}
  wet_days: {label: Wet weather, unit: days a year}
models:
  null: so2 ~ 1
  forward:
    stepwise: so2 ~ .^2
    direction: forward
  best:
    subsets: so2 ~ .
    top: 2
responses: [identity, log]
