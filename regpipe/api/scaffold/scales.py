"""Telling a rating scale from a count or a measurement."""

import numpy as np

from regpipe.api.scaffold.repeats import words
from regpipe.table import Column

MOST_POINTS = 11
FEWEST_ROWS = 30  # To take 1 to 5 for a scale, whatever its name.

_RATING_WORDS = {
    "rating", "stars", "satisfaction", "satisfied", "agreement", "likert", "grade", "quality",
    "severity", "stage", "pain", "health", "happiness", "score", "level",
}  # fmt: skip
_COUNT_WORDS = {"n", "no", "num", "number", "count", "visits", "children", "kids", "size", "days"}
# Each from its lowest level up. A column may have any three or more of one scale's levels.
_SCALES = (
    "very low, low, medium, middle, moderate, high, very high",
    "none, mild, some, moderate, marked, severe, very severe",
    "very poor, very bad, poor, bad, fair, average, good, very good, excellent",
    "never, rarely, seldom, occasionally, sometimes, often, usually, very often, always",
    "very unlikely, unlikely, somewhat likely, likely, very likely",
    "strongly disagree, disagree, somewhat disagree, neutral, neither agree nor disagree, "
    "somewhat agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, somewhat dissatisfied, neutral, somewhat satisfied, "
    "satisfied, very satisfied",
)


def levels_in_order(column: Column) -> list[str] | None:
    """Return the levels from the lowest up, if they are ordered or are those of a usual scale."""
    if not 3 <= len(column.levels) <= MOST_POINTS:
        return None
    if column.ordered:
        return list(column.levels)
    own = {" ".join(words(level)): level for level in column.levels}
    for scale in (text.split(", ") for text in _SCALES):
        if len(found := [own[point] for point in scale if point in own]) == len(column.levels):
            return found
    return None


def is_rating(name: str, column: Column) -> bool:
    if column.kind != "number":
        return levels_in_order(column) is not None
    known, own = column.values[np.isfinite(column.values)], set(words(name))
    values = np.unique(known)
    if (values % 1).any() or len(values) < 3 or own & _COUNT_WORDS:
        return False
    if own & _RATING_WORDS:
        return bool(values[0] >= 0 and values[-1] < MOST_POINTS and len(known) >= 3 * len(values))
    return len(known) >= FEWEST_ROWS and values.tolist() in ([*range(1, 6)], [*range(1, 8)])
