"""Quantiles of many distributions at once, each of which may be a mixture."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from regpipe.models.distributions import Distribution, NegativeBinomial
from regpipe.table import Array

MAX_COUNT = 1e12  # Far beyond this mean, neighbouring counts have the same probabilities.
NEWTON_STEPS = 12


def mixture_quantile(
    distribution: Callable[[Array], Distribution], etas: Array, shares: Array, p: float | Array
) -> Array:
    """Return each column's quantile, by Newton's method in a bracket, on the rows still open.

    `distribution` gives the parts at some columns of `etas`, and `shares` are the parts' weights.
    """
    law, p = distribution(etas), np.broadcast_to(p, etas.shape[1])
    means, variances = law.stats("mv")
    mean, counts = shares @ means, law.is_discrete
    sd = np.sqrt(shares @ (variances + (means - mean) ** 2))
    positive = counts or not law.cdf(np.zeros(etas.shape[1])).any()
    x = mean + ndtri(p) * sd
    if positive:  # Wilson and Hilferty's quantile of a Gamma with these moments.
        third = sd / (3 * mean)
        x = np.nan_to_num(mean * np.maximum(1 - third**2 + ndtri(p) * third, 0.1) ** 3)
    x = np.rint(x) if counts else x
    low = np.full(len(x), -1.0 if counts else 0.0) if positive else mean - 40 * sd
    high, rows = np.full(len(x), np.inf), np.flatnonzero(np.isfinite(sd) & (sd > 0))
    found = np.where(sd == 0, mean, np.inf)
    for turn in range(2000):
        if not rows.size:
            break
        law, at = distribution(etas[:, rows]), x[rows]
        short, mass = p[rows] - shares @ law.cdf(at), shares @ law.pmf(at)
        low[rows[short > 0]], high[rows[short <= 0]] = at[short > 0], at[short <= 0]
        if counts:  # The first guess is usually right, and its own probability shows that.
            is_first = (short <= 0) & (short + mass > 1e-9)
            low[rows[is_first]] = at[is_first] - 1
        below, above, step = low[rows], high[rows], short / mass
        trusted = (below <= at + step) & (at + step <= np.minimum(above, at + 3 * sd[rows]))
        halved = np.where(
            np.isinf(above), at + sd[rows] * 2.0 ** min(turn, 60), (below + above) / 2
        )
        new = np.where(trusted & (turn < NEWTON_STEPS), at + step, halved)
        if counts:
            x[rows], found[rows] = np.clip(np.ceil(new), below + 1, above - 1), above
            done = above - below <= 1
        else:  # After a Newton step, what is left is about its square.
            x[rows] = found[rows] = new
            small = np.abs(step) <= 1e-4 * np.minimum(sd[rows], at if positive else np.inf)
            done = (small & (new == at + step)) | (above - below <= 1e-9 * np.abs(new))
        rows = rows[~(done | np.isnan(short))]
    return found


def negative_binomial_quantile(mean: Array, theta: Array, p: float | Array) -> Array:
    """Return each row's quantile, or NaN where its parameters are out of reach."""
    found, p = np.full(len(mean), np.nan), np.broadcast_to(p, len(mean))
    known = (mean < MAX_COUNT) & (theta > 0) & np.isfinite(theta) & np.isfinite(p)
    both = np.array([mean[known], theta[known]])
    found[known] = mixture_quantile(
        lambda own: NegativeBinomial(own[:1], own[1:]), both, np.ones(1), p[known]
    )
    return found
