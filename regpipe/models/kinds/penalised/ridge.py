"""Ridge regression: a penalty on the sum of the coefficients' squares."""

from regpipe.models.kinds.penalised.estimator import Penalising


class Ridge(Penalising):
    name, title, lasso_share = "ridge", "ridge", 0.0


ESTIMATOR = Ridge()
