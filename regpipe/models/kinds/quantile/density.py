"""The density of the response at the fitted quantile, which decides how precise that is."""

import numpy as np
from scipy.special import ndtri

from regpipe.table import Array, Mask


def normal_density(z: Array | float) -> Array:
    return np.asarray(np.exp(-np.square(z) / 2) / np.sqrt(2 * np.pi))


def bandwidth(tau: float, n: int) -> float:
    """Return Hall and Sheather's distance from `tau`, halved as in R until it stays in (0, 1)."""
    z = ndtri(tau)
    h = float(np.cbrt(ndtri(0.975) ** 2 * 1.5 * normal_density(z) ** 2 / (2 * z * z + 1) / n))
    while h > min(tau, 1 - tau):
        h /= 2
    return h


def sparsity(residuals: Array, tau: float) -> float:
    """Estimate 1 over the density, for all rows together, from the residuals' own quantiles."""
    h, n = bandwidth(tau, len(residuals)), len(residuals)
    ends = [int((tau - h) * (n - 1)), int(np.ceil((tau + h) * (n - 1)))]
    low, high = np.partition(residuals, ends)[ends]
    typical = float(np.abs(residuals).mean())
    return float((high - low) / (2 * h)) if high - low > 1e-6 * typical else typical


def on_fit(residuals: Array, y: Array, sparsity: float) -> Mask:
    """Mark the residuals that are zero but for rounding error."""
    return np.asarray(np.abs(residuals) <= 1e-9 * sparsity + 1e-13 * np.abs(y))


def by_kernel(residuals: Array, tau: float, rank: int) -> Array:
    """Return each row's part of Powell's estimate: a normal kernel of its residual.

    The width is half the distance within which two bandwidths' share of the residuals lie. The
    `rank` rows that the fit must pass through have no say in it.
    """
    free = np.sort(np.abs(residuals))[rank:]
    share = min(2 * bandwidth(tau, len(residuals)), 0.9)
    width = max(np.quantile(free, share) / 2, free[free > 0].min())
    return np.asarray(normal_density(residuals / width) / width)
