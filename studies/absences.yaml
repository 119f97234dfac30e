# A count response: Poisson against negative binomial.
title: Days absent from school
question: How does absence vary between groups of children in rural New South Wales?
data: data/quine.csv
columns:
  Days: {label: Days absent, unit: days}
  Age: {label: School form}
  Eth: {label: Ethnic background}
  Lrn: {label: Learner status}
family: negative_binomial            # the default for every model below
models:
  null: Days ~ 1
  additive: Days ~ Eth + Sex + Age + Lrn
  age by sex: Days ~ Eth + Sex * Age + Lrn
  poisson: {formula: Days ~ Eth + Sex + Age + Lrn, family: poisson}
criteria: [aic, bic]
nested_tests: [[null, additive], [additive, age by sex]]
