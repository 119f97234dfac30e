"""The effect of a change in one predictor, with the others held fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Literal, TypeAlias

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.effects.effect_scale import PREDICTED, Scale
from regpipe.inference.effects.joint_range import GAP, SLACK
from regpipe.inference.effects.predictors import Predictor, Setting
from regpipe.inference.effects.surface import Surface
from regpipe.table import Array

Form: TypeAlias = Literal["levels", "linear", "log", "curved"]  # Of eta, in one predictor.


@frozen
class Comparison:
    """Rows where the predictor is `end` against rows where it is `start`. NaN if not estimable."""

    start: float
    end: float
    at: float | None  # The moderator's value.
    estimate: float  # A difference or a ratio, by the effect's scale.
    low: float
    high: float
    p: float
    before: float = np.nan  # On the predicted scale, the two predictions.
    after: float = np.nan
    adjusted: bool = False  # Whether the interval is widened to allow for a search.


@frozen
class CurveShape:
    """The shape of a curved effect."""

    rises: bool  # At first.
    turns: tuple[float, ...]  # Where it changes direction.


@frozen(eq=False)
class Effect:
    predictor: Predictor
    form: Form
    scale: Scale
    step: float | None  # Where every equal step is alike: its size or, for a log, its ratio.
    moderators: tuple[Predictor, ...]  # What it interacts with. Only the first, strongest, varies.
    level: float  # Of its intervals, which are wider after a search.
    comparisons: tuple[Comparison, ...] = ()
    apart: Predictor | None = None  # A number in which the levels compared do not overlap.
    interaction_p: float = np.nan  # For the hypothesis that that moderator makes no difference.
    shape: CurveShape | None = None  # Of a curve with no moderator.
    period: float | None = None  # Of its seasons. Rows whole periods apart are compared.
    survives: bool = True  # The search, if there was one.
    interaction_survives: bool = True

    @property
    def known(self) -> list[Comparison]:
        return [c for c in self.comparisons if not np.isnan([c.estimate, c.low, c.high]).any()]

    @property
    def tested(self) -> list[Comparison]:
        """The known comparisons, but for any that the formula fixes, as x:g does where x is 0."""
        return [c for c in self.known if c.low < c.high] or self.known

    @property
    def is_clear(self) -> bool:
        return any(map(self.is_finding, self.known))

    def is_finding(self, found: Comparison) -> bool:
        """Tell whether a comparison may be stated. Of many, one would often stand out by chance."""
        tested = self.tested
        stands_out = len(tested) == 1 or any(c.p * len(tested) < 1 - self.level for c in tested)
        return self.survives and stands_out and self.is_significant(found)

    def is_significant(self, found: Comparison) -> bool:
        return not found.low <= self.scale.is_ratio <= found.high


def form_of(surface: Surface, predictor: Predictor) -> Form:
    """Return whether eta is linear in the predictor, linear in its log, or curved."""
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
    """Return the change in a predictor's columns for one unit of it, or of its log."""
    columns, (low, high) = surface.columns[predictor], predictor.ends
    first, last = (
        surface.part(columns, surface.typical.at({**at, predictor: end})) for end in (low, high)
    )
    return (last - first) / (np.log(high / low) if form == "log" else high - low)


def effect_of(surface: Surface, predictor: Predictor) -> Effect:
    form, moderators = form_of(surface, predictor), _by_strength(surface, predictor)
    scale, level = surface.scale, surface.covariance.level
    # It may be on the left side too, as area is in log(y / area), or in a zero part.
    is_on_left = set(predictor.expression.columns) & set(surface.fit.model.response.inputs)
    if is_on_left or predictor in surface.elsewhere:  # No one ratio or difference then holds.
        scale, form = PREDICTED, form if predictor.is_categorical else "curved"
    seasons = surface.seasons.get(predictor)
    period = seasons.period if seasons and seasons.has_trend else None
    form = "curved" if period and form == "log" else form  # 10% is no whole number of periods.
    step = None
    if form in ("linear", "log") and scale != PREDICTED:
        step = period or _step(predictor, form)
    places, apart = _moderator_values(predictor, moderators[0]) if moderators else ([None], None)
    marks, middle, ranges = predictor.marks, predictor.typical, None
    if predictor.is_categorical:
        apart = apart or surface.joint_range.separating(predictor)
    elif seasons and not period:  # Its usual marks could all be at one point of the cycle.
        middle = predictor.ends[0]
        marks = tuple(predictor.nearest(middle + seasons.period * part) for part in (0.25, 0.5))
        marks = tuple(dict.fromkeys(marks))
    elif step is None:  # Where the values lie then matters.
        held = [{} if place is None else {moderators[0]: place} for place in places]
        ranges = np.array([surface.joint_range.along(predictor, at) for at in held])
        marks, middle = _within(predictor, ranges, surface.joint_range.along(predictor, {}), period)
    pairs = _pairs(marks, middle, form, step)
    if not pairs:
        return Effect(predictor, form, scale, None, moderators, level)
    cells = list(product(pairs, places))
    at = {moderators[0]: np.array([place for _, place in cells])} if moderators else {}
    starts, ends = np.array([pair for pair, _ in cells]).T
    before, after = (surface.typical.at({**at, predictor: values}) for values in (starts, ends))
    columns = surface.columns[predictor]
    if step is None:
        change = surface.part(columns, after) - surface.part(columns, before)
    else:  # A step from the middle may end beyond the data, where the line need not go on.
        change = slope_rows(surface, predictor, form, at) * step_length(form, step)
    contrasts = surface.widen(columns, change)
    found = (
        _predicted_differences(surface, before, after)
        if scale == PREDICTED
        else np.array(_with_tests(scale, *surface.tests(contrasts)))
    )
    if ranges is not None:
        slack = SLACK * np.nanstd(predictor.values)
        low, high = np.tile(ranges, (len(pairs), 1)).T
        least, most = np.minimum(starts, ends), np.maximum(starts, ends)
        found[:, (least < low - slack) | (most > high + slack)] = np.nan
    comparisons = tuple(
        Comparison(pair[0], pair[1], place, *numbers)
        for (pair, place), numbers in zip(cells, found.T.tolist(), strict=True)
    )
    effect = Effect(
        predictor, form, scale, step, moderators, level, comparisons, apart, period=period
    )
    if moderators:
        grid = contrasts.reshape(len(pairs), len(places), -1)
        changes = grid[:, 1:] - grid[:, :1]
        changes[np.abs(changes) <= 1e-10 * np.abs(grid[:, :1])] = 0  # Never test rounding error.
        return replace(effect, interaction_p=surface.joint_p(changes.reshape(-1, grid.shape[2])))
    return replace(effect, shape=_curve_shape(surface, predictor)) if form == "curved" else effect


def step_length(form: Form, step: float) -> float:
    """Return the step on the slope's scale: its log, if the predictor is logged."""
    return float(np.log(step)) if form == "log" else step


def _with_tests(scale: Scale, estimates: Array, margins: Array, p: Array) -> tuple[Array, ...]:
    """Return the estimates on `scale`, the ends of their intervals, and their p-values."""
    return *scale.express(estimates, margins), p


def _predicted_differences(surface: Surface, before: Setting, after: Setting) -> Array:
    """Return the differences, their intervals by the delta method, and the two predictions."""
    (a, first, slope_a), (b, last, slope_b) = map(surface.predicted, (before, after))
    fit, covariance = surface.fit, surface.covariance
    a, b = (fit.uncertainty(at, m[:, fit.kept]).contrasts for at, m in ((before, a), (after, b)))
    own = slope_b[:, None] * b - slope_a[:, None] * a
    tests = last - first, covariance.margin(own), covariance.p_values(own, last - first)
    return np.array([*_with_tests(PREDICTED, *tests), first, last])


def _moderator_values(
    predictor: Predictor, moderator: Predictor
) -> tuple[Sequence[float | None], Predictor | None]:
    """Return the moderator's values to compare at, and itself if the levels lie apart in it."""
    if moderator.is_categorical or not predictor.is_categorical:
        return moderator.marks, None
    groups = [moderator.values[predictor.values == level] for level in np.unique(predictor.values)]
    low, high = max(group.min() for group in groups), min(group.max() for group in groups)
    shared = np.unique(np.clip(moderator.marks, low, high))
    if low >= high or len(shared) < 2:
        if len(groups) > 2:
            return moderator.marks, moderator
        # Two levels are compared where they come closest, as at a threshold.
        wide = low - high > GAP * np.std(moderator.values)
        return [moderator.rounded((low + high) / 2)], moderator if wide else None
    return list(dict.fromkeys(map(moderator.rounded, shared))), None


def _step(predictor: Predictor, form: Form) -> float:
    """Return a step of 1 or a power of ten that suits the spread; for a log, of 10% or 1%."""
    low, high = predictor.ends
    if form == "log":
        return 1.1 if high / low >= 1.2 else 1.01
    spread, whole = float(np.std(predictor.values, ddof=1)), not (predictor.values % 1).any()
    if spread < 20 and (whole or predictor.marks[-1] - predictor.marks[0] >= 1):
        return 1.0
    return float(10 ** np.floor(np.log10(spread)))


def _within(
    predictor: Predictor, ranges: Array, typical: tuple[float, float], period: float | None
) -> tuple[tuple[float, ...], float]:
    """Return a number's marks and middle, moved into all these ranges or else the `typical` one."""
    marks, low, high = predictor.marks, ranges[:, 0].max(), ranges[:, 1].min()
    if min(high, marks[-1]) - max(low, marks[0]) < (marks[-1] - marks[0]) / 4:
        low, high = typical
    middle = predictor.typical
    inside = predictor.values[(low <= predictor.values) & (predictor.values <= high)]
    if not inside.size:
        return (middle,), middle
    if marks[0] < low or marks[-1] > high:
        exact = np.quantile(inside, [0.1, 0.5, 0.9], method="nearest").tolist()
        marks = tuple(r if low <= (r := predictor.rounded(v)) <= high else v for v in exact)
        middle = marks[1]
    if period:
        marks = tuple(float(middle + period * np.trunc((m - middle) / period)) for m in marks)
        if len(set(marks)) == 1:  # The data span under about two periods.
            return (float(low), float(low + period)), float(low)
    return tuple(dict.fromkeys(marks)), middle


def _pairs(
    marks: tuple[float, ...], middle: float, form: Form, step: float | None
) -> list[tuple[float, float]]:
    if step is not None:
        return [(middle, middle * step if form == "log" else middle + step)]
    if form in ("linear", "log"):
        return [(marks[0], marks[-1])] if marks[1:] else []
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


def _curve_shape(surface: Surface, predictor: Predictor) -> CurveShape | None:
    grid = np.linspace(*predictor.ends, 401)
    curve = surface.predicted(surface.typical.at({predictor: grid}))[1]
    changes = np.diff(curve)
    moving = np.flatnonzero(np.abs(changes) > 1e-12 * np.abs(curve[1:]))
    if not (np.isfinite(curve).all() and moving.size):
        return None
    upwards = changes[moving] > 0
    turns = grid[moving[1:][upwards[1:] != upwards[:-1]]]
    return CurveShape(bool(upwards[0]), tuple(map(predictor.rounded, turns)))
