"""Barrodale and Roberts' simplex method, which minimises the check loss exactly.

A solution passes through as many rows as it has coefficients. Each step lets go of one such row,
and moves along that edge to its lowest point. The start and the choice of edge are those of R's
rq(), so that where several solutions are equally good, the same one is usually found.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgetrf

from regpipe.errors import Unfittable
from regpipe.models.linear_algebra import norms
from regpipe.table import Array, Indices

TOLERANCE = 1e-10
SORTED_AT_ONCE = 1_000
STALLED = 50  # Steps of no length in a row, after which ties are broken.


class Vertex(NamedTuple):
    rows: Indices  # Those that the solution passes through.
    is_unique: bool  # False if some edge from it is level.


def minimise(
    basis: Array, factor: Array, y: Array, tau: float, near: Array | None = None
) -> Vertex:
    """Return the best vertex for the design `basis @ factor`. `basis` is well conditioned.

    Given the residuals of a fit that is `near`, it starts there and takes the steepest edges. That
    needs a quarter of the steps, but among equally good solutions it does not find R's.
    """
    n, p = basis.shape
    if not p:
        return Vertex(np.arange(0), True)
    if near is None:
        edges, rows, residuals = factor.copy(), np.full(p, -1), y.copy()
    else:
        rows = _closest(basis, near)
        edges = np.asarray(np.linalg.inv(basis[rows]), float)
        residuals = y - basis @ (edges @ y[rows])
    signs = np.where(residuals < 0, -1.0, 1.0)
    signs[rows[rows >= 0]] = 0  # This marks one of `rows`.
    gradient = np.abs(signs) * (tau - (signs < 0)) @ basis
    sizes, level, stalled = np.linalg.norm(factor, axis=0), np.full(p, TOLERANCE / 2), 0
    for step in range(0 if near is None else p, 200 * p + 2_000):
        slopes = gradient @ edges
        if step < p:  # The coefficients leave zero one by one.
            noise = TOLERANCE * sizes
            gains = np.where(rows < 0, np.abs(slopes), -np.inf)
        else:
            noise, gains = level, np.maximum(slopes - (1 - tau), -slopes - tau)
        j = int((gains + noise >= gains.max()).argmax())  # Rounding error breaks no tie.
        if step >= p and gains[j] <= TOLERANCE:
            return Vertex(rows, bool(gains[j] < -TOLERANCE))
        if near is not None:
            j = int((np.where(gains > TOLERANCE / 2, gains, 0) / norms(edges)).argmax())
        way = -1.0 if slopes[j] < -noise[j] else 1.0
        edge = way * edges[:, j]
        moves = basis @ edge
        tolerance = TOLERANCE * (np.abs(moves).max() if step < p else 1)
        passed, stop = _lowest_point(residuals, moves, signs, gains[j], tolerance)
        length = residuals[stop] / moves[stop]
        residuals -= length * moves
        gradient -= signs[passed] @ basis[passed] + (tau - (signs[stop] < 0)) * basis[stop]
        signs[passed] *= -1
        if rows[j] >= 0:
            signs[rows[j]] = -way
            gradient += (tau - (way > 0)) * basis[rows[j]]
        rows[j], signs[stop] = stop, 0
        edge /= moves[stop]
        edges -= edge[:, None] * (basis[stop] @ edges)
        edges[:, j] = edge
        stalled = stalled + 1 if abs(length) <= 1e-12 * abs(y[stop]) else 0
        if stalled == STALLED:  # Many rows lie on the fit, and the steps could go round in circles.
            size = TOLERANCE * np.abs(residuals).mean() + 1e-13 * np.abs(y)
            residuals += signs * size * np.random.default_rng(step).uniform(1, 10, n)
    raise Unfittable("the fit did not converge. Drop terms.")


def _closest(basis: Array, residuals: Array) -> Indices:
    """Return as many independent rows as there are columns, preferring small residuals."""
    sizes = np.abs(residuals)
    scaled = basis / (sizes + (1e-3 * sizes.mean() or 1))[:, None]
    places = dgetrf(scaled, overwrite_a=True)[1]  # Each step of LU swaps up the largest row.
    order = np.arange(len(basis))
    for step, place in enumerate(places.tolist()):
        order[step], order[place] = order[place], order[step]
    return order[: len(places)]


def _lowest_point(
    residuals: Array, moves: Array, signs: Array, gain: float, tolerance: float
) -> tuple[Indices, int]:
    """Return the rows that the fit crosses along an edge, and the row at which it stops.

    The loss falls at the rate `gain` at first, and each row crossed takes its move off that rate.
    """
    speeds = signs * moves
    ahead = (speeds > tolerance).nonzero()[0]
    distances, most = residuals[ahead] / moves[ahead], SORTED_AT_ONCE
    while True:
        if is_all := most >= len(ahead):
            order = ahead[distances.argsort()]
        else:
            nearest = distances.argpartition(most)[:most]
            order = ahead[nearest[distances[nearest].argsort()]]
        crossed = int(speeds[order].cumsum().searchsorted(gain - tolerance))
        if crossed < len(order) or is_all:
            return order[: min(crossed, len(order) - 1)], int(order[min(crossed, len(order) - 1)])
        most *= 8
