# A slope that is negative overall and positive within every species.
title: Sepal and petal width in three irises
question: Do flowers with wider petals have wider sepals?
data: data/iris.csv
columns:
  Sepal.Width: {label: Sepal width, unit: cm}
  Petal.Width: {label: Petal width, unit: cm}
models:
  pooled: Sepal.Width ~ Petal.Width
  within species: Sepal.Width ~ Petal.Width + Species
  separate slopes: Sepal.Width ~ Petal.Width * Species
nested_tests: [[pooled, within species], [within species, separate slopes]]
