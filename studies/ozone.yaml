# Null through maximal, raw and logged, with a Gamma model as a rival.
title: Ozone and the weather in New York
question: Which weather goes with high ground-level ozone?
data: data/airquality.csv            # it has gaps: every model gets the same complete rows
columns:
  Ozone: {label: Ozone, unit: ppb}
  Solar.R: {label: Solar radiation, unit: langleys}
  Temp: {label: Temperature, unit: °F}
  Wind: {label: Wind speed, unit: mph}
standardize: [Solar.R, Temp, Wind]
models:
  all:
    ladder: Ozone ~ Solar.R * Temp * Wind
  gamma: {formula: Ozone ~ Solar.R + Temp + Wind, family: gamma, link: log}
responses: [identity, log]
predict:                             # in the file's own units
  - {Solar.R: 200, Temp: 70, Wind: 12}
  - {Solar.R: 200, Temp: 90, Wind: 6}
