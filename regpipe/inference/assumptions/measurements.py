"""Whether a number with repeated values measures something, or labels groups of rows."""

import numpy as np
from scipy.special import ndtri

from regpipe.formula import Expression
from regpipe.formula.groups import ranks
from regpipe.inference.assumptions.context import CheckContext

ALPHA = 0.01
MOST_COMPARED = 20
LIKE_SIZES = 0.4  # The coefficient of variation of the groups' sizes.


def is_measurement(context: CheckContext, expression: Expression) -> bool:
    """Tell whether a column is only a predictor left out, and so no grouping.

    Labels are whole. They count off groups of like size, or else their order means nothing.
    """
    block = context.subsample.block
    column = block.values(expression)
    known = np.isfinite(column)
    values, first, codes, sizes = np.unique(
        column[known], return_index=True, return_inverse=True, return_counts=True
    )
    if len(values) < 3:
        return False
    predictors = [block.values(c.expression)[known] for c in context.covariates if not c.left_out]
    if any((own == own[first][codes]).all() for own in predictors):
        return False  # An amount, such as a site's altitude, can be the only mark of the sites.
    if (values % 1).any():
        return True
    if np.ptp(values) < 2 * len(values) and sizes.std() < LIKE_SIZES * sizes.mean():
        return False
    others = [block.values(context.fit.model.response.expression)[known], *predictors]
    orders = [ranks(np.bincount(codes, own) / sizes) for own in others[:MOST_COMPARED]]
    spearman = [np.corrcoef(np.arange(len(values)), own)[0, 1] for own in orders if own.any()]
    limit = -ndtri(ALPHA / 2 / len(orders)) / np.sqrt(len(values) - 1)
    return any(abs(r) > limit for r in spearman)
