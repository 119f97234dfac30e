"""Cumulative link models for ordered levels, as MASS::polr(): link P(y ≤ j) = ζⱼ − x'β.

Here the design keeps its intercept, which is −ζ₁, and the further parameters are ζⱼ − ζ₁.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from regpipe.errors import Unfittable
from regpipe.formula import ONE, Expression, Scope
from regpipe.frozen import frozen
from regpipe.models.base import Likelihood, Model, RCall
from regpipe.models.capabilities import Restoring, Uncertainty
from regpipe.models.families import Family
from regpipe.models.joint import (
    FurtherRows,
    JointFit,
    OrderedLevels,
    orthonormal_axes,
    require_room,
)
from regpipe.models.links import LINKS, Link
from regpipe.models.newton import Derivatives, Peak, Predictor, RowLikelihood, maximise
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block
from regpipe.table import Array, Indices

_TITLES = {"logit": "proportional odds", "probit": "ordered probit", "cloglog": "ordered cloglog"}


class Ordinal(Restoring):
    name = "ordinal"

    def label(self, family: Family) -> str:
        return _TITLES[family.link]

    def validate(self, family: Family) -> None:
        """Only the ordinal family selects it."""

    def cost(self, model: Model, rows: int) -> float:
        return 2_500 + rows * (1.2 + 0.05 * len(model.design.columns))

    def fit(self, model: Model, qr: SharedQR) -> JointFit:
        design, block = model.design, qr.sample.whole
        if design.columns[:1] != (ONE,):
            raise Unfittable("its thresholds need the intercept. Remove the `0 +` or `- 1`.")
        values = np.unique(block.values(model.response.expression))
        if len(values) < 2:
            raise Unfittable(f"{model.response.label} has one level in these rows.")
        kept, axes = orthonormal_axes(design, qr)
        require_room(len(kept) + len(values) - 2, qr)
        peak = _peak(model, [design.columns[j] for j in kept], axes, values, block)
        key = ("ordinal null", model.response.expression, design.offset, model.family)
        if key not in qr.known:
            qr.known[key] = _peak(model, [ONE], np.eye(1), values, block).log_likelihood
        value, labels = peak.log_likelihood, dict(model.response.target.ordered)
        return OrdinalFit(
            **JointFit.at_peak(model, kept, peak, qr.sample),
            deviance=-2 * value,
            null_deviance=-2 * qr.known[key],
            likelihood=Likelihood(value, value, len(peak.root), "levels"),
            values=values,
            labels=tuple(labels.get(value, f"{value:g}") for value in values.tolist()),
        ).factorised(qr.sample)

    def restore(self, state: Mapping[str, Any], **fields: Any) -> "OrdinalFit":
        levels = {"values": np.array(state["values"]), "labels": state["labels"]}
        return OrdinalFit(**fields, **JointFit.restored(state), **levels)


@frozen(eq=False, kw_only=True)
class OrdinalFit(OrderedLevels):
    def further_rows(self) -> FurtherRows:
        contrasts = np.eye(len(self.values) - 1, len(self.all_estimates), self.rank - 1)
        contrasts[0], contrasts[:, 0] = 0, -1
        return FurtherRows([f"{low}|{high}" for low, high in pairwise(self.labels)], contrasts)

    def row_likelihood(self, block: Block) -> RowLikelihood:
        return _likelihood(self.model, self.columns, self.values, block)

    def cuts(self, eta: Array) -> Array:
        return np.asarray(np.clip(np.append(0, self.further) - eta[:, None], *self._link.span))

    def probabilities(self, eta: Array) -> Array:
        ends = np.pad(self.cuts(eta), ((0, 0), (1, 1)), constant_values=self._link.span)
        return _between(self._link, ends, self._link.mean(ends))

    def gradient(self, eta: Array, matrix: Array, weights: Array) -> Array:
        by_cut = -self._densities(eta) * np.diff(weights)
        return np.hstack([-by_cut.sum(axis=1, keepdims=True) * matrix, by_cut[:, 1:]])

    def uncertainty(self, scope: Scope, matrix: Array) -> Uncertainty:
        """Give the error of the mean, as the shift in `eta` that would move it as far."""
        by_cut = self._densities(self.eta(scope, matrix)) * np.diff(self.values)
        return Uncertainty(np.hstack([matrix, -by_cut[:, 1:] / by_cut.sum(axis=1, keepdims=True)]))

    def expected(self, eta: Array) -> Array:
        return np.asarray(self.probabilities(eta) @ self.values)

    def working(self, eta: Array, block: Block) -> tuple[Array, Array]:
        slopes = -np.diff(self._densities(eta), prepend=0, append=0)
        scores = slopes / self.probabilities(eta).clip(1e-300)
        information = (slopes * scores).sum(axis=1).clip(1e-12)
        own = scores[np.arange(block.rows), _codes(self.model, self.values, block)]
        return block.weights * information, own / information

    def log_density(self, eta: Array, block: Block) -> Array:
        """A level that the fitted rows lacked gets half a row's share."""
        codes, y = _codes(self.model, self.values, block), self.model.response.expression
        own = self.probabilities(eta)[np.arange(block.rows), codes]
        is_known = self.values[codes] == block.values(y)
        return np.asarray(np.log(np.where(is_known, own, 0.5 / self.n).clip(1e-12)))

    def tails(self, eta: Array, block: Block) -> tuple[Array, Array]:
        each = self.probabilities(eta)
        steps = np.arange(len(self.values)) - _codes(self.model, self.values, block)[:, None]
        return (each * (steps < 0)).sum(axis=1), (each * (steps > 0)).sum(axis=1)

    def r_call(self, weighted: bool) -> RCall:
        method = "logistic" if self.family.link == "logit" else self.family.link
        control = "list(reltol = 1e-14, maxit = 1000)"
        arguments = {"method": f'"{method}"', "Hess": "TRUE", "control": control}
        return RCall("MASS::polr", arguments, left="factor({})", has_leverage=False)

    def state(self) -> dict[str, Any]:
        return super().state() | {"values": self.values, "labels": self.labels}

    @property
    def _link(self) -> Link:
        return LINKS[self.family.link]

    def _densities(self, eta: Array) -> Array:
        cuts = self.cuts(eta)
        return np.asarray(self._link.slope(cuts, self._link.mean(cuts)))


def _codes(model: Model, values: Array, block: Block) -> Indices:
    y = block.values(model.response.expression)
    return np.asarray(np.searchsorted(values, y).clip(max=len(values) - 1))


def _peak(
    model: Model, columns: Sequence[Expression], axes: Array, values: Array, block: Block
) -> Peak:
    likelihood = _likelihood(model, columns, values, block)
    totals = np.cumsum(np.bincount(_codes(model, values, block), block.weights))
    cuts = LINKS[model.family.link].of(totals[:-1] / totals[-1])
    start = np.concatenate([-cuts[:1], np.zeros(len(columns) - 1), cuts[1:] - cuts[0]])
    start[0] -= np.mean(likelihood.predictors[0].offset)
    return maximise(likelihood, block_diag(axes, np.eye(len(values) - 2)), [start])


def _likelihood(
    model: Model, columns: Sequence[Expression], values: Array, block: Block
) -> RowLikelihood:
    """The predictors are `eta`, and the thresholds above and below the row's level."""
    codes, offset, rank = _codes(model, values, block), model.design.offset, len(columns)
    free, places = np.arange(1, len(values) - 1)[:, None], rank + np.arange(len(values) - 2)
    predictors = [
        Predictor(block.matrix([*columns]), np.arange(rank), block.values(offset) if offset else 0),
        Predictor(1.0 * (free == codes).T, places, np.where(codes == len(values) - 1, np.inf, 0)),
        Predictor(1.0 * (free == codes - 1).T, places, np.where(codes == 0, -np.inf, 0)),
    ]
    return RowLikelihood(predictors, partial(_derivatives, LINKS[model.family.link]), block.weights)


def _between(link: Link, ends: Array, below: Array) -> Array:
    """Return the rises in `below`, which is F(ends), along a row, from the tail with the digits."""
    assert link.complement is not None
    above = link.complement(ends)
    return np.where(ends[:, :-1] > 0, above[:, :-1] - above[:, 1:], below[:, 1:] - below[:, :-1])


def _derivatives(link: Link, eta: Array, above: Array, below: Array) -> Derivatives:
    low, high = ends = np.clip([below - eta, above - eta], *link.span)
    at_low, at_high = means = link.mean(ends)
    chance = _between(link, ends.T, means.T)[:, 0]
    a, b = link.slope(high, at_high) / chance, -link.slope(low, at_low) / chance
    aa, ab, bb = a * (link.bend(high, at_high) - a), -a * b, b * (link.bend(low, at_low) - b)
    second = [[aa + 2 * ab + bb], [-aa - ab, aa], [-ab - bb, ab, bb]]
    return Derivatives(np.log(chance), [-a - b, a, b], second)


ESTIMATOR = Ordinal()
