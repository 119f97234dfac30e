"""Cleveland's robust smoother, as R's lowess().

statsmodels has it too, but importing and running that makes a small report an eighth slower.
"""

from functools import reduce

import numpy as np

from regpipe.table import Array

SPAN = 2 / 3
ROBUST_STEPS = 3


def lowess(x: Array, y: Array) -> tuple[Array, Array]:
    """Return the curve's x and y. As in R, it interpolates across 1% of the range of x."""
    order = np.argsort(x, kind="stable")
    x, y, width = x[order], y[order], np.ptp(x) or 1.0
    knots = _knots(x, 0.01 * width)
    gaps = (x - x[knots, None]) / width
    k, at = min(len(x), max(2, int(SPAN * len(x) + 1e-7))), x[knots]
    # The k nearest points are a window, which slides right for as long as that brings it nearer.
    left = np.searchsorted(x[: len(x) - k] / 2 + x[k:] / 2, at)
    bandwidth = np.maximum(at - x[left], x[left + k - 1] - at) / width
    kernel = _weights(np.abs(gaps), bandwidth[:, None], 3)
    tilted = kernel * gaps
    curved, robustness = tilted * gaps, np.ones(len(x))
    for _ in range(ROBUST_STEPS + 1):
        total = kernel @ robustness
        with np.errstate(all="ignore"):
            centre, level = tilted @ robustness / total, kernel @ (robustness * y) / total
            spread = curved @ robustness / total - centre**2
            slope = (tilted @ (robustness * y) / total - centre * level) / spread
        smooth = np.where(spread > 1e-6, level - slope * centre, level)
        smooth = np.where(total > 0, smooth, y[knots])
        residuals = np.abs(y - np.interp(x, x[knots], smooth))
        scale = 6 * np.median(residuals)
        if scale <= 1e-7 * residuals.mean():
            break
        robustness = _weights(residuals, scale, 2)
    return x[knots], smooth


def _knots(x: Array, delta: float) -> list[int]:
    knots = [0]
    while (last := x[knots[-1]]) < x[-1]:
        tied, close = np.searchsorted(x, [last, last + delta], side="right").tolist()
        knots.append(max(tied, close - 1))
    return knots


def _weights(distance: Array, bandwidth: Array, power: int) -> Array:
    """Return the bisquare or the tricube weight, cut off at both ends as R does."""
    scaled = distance / np.maximum(bandwidth, 1e-300)
    scaled[scaled <= 0.001] = 0
    scaled[scaled > 0.999] = 1
    # Products, since a cube by `**` takes many times as long.
    rest = 1 - reduce(np.multiply, [scaled] * power)
    return np.asarray(reduce(np.multiply, [rest] * power))
