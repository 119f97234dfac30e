"""From data to positions along an axis, and the ticks that mark it."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from regpipe import formatting
from regpipe.charts.fast import text_metrics
from regpipe.charts.geometry import exponent, round_steps
from regpipe.charts.spec import Axis, Values
from regpipe.frozen import frozen
from regpipe.table import Array

TICK_SIZE = 7.0
Ticks: TypeAlias = list[tuple[float, str]]
_MARGIN = 0.05
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


@frozen
class Scale:
    """An axis with its range settled. On a log axis, `low` and `high` are logs to base 10."""

    axis: Axis
    low: float
    high: float

    def fraction(self, values: Values) -> Array:
        """Place values between 0 and 1. One that cannot be shown becomes NaN."""
        fractions = (_positions(self.axis, values) - self.low) / (self.high - self.low)
        return np.where(np.isfinite(fractions), fractions, np.nan)


def _positions(axis: Axis, values: Values) -> Array:
    with np.errstate(all="ignore"):
        return np.log10(values) if axis.scale == "log" else np.asarray(values, dtype=float)


def fit_scale(axis: Axis, extents: Iterable[Values], *, from_zero: bool, tight: bool) -> Scale:
    """Return a scale that covers the values. `tight` drops both margins, `from_zero` one at 0."""
    if axis.categories:
        return Scale(axis, -0.6, len(axis.categories) - 0.4)
    values = _positions(axis, np.concatenate([[], *extents]))
    values = values[np.isfinite(values)]
    floor, ceiling = (
        None if end is None else _positions(axis, [end]).item() for end in axis.limits
    )
    least, most = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    low = floor if floor is not None and math.isfinite(floor) else least
    high = ceiling if ceiling is not None and math.isfinite(ceiling) else most
    if high - low <= 1e-12 * abs(low):
        spread = 1.0 if axis.scale != "linear" or low == 0 else abs(low) / 10
        low, high = low - (0 if low == floor else spread), low + spread
    margin = 0 if tight else _MARGIN * (high - low)
    fixed_low, fixed_high = low == floor or (from_zero and low == 0), high == ceiling
    return Scale(axis, low - margin * (not fixed_low), high + margin * (not fixed_high))


def ticks(scale: Scale, length: float, *, vertical: bool) -> Ticks:
    """Return round values, as (fraction, label), spaced for an axis `length` points long."""
    spacing = max(14, length / 9) if vertical else max(22, length / 10)
    crowded: Ticks = []
    for choice in _choices(scale):
        if len(choice) < 2:
            if crowded:
                break
            continue
        fractions = scale.fraction([value for value, _ in choice]).tolist()
        placed = [(at, label) for at, (_, label) in zip(fractions, choice, strict=True)]
        gap = length * min(after - before for before, after in pairwise(fractions))
        widest = max((label for _, label in choice), key=len)
        needed = TICK_SIZE + 2 if vertical else text_metrics.width(widest, TICK_SIZE) + 2
        if gap >= max(spacing, needed + 3):
            return crowded if len(placed) < 3 and _room(crowded, length) > needed + 4 else placed
        crowded = placed if gap >= needed else placed[len(placed) // 2 :][:1]
    return crowded


def tick_label(value: float, step: float, largest: float) -> str:
    """Write one of a run of round values, up to `largest` in size, that are `step` apart."""
    if largest >= 1e12 or largest < 1e-4:
        digits = 1 + exponent(max(abs(value), step)) - exponent(step)
        return "".join(formatting.scientific(value, digits).split()) if value else "0"
    for unit, suffix in ((1e9, "bn"), (1e6, "M")):
        if largest >= unit and step >= unit / 100 and value:
            return formatting.fixed(value / unit, max(0, -exponent(step / unit))) + suffix
    label = formatting.fixed(value, max(0, -exponent(step)))
    return label if largest >= 1e4 else label.replace(",", "")  # Years take no comma.


def _room(placed: Ticks, length: float) -> float:
    return length * min((b[0] - a[0] for a, b in pairwise(placed)), default=0)


def _multiples(low: float, high: float, step: float) -> range:
    return range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)


def _choices(scale: Scale) -> Iterator[Ticks]:
    """List sets of (value, label), from dense to sparse."""
    low, high = scale.low, scale.high
    if scale.axis.scale == "date":
        yield from _date_choices(low, high)
        return
    if scale.axis.scale == "log":
        low, high = 10**low, 10**high
        if high > 8 * low:  # A narrower range is marked evenly.
            yield from _log_choices(low, high)
            return
    least = 1 if scale.axis.scale == "count" else 0
    largest = max(abs(low), abs(high))
    for step in round_steps(max(least, (high - low) / 10)):
        values = [times * step for times in _multiples(low, high, step)]
        yield [(value, tick_label(value, step, largest)) for value in values]
        if step > high - low:
            return


def _log_choices(low: float, high: float) -> Iterator[Ticks]:
    powers = range(exponent(low), exponent(high) + 1)
    for digits, stride in (("125", 1), ("13", 1), *(("1", n) for n in (1, 2, 3, 5, 10, 50))):
        values = (float(f"{d}e{power}") for power in powers if power % stride == 0 for d in digits)
        yield [(v, tick_label(v, v, v)) for v in values if low <= v <= high]


def _date_choices(low: float, high: float) -> Iterator[Ticks]:
    def moment(days: float) -> str:
        return str(np.datetime64(round(days * 1440), "m"))

    for step in (1 / 1440, 1 / 288, 1 / 96, 1 / 24, 1 / 8, 1 / 4, 1 / 2, 1, 2, 7, 14):
        if high - low <= 12 * step:
            part = slice(-11, None) if step < 1 else slice(-6)
            days = [times * step for times in _multiples(low, high, step)]
            yield [(day, moment(day)[part].replace("T", " ")) for day in days]
    first, last = (int(np.datetime64(moment(end), "M").astype(int)) for end in (low, high))
    for stride in (1, 2, 3, 6, *(12 * k for k in (1, 2, 5, 10, 20, 50, 100, 500, 1000))):
        if last - first <= 12 * stride:
            choice = []
            for month in range(first, last + 1):
                if (month + 12 * 1970) % stride == 0:
                    day = float(np.datetime64(month, "M").astype("datetime64[D]").astype(int))
                    name = f"{_MONTHS[month % 12]} " if stride < 12 else ""
                    choice.append((day, f"{name}{1970 + month // 12}"))
            yield [(day, label) for day, label in choice if low <= day <= high]
