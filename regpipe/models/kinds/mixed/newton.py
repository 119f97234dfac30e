"""Newton's method for a deviance with an exact gradient and an approximate Hessian."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from regpipe.table import Array

TOLERANCE = 1e-8  # The fall in deviance that a further step promises.
ROUNDING = 1e-3  # A promise below this that no step can keep is put down to rounding.
APPROXIMATE_STEPS = 15  # After these, the Hessian comes from differences of the gradient.
MOST_STEPS = 200


class Point(ABC):
    parameters: Array
    deviance: float

    @abstractmethod
    def derive(self) -> tuple[Array, Array]:
        """Return the gradient and an approximate Hessian."""

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        return self.derive()


P = TypeVar("P", bound=Point)


def minimise(at: Callable[[Array], P], start: Array) -> P | None:
    """Return a local minimum, or None if it is not reached."""
    point, secants = _tried(at, start), list[tuple[Array, Array]]()
    for count in range(MOST_STEPS):
        if point is None or not all(np.isfinite(part).all() for part in point.derivatives):
            return None
        (gradient, hessian), is_exact = point.derivatives, count >= APPROXIMATE_STEPS
        values, vectors = spectrum(differenced(at, point) if is_exact else hessian)
        inverse = vectors / np.abs(values).clip(1e-9) @ vectors.T
        for moved, change in [] if is_exact else secants[-2:]:  # BFGS mends the approximation.
            left = np.eye(len(moved)) - np.outer(moved, change) / (moved @ change)
            inverse = left @ inverse @ left.T + np.outer(moved, moved) / (moved @ change)
        step = -inverse @ gradient
        promise = -gradient @ step / 2
        if promise < TOLERANCE:
            if values.min(initial=0) > -1e-6:
                return point
            step = vectors[:, 0]  # A variance of 0 has no slope, even where it is the worst.
        better = _descend(at, point, step)
        if better is None and promise < ROUNDING:
            return point
        if better is None:
            if is_exact:
                return None
            secants = []
            continue
        moved, change = better.parameters - point.parameters, better.derivatives[0] - gradient
        is_near = promise < 10 and moved @ change > 0
        point, secants = better, [*secants, (moved, change)] if is_near else []
    return None


def spectrum(hessian: Array) -> tuple[Array, Array]:
    """Return eigenvalues and vectors of the Hessian at a unit diagonal, the vectors scaled back."""
    scale = 1 / np.sqrt(np.abs(hessian.diagonal()).clip(1e-6))
    values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
    return values, vectors * scale[:, None]


def differenced(at: Callable[[Array], P], point: P) -> Array:
    """Return the Hessian, by differences of the gradient."""
    gradient, approximate = point.derivatives
    sizes = 1e-4 / np.sqrt(np.abs(approximate.diagonal()).clip(1e-4))
    moved = (_tried(at, point.parameters + step) for step in np.diag(sizes))
    columns = [np.nan * gradient if near is None else near.derivatives[0] for near in moved]
    hessian = (np.array(columns) - gradient) / sizes[:, None]
    return (hessian + hessian.T) / 2 if np.isfinite(hessian).all() else approximate


def _descend(at: Callable[[Array], P], point: P, step: Array) -> P | None:
    step = step / max(1, np.max(np.abs(step) / (1 + np.abs(point.parameters))) / 2)
    for _ in range(12):
        moved = _tried(at, point.parameters + step)
        if moved is not None and moved.deviance < point.deviance - 1e-11:
            return moved
        step = step / 3
    return None


def _tried(at: Callable[[Array], P], parameters: Array) -> P | None:
    try:
        point = at(parameters)
    except np.linalg.LinAlgError:
        return None
    return point if np.isfinite(point.deviance) else None
