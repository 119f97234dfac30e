"""Many small GLMs at once, each on some columns of one design that is held in memory."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regpipe.models.families import Family
from regpipe.table import Array, Indices, Mask

CELLS = 1 << 16  # Models times rows in one step, few enough to stay in the processor's cache.
MOST_PRODUCTS = 1 << 22  # Rows times pairs of columns that are worth keeping.
STEPS = 60
RIDGE = 1e-13  # Keeps a step finite where columns are aliased, or rows are separated.


class Peaks(NamedTuple):
    """One row for each model. Columns that a model leaves out are 0."""

    deviance: Array  # Under separation, its limit.
    estimates: Array
    information: Array  # X'WX of all the columns, at each model's estimates.
    score: Array  # Likewise X'(y - μ), so that a column can be tried by its score test.
    converged: Mask


class CrossProducts:
    """X'WX of one matrix, under many sets of weights."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, (rows, width) = matrix, matrix.shape
        self.suits_batches = rows * width * (width + 1) // 2 <= MOST_PRODUCTS

    @cached_property
    def _products(self) -> tuple[Array, Indices]:
        """The product of each pair of columns, and where it is for each cell of X'WX."""
        first, second = np.triu_indices(width := self.matrix.shape[1])
        places = np.empty((width, width), np.intp)
        places[first, second] = places[second, first] = np.arange(len(first))
        return self.matrix[:, first] * self.matrix[:, second], places

    def __call__(self, weights: Array) -> Array:
        """Return one for each row of `weights`."""
        if len(weights) > 2 and self.suits_batches:
            products, places = self._products
            return np.asarray((weights @ products)[:, places])
        scaled = (self.matrix * root[:, None] for root in np.sqrt(weights))
        return np.array([own.T.dot(own) for own in scaled])


class SubsetFitter:
    """Fits GLMs on subsets of `matrix`'s columns, by Newton's method with step halving.

        fitter = SubsetFitter(family, matrix, y, weights, offset)
        fits = fitter.fit(masks, starts)  # Both are models by columns.
        fits.deviance[fits.converged]

    It solves normal equations, so centre the columns where there is an intercept, and refit the
    winners with `models.fit`, as well as any that did not converge. Every start must give means
    that the family allows, and only where `family.is_concave` can the start not matter. A negative
    binomial family needs its θ. `work` counts rough microseconds, for `SharedQR.work`.
    """

    def __init__(
        self, family: Family, matrix: Array, y: Array, weights: Array, offset: Array | float = 0.0
    ) -> None:
        self.family, self.y, self.weights, self.offset = family, y, weights, offset
        self.matrix, self.work = np.asfortranarray(matrix), 0.0
        self._least = float(weights @ family.least_loss(y))
        self.cross_products = CrossProducts(self.matrix)

    def of_columns(self, columns: Mask) -> "SubsetFitter":
        """Return a fitter of the same rows with only some of the columns."""
        fitter = copy(self)
        fitter.matrix, fitter.work = self.matrix[:, columns], 0.0
        fitter.cross_products = CrossProducts(fitter.matrix)
        return fitter

    def fit(self, masks: Mask, starts: Array, tolerance: float = 1e-10) -> Peaks:
        """Stop each model when a step would take under `tolerance` of its deviance off it."""
        estimates = np.where(masks, starts, 0.0)
        deviance, score, information = self.evaluate(estimates)
        converged, share = np.zeros(len(masks), dtype=bool), np.ones(len(masks))
        rows = np.flatnonzero(np.isfinite(deviance))
        floor = 0.0 if self.family.has_dispersion else 0.1
        for _ in range(STEPS):
            steps = newton_steps(information[rows], score[rows], masks[rows])
            gains = np.einsum("ij,ij->i", steps, score[rows])
            converged[rows] = gains <= tolerance * (deviance[rows] + floor)
            going = ~converged[rows] & np.isfinite(gains)
            if not (rows := rows[going]).size:
                break
            proposed = estimates[rows] + share[rows, None] * steps[going]
            found = self.evaluate(proposed)
            better = found[0] <= deviance[rows]
            share[rows] = np.where(better, 1.0, share[rows] / 2)
            wholes = (estimates, deviance, score, information)
            for whole, part in zip(wholes, (proposed, *found), strict=True):
                whole[rows[better]] = part[better]
        return Peaks(deviance, estimates, information, score, converged)

    def evaluate(self, estimates: Array) -> tuple[Array, Array, Array]:
        """Return the deviance, the score and the information at each row of `estimates`."""
        (count, width), matrix, rows = estimates.shape, self.matrix, len(self.y)
        deviance, score = np.empty(count), np.empty((count, width))
        information, size = np.empty((count, width, width)), max(CELLS // rows, 4)
        with np.errstate(all="ignore"):
            for start in range(0, count, size):
                some = slice(start, start + size)
                terms = self.family.terms(self.y, estimates[some] @ matrix.T + self.offset, True)
                deviance[some] = terms.loss @ self.weights - self._least
                score[some] = (terms.score * self.weights) @ matrix
                information[some] = self.cross_products(terms.weight * self.weights)
        self.work += 60 + count * rows * (0.015 + 0.00005 * width * width)
        return deviance, score, information


def newton_steps(information: Array, score: Array, masks: Mask) -> Array:
    """Solve for each model's Newton step in its own columns."""
    diagonal = np.einsum("ijj->ij", information)
    used = masks & (diagonal > 0)
    scale = used / np.sqrt(np.where(used, diagonal, 1.0))
    scaled = information * scale[:, :, None] * scale[:, None, :]
    np.einsum("ijj->ij", scaled)[:] = 1 + RIDGE
    return np.asarray(np.linalg.solve(scaled, (score * scale)[:, :, None])[:, :, 0] * scale)
