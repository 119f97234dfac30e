"""Tests among the estimates of independent groups."""

import numpy as np
from scipy.special import chdtrc, ndtri, stdtr

from regpipe.table import Array


def two_sided(departures: Array, se: Array, df: Array) -> Array:
    return np.asarray(2 * stdtr(df, -np.abs(departures / se)))


def homogeneity(estimates: Array, se: Array, df: Array) -> float:
    """Return the p-value of Cochran's Q, for the hypothesis that all estimate one value.

    Each t is turned into a normal deviate first, or many small groups would always differ. The
    common value is the one that makes Q least.
    """
    low, high = estimates.min(), estimates.max()
    for _ in range(8):
        centres = np.linspace(low, high, 9)
        p = two_sided(estimates - centres[:, None], se, df)
        sums = np.square(ndtri(p.clip(1e-300) / 2)).sum(axis=1)
        best = int(sums.argmin())
        low, high = centres[max(best - 1, 0)], centres[min(best + 1, 8)]
    return float(chdtrc(len(estimates) - 1, sums[best]))


def moderated(se: Array, rows: Array) -> Array:
    """Raise each error that is small for its rows half-way to the median, on a log scale.

    Under skewed errors, the groups that missed the long tail have estimates that are off and
    errors that are too small, which over many groups would pass for a difference.
    """
    usual = np.median(se * np.sqrt(rows)) / np.sqrt(rows)
    return np.maximum(se, np.sqrt(se * usual))


def holm(p: Array) -> Array:
    """Return the p-values adjusted for their number, as R's p.adjust()."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
