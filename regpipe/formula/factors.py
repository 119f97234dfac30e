"""Functions that make factors: factor, relevel, interaction and cut."""

from collections.abc import Callable
from itertools import product
from math import prod

import numpy as np

from regpipe.errors import InputError, Unfittable, listing, suggestion
from regpipe.formula.aggregates import MAX_VECTOR, observed, text_constant
from regpipe.formula.arguments import FALSE, TRUE, count, flag, vector
from regpipe.formula.expression import Expression, Rows, constant
from regpipe.formula.operations import apply, numbers, recode, texts, value_of
from regpipe.frozen import frozen
from regpipe.table import Array, Column, dictionary_order, lookup

MAX_LABEL = 1_000  # Characters in a level that is made from other text.

_THREE, _DOT, _SPACE = constant(3), text_constant(["."]), text_constant([" "])


@frozen
class Levels:
    """Match values to fixed levels by their text, so that new data gets the same codes."""

    levels: tuple[str, ...]
    labels: tuple[str, ...]  # One for each level. A repeated label merges its levels.
    ordered: bool = False

    def __call__(self, column: Column) -> Column:
        codes = recode(column, self.levels)
        merged = self.labels if self.labels is self.levels else tuple(dict.fromkeys(self.labels))
        if len(merged) < len(self.labels):
            position = {label: float(i) for i, label in enumerate(merged)}
            codes = lookup(codes, [position[label] for label in self.labels])
        return Column(codes, "factor", merged, self.ordered)


@frozen
class Intervals:
    breaks: tuple[float, ...]
    labels: tuple[str, ...]
    right: bool
    include_lowest: bool

    def __call__(self, column: Column) -> Column:
        x, last = numbers(column, "cut"), len(self.labels) - 1
        codes = np.searchsorted(self.breaks, x, "left" if self.right else "right") - 1.0
        if self.include_lowest:
            codes[x == self.breaks[0 if self.right else -1]] = 0 if self.right else last
        return Column(np.where((codes < 0) | (codes > last), np.nan, codes), "factor", self.labels)


@frozen
class Cells:
    """One level for each combination of some factors' levels. The first varies fastest."""

    labels: tuple[str, ...]

    def __call__(self, *columns: Column) -> Column:
        codes = np.zeros(1)
        for column in reversed(columns):
            codes = codes * len(column.levels) + column.values
        return Column(codes, "factor", self.labels)


@frozen
class Parse:
    """Read a factor's levels as numbers: R's as.numeric(as.character(f))."""

    def __call__(self, column: Column) -> Column:
        try:
            return Column(lookup(column.values, [float(level) for level in column.levels]))
        except ValueError:
            found = listing(column.levels, most=3)
            raise InputError(f"as.numeric() needs levels that are numbers: {found}.") from None


def present(rows: Rows, x: Expression) -> tuple[str, ...]:
    """List the levels that occur, in the order that R's factor() gives them."""
    kind = rows.probe(x)
    if x.is_constant and len(value_of(x).values) > 1:
        raise InputError("a factor needs a column, not a fixed vector.")
    if kind.values.ndim > 1:
        raise InputError("a basis of several columns cannot be a factor.")
    distinct = rows.distinct(x)
    if len(distinct) > MAX_VECTOR and kind.kind != "factor":
        raise InputError(
            f"a factor would have {len(distinct):,} levels; the limit is {MAX_VECTOR:,}."
        )
    if kind.kind == "factor" and len(distinct) == len(kind.levels):
        return tuple(dict.fromkeys(kind.levels))
    return tuple(dict.fromkeys(texts(Column(distinct, kind.kind, kind.levels))))


def _require_short(length: int) -> None:
    if length > MAX_LABEL:
        raise InputError(f"a level would have {length:,} characters; the limit is {MAX_LABEL:,}.")


def _labels(labels: Expression, wanted: int) -> tuple[str, ...]:
    given = texts(value_of(labels))
    if len(given) == 1 < wanted:
        _require_short(len(given[0]))
        return tuple(f"{given[0]}{i + 1}" for i in range(wanted))
    if len(given) != wanted:
        raise InputError(f"there are {wanted} levels but {len(given)} labels.")
    return tuple(given)


def factor(
    rows: Rows,
    x: Expression,
    levels: Expression | None = None,
    labels: Expression | None = None,
    *,
    ordered: Expression | None = None,
) -> Expression:
    found = present(rows, x)
    found = found if levels is None else tuple(texts(value_of(levels)))
    if len(set(found)) < len(found):
        raise InputError("`levels` names a level twice.")
    in_order = rows.probe(x).ordered if ordered is None else flag(ordered, "ordered")
    shown = found if labels is None else _labels(labels, len(found))
    return Expression(Levels(found, shown, in_order), x)


def as_factor(rows: Rows, x: Expression) -> Expression:
    return x if rows.probe(x).contrasts else factor(rows, x)  # Only factor() drops them in R.


def ordered(
    rows: Rows, x: Expression, levels: Expression | None = None, labels: Expression | None = None
) -> Expression:
    return factor(rows, x, levels, labels, ordered=TRUE)


def as_character(rows: Rows, x: Expression) -> Expression:
    levels = dictionary_order(present(rows, x))
    return Expression(Levels(levels, levels), x)


def interaction(
    rows: Rows, x: Expression, *more: Expression, drop: Expression = FALSE, sep: Expression = _DOT
) -> Expression:
    parts = [factor(rows, part) for part in (x, *more)]
    levels = [rows.probe(part).levels for part in parts]
    if (size := prod(map(len, levels))) > MAX_VECTOR:
        raise InputError(f"there would be {size:,} combinations; the limit is {MAX_VECTOR:,}.")
    separator = texts(value_of(sep))[0]
    longest = sum(max(map(len, part), default=0) for part in levels)
    _require_short(longest + len(separator) * len(more))
    labels = (separator.join(cell[::-1]) for cell in product(*reversed(levels)))
    return factor(rows, Expression(Cells(tuple(labels)), *parts))


def paste(rows: Rows, x: Expression, *more: Expression, sep: Expression = _SPACE) -> Expression:
    return as_character(rows, interaction(rows, x, *more, sep=sep))


def find_interval(rows: Rows, x: Expression, vec: Expression) -> Expression:
    edges = constant(Column(np.array([-np.inf, *vector(vec, "vec"), np.inf])))
    return apply("-", cut(rows, x, edges, FALSE, right=FALSE), 1)


def relevel(rows: Rows, x: Expression, ref: Expression) -> Expression:
    levels, given = present(rows, x), value_of(ref)
    baseline = texts(given)[0]
    if given.kind == "number" and levels:  # R reads a number as a position, not as a level's name.
        baseline = levels[count(ref, "ref, as a position (quote a level's name),", len(levels)) - 1]
    if baseline not in levels:
        raise InputError(f"there is no level '{baseline}'. {suggestion(baseline, levels)}")
    moved = (baseline, *(level for level in levels if level != baseline))
    return Expression(Levels(moved, moved), x)


def cut(
    rows: Rows,
    x: Expression,
    breaks: Expression,
    labels: Expression | None = None,
    include_lowest: Expression = FALSE,
    right: Expression = TRUE,
    dig_lab: Expression = _THREE,
    ordered_result: Expression = FALSE,
) -> Expression:
    edges = np.sort(vector(breaks, "breaks"))
    if len(edges) == 1:
        values = observed(rows, x, "cut").values
        edges = np.linspace(values.min(), values.max(), count(breaks, "breaks", MAX_VECTOR, 2) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * np.ptp(values) / 1000
    if not (edges[1:] > edges[:-1]).all():
        raise Unfittable("the breaks of cut() are not all different. Use fewer intervals.")
    closed, lowest = flag(right, "right"), flag(include_lowest, "include.lowest")
    names = _interval_names(edges, closed, lowest, count(dig_lab, "dig.lab", 15))
    binned = Expression(Intervals(tuple(edges.tolist()), names, closed, lowest), x)
    if labels == FALSE:
        return apply("as.numeric", binned)
    shown = names if labels is None else _labels(labels, len(names))
    return Expression(Levels(names, shown, flag(ordered_result, "ordered_result")), binned)


def _interval_names(edges: Array, right: bool, lowest: bool, digits: int) -> tuple[str, ...]:
    for precision in range(digits, 18):
        shown = [f"{edge + 0.0:.{precision}g}".replace("inf", "Inf") for edge in edges]
        if len(set(shown)) == len(shown):
            break
    last = len(shown) - 2
    return tuple(
        ("(" if right and not (lowest and i == 0) else "[")
        + f"{shown[i]},{shown[i + 1]}"
        + ("]" if right or (lowest and i == last) else ")")
        for i in range(last + 1)
    )


FUNCTIONS: dict[str, Callable[..., Expression]] = {
    "factor": factor,
    "as.factor": as_factor,
    "ordered": ordered,
    "as.ordered": ordered,
    "as.character": as_character,
    "droplevels": lambda rows, x: factor(rows, x),
    "relevel": relevel,
    "interaction": interaction,
    "paste": paste,
    "paste0": lambda rows, x, *more: paste(rows, x, *more, sep=text_constant([""])),
    "findInterval": find_interval,
    "cut": cut,
}
