# A count response: Poisson against negative binomial.
title: Days absent from school
question: How does absence vary between groups of children in rural New South Wales?
data: data/quine.csv
columns:
  Days: {label: Absence, unit: days}
  Age:
    label: School year
    recode: {F0: primary, F1: form 1, F2: form 2, F3: form 3}
    reference: primary               # the baseline
  Eth: {label: Background, recode: {A: Aboriginal, N: not Aboriginal}}
  Sex: {recode: {F: female, M: male}}
  Lrn: {label: Learning pace, recode: {AL: average, SL: slow}}
family: negative_binomial            # the default for every model below
models:
  null: Days ~ 1
  additive: Days ~ Eth + Sex + Age + Lrn
  age by sex: Days ~ Eth + Sex * Age + Lrn
  poisson: {formula: Days ~ Eth + Sex + Age + Lrn, family: poisson}
criteria: [aic, bic]
nested_tests: [[null, additive], [additive, age by sex]]
stability: {budget: 7}               # GLMs are slower to refit on resamples
