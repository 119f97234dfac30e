"""Where a GLM's iterations start: at a similar model's solution, or else as in R's glm.fit()."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from regpipe.formula import Expression
from regpipe.models.families import Family, Terms
from regpipe.models.kinds.glm.irls import HALVINGS, Irls, Point
from regpipe.models.kinds.glm.rows import Part
from regpipe.models.linear_algebra import back_substitute, triangle
from regpipe.models.links import LINKS
from regpipe.table import Array

WARM_STEPS = 40  # A start that needs more is given up for R's.
COMPARED = 32  # The latest solutions, among which the most similar is sought.
MOST_KEPT = 1 << 21  # Cells in the factors of the solutions that are kept.


class _Solution(NamedTuple):
    columns: Sequence[Expression]
    estimates: Array
    factor: Array


def maximise(irls: Irls, mean: float) -> Point | None:
    """Find the peak. `mean` is the response's. Only a likelihood with one peak starts warm."""
    if irls.family.is_concave:
        start = _nearest(_solutions(irls), irls.rows.columns)
        if start is not None and (peak := irls.climb(irls.at(start), WARM_STEPS)):
            return peak
    return irls.climb(first_step(irls, mean, len(irls.rows.columns)))


def remember(irls: Irls, peak: Point) -> None:
    """Keep a solution as a start for others. The first for some columns is that of all the rows."""
    solutions, columns = _solutions(irls), irls.rows.columns
    if len(solutions) * max(peak.factor.size, 1000) > MOST_KEPT:
        solutions.clear()
    solutions.setdefault(frozenset(columns), _Solution(columns, peak.estimates, peak.factor))


def _solutions(irls: Irls) -> dict[frozenset[Expression], _Solution]:
    model = irls.rows.model
    key = (model.response.expression, model.design.offset, irls.family)
    solutions: dict[frozenset[Expression], _Solution] = irls.rows.sample.starts.setdefault(key, {})
    return solutions


def _nearest(
    solutions: dict[frozenset[Expression], _Solution], columns: Sequence[Expression]
) -> Array | None:
    """Carry over the most similar solution. The columns that stay make up for those that go."""
    key = wanted = frozenset(columns)
    if not solutions:
        return None
    if key not in solutions:
        key = min(islice(reversed(solutions), COMPARED), key=lambda other: len(other ^ wanted))
    old, estimates, factor = solutions[key]
    shared = [j for j, column in enumerate(old) if column in wanted]
    if len(shared) < len(old):
        joint = triangle(np.column_stack([factor[:, shared], factor @ estimates]))
        estimates = back_substitute(joint[: len(shared), :-1], joint[: len(shared), -1])
    known = dict(zip((old[j] for j in shared), estimates.tolist(), strict=True))
    return np.array([known.get(column, 0.0) for column in columns]) if shared else None


def first_step(irls: Irls, mean: float, width: int) -> Point:
    """Step from means near the response. If that leaves the range, go back towards equal means."""

    def regress(flat: bool) -> Array:
        zeros = np.zeros(width)
        point = irls.sum(partial(_working_response, irls.family, mean, flat), zeros)
        return point.solve(point.score) if point.is_usable else zeros

    point = irls.at(regress(flat=False))
    if not point.is_usable:
        safe = regress(flat=True)
        for _ in range(HALVINGS):
            if (point := irls.at((point.estimates + safe) / 2)).is_usable:
                break
    return point


def _working_response(family: Family, mean: float, flat: bool, part: Part) -> Terms:
    """Return terms whose score and information give the regression of the working response."""
    y = part.y
    if flat:
        mu = y = np.full(len(y), mean)
    elif family.outcome == "proportion":
        mu = (part.weights * y + 0.5) / (part.weights + 1)
    else:
        mu = y + 0.1 if family.is_discrete else np.where(y > 0, y, (y + mean) / 2)
    eta = LINKS[family.link].of(mu)
    _, score, weight = family.terms(y, eta)
    score = score + weight * (eta - part.offset)
    usable = np.isfinite(score)
    return Terms(np.zeros(len(y)), np.where(usable, score, 0.0), np.where(usable, weight, 0.0))
