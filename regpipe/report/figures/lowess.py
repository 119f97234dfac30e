"""Cleveland's robust smoother, as R's lowess().

statsmodels has it too, but importing that loads pandas, which a report does not otherwise need.
"""

from functools import reduce

import numpy as np

from regpipe.table import Array

SPAN = 2 / 3
ROBUST_STEPS = 3


def lowess(x: Array, y: Array) -> tuple[Array, Array]:
    """Give the corners of the curve. As in R, it is straight between points within 1% of x."""
    order = np.argsort(x, kind="stable")
    x, y, width = x[order], y[order], np.ptp(x) or 1.0
    corners = _corners(x, 0.01 * width)
    gaps = (x - x[corners, None]) / width
    k, at = min(len(x), max(2, int(SPAN * len(x) + 1e-7))), x[corners]
    # The k nearest points are a window, which slides right for as long as that brings it nearer.
    left = np.searchsorted(x[: len(x) - k] / 2 + x[k:] / 2, at)
    reach = np.maximum(at - x[left], x[left + k - 1] - at) / width
    kernel = _taper(np.abs(gaps), reach[:, None], 3)
    tilted = kernel * gaps
    curved, trust = tilted * gaps, np.ones(len(x))
    for _ in range(ROBUST_STEPS + 1):
        total = kernel @ trust
        with np.errstate(all="ignore"):
            centre, level = tilted @ trust / total, kernel @ (trust * y) / total
            spread = curved @ trust / total - centre**2
            slope = (tilted @ (trust * y) / total - centre * level) / spread
        smooth = np.where(spread > 1e-6, level - slope * centre, level)
        smooth = np.where(total > 0, smooth, y[corners])
        misses = np.abs(y - np.interp(x, x[corners], smooth))
        scale = 6 * np.median(misses)
        if scale <= 1e-7 * misses.mean():
            break
        trust = _taper(misses, scale, 2)
    return x[corners], smooth


def _corners(x: Array, delta: float) -> list[int]:
    corners = [0]
    while (last := x[corners[-1]]) < x[-1]:
        tied, close = np.searchsorted(x, [last, last + delta], side="right").tolist()
        corners.append(max(tied, close - 1))
    return corners


def _taper(distance: Array, reach: Array, power: int) -> Array:
    """Give the bisquare or the tricube weight, cut off at both ends as R does."""
    scaled = distance / np.maximum(reach, 1e-300)
    scaled[scaled <= 0.001] = 0
    scaled[scaled > 0.999] = 1
    # Products, since a cube by `**` takes many times as long.
    rest = 1 - reduce(np.multiply, [scaled] * power)
    return np.asarray(reduce(np.multiply, [rest] * power))
