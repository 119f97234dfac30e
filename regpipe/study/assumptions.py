"""The names of the checks on the chosen model, as a study and results.json spell them."""

from typing import Literal

AssumptionName = Literal[
    "linearity",
    "constant_variance",
    "normality",
    "independence",
    "outliers",
    "influence",
    "collinearity",
    "sample_size",
    "overdispersion",
    "zeros",
    "frequencies",
    "proportional_odds",
    "calibration",
    "group_effects",
    "random_slopes",
    "influential_groups",
    "penalty",
    "kept_columns",
    "curvature",
]
