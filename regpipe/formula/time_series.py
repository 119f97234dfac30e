"""Functions of time: a date's parts, Fourier terms, and values from earlier periods."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regpipe.errors import InputError
from regpipe.formula import aggregates
from regpipe.formula.arguments import count, number
from regpipe.formula.calculus import name_of
from regpipe.formula.expression import ONE, Expression, Read, Rows
from regpipe.formula.fills import with_gaps
from regpipe.formula.operations import apply, numbers
from regpipe.formula.syntax import Call, Node, is_call, names_in, walk
from regpipe.frozen import frozen
from regpipe.table import Column

MAX_LAG = 10_000
MAX_HARMONICS = 50
LOOKING_BACK = ("lag", "diff", "trailing_mean")
YEAR = 365.25
PERIODS = {"quarter": YEAR, "month": YEAR, "week": YEAR, "weekday": 7.0}  # In days.


@frozen
class DatePart:
    """As lubridate's year(), quarter(), month(), isoweek() and wday(week_start = 1)."""

    name: str

    def __call__(self, column: Column) -> Column:
        if column.kind != "date":
            raise InputError(f"{self.name}() needs dates, such as 2024-01-31.")
        known = np.isfinite(column.values)
        days = np.floor(np.where(known, column.values, 0)).astype(np.int64)
        return Column(np.where(known, self._of(days), np.nan))

    def _of(self, days: NDArray[np.int64]) -> NDArray[Any]:
        weekday = (days + 3) % 7  # Day 0 was a Thursday.
        if self.name == "weekday":
            return weekday + 1.0
        if self.name == "week":  # A week belongs to the year of its Thursday.
            thursday = (days - weekday + 3).astype("datetime64[D]")
            return np.asarray((thursday - thursday.astype("datetime64[Y]")).astype(int) // 7 + 1.0)
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(float)
        if self.name == "year":
            return np.asarray(1970 + months // 12)
        return np.asarray(months % 12 // (3 if self.name == "quarter" else 1) + 1)


@frozen
class Stack:
    """Its arguments side by side, as a basis."""

    suffixes: tuple[str, ...]

    def __call__(self, *columns: Column) -> Column:
        # An effect varies some of them, and holds each of the others at one value.
        parts = np.broadcast_arrays(*(column.values for column in columns))
        return Column(np.column_stack(parts), levels=self.suffixes)


def fourier(
    rows: Rows, x: Expression, k: Expression = ONE, period: Expression | None = None
) -> Expression:
    """Return `k` pairs of a sine and a cosine. A date's period is in days: by default, a year."""
    column = rows.probe(x)
    numbers(column, "fourier")
    if period is None and column.kind != "date":
        raise InputError("fourier() needs a period, as in fourier(t, 2, period = 12).")
    length = YEAR if period is None else number(period, "period")
    pairs = count(k, "k", MAX_HARMONICS)
    if length <= 0 or (pairs > 1 and length < 2 * pairs):
        raise InputError(
            f"a period of {length:g} is too short for {pairs} pairs of waves. The number of pairs "
            "comes first, as in fourier(t, 2, period = 12)."
        )
    waves = {
        f"{wave[0].upper()}{j}": apply(
            wave, apply("*", apply("as.numeric", x), 2 * np.pi * j / length)
        )
        for j in range(1, pairs + 1)
        for wave in ("sin", "cos")
    }
    if pairs > 1 and length == 2 * pairs:  # It is zero at every whole time.
        del waves[f"S{pairs}"]
    return Expression(Stack(tuple(waves)), *waves.values())


def lag(text: str, rows: Rows, x: Expression, k: Expression = ONE) -> Expression:
    """Lag the file's columns behind `x`, so that effects can be stated in their own units.

    What has a value at a gap is lagged whole, or a missing period would pass for a gap.
    `text` is `x` as it was written, and names such a column.
    """
    periods = count(k, "k", MAX_LAG)

    def earlier(part: Expression) -> Expression:
        if isinstance(part.operation, Read):
            return rows.earlier(part, periods, periods, None)
        hides_gaps = any(name_of(inner) in ("is.na", "%in%") for inner in part.walk())
        if hides_gaps and part.columns and rows.probe(part).values.ndim == 1:
            return rows.earlier(part, periods, periods, f"lag({text}, {periods})")
        return Expression(part.operation, *map(earlier, part.arguments))

    return earlier(with_gaps(x))


def diff(text: str, rows: Rows, x: Expression, lag_: Expression = ONE) -> Expression:
    if x.is_constant:
        return aggregates.diff(x)
    numbers(rows.probe(x), "diff")
    return apply("-", x, lag(text, rows, x, lag_))


def trailing_mean(text: str, rows: Rows, x: Expression, k: Expression) -> Expression:
    """Return the mean of the `k` periods before this one."""
    numbers(rows.probe(x), "trailing_mean")
    periods = count(k, "k", MAX_LAG)
    return rows.earlier(with_gaps(x), 1, periods, f"trailing_mean({text}, {periods})")


def looks_back(node: Node) -> bool:
    """Tell whether this call needs earlier periods. diff(range(x)) and its kin do not."""
    if not (isinstance(node, Call) and is_call(node, *LOOKING_BACK)):
        return False
    return not any(
        is_call(part, "range", "quantile", "c", "seq", ":") for part in node.arguments[:1]
    )


def has_lags(node: Node) -> bool:
    return any(looks_back(part) for part, _ in walk(node))


def names_now(node: Node) -> list[str]:
    """List the names whose values in the row itself this uses, but for those in a difference."""
    if not has_lags(node):
        return names_in(node)
    parts = node.arguments if isinstance(node, Call) and not looks_back(node) else ()
    return list(dict.fromkeys(name for part in parts for name in names_now(part)))


def _date_part(name: str) -> Callable[..., Expression]:
    return lambda rows, x: Expression(DatePart(name), x)


FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: _date_part(name) for name in ("year", *PERIODS)},
    "fourier": fourier,
    "lag": lag,
    "diff": diff,
    "trailing_mean": trailing_mean,
}
