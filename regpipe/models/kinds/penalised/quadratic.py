"""Penalised least squares, by an active-set method that ends at the exact solution.

Columns are standardised and the intercept is solved for, so half the mean deviance at the slopes
b is ½ (base − 2 pull·b + b'Gb). The penalty adds l1 Σ|b| + ½ l2 Σb².
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg.lapack import dposv

from regpipe.errors import Unfittable
from regpipe.frozen import frozen
from regpipe.models.kinds.penalised.rows import Moments, Working
from regpipe.table import Array, Indices

JITTER = 1e-11  # A ridge too small to see, so that aliased columns share their effect equally.
BOLD_STEPS = 4
LEAST_DUAL_RIDGE = 1e-6  # Woodbury's identity divides by the ridge.


@frozen
class Scaling:
    weight: float  # Of all the rows.
    spreads: Array  # Each column's standard deviation. 0 for a constant one.
    inverse: Array  # 1 over that, or 0.
    intercept: bool


class Quadratic(ABC):
    """The deviance or, for a GLM, its second-order expansion around a point."""

    base: float
    pull: Array

    def __init__(self, sums: Moments | Working, scaling: Scaling) -> None:
        self.scaling, self.mass = scaling, sums.weight / scaling.weight
        self.mean_x, self.mean_z = sums.mean[:-1], float(sums.mean[-1])
        self.deviance = sums.deviance / scaling.weight  # The true one, at the point.
        self.excess = (sums.deviance - sums.pearson) / scaling.weight
        self.units = np.append(scaling.inverse, 1) / np.sqrt(scaling.weight)

    @abstractmethod
    def times(self, b: Array) -> Array:
        """Return Gb."""

    @abstractmethod
    def solve(self, active: Indices, ridge: float, right: Array) -> Array:
        """Solve (G + ridge I) b = right, among the active columns."""

    @abstractmethod
    def eigenvalues(self, active: Indices) -> Array:
        """Return those of the active columns' G. Zeros may be left out."""

    def point(self, b: Array) -> Array:
        """Return the intercept and the slopes in original units."""
        point = np.empty(len(b) + 1)
        np.multiply(b, self.scaling.inverse, out=point[1:])
        point[0] = self.mean_z - self.mean_x @ point[1:] if self.scaling.intercept else 0.0
        return point

    def distance(self, one: Array, other: Array) -> float:
        """Return the weighted root mean square of the change in `eta` between two points."""
        step = one - other
        b = step[1:] * self.scaling.spreads
        shift = step[0] + self.mean_x @ step[1:] if self.scaling.intercept else 0.0
        return float(abs(b @ self.times(b) / self.mass + shift * shift) ** 0.5)

    def minimum(self, l1: float, l2: float, start: Array, guess: Array) -> tuple[Array, Array]:
        """Return the best slopes, and pull − Gb there, of which `guess` is an estimate.

        It solves for a set of columns with given signs, drops those whose sign turns, and adds
        those that pull harder than `l1`. After the first few steps it goes only as far as the
        first sign that turns, so the objective never rises.
        """
        if not l1:
            b = self.solve(np.arange(len(start)), l2 + JITTER, self.pull) if len(start) else start
            return b, l2 * b
        b, seen, limit = start.copy(), set[bytes](), l1 * (1 + 1e-9)
        signs = np.sign(b)
        entering = _entering(guess, limit, signs.nonzero()[0])
        signs[entering] = np.sign(guess[entering])
        for step in range(100 + 20 * len(b)):
            active = signs.nonzero()[0]
            if len(active):
                own = signs[active]
                target = self.solve(active, l2 + JITTER, self.pull[active] - l1 * own)
                turned = (target * own < 0).nonzero()[0]
                if len(turned):
                    if step >= BOLD_STEPS:
                        now = b[active]
                        shares = now[turned] / (now[turned] - target[turned])
                        b[active] = now + shares.min() * (target - now)
                        turned = turned[shares == shares.min()]
                    b[active[turned]] = signs[active[turned]] = 0
                    continue
                b[active] = target
            slope = self.pull - self.times(b)
            entering = _entering(slope, limit, active)
            if not len(entering) or active.tobytes() + b.tobytes() in seen:  # Only by rounding.
                return b, slope
            seen.add(active.tobytes() + b.tobytes())
            signs[entering] = np.sign(slope[entering])
        raise Unfittable("the penalised fit did not converge. Give a larger `lambda`.")


class FromMoments(Quadratic):
    """Holds G, so that the number of rows costs nothing."""

    def __init__(self, sums: Moments, scaling: Scaling) -> None:
        super().__init__(sums, scaling)
        products = sums.scatter
        if not scaling.intercept:
            products = products + sums.weight * np.outer(sums.mean, sums.mean)
        products = products * self.units * self.units[:, None]
        self.gram, self.pull = products[:-1, :-1].copy(), products[-1, :-1]
        self.base = self.excess + products[-1, -1]

    def times(self, b: Array) -> Array:
        return np.asarray(self.gram.dot(b))

    def solve(self, active: Indices, ridge: float, right: Array) -> Array:
        return _solve(self._block(active), ridge, right)

    def eigenvalues(self, active: Indices) -> Array:
        return np.asarray(np.linalg.eigvalsh(self._block(active)))

    def _block(self, active: Indices) -> Array:
        if len(active) == len(self.gram):
            return np.array(self.gram)
        return np.asarray(self.gram.take(active, 0).take(active, 1))


class FromRows(Quadratic):
    """Holds the rows, for designs so wide that G would be larger."""

    def __init__(self, rows: Working, scaling: Scaling) -> None:
        super().__init__(rows, scaling)
        matrix = rows.centred
        if not scaling.intercept:  # One more row puts back what centring took out.
            matrix = np.c_[matrix, np.sqrt(rows.weight) * rows.mean]
        matrix = matrix * self.units[:, None]
        self.x, z = matrix[:-1], matrix[-1]
        self.pull, self.base = self.x @ z, self.excess + z @ z
        self._last: tuple[object, Array, Array] = None, self.x, self.x

    def times(self, b: Array) -> Array:
        active = b.nonzero()[0]
        fitted = b[active] @ self.x[active] if 4 * len(active) < len(b) else b @ self.x
        return np.asarray(self.x @ fitted)

    def solve(self, active: Indices, ridge: float, right: Array) -> Array:
        is_dual = len(active) > self.x.shape[1] and ridge > LEAST_DUAL_RIDGE
        x, products = self._products(active, is_dual)
        if is_dual:
            return np.asarray((right - x @ _solve(products.copy(), ridge, right @ x)) / ridge)
        return _solve(products.copy(), ridge, right)

    def eigenvalues(self, active: Indices) -> Array:
        _, products = self._products(active, len(active) > self.x.shape[1])
        return np.asarray(np.linalg.eigvalsh(products))

    def _products(self, active: Indices, of_rows: bool) -> tuple[Array, Array]:
        """Return the active columns, and the cross-products of those or of their rows."""
        if self._last[0] != (key := (active.tobytes(), of_rows)):
            x = self.x[active]
            self._last = key, x, x.T @ x if of_rows else x @ x.T
        return self._last[1:]


def _entering(slope: Array, limit: float, active: Indices) -> Indices:
    """Return some of the other columns whose slopes exceed `limit`: the steepest, if many do."""
    sizes = np.abs(slope)
    sizes[active] = 0
    found, room = (sizes > limit).nonzero()[0], 10 + len(active) // 4
    return found if len(found) <= room else found[np.argsort(-sizes[found])[:room]]


def _solve(matrix: Array, ridge: float, right: Array) -> Array:
    """Add `ridge` to the diagonal and solve by Cholesky's method, overwriting `matrix`."""
    matrix.ravel()[:: len(matrix) + 1] += ridge
    _, solution, failed = dposv(matrix.T, right, lower=True, overwrite_a=True)
    if failed:
        raise Unfittable("its columns are too nearly aliased. Give a larger `lambda`.")
    return np.asarray(solution)
