"""Quantiles of a new row's response, mixed over the uncertainty in its linear predictor."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, stdtrit

from regpipe.models.distributions import Distribution
from regpipe.table import Array

PARTS = 32  # Of the mixture, at equally likely values of eta.
MAX_COUNT = 1e12  # Far beyond this mean, neighbouring counts have the same probabilities.
# Fewer parts with the same moments do as well, where their means spread over few SDs of a row.
FEWER = ((3, 0.15), (7, 0.6))
NEWTON_STEPS = 12


def quantiles(
    distribution: Callable[[Array], Distribution],
    eta: Array,
    se: Array,
    df: float,
    tails: list[float],
) -> Array:
    """Return one row of quantiles for each of `tails`. NaN where the mean is out of reach."""
    shifts = stdtrit(df, (np.arange(PARTS) + 0.5) / PARTS)
    law = distribution(eta + np.array([[shifts[0]], [shifts[-1]]]) * se)
    means, variances = law.stats("mv")
    spread = np.abs(means[1] - means[0]) / (2 * shifts[-1] * np.sqrt(variances.min(axis=0)))
    spread = np.fmax(spread, np.abs(np.log(variances[1] / variances[0])) / (4 * shifts[-1]))
    found = np.full((len(tails), len(eta)), np.nan)
    waiting = np.asarray((means <= (MAX_COUNT if law.is_discrete else np.inf)).all(axis=0))
    for parts, widest in (*FEWER, (PARTS, np.inf)):
        rows = np.flatnonzero(waiting & ((spread <= widest) | (parts == PARTS)))
        nodes, shares = _quadrature(shifts, parts)
        etas, waiting[rows] = eta[rows] + nodes[:, None] * se[rows], False
        found[:, rows] = [_solve(distribution, etas, shares, tail) for tail in tails]
    return found


def _quadrature(values: Array, count: int) -> tuple[Array, Array]:
    """Return Gauss's nodes and weights for the mean over `values`, as Golub and Welsch do."""
    if count == len(values):
        return values, np.full(count, 1 / count)
    basis = np.linalg.qr(np.vander(values, count, increasing=True))[0]
    nodes, vectors = np.linalg.eigh(basis.T @ (values[:, None] * basis))
    return nodes, vectors[0] ** 2


def _solve(
    distribution: Callable[[Array], Distribution], etas: Array, shares: Array, p: float
) -> Array:
    """Find each column's quantile by Newton's method in a bracket, on the rows still open."""
    law = distribution(etas)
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
        short = p - shares @ law.cdf(at)
        low[rows[short > 0]], high[rows[short <= 0]] = at[short > 0], at[short <= 0]
        below, above = low[rows], high[rows]
        step = short / (shares @ law.pmf(at))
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
