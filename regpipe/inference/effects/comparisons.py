"""What goes with a difference in one predictor, with the others held fixed."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Literal, TypeAlias

import numpy as np

from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.scales import PREDICTED, Scale
from regpipe.inference.effects.surface import Surface
from regpipe.table import Array

Form: TypeAlias = Literal["levels", "linear", "log", "curved"]  # Of eta, in one predictor.


@dataclass(frozen=True, slots=True)
class Comparison:
    """Rows where the predictor is `end` against rows where it is `start`. NaN if not estimable."""

    start: float
    end: float
    at: float | None  # The moderator's value.
    estimate: float  # A difference or a ratio, by the effect's scale.
    low: float
    high: float
    before: float = np.nan  # On the predicted scale, the two predictions.
    after: float = np.nan


@dataclass(frozen=True, eq=False)
class Effect:
    predictor: Predictor
    form: Form
    scale: Scale
    step: float | None  # Where every equal step is alike: its size or, for a log, its ratio.
    moderators: tuple[Predictor, ...]  # What it interacts with. Only the first, strongest, varies.
    comparisons: tuple[Comparison, ...]
    interaction_p: float  # For the hypothesis that the first moderator makes no difference.
    turns: tuple[float, ...]  # Where a curve with no moderator changes direction.
    rises: bool | None  # Whether that curve starts upwards.

    @property
    def known(self) -> list[Comparison]:
        return [c for c in self.comparisons if not np.isnan([c.estimate, c.low, c.high]).any()]

    @property
    def is_clear(self) -> bool:
        """Tell whether some interval excludes no difference."""
        return any(not c.low <= self.scale.is_ratio <= c.high for c in self.known)


def form_of(surface: Surface, predictor: Predictor) -> Form:
    """See whether, in every row, each column lies on the line between its values at the ends."""
    if predictor.is_categorical:
        return "levels"
    columns, (low, high) = surface.columns[predictor], predictor.ends
    first, own, last = (
        surface.part(columns, surface.observed.at({predictor: values}))
        for values in (low, predictor.values, high)
    )

    def is_straight(share: Array) -> bool:
        miss = np.abs(first + share[:, None] * (last - first) - own)
        return bool((miss <= 1e-9 * np.abs(last - first) + 1e-14 * np.abs(own).max(0)).all())

    if is_straight((predictor.values - low) / (high - low)):
        return "linear"
    logged = low > 0 and is_straight(np.log(predictor.values / low) / np.log(high / low))
    return "log" if logged else "curved"


def slope_rows(
    surface: Surface, predictor: Predictor, form: Form, at: Mapping[Predictor, Array]
) -> Array:
    """Give the change in a predictor's columns for one unit of it, or of its log."""
    columns, (low, high) = surface.columns[predictor], predictor.ends
    first, last = (
        surface.part(columns, surface.typical.at({**at, predictor: end})) for end in (low, high)
    )
    return (last - first) / (np.log(high / low) if form == "log" else high - low)


def effect_of(surface: Surface, predictor: Predictor) -> Effect:
    form, moderators = form_of(surface, predictor), _by_strength(surface, predictor)
    scale = surface.scale
    if set(predictor.expression.columns) & set(surface.fit.model.response.inputs):
        scale = PREDICTED  # It is on the left side too, as area is in log(y / area).
        form = form if predictor.is_categorical else "curved"
    step = _step(predictor, form) if form in ("linear", "log") and scale != PREDICTED else None
    pairs = _pairs(predictor, form, step)
    places = moderators[0].marks if moderators else (None,)
    cells = list(product(pairs, places))
    if not cells:
        return Effect(predictor, form, scale, None, moderators, (), np.nan, (), None)
    starts, ends = np.array([pair for pair, _ in cells]).T
    at = {moderators[0]: np.array([place for _, place in cells])} if moderators else {}
    before, after = (surface.typical.at({**at, predictor: values}) for values in (starts, ends))
    columns = surface.columns[predictor]
    if step is None:
        change = surface.part(columns, after) - surface.part(columns, before)
    else:
        change = slope_rows(surface, predictor, form, at) * (
            np.log(step) if form == "log" else step
        )
    contrasts = surface.widen(columns, change)
    if scale == PREDICTED:  # The delta method.
        (a, first, slope_a), (b, last, slope_b) = map(surface.predicted, (before, after))
        gradient = slope_b[:, None] * b - slope_a[:, None] * a
        reach = surface.errors.critical * surface.errors.se(gradient[:, surface.fit.kept])
        found = (*scale.express(last - first, reach), first, last)
    else:
        found = (*scale.express(*surface.estimate(contrasts)), *np.full((2, len(cells)), np.nan))
    comparisons = tuple(
        Comparison(*pair, place, *numbers)
        for (pair, place), numbers in zip(cells, np.transpose(found).tolist(), strict=True)
    )
    p = np.nan
    if moderators:
        grid = contrasts.reshape(len(pairs), len(places), -1)
        p = surface.joint_p((grid[:, 1:] - grid[:, :1]).reshape(-1, grid.shape[2]))
    turns, rises = (
        _course(surface, predictor) if form == "curved" and not moderators else ((), None)
    )
    return Effect(predictor, form, scale, step, moderators, comparisons, p, turns, rises)


def _step(predictor: Predictor, form: Form) -> float:
    """Take one unit, unless that is beyond the data or lost in it; then a power of ten."""
    low, high = predictor.ends
    if form == "log":
        return 1.1 if high / low >= 1.2 else 1.01
    spread, whole = float(np.std(predictor.values, ddof=1)), not (predictor.values % 1).any()
    if spread < 20 and (whole or predictor.marks[-1] - predictor.marks[0] >= 1):
        return 1.0
    return float(10 ** np.floor(np.log10(spread)))


def _pairs(predictor: Predictor, form: Form, step: float | None) -> list[tuple[float, float]]:
    marks, middle = predictor.marks, predictor.typical
    if step is not None:
        return [(middle, middle * step if form == "log" else middle + step)]
    if form in ("linear", "log"):
        return [(marks[0], marks[-1])]
    base = marks[0] if form == "levels" else middle
    return [(base, mark) for mark in marks if mark != base]


def _by_strength(surface: Surface, predictor: Predictor) -> tuple[Predictor, ...]:
    """Order a predictor's moderators by how much their interaction varies over the rows."""

    def strength(other: Predictor) -> float:
        shared = sorted({*surface.columns[predictor]} & {*surface.columns[other]})
        both, one, two = (
            surface.part(shared, surface.typical.at({p: p.values for p in moved}))
            for moved in ((predictor, other), (predictor,), (other,))
        )
        return float(np.nan_to_num(np.std((both - one - two) @ surface.estimates[shared])))

    moderators = [other for other in surface.moderators(predictor) if len(other.marks) > 1]
    return tuple(sorted(moderators, key=strength, reverse=True) if moderators[1:] else moderators)


def _course(surface: Surface, predictor: Predictor) -> tuple[tuple[float, ...], bool | None]:
    grid = np.linspace(*predictor.ends, 401)
    curve = surface.predicted(surface.typical.at({predictor: grid}))[1]
    changes = np.diff(curve)
    moving = np.flatnonzero(np.abs(changes) > 1e-12 * np.abs(curve[1:]))
    if not (np.isfinite(curve).all() and moving.size):
        return (), None
    upwards = changes[moving] > 0
    turns = grid[moving[1:][upwards[1:] != upwards[:-1]]]
    return tuple(map(predictor.rounded, turns)), bool(upwards[0])
