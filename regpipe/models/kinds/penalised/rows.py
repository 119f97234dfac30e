"""Some of a model's rows, and the sums that stand for them in a weighted least-squares problem."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from regpipe.formula import Expression
from regpipe.frozen import frozen
from regpipe.models.base import Model
from regpipe.models.families import NORMAL, Family
from regpipe.models.qr import SharedQR
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices

LEAST_WEIGHT = 1e-10  # A floor on working weights changes the steps, and not where they lead.
SUREST_LOGIT = 11.5129  # As cv.glmnet(), a held-out probability is kept 1e-5 from 0 and 1.


@frozen
class Moments:
    """Weighted sums over the rows of some columns, of which the last is the (working) response."""

    weight: float
    mean: Array
    scatter: Array  # Cross-products about the mean, or only their diagonal.
    deviance: float = 0.0  # Where the working response was taken.
    pearson: float = 0.0  # The weighted squares of the working residuals there.

    @staticmethod
    def merge(parts: Sequence["Moments"]) -> "Moments":
        """Combine sets of rows. Each is centred, so a large mean costs no digits."""
        if len(parts) == 1:
            return parts[0]
        weights, means = np.array([p.weight for p in parts]), np.array([p.mean for p in parts])
        mean = weights @ means / weights.sum()
        between = (means - mean) * np.sqrt(weights)[:, None]
        scatter = between.T @ between if parts[0].scatter.ndim == 2 else np.square(between).sum(0)
        for part in parts:
            scatter += part.scatter
        deviance, pearson = sum(p.deviance for p in parts), sum(p.pearson for p in parts)
        return Moments(float(weights.sum()), mean, scatter, deviance, pearson)


@frozen
class Working:
    """A weighted least-squares problem, by rows. The first four fields are as in `Moments`."""

    weight: float
    mean: Array
    deviance: float
    pearson: float
    centred: Array  # (columns, rows), times the roots of the weights.

    def moments(self, in_full: bool = True) -> Moments:
        a = self.centred
        scatter = a @ a.T if in_full else np.einsum("ij,ij->i", a, a)
        return Moments(self.weight, self.mean, scatter, self.deviance, self.pearson)


@frozen
class Rows:
    """A point, below, is the intercept and then a slope for each of `x`, in original units."""

    x: Array  # (columns, rows), without the intercept.
    y: Array
    weights: Array
    offset: Array
    least_loss: Array  # What `Family.terms` adds to each row's deviance.

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        arrays = zip(*((p.x, p.y, p.weights, p.offset, p.least_loss) for p in parts), strict=True)
        return Rows(*(np.concatenate(same, axis=-1) for same in arrays))

    def take(self, positions: Indices) -> "Rows":
        arrays = self.x, self.y, self.weights, self.offset, self.least_loss
        return Rows(*(array.take(positions, axis=-1) for array in arrays))

    def plain(self, family: Family) -> Working:
        """Take the response as it is or, for least squares, less the offset."""
        return self._working(self.y - self.offset if family == NORMAL else self.y, self.weights)

    def expand(self, family: Family, point: Array) -> Working:
        """Return the problem whose solution is a Newton step from `point`."""
        linear = point[0] + point[1:] @ self.x
        with np.errstate(all="ignore"):
            loss, score, weight = family.terms(self.y, linear + self.offset)
            weight = np.maximum(weight, LEAST_WEIGHT)
            residuals, weights = score / weight, weight * self.weights
            deviance = float(self.weights @ (loss - self.least_loss))
            pearson = float(weights @ np.square(residuals))
            return self._working(linear + residuals, weights, deviance, pearson)

    def deviances(self, family: Family, points: Array) -> Array:
        """Return the total deviance at each row of `points`."""
        eta = points[:, 1:] @ self.x
        eta += points[:, :1]
        eta += self.offset
        if family == NORMAL:
            return np.asarray(np.square(eta - self.y) @ self.weights)
        # With a canonical link, a deviance is 2 (b(eta) − y eta) and a constant.
        is_binomial = family.outcome == "proportion"
        bound = SUREST_LOGIT if is_binomial else 200.0
        linear = eta.clip(-bound, bound, out=eta) @ (self.weights * self.y)
        b, b_at_zero = np.exp(eta, out=eta), 1.0
        if is_binomial:
            b, b_at_zero = np.log(np.add(b, 1, out=b), out=b), np.log(2)
        at_zero = family.terms(self.y, np.zeros(len(self.y))).loss - self.least_loss
        constant = self.weights @ (at_zero - 2 * b_at_zero)
        return np.asarray(2 * (b @ self.weights - linear) + constant)

    def _working(
        self, z: Array, weights: Array, deviance: float = 0.0, pearson: float = 0.0
    ) -> Working:
        total = float(weights.sum())
        mean = np.append(self.x @ weights, z @ weights) / total
        centred = np.empty((len(mean), len(z)))
        np.subtract(self.x, mean[:-1, None], out=centred[:-1])
        centred[-1] = z - mean[-1]
        centred *= np.sqrt(weights)
        return Working(total, mean, deviance, pearson, centred)


class Part:
    """The rows of one fold. What is worked out for them serves every fit that includes them."""

    def __init__(self, model: Model, sample: Sample) -> None:
        self.model, self.sample, self.family = model, sample, model.family
        design = model.design
        self.columns: list[Expression] = list(design.columns[int(design.formula.intercept) :])
        self.paths: dict[object, Any] = {}  # Of sets of parts that begin with this one.
        self._moments: Moments | None = None
        self._expansions: dict[bytes, Moments] = {}

    @staticmethod
    def of(model: Model, qr: SharedQR) -> "Part":
        part: Part = qr.known.setdefault((Part, identity(model)), Part(model, qr.sample))
        return part

    @cached_property
    def rows(self) -> Rows:
        return Rows.join(list(self.sample.map(self._read, len(self.columns))))

    @property
    def moments(self) -> Moments:
        """Of the plain rows, for least squares. Those are never all held at once."""
        if self._moments is None:
            Part.sum_up([self], self.sample)
        assert self._moments is not None
        return self._moments

    @staticmethod
    def sum_up(parts: Sequence["Part"], whole: Sample) -> None:
        """Find the `moments` of parts that split `whole`, in one pass over its rows in order."""
        waiting = [part for part in parts if part._moments is None]
        if not waiting:
            return
        owner = np.full(whole.table.rows, -1, np.int16)
        for number, part in enumerate(waiting):
            owner[part.sample.table_rows(np.arange(part.sample.rows))] = number
        owner = owner[whole.table_rows(np.arange(whole.rows))]
        whole, owner = whole.where(owner >= 0), owner[owner >= 0]

        def add(block: Block) -> dict[int, Moments]:
            rows, own = parts[0]._read(block), owner[block.start : block.start + block.rows]
            places = {number: np.flatnonzero(own == number) for number in np.unique(own).tolist()}
            return {number: rows.take(at).plain(NORMAL).moments() for number, at in places.items()}

        for found in whole.map(add, len(parts[0].columns)):
            for number, sums in found.items():
                before = waiting[number]._moments
                waiting[number]._moments = Moments.merge([before, sums]) if before else sums

    @cached_property
    def variances(self) -> Moments:
        """Of the plain rows, without the cross-products."""
        return self.rows.plain(self.family).moments(in_full=False)

    def expansion(self, point: Array) -> Moments:
        """Return, and keep, the sums for a Newton step from a point that other fits will use."""
        if (key := point.tobytes()) not in self._expansions:
            self._expansions[key] = self.rows.expand(self.family, point).moments()
        return self._expansions[key]

    def squared_errors(self, points: Array) -> Array:
        """Return the weighted sum of squares at each row of `points`, from the moments alone."""
        sums, contrasts = self.moments, np.c_[points[:, 1:], -np.ones(len(points))]
        bias = points[:, 0] + contrasts @ sums.mean
        return np.asarray(((contrasts @ sums.scatter) * contrasts).sum(1) + sums.weight * bias**2)

    def _read(self, block: Block) -> Rows:
        given = self.model.design.offset
        offset = np.zeros(block.rows) if given is None else block.values(given)
        y = block.values(self.model.response.expression)
        x = block.matrix(self.columns).T
        return Rows(x, y, block.weights, offset, self.family.least_loss(y))


def identity(model: Model) -> tuple[object, ...]:
    """Return a key that is equal where models differ at most in their penalties."""
    return model.design.columns, model.design.offset, model.response.expression, model.family
