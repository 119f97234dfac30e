"""Newton's method, for a likelihood in which each row depends on a few linear predictors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from regpipe.errors import Unfittable
from regpipe.frozen import frozen
from regpipe.table import Array, Indices

MOST_STEPS = 300
TOLERANCE = 1e-9  # Of Newton's decrement, which is twice the log-likelihood that is left to gain.
LONGEST_STEP = 2.0  # In any one direction, where a unit moves a typical row's predictor by 1.
FLAT = 300.0  # A standard error of a row's predictor that shows that the likelihood has no peak.
ROUNDING = 1e-13  # Of an eigenvalue, where the diagonal is 1.


class Predictor(NamedTuple):
    """Its value in each row is `matrix @ parameters[places] + offset`."""

    matrix: Array
    places: Indices
    offset: Array | float = 0.0


class Derivatives(NamedTuple):
    """Each row's log-likelihood, and its derivatives by the predictors."""

    value: Array
    first: Sequence[Array]
    second: Sequence[Sequence[Array]]  # The lower triangle.


@frozen(eq=False)
class RowLikelihood:
    predictors: Sequence[Predictor]
    derivatives: Callable[..., Derivatives]  # Of the predictors' values.
    weights: Array

    def rotated(self, axes: Array) -> Self:
        """Return it as a function of u, where the parameters are `axes @ u`."""
        predictors = []
        for matrix, places, offset in self.predictors:
            used = np.flatnonzero(axes[places].any(axis=0))
            predictors.append(Predictor((axes[np.ix_(places, used)].T @ matrix.T).T, used, offset))
        return replace(self, predictors=predictors)

    def at(self, parameters: Array) -> Derivatives:
        with np.errstate(all="ignore"):
            values = (p.matrix @ parameters[p.places] + p.offset for p in self.predictors)
            return self.derivatives(*values)

    def scores(self, rows: Derivatives, size: int) -> Array:
        """Return each row's weighted gradient: (rows, parameters)."""
        scores = np.zeros((len(self.weights), size), order="F")
        for (matrix, places, _), first in zip(self.predictors, rows.first, strict=True):
            scores[:, places] += matrix * (self.weights * first)[:, None]
        return scores

    def expansion(self, rows: Derivatives, size: int) -> tuple[Array, Array]:
        """Return the gradient, and the observed information."""
        gradient, information = np.zeros(size), np.zeros((size, size))
        for a, (matrix, places, _) in enumerate(self.predictors):
            gradient[places] += (self.weights * rows.first[a]) @ matrix
            for b, other in enumerate(self.predictors[: a + 1]):
                part = (matrix.T * (self.weights * rows.second[a][b])) @ other.matrix
                information[places[:, None], other.places] -= part
                if a != b:
                    information[other.places[:, None], places] -= part.T
        return gradient, information


class Peak(NamedTuple):
    log_likelihood: float
    parameters: Array
    root: Array  # Times its transpose, it is the inverse of the observed information.
    diverged: tuple[int, ...]  # The parameters that have no finite estimate.


def maximise(likelihood: RowLikelihood, axes: Array, starts: Sequence[Array]) -> Peak:
    """Return the highest peak that is reached from the `starts`, or raise `Unfittable`.

    `axes` make each predictor's columns orthonormal, with a mean square of 1. Parameters that run
    off to infinity are followed until the likelihood has reached its limit.
    """
    unit = float(likelihood.weights.mean())
    scaled = replace(likelihood.rotated(axes), weights=likelihood.weights / unit)
    with np.errstate(all="ignore"):
        climbs = [
            _climb(scaled, np.asarray(np.linalg.solve(axes, start), float)) for start in starts
        ]
    if not (found := [climb for climb in climbs if climb]):
        raise Unfittable("the fit did not converge. Drop terms, and check the scale of any offset.")
    highest = max(value for value, _, _ in found)
    value, at, root = next(climb for climb in found if climb[0] > highest - 1e-6)
    errors = [np.abs(p.matrix @ root[p.places]).max(axis=0) for p in scaled.predictors]
    flat = axes @ root[:, np.max(errors, axis=0) > FLAT]
    sizes = np.zeros(len(at))
    for matrix, places, _ in likelihood.predictors:
        sizes[places] = np.maximum(sizes[places], np.abs(matrix).max(axis=0))
    moves = np.abs(flat) * sizes[:, None]
    diverged = np.flatnonzero((moves > 0.01 * moves.max(axis=0, initial=0)).any(axis=1))
    return Peak(unit * value, axes @ at, axes @ root / np.sqrt(unit), tuple(diverged.tolist()))


def _climb(likelihood: RowLikelihood, at: Array) -> tuple[float, Array, Array] | None:
    """Return the log-likelihood, the parameters and the root of their covariance."""
    rows = likelihood.at(at)
    value = float(likelihood.weights @ rows.value)
    for _ in range(MOST_STEPS):
        gradient, information = likelihood.expansion(rows, len(at))
        if not (np.isfinite(value) and np.isfinite(information).all()):
            return None
        root = _inverse_root(information)
        along = gradient @ root
        if along @ along < TOLERANCE:
            return value, at, root
        longest = max(LONGEST_STEP, np.abs(at).max() / 2) / np.linalg.norm(root, axis=0)
        step = root @ along.clip(-longest, longest)
        for _ in range(40):
            rows = likelihood.at(at + step)
            if (higher := float(likelihood.weights @ rows.value)) > value:
                break
            if along @ along < 1e-13 * abs(value):  # Rounding error hides what is left.
                return value, at, root
            step /= 2
        else:
            return (value, at, root) if along @ along < 1e-4 else None
        at, value = at + step, higher
    return None


def _inverse_root(information: Array) -> Array:
    """Return S, where SS' is the inverse. Negative curvature is turned over, to go uphill."""
    scales = np.sqrt(np.abs(information.diagonal())).clip(1e-7)
    values, vectors = np.linalg.eigh(information / np.outer(scales, scales))
    return np.asarray(vectors / scales[:, None] / np.sqrt(np.abs(values).clip(ROUNDING)))
