# Repeated measures: mixed models against a line that ignores the subjects.
title: Reaction time on short sleep
question: How much do reactions slow from day to day, and do people differ in that?
data: data/sleepstudy.csv
columns:
  Reaction: {label: Reaction time, unit: ms}
  Days: {label: Time in the study, unit: days}     # sleep was cut after day 2
models:
  pooled: Reaction ~ Days
  own intercepts: Reaction ~ Days + (1 | Subject)
  own slopes: Reaction ~ Days + (Days | Subject)
  uncorrelated: Reaction ~ Days + (Days || Subject)
nested_tests:
  - [pooled, own intercepts]
  - [own intercepts, uncorrelated]
  - [uncorrelated, own slopes]
stability: {budget: 4}               # mixed models are slower to refit on resamples
predict:
  - {Days: 9, Subject: 308}          # a subject in the data
  - {Days: 9, Subject: 999}          # a new one
