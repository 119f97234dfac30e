"""Slopes and intercepts of one numeric predictor by group, on the scale of eta."""

from itertools import combinations, product
from math import prod
from typing import TypeAlias

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.effects.comparisons import Effect, form_of, slope_rows
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.surface import Surface
from regpipe.table import Array

MOST_PARTS = 8
MOST_GROUPS = 30

Estimate: TypeAlias = tuple[float, float, float]  # With the ends of its interval.


@frozen
class Feature:
    """A predictor in its own units, its natural log, or the indicator of one `level`."""

    predictor: Predictor
    logged: bool = False
    level: float | None = None

    @property
    def values(self) -> Array:
        values = self.predictor.values
        if self.level is not None:
            return np.asarray(values == self.level, dtype=float)
        return np.log(values) if self.logged else values


@frozen
class GroupLine:
    levels: tuple[float, ...]
    intercept: Estimate
    slope: Estimate


@frozen
class GroupLines:
    """A straight line in `along` for each combination of the factors' levels."""

    along: Feature
    origin: float  # The predictor's value at the intercepts.
    factors: tuple[Predictor, ...]
    lines: tuple[GroupLine, ...]


def regrouped(surface: Surface, effect: Effect) -> list[tuple[float, tuple[Feature, ...]]]:
    """Return a slope as (coefficient, product of moderators) pairs; [] if no short sum is exact."""
    predictor, moderators = effect.predictor, effect.moderators
    if effect.form not in ("linear", "log") or not 0 < len(moderators) < MOST_PARTS:
        return []
    features = {
        m: [Feature(m, level=level) for level in m.marks[1:]]
        if m.is_categorical
        else [Feature(m, form_of(surface, m) == "log")]
        for m in moderators
    }
    sets = [
        chosen
        for size in range(len(moderators) + 1)
        for chosen in combinations(moderators, size)
        if any(partners.issuperset(chosen) for partners in surface.partners[predictor])
    ]
    if sum(prod(len(features[m]) for m in chosen) for chosen in sets) > MOST_PARTS:
        return []
    parts = [part for chosen in sets for part in product(*(features[m] for m in chosen))]
    ones, columns = np.ones(surface.rows.rows), surface.columns[predictor]
    basis = np.column_stack([prod((f.values for f in part), start=ones) for part in parts])
    rows = slope_rows(surface, predictor, effect.form, {m: m.values for m in moderators})
    sizes, slopes = np.abs(basis).max(axis=0), rows @ surface.estimates[columns]
    if not (surface.estimable(rows, columns).all() and (sizes > 0).all()):
        return []
    weights, _, rank, _ = np.linalg.lstsq(basis / sizes, slopes)
    negligible = 1e-9 * np.abs(slopes).max()
    if rank < len(parts) or np.abs(basis / sizes @ weights - slopes).max() > negligible:
        return []
    found = zip(weights, sizes, parts, strict=True)
    return [
        (float(weight / size), part) for weight, size, part in found if abs(weight) > negligible
    ]


def group_lines(surface: Surface, effect: Effect, centre: float | None) -> GroupLines | None:
    """Return each group's line, where all the other predictors are categorical."""
    predictor, logged = effect.predictor, effect.form == "log"
    factors = tuple(other for other in surface.predictors if other is not predictor)
    if effect.form not in ("linear", "log") or not all(f.is_categorical for f in factors):
        return None
    if not 1 < prod(len(factor.marks) for factor in factors) <= MOST_GROUPS:
        return None
    groups = list(product(*(factor.marks for factor in factors)))
    at = dict(zip(factors, np.array(groups).T, strict=True))
    slopes = surface.widen(
        surface.columns[predictor], slope_rows(surface, predictor, effect.form, at)
    )
    origin, low = 1.0 if logged else centre or 0.0, predictor.ends[0]
    rows = surface.typical.at({**at, predictor: low}).matrix(surface.expressions)
    intercepts = rows + slopes * (np.log(origin / low) if logged else origin - low)

    def estimates(contrasts: Array) -> list[Estimate]:
        values, (below, above), _ = surface.tests(contrasts)
        return list(zip(values, values - below, values + above, strict=True))

    lines = map(GroupLine, groups, estimates(intercepts), estimates(slopes))
    return GroupLines(Feature(predictor, logged), origin, factors, tuple(lines))
