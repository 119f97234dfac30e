"""Separation: when some rows can be fitted exactly by coefficients that run off to infinity."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from regpipe.models.families import Family, Terms
from regpipe.models.kinds.glm.irls import Irls, Point
from regpipe.models.kinds.glm.rows import Part
from regpipe.models.linear_algebra import independent, norms
from regpipe.table import Array, Indices, Mask

EXACT = 1e-7  # A score below this share of a usual row's deviance is that of an exact fit.


@dataclass(frozen=True, eq=False)
class Separation:
    rows: Indices  # The positions of the rows that are fitted exactly in the limit.
    directions: Array  # Columns that span the changes of the estimates that no other row feels.
    columns: Indices  # The estimates that those changes move.


def find(irls: Irls, peak: Point, sizes: Array) -> Separation | None:
    """Find what the other rows leave undetermined, once the rows fitted exactly are set aside.

    `sizes` are the norms of the design's columns.
    """
    family, least, width = irls.family, EXACT * irls.unit(peak), len(sizes)
    if not (family.is_discrete and width and peak.least_score < least):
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
    return (
        Separation(rows, directions, np.flatnonzero(directions.any(axis=1))) if rows.size else None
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
