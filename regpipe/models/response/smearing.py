"""Duan's smearing: from a fit on a transformed scale to means in original units."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regpipe.formula import Expression, Scope
from regpipe.frozen import frozen
from regpipe.models.base import Fit
from regpipe.models.capabilities import LinearPredictor, etas
from regpipe.models.response.transform import Response
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array

POINTS = 24  # Exact for polynomials up to degree 47, so for any smooth inverse in practice.
LEAST_LEFT = 1e-3  # Of the terms of a sum. If less is left, too many of its digits have cancelled.


@frozen
class Smearing:
    """A few weighted values that stand in for the residuals in Duan's estimate of the mean."""

    points: Array
    shares: Array
    extremes: tuple[float, float] | None = None  # The residuals' range, where it can matter.
    # Of the mean predictions on the rows that were smeared. Known for most logs; not stored.
    squared_error: float = np.nan

    def state(self) -> list[Any]:
        return [self.points, self.shares, self.extremes]

    @staticmethod
    def restore(state: Sequence[Any] | None) -> "Smearing | None":
        return Smearing(np.array(state[0]), np.array(state[1]), state[2]) if state else None


@frozen(eq=False, kw_only=True)
class AdditiveErrors(LinearPredictor):
    """A fit whose left side is `eta` plus an error, so that it can be smeared."""

    smearing: Smearing | None = None  # Set by `smeared`.

    def expected(self, eta: Array) -> Array:
        return eta

    def mean(self, eta: Array, scope: Scope) -> Array:
        response, smearing = self.model.response, self.smearing
        if response.shape == "linear":
            return response.solve(eta, scope)
        if smearing is None:
            return np.full(len(eta), np.nan)
        pairs = zip(smearing.points, smearing.shares, strict=True)
        parts = (share * response.solve(eta + point, scope) for point, share in pairs)
        mean: Array = sum(parts, next(parts))
        for extreme in smearing.extremes or ():
            mean[~response.reaches(eta + extreme, scope)] = np.nan
        return mean


def smeared(fits: Sequence[Fit], sample: Sample) -> list[Fit]:
    """Give each fit what its `mean` needs, in one pass for all of them."""
    bent = [
        fit
        for fit in fits
        if isinstance(fit, AdditiveErrors) and fit.model.response.shape != "linear"
        if fit.smearing is None and not fit.flaw
    ]
    if not bent:
        return list(fits)
    alike = defaultdict[Expression, list[AdditiveErrors]](list)
    for fit in bent:
        alike[fit.model.response.expression].append(fit)
    bent = [fit for own in alike.values() for fit in own]
    predict, width = etas(bent)

    def reduce(block: Block) -> list[Any]:
        parts, linear = list[Any](), predict(block)
        for own in alike.values():
            response, residuals = own[0].model.response, linear[len(parts) :][: len(own)]
            np.subtract(block.values(response.expression), residuals, out=residuals)
            if response.shape == "log":
                parts.extend(_log_sums(response, residuals, block))
            else:
                parts.extend(_condense(response, row, block.weights) for row in residuals)
        return parts

    done: dict[Fit, Fit] = {}
    for fit, parts in zip(bent, zip(*sample.map(reduce, width), strict=True), strict=True):
        join = _of_log if fit.model.response.shape == "log" else _joined
        done[fit] = replace(fit, smearing=join(fit.model.response, parts))
    return [done.get(fit, fit) for fit in fits]


def _log_sums(response: Response, residuals: Array, block: Block) -> Array:
    """Return, for each fit, the sums behind a log's smearing factor s and its squared error.

    The left side is the log of some d, which is 1 over its slope. A row's error is then
    d (1 − s − s q), with q = exp(−residual) − 1. The `residuals` are overwritten.
    """
    unit, weights, sums = response.log_unit, block.weights, np.empty((5, len(residuals)))
    with np.errstate(all="ignore"):
        squares = np.square(unit * block.values(response.slope))
        sizes = weights / (squares if squares.max() < np.inf else np.nan)
        ratios = np.exp(residuals if unit == 1 else unit * residuals, out=residuals)
        sums[0], sums[1], sums[2] = ratios.dot(weights), weights.sum(), sizes.sum()
        q = np.subtract(np.reciprocal(ratios, out=ratios), 1, out=ratios)
        sums[3] = q.dot(sizes)
        sums[4] = np.square(q, out=q).dot(sizes)
    return sums.T


def _of_log(response: Response, parts: Sequence[Array]) -> Smearing:
    """One shift does it: the log of the mean of exp(residual)."""
    with np.errstate(all="ignore"):
        ratios, weight, *moments = np.sum(parts, axis=0)
        s = ratios / weight
        terms = np.array([(1 - s) ** 2, -2 * (1 - s) * s, s * s]) * moments
        error = terms.sum() if terms.sum() >= LEAST_LEFT * np.abs(terms).sum() else np.nan
        return Smearing(np.array([np.log(s) / response.log_unit]), np.ones(1), None, float(error))


def _joined(response: Response, parts: Sequence[Smearing]) -> Smearing:
    whole = parts[0]
    if len(parts) > 1:
        points = np.concatenate([part.points for part in parts])
        whole = _condense(response, points, np.concatenate([part.shares for part in parts]))
    ends = [end for part in parts for end in part.extremes or ()]
    extremes = (min(ends), max(ends)) if ends else None
    return Smearing(whole.points, whole.shares / whole.shares.sum(), extremes)


def _condense(response: Response, residuals: Array, weights: Array) -> Smearing:
    """Replace residuals by a few that give the same mean, and that combine across blocks."""
    if response.shape == "sqrt":  # The mean of a square needs only two moments.
        return Smearing(*_quadrature(residuals, weights, 2))
    extremes = float(residuals.min()), float(residuals.max())
    return Smearing(*_quadrature(residuals, weights, POINTS), extremes)


def _quadrature(values: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """Find Gauss's points and weights for a weighted sample (Golub and Welsch)."""
    if len(values) <= size:
        return values, weights
    total, reach = weights.sum(), np.ptp(values)
    before, now = np.zeros(len(values)), np.sqrt(weights / total)
    diagonal, beside = list[float](), [0.0]
    while len(diagonal) < size:
        diagonal.append(values.dot(now * now))
        before, now = now, (values - diagonal[-1]) * now - beside[-1] * before
        beside.append(float(np.linalg.norm(now)))
        if beside[-1] <= 1e-10 * reach or reach == 0:
            break
        now /= beside[-1]
    points, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[1:-1], -1))
    return points, total * vectors[0] ** 2
