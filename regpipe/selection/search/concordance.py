"""A floor under a deviance, from its slope and curvature at one point.

For some families a row's curvature changes by at most the factor exp(|t|) when its linear predictor
moves by t (Bach, 2010, "Self-concordant analysis for logistic regression"). Measure a move of the
coefficients by s, the root of its Wald statistic, and let r be the largest standard error of any
row's linear predictor. Then |t| ≤ rs in every row, and integrating twice gives

    deviance - deviance at the point ≥ 2 (exp(-rs) + rs - 1) / r² - 2gs

where g is the root of the score statistic for the columns that may move. As r shrinks, this
becomes the quadratic s² - 2gs of least squares. By Jensen's inequality, r need only bound the root
mean square of t / s, with each row weighted by its share of s².
"""

import numpy as np

from regpipe.table import Array


def least_rise(distance: Array, slope: Array | float, reach: float) -> Array:
    """Bound the rise in deviance over moves with s ≥ `distance`, g = `slope` and r = `reach`."""
    if not 0 < reach < np.inf:  # Only convexity is left.
        return np.where(np.asarray(slope) > 0, -np.inf, 0.0 * distance)
    with np.errstate(all="ignore"):
        moved = np.maximum(reach * distance, -np.log1p(-reach * slope))
        rise = 2 * (np.expm1(-moved) + moved * (1 - reach * slope)) / reach**2
    return np.where(reach * slope < 1, rise, -np.inf)
