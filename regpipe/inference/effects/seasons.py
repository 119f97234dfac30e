"""The parts of a model that repeat along a predictor, such as sin(2 * pi * t / 12)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regpipe.formula import Expression, Levels
from regpipe.formula.calculus import name_of
from regpipe.formula.time_series import PERIODS, DatePart
from regpipe.inference.effects.predictors import Predictor, Setting, leaves
from regpipe.table import Array


class Seasons(NamedTuple):
    parts: tuple[Expression, ...]
    period: float  # The longest of theirs.
    has_trend: bool  # Whether the predictor is in the model outside these parts too.


def seasons_of(predictor: Predictor, columns: Sequence[Expression]) -> Seasons | None:
    """Find the waves, remainders, date parts and factors here that repeat within the data."""
    own, periods = predictor.expression, dict[Expression, float]()
    for part in {part: None for column in columns for part in column.walk()}:
        is_factor = isinstance(part.operation, Levels)
        may_repeat = is_factor or name_of(part) in ("sin", "cos", "%%")
        if isinstance(part.operation, DatePart) and part.arguments == (own,):
            if (period := PERIODS.get(part.operation.name, np.inf)) <= np.ptp(predictor.ends):
                periods[part] = period
        elif may_repeat and set(leaves(part, [own])) == {own}:
            period = (_period_of_levels if is_factor else _period_of_wave)(predictor, part)
            if 0 < period <= np.ptp(predictor.ends):
                periods[part] = float(f"{period:.9g}")
    if not periods:
        return None
    has_trend = any(own in leaves(column, [own, *periods]) for column in columns)
    return Seasons(tuple(periods), max(periods.values()), has_trend)


def _values(part: Expression, predictor: Predictor, at: Array) -> Array:
    return Setting({}, 1).at({predictor: at}).values(part)


def _period_of_wave(predictor: Predictor, part: Expression) -> float:
    """Return NaN unless the angle, or the dividend, is a straight line in the predictor."""
    grid = np.linspace(*predictor.ends, 8)
    angle, *modulus = (_values(argument, predictor, grid) for argument in part.arguments)
    slopes = np.diff(angle) / np.diff(grid)
    if not np.allclose(slopes, slopes[0], 1e-6, 0) or any(np.ptp(values) for values in modulus):
        return np.nan
    return float(abs((modulus[0][0] if modulus else 2 * np.pi) / slopes[0]))


def _period_of_levels(predictor: Predictor, factor: Expression) -> float:
    """Return the distance at which the levels first come round again, or NaN if some do not."""
    grid = np.unique(predictor.values)
    levels = _values(factor, predictor, grid)
    starts = np.flatnonzero(np.diff(levels)) + 1
    again = grid[starts[levels[starts] == levels[starts[:1]]]] if starts.size else starts
    if len(again) < 2:
        return np.nan
    period = float(again[1] - again[0])
    return period if (_values(factor, predictor, grid + period) == levels).all() else np.nan
