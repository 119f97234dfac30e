"""The lasso: a penalty on the sum of the coefficients' sizes, which sets some of them to zero."""

from regpipe.models.kinds.penalised.estimator import Penalising


class Lasso(Penalising):
    name, title, lasso_share = "lasso", "lasso", 1.0


ESTIMATOR = Lasso()
