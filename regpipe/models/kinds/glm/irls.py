"""Iteratively reweighted least squares, one pass over the rows for each step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.lapack import dtrtrs

from regpipe.frozen import frozen
from regpipe.models.families import Family, Terms
from regpipe.models.kinds.glm.rows import Part, Rows, dense
from regpipe.models.linear_algebra import CONDITION, cholesky, merge, triangle
from regpipe.table import Array
from regpipe.workers import added

STEPS = 500  # Fisher scoring can be slow where the link is not concave.
HALVINGS = 40
ROUGH = 20_000  # For CONDITION, where the information only steers and gives no standard errors.
CACHED = 1 << 16  # Cells that are weighted at a time, so that they stay in the processor's cache.

# Some rows' loss, score, least score, and cross-product or triangular factor.
_Sums: TypeAlias = tuple[float, Array, float, Array]


class Scale(NamedTuple):
    """What convergence is judged against."""

    least_loss: float  # To subtract from the loss, for the deviance.
    unit: float | None  # A usual row's deviance. None where only the fit can tell.


@frozen
class Point:
    """The likelihood at some estimates."""

    estimates: Array
    deviance: float
    score: Array
    factor: Array  # R, where R'R is the information.
    least_score: float  # The smallest size of a row's score. Near 0 if there is separation.

    @property
    def is_usable(self) -> bool:
        factor = self.factor
        finite = np.isfinite(self.deviance + self.score.sum() + factor.sum())
        return bool(finite and len(factor) == len(self.score) and factor.diagonal().all())

    def solve(self, right: Array) -> Array:
        """Return the inverse of the information times `right`."""
        if not len(right):
            return right
        return np.asarray(dtrtrs(self.factor, dtrtrs(self.factor, right, trans=1)[0])[0])


class Irls:
    """Maximises the likelihood of some rows. It notes when they prove ill-conditioned."""

    def __init__(self, rows: Rows, family: Family, scale: Scale, enough: float = 0.0) -> None:
        self.rows, self.family, self.scale = rows, family, scale
        self.enough = enough  # A gain in deviance too small to matter to the caller.
        self.passes = 0
        self._factorise = False

    def at(self, estimates: Array, observed: bool = True) -> Point:
        return self.sum(partial(_terms, self.family, estimates, observed), estimates)

    def sum(self, terms: Callable[[Part], Terms], estimates: Array) -> Point:
        """Add up any terms over the rows."""
        self.passes += 1
        loss, score, least, information = self.rows.reduce(
            partial(_reduce, terms, self._factorise), partial(_combine, self._factorise)
        )
        if not self._factorise and np.isfinite(loss + information.sum()):
            if (factor := cholesky(information, ROUGH if self.enough else CONDITION)) is None:
                self._factorise = True
                return self.sum(terms, estimates)
            information = factor
        return Point(estimates, loss - self.scale.least_loss, score, information, least)

    def unit(self, point: Point) -> float:
        return self.scale.unit or abs(point.deviance) / self.rows.sample.rows

    def climb(self, point: Point, steps: int = STEPS, within: Array | None = None) -> Point | None:
        """Return the peak or, under separation, a point as high as the limit. None if it fails.

        With `within`, that combination of the estimates is held as it is.
        """
        before = np.inf
        for _ in range(steps if point.is_usable else 0):
            step = point.solve(point.score)
            if within is not None:
                along = point.solve(within)
                step -= along * (within @ step) / (within @ along)
            gain = float(np.square(point.factor @ step).sum())  # What it takes off the deviance.
            if self._has_converged(point, gain, before):
                return replace(
                    point,
                    estimates=point.estimates + step if gain < 0.01 * before else point.estimates,
                )
            # An estimate on its way to infinity gains 1/e as much each step. Take several at once.
            if (
                self.family.is_concave
                and 0.35 < gain / before < 0.39
                and gain > 1e-7 * self.unit(point)
            ):
                step = 6 * step
            if (better := self._advance(point, step)) is None:
                return point if gain <= 1e-10 * abs(point.deviance) else None
            point, before = better, gain
        return None

    def expected(self, point: Point) -> Point:
        """Give a point the expected information, which standard errors come from."""
        family = self.family
        if family.link == family.canonical or not family.is_concave:
            return point
        return self.at(point.estimates, observed=False)

    def _has_converged(self, point: Point, gain: float, before: float) -> bool:
        unit = self.unit(point)
        rounding = 1e-29 * np.square(point.factor @ point.estimates).sum()
        if gain <= 1e-18 * self.rows.sample.rows * unit + rounding + self.enough:
            return True
        # Newton's gains fall ever faster, unless some estimate is on its way to infinity.
        if self.family.is_concave and gain <= 1e-10 * unit and gain > before / 10:
            return True
        return before <= gain <= 1e-14 * (abs(point.deviance) + unit)  # It is lost in rounding.

    def _advance(self, point: Point, step: Array) -> Point | None:
        """Take the step, halved until it leads uphill to means that the family allows."""
        noise = 1e-7 * (abs(point.deviance) + self.unit(point))
        for _ in range(HALVINGS):
            new = self.at(point.estimates + step)
            rise = new.deviance - point.deviance
            # Where the change is too small to measure, the slope tells if the peak was overshot.
            if new.is_usable and (
                rise < -noise or (rise <= noise and new.score @ step >= -0.5 * point.score @ step)
            ):
                return new
            step = step / 2
        return None


def _terms(family: Family, estimates: Array, observed: bool, part: Part) -> Terms:
    return family.terms(part.y, part.eta(estimates), observed)


def _combine(factorise: bool, parts: list[_Sums]) -> _Sums:
    losses, scores, leasts, informations = map(list, zip(*parts, strict=True))
    with np.errstate(all="ignore"):
        information = (merge if factorise else added)(informations)
        return sum(losses), added(scores), min(np.inf, *leasts), information


def _reduce(terms: Callable[[Part], Terms], factorise: bool, part: Part) -> _Sums:
    matrix, width = part.matrix, part.matrix.shape[1]
    with np.errstate(all="ignore"):
        loss, score, weight = terms(part)
        score, root = score * part.weights, np.sqrt(weight * part.weights)[:, None]
        size = max(CACHED // max(width, 1), 8 * width)
        pieces = (matrix[i : i + size] * root[i : i + size] for i in range(0, len(root), size))
        if factorise:
            information = merge(triangle(dense(piece)) for piece in pieces)
        else:
            products = (dense(piece.T.dot(piece)) for piece in pieces)
            information = sum(products, next(products))
        least = float(np.abs(score).min())
        return float(part.weights.dot(loss)), matrix.T.dot(score), least, information
