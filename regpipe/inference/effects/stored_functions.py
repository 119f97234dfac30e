"""Columns of the file that are functions of other predictors, and so cannot be held fixed.

They are read as if the formula had computed them: a square, a log, a product, or `dose > 0`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations
from typing import TypeAlias

import numpy as np

from regpipe.formula import Expression, apply
from regpipe.frozen import frozen
from regpipe.inference.effects.predictors import Predictor, Setting
from regpipe.table import Array, Column

Rule: TypeAlias = tuple[Predictor, list[Predictor], Expression]  # What follows what, and how.

MISS = 1e-5  # Of a column's variance: what rounding in a file can leave unexplained.
FEWEST_VALUES = 8  # A curve can pass through fewer by chance.
MOST_MULTIPLIED = 40
SCREENED = 100  # Rows. Only what passes on these is tested on the rest.

_CURVES: tuple[Callable[[Expression], Expression], ...] = (
    lambda x: apply("^", x, 2),
    lambda x: apply("^", x, 3),
    lambda x: apply("log", x),
    lambda x: apply("log1p", x),
    lambda x: apply("/", 1, x),
)


@frozen(eq=False)
class _Switch:
    """A column with one level where a number has one value, and its other level elsewhere."""

    like: Column
    value: float
    there: float
    elsewhere: float

    def __call__(self, number: Column) -> Column:
        levels = np.where(number.values == self.value, self.there, self.elsewhere)
        return replace(self.like, values=levels)


def merge_functions(predictors: Sequence[Predictor]) -> list[Predictor]:
    """Return the predictors that are no function of others. The rest become their `followers`."""
    complete = [p for p in predictors if np.isfinite(p.values).all()]
    kept, leaders = {p: p for p in predictors}, set[Predictor]()
    for follower, sources, rule in chain(_switches(complete), _arithmetic(complete)):
        if follower not in leaders and all(p in kept for p in (follower, *sources)):
            del kept[follower]
            leaders.update(sources)
            for p in sources:
                followers = {**kept[p].followers, follower.expression: rule}
                in_terms = kept[p].in_terms or follower.in_terms
                kept[p] = replace(kept[p], followers=followers, in_terms=in_terms)
    return list(kept.values())


def _switches(predictors: list[Predictor]) -> Iterator[Rule]:
    """Find two-level columns that say whether a number has one value, usually zero."""
    numbers = [p for p in predictors if not p.is_categorical]
    for flag in (p for p in predictors if p.is_categorical and len(p.marks) == 2):
        for there, elsewhere in (flag.marks, flag.marks[::-1]):
            rows = flag.values == there
            first = np.flatnonzero(rows)[:3]
            for p in numbers if len(first) == 3 else ():
                value = float(p.values[first[0]])
                if p.values[first[1]] == value and np.array_equal(p.values == value, rows):
                    switch = _Switch(flag.column, value, there, elsewhere)
                    yield flag, [p], Expression(switch, p.expression)


def _arithmetic(predictors: list[Predictor]) -> Iterator[Rule]:
    """Find numbers that are a curve in one other, or the product of two, in any units."""
    numbers = [p for p in predictors if p.column.kind == "number"]
    smooth = [p for p in numbers if not p.is_categorical]
    if len(smooth) < 2:
        return
    every = Setting({}, 1).at({p: p.values for p in numbers})
    places = np.linspace(0, every.rows - 1, min(every.rows, SCREENED)).astype(np.intp)
    few = Setting({}, 1).at({p: p.values[places] for p in numbers})
    options = [([p], curve(p.expression)) for curve in _CURVES for p in smooth]
    pairs = combinations(numbers, 2) if len(numbers) <= MOST_MULTIPLIED else ()
    options += [([a, b], apply("*", a.expression, b.expression)) for a, b in pairs]
    lines = _unit(few.matrix([sources[0].expression for sources, _ in options]))
    bends = _unit(few.matrix([term for _, term in options]))
    bends = _unit(bends - lines * np.einsum("ij,ij->j", lines, bends))
    targets = _unit(few.matrix([p.expression for p in smooth]))
    bent = np.square(bends.T @ targets)
    left = 1 - np.square(lines.T @ targets) - bent
    for i, j in np.argwhere((left < 10 * MISS) & (bent > 1e-12)):
        (sources, term), follower = options[i], smooth[j]
        if follower not in sources and (rule := _fitted(follower, sources[0], term, every)):
            yield follower, sources, rule


def _fitted(
    follower: Predictor, source: Predictor, term: Expression, rows: Setting
) -> Expression | None:
    """Return the follower as a + b × source + c × term, if that is exact and needs the term."""
    columns, y = rows.matrix([source.expression, term]), follower.values - follower.values.mean()
    if not np.isfinite(columns).all() or len(np.unique(y)) < FEWEST_VALUES:
        return None
    centres, sizes = columns.mean(axis=0), columns.std(axis=0).clip(1e-300)
    scaled = (columns - centres) / sizes
    weights = np.linalg.lstsq(scaled, y)[0]
    miss = np.square(y - scaled @ weights).sum()
    straight = np.square(y - scaled[:, 0] * (scaled[:, 0] @ y) / len(y)).sum()
    if miss > MISS * (y @ y) or straight < max(1000 * miss, 1e-12 * (y @ y)):
        return None
    b, c = (weights / sizes).tolist()
    slopes = apply("+", apply("*", b, source.expression), apply("*", c, term))
    return apply("+", float(follower.values.mean() - centres @ [b, c]), slopes)


def _unit(columns: Array) -> Array:
    """Centre columns and scale them to length 1. One that is constant or undefined becomes NaN."""
    centred = columns - columns.mean(axis=0)
    return np.asarray(centred / np.linalg.norm(centred, axis=0))
