"""The registry of kinds of model: a study's `method`, and the module that has its estimator.

Modules are named and not imported, since most runs need one and some are slow to load.
"""

METHODS = {
    "least_squares": "regpipe.models.kinds.ols",
    "glm": "regpipe.models.kinds.glm.estimator",
    "robust": "regpipe.models.kinds.robust",
    "quantile": "regpipe.models.kinds.quantile.estimator",
    "lasso": "regpipe.models.kinds.penalised.lasso",
    "ridge": "regpipe.models.kinds.penalised.ridge",
    "elastic_net": "regpipe.models.kinds.penalised.elastic_net",
}
# The kinds that a bar in the formula, a zero part or the family asks for.
BY_FORMULA = {
    "mixed": "regpipe.models.kinds.mixed.estimator",
    "absorbed": "regpipe.models.kinds.absorbed.estimator",
    "ordinal": "regpipe.models.kinds.ordinal",
    "zero_inflated": "regpipe.models.kinds.zero_inflated",
}
