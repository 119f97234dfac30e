# `regpipe run` with no argument runs these. Each gets a folder under `out`.
studies:
  - studies/ozone.yaml
  - studies/test_scores.yaml
  - studies/stopping.yaml
  - studies/house_values.yaml
  - studies/fuel.yaml
  - studies/fuel_lasso.yaml
  - studies/iris.yaml
  - studies/house_search.yaml
  - studies/sulphur.yaml
  - studies/absences.yaml
  - studies/birth_weight.yaml
  - studies/sleep.yaml
  - studies/juice.yaml
  - studies/stopping_homework.md
out: reports
formats: [html, pdf]
# defaults:                          # for every study that does not say otherwise
#   report: {paper: letter}
