"""Separation: when some rows can be fitted exactly by coefficients that run off to infinity."""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from regpipe.frozen import frozen
from regpipe.models.families import Family, Terms
from regpipe.models.kinds.glm.irls import Irls, Point
from regpipe.models.kinds.glm.rows import Part, Rows
from regpipe.models.kinds.glm.start import first_step
from regpipe.models.linear_algebra import independent, norms
from regpipe.table import Array, Indices, Mask

FIRTH_STEPS = 300
EXACT = 1e-7  # A score below this share of a usual row's deviance is that of an exact fit.


@frozen(eq=False)
class Separation:
    rows: Indices  # The positions of the rows that are fitted exactly in the limit.
    directions: Array  # Columns that span the changes of the estimates that no other row feels.
    limit: Array  # Estimates so far along them that the likelihood is at its limit.

    @property
    def columns(self) -> Indices:
        """The estimates that have no finite value."""
        return np.flatnonzero(self.directions.any(axis=1))

    def moves(self, contrasts: Array) -> Mask:
        """Tell which contrasts have no finite value."""
        rounding = 1e-6 * np.abs(contrasts) @ np.abs(self.directions)
        return np.asarray((np.abs(contrasts @ self.directions) > rounding).any(axis=1))


def find(irls: Irls, peak: Point, sizes: Array) -> Separation | None:
    """Find what the other rows leave undetermined, once the rows fitted exactly are set aside.

    `sizes` are the norms of the design's columns.
    """
    family, least, width = irls.family, EXACT * irls.unit(peak), len(sizes)
    can_diverge = family.is_discrete and family.link not in ("identity", "sqrt")
    if not (can_diverge and width and peak.least_score < least):
        return None
    exact = partial(_is_exact, family, peak.estimates, least)
    factor = irls.sum(partial(_other_rows, exact), peak.estimates).factor
    kept, upper = independent(factor)
    if len(kept) == width:
        return None
    free = np.setdiff1d(np.arange(width), kept)
    directions = np.zeros((width, len(free)))
    directions[free, np.arange(len(free))] = 1
    if len(kept):
        inside = solve_triangular(upper, factor[:, kept].T @ factor[:, free], trans="T")
        directions[kept] = -solve_triangular(upper, inside)
    scaled = directions * sizes[:, None]
    directions = np.where(np.abs(scaled) > 1e-7 * norms(scaled), directions, 0) / norms(scaled)
    moved = np.concatenate(list(irls.rows.map(partial(_moves, exact, directions))))
    rows = np.flatnonzero(moved > 1e-7 * moved.max())
    return Separation(rows, directions, peak.estimates) if rows.size else None


def finite_estimates(irls: Irls, separation: Separation, mean: float) -> Array:
    """Place the estimates along the open directions by Firth's method, on the separated rows.

    The fitted means of all the other rows stay at their maximum-likelihood values.
    """
    whole, directions = irls.rows, separation.directions
    change = partial(_along, directions, separation.limit)
    rows = Rows(whole.model, whole.columns, whole.sample.take(separation.rows), change)
    own = Irls(rows, irls.family, irls.scale)
    point = first_step(own, mean, directions.shape[1])
    for _ in range(FIRTH_STEPS):
        root = solve_triangular(point.factor, np.eye(len(point.factor)))
        penalised = own.sum(
            partial(_penalised, irls.family, point.estimates, root), point.estimates
        )
        step = penalised.solve(penalised.score)
        gain = float(step @ penalised.score)
        # Far from the peak a whole step can overshoot into rows with no information.
        moved = own.at(
            point.estimates + step * min(1.0, np.sqrt(abs(point.deviance) + 4) / np.sqrt(gain)),
            False,
        )
        if not (moved.is_usable and gain > 1e-14):
            break
        point = moved
    irls.passes += own.passes
    return np.asarray(separation.limit + directions @ point.estimates)


def _along(directions: Array, limit: Array, part: Part) -> Part:
    return part._replace(matrix=part.matrix @ directions, offset=part.eta(limit))


def _penalised(family: Family, estimates: Array, root: Array, part: Part) -> Terms:
    """Add the slope of Jeffreys' penalty to the score. Leverage adds to the weight."""
    eta = part.eta(estimates)
    loss, score, weight = family.terms(part.y, eta)
    leverage = weight * norms((part.matrix @ root).T) ** 2  # For each unit of the row's weight.
    return Terms(
        loss, score + leverage * family.information_slope(eta) / 2, weight * (1 + leverage)
    )


def _is_exact(family: Family, estimates: Array, least: float, part: Part) -> Mask:
    with np.errstate(all="ignore"):
        score = part.weights * family.terms(part.y, part.eta(estimates)).score
    at_edge = (part.y == 0) | ((part.y == 1) & (family.outcome == "proportion"))
    return np.asarray(at_edge & (np.abs(score) < least))


def _other_rows(exact: partial[Mask], part: Part) -> Terms:
    zeros = np.zeros(len(part.y))
    return Terms(zeros, zeros, np.where(exact(part), 0.0, 1.0))


def _moves(exact: partial[Mask], directions: Array, part: Part) -> Array:
    return np.asarray(exact(part) * np.sqrt(part.weights) * norms((part.matrix @ directions).T))
