"""The Shapiro-Wilk test by Royston's (1995) approximation, as R's shapiro.test().

SciPy has it too, but importing scipy.stats takes longer than the rest of a small study.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import ndtr, ndtri

from regpipe.table import Array

MOST = 5_000  # The approximation holds up to here, and R refuses more.

_LAST = (0, 0.221157, -0.147981, -2.07119, 4.434685, -2.706056)
_SECOND_LAST = (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633)


def shapiro_p(values: Array) -> float:
    n = len(values)
    if not 3 <= n <= MOST or not np.ptp(values) > 0:
        return np.nan
    centred = np.sort(values - values.mean())
    w = min(float((_weights(n) @ centred) ** 2 / (centred @ centred)), 1 - 1e-16)
    if n == 3:
        return max(0.0, float(6 / np.pi * (np.arcsin(np.sqrt(w)) - np.pi / 3)))
    y = np.log1p(-w)
    if n <= 11:
        bound = -2.273 + 0.459 * n
        if y >= bound:
            return 0.0
        y = -np.log(bound - y)
        mean = polyval(n, (0.544, -0.39978, 0.025054, -6.714e-4))
        log_sd = polyval(n, (1.3822, -0.77857, 0.062767, -0.0020322))
    else:
        mean = polyval(np.log(n), (-1.5861, -0.31082, -0.083751, 0.0038915))
        log_sd = polyval(np.log(n), (-0.4803, -0.082676, 0.0030302))
    return float(ndtr((mean - y) / np.exp(log_sd)))


def _weights(n: int) -> Array:
    scores = ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    weights: Array = scores / np.linalg.norm(scores)
    if n == 3:
        return weights
    corrections = [_SECOND_LAST, _LAST][n <= 5 :]
    count = len(corrections)
    ends = weights[-count:] + [polyval(n**-0.5, c) for c in corrections]
    middle = scores[count:-count]
    return np.concatenate(
        [-ends[::-1], middle * np.sqrt((1 - 2 * ends @ ends) / (middle @ middle)), ends]
    )
