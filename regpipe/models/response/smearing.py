"""Duan's smearing: from a fit on a transformed scale to means in original units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regpipe.formula import Scope
from regpipe.models.base import Fit
from regpipe.models.capabilities import LinearPredictor, etas
from regpipe.models.response.transform import Response
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array

POINTS = 24  # Exact for polynomials up to degree 47, so for any smooth inverse in practice.


@dataclass(frozen=True, slots=True)
class Smearing:
    """A few weighted values that stand in for the residuals in Duan's estimate of the mean."""

    points: Array
    shares: Array
    extremes: tuple[float, float] | None = None  # The residuals' range, where it can matter.

    def state(self) -> list[Any]:
        return [self.points, self.shares, self.extremes]

    @staticmethod
    def restore(state: Sequence[Any] | None) -> "Smearing | None":
        return Smearing(np.array(state[0]), np.array(state[1]), state[2]) if state else None


@dataclass(frozen=True, eq=False, kw_only=True)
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
    predict, width = etas(bent)
    responses = [fit.model.response for fit in bent]

    def reduce(block: Block) -> list[Smearing]:
        return [
            _condense(response, block.values(response.expression) - eta, block.weights)
            for response, eta in zip(responses, predict(block), strict=True)
        ]

    done: dict[Fit, Fit] = {}
    for fit, parts in zip(bent, zip(*sample.map(reduce, width), strict=True), strict=True):
        whole = parts[0]
        if len(parts) > 1:
            points = np.concatenate([part.points for part in parts])
            whole = _condense(fit.model.response, points, np.concatenate([p.shares for p in parts]))
        ends = [end for part in parts for end in part.extremes or ()]
        extremes = (min(ends), max(ends)) if ends else None
        smearing = Smearing(whole.points, whole.shares / whole.shares.sum(), extremes)
        done[fit] = replace(fit, smearing=smearing)
    return [done.get(fit, fit) for fit in fits]


def _condense(response: Response, residuals: Array, weights: Array) -> Smearing:
    """Replace residuals by a few that give the same mean, and that combine across blocks."""
    total = weights.sum()
    if response.shape == "log":  # One shift does it: the log of the mean of exp(residual).
        with np.errstate(all="ignore"):
            factor = weights @ np.exp(response.log_unit * residuals) / total
            return Smearing(np.array([np.log(factor) / response.log_unit]), np.array([total]))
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
        diagonal.append(values @ (now * now))
        before, now = now, (values - diagonal[-1]) * now - beside[-1] * before
        beside.append(float(np.linalg.norm(now)))
        if beside[-1] <= 1e-10 * reach or reach == 0:
            break
        now /= beside[-1]
    points, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[1:-1], -1))
    return points, total * vectors[0] ** 2
