# One numeric and one two-level predictor: the ladder gives the six textbook models.
title: Children's test scores
question: How do a child's test scores vary with the mother's IQ and schooling?
data: data/kidiq.csv
derive:
  high_school: factor(mom_hs, labels = c("no", "yes"))
columns:
  kid_score: {label: Child's score, unit: points}
  mom_iq: {label: Mother's IQ, unit: points}
  high_school: {label: Mother finished high school}
center: [mom_iq]                     # so that the intercepts describe a mother of average IQ
models:
  all:
    ladder: kid_score ~ mom_iq * high_school
