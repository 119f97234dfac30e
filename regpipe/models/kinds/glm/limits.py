"""Quantiles of a new row's response, mixed over the uncertainty in its linear predictor."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from regpipe.models.distributions import Distribution
from regpipe.models.mixture_quantile import MAX_COUNT, mixture_quantile
from regpipe.table import Array

PARTS = 32  # Of the mixture, at equally likely values of eta.
# Fewer parts with the same moments do as well, where their means spread over few SDs of a row.
FEWER = ((3, 0.15), (7, 0.6))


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
        found[:, rows] = [mixture_quantile(distribution, etas, shares, tail) for tail in tails]
    return found


def _quadrature(values: Array, count: int) -> tuple[Array, Array]:
    """Return Gauss's nodes and weights for the mean over `values`, as Golub and Welsch do."""
    if count == len(values):
        return values, np.full(count, 1 / count)
    basis = np.linalg.qr(np.vander(values, count, increasing=True))[0]
    nodes, vectors = np.linalg.eigh(basis.T @ (values[:, None] * basis))
    return nodes, vectors[0] ** 2
