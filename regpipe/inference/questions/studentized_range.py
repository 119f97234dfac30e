"""The studentised range of k normal means: R's ptukey() and qtukey()."""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln, log_ndtr

from regpipe.table import Array

_WIDTHS = np.linspace(0, 7, 3000) ** 2  # Beyond the last, the tail is under 1e-250.
_MOST_DF = 1e7  # As good as infinite.


def upper_tail(q: Array, k: int, df: Array | float) -> Array:
    """Return P(Q > q), by averaging the range's tail over the log of the estimated sd."""
    q, nu = (part[:, None] for part in np.broadcast_arrays(q, np.minimum(df, _MOST_DF)))
    # The trapezoid rule converges very fast here, on nodes that surround the integrand's peak.
    peak, sd = -np.log1p(q**2 / (2 * nu)) / 2, 1 / np.sqrt(2 * nu)
    low, high = peak - 9 * sd - 25 / nu, np.minimum(peak + 9 * sd + np.log(k) / 2, 9 * sd)
    u = low + (high - low) * np.linspace(0, 1, 500)
    density = np.log(2) + nu / 2 * np.log(nu / 2) - gammaln(nu / 2) + nu * (u - np.exp(2 * u) / 2)
    tail = np.interp(q * np.exp(u), _WIDTHS, _log_range_tail(k), right=-np.inf)
    return np.asarray((np.exp(density + tail) * (high - low) / 499).sum(axis=1).clip(max=1))


def quantile(level: float, k: int, df: Array) -> Array:
    """Return the q for which P(Q ≤ q) is `level`, for each df."""
    distinct, which = np.unique(df, return_inverse=True)
    middle, step = np.full(len(distinct), 5.0), 8.0  # Bisection, in log q.
    for _ in range(28):
        step /= 2
        middle += np.where(upper_tail(np.exp(middle), k, distinct) > 1 - level, step, -step)
    return np.asarray(np.exp(middle)[which])


@lru_cache(maxsize=8)
def _log_range_tail(k: int) -> Array:
    """Return the log of P(range > w) at `_WIDTHS`, by integrating over the largest value, z."""
    w, step = _WIDTHS[1:, None], 0.125
    z = w / 2 + np.arange(-9, 9, step)
    below = log_ndtr(z)
    some_is_far = -np.expm1(
        (k - 1) * np.log1p(-np.exp(log_ndtr(z - w) - below).clip(max=1 - 1e-16))
    )
    largest = k * np.exp((k - 1) * below - z**2 / 2) / np.sqrt(2 * np.pi)
    return np.concatenate([[0.0], np.log((largest * some_is_far).sum(axis=1) * step)])
