"""Pictures of the data before any model: a scatterplot matrix, and the response by factor."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from regpipe import formatting
from regpipe.charts.spec import Axis, Bars, Boxes, Chart, Layer, Note, Panel, Points, histogram
from regpipe.errors import InputError
from regpipe.formula import Expression, Levels, present
from regpipe.report.content import Data, Figure
from regpipe.report.figures.plot_parts import level_sets, sampled
from regpipe.report.naming import label, with_unit
from regpipe.result import StudyResult
from regpipe.table import Array, Column, Indices

MOST_ROWS = 50_000
MOST_READ = 200
MOST_NUMERIC = 5
MOST_ASKED = 10
MOST_BOXED = 6
MOST_FACTORS = 4
MOST_LEVELS = 30


def leading_variables(result: StudyResult) -> list[tuple[str, Expression]]:
    """List the response, then the chosen model's predictors by their effects, then the rest."""
    summary = result.effects
    places = {s.predictor.name: i for i, s in enumerate(summary.importances if summary else ())}
    response, *others = (result.variables | _groupings(result)).items()
    return [response, *sorted(others, key=lambda item: places.get(item[0], len(places)))]


def _groupings(result: StudyResult) -> dict[str, Expression]:
    """Give as factors the numbers that only name groups, since their mean would mean nothing."""
    formulas, sample = [m.standing.candidate.formula for m in result.models], result.dataset.sample
    names = {name for formula in formulas for group in formula.groupings for name in group.used}
    names -= {name for formula in formulas for name in formula.used}
    found = {}
    for name in names & result.variables.keys():
        with suppress(InputError):  # There are too many levels for a factor.
            levels = present(sample, result.variables[name])
            found[name] = Expression(Levels(levels, levels), result.variables[name])
    return found


def overview(result: StudyResult) -> Data:
    sample = result.dataset.sample
    block = sample.thinned(MOST_ROWS).whole
    variables = leading_variables(result)
    response, y = variables[0][0], block.values(result.plan.target.expression)
    read = dict(variables[:MOST_READ])
    numbers = [name for name, own in read.items() if sample.probe(own).kind in ("number", "date")]
    factors = {n: block.column(own) for n, own in read.items() if n not in (*numbers, response)}
    binary = bool(np.isin(y, (0, 1)).all())  # A scatter of noughts and ones shows little.
    ordered = bool(result.plan.target.ordered) and response not in numbers
    is_categorical = binary or ordered
    numbers = [name for name in numbers if not (binary and name == response)]
    shown = numbers[: MOST_BOXED if is_categorical else MOST_NUMERIC]
    block.fetch(read[name] for name in shown)
    # The rest are only counted.
    numeric = {n: block.column(read[n]) if n in shown else sample.probe(read[n]) for n in numbers}
    return {
        "by_outcome": _by_outcome(result, y, numeric) if is_categorical else None,
        "pairs": None if is_categorical else _matrix(result, numeric),
        "by_level": _by_level(result, y, factors, binary, ordered),
        "thinned_to": MOST_ROWS if sample.rows > MOST_ROWS else None,
    }


def numeric_variables(result: StudyResult) -> dict[str, Expression]:
    """List the study's variables that are numbers, the response first."""
    variables, sample = result.variables | _groupings(result), result.dataset.sample
    return {name: own for name, own in variables.items() if sample.probe(own).kind == "number"}


def scatterplots(result: StudyResult) -> Figure | None:
    """Draw the scatterplot matrix of more variables than the data section has room for."""
    sample, variables = result.dataset.sample, numeric_variables(result)
    if len(variables) < 2:
        return None
    block = sample.thinned(MOST_ROWS).whole
    columns = {name: block.column(own) for name, own in list(variables.items())[: MOST_ASKED + 1]}
    made = _matrix(result, columns, MOST_ASKED)
    return Figure("scatterplots", made.chart, made.about | {"sampled": sampled(result, MOST_ROWS)})


def _axis(result: StudyResult, name: str, column: Column) -> Axis:
    return Axis(with_unit(result, name), "date" if column.kind == "date" else "linear")


def _about(result: StudyResult, shown: Sequence[str], columns: Collection[str]) -> Data:
    return {"names": [label(result, name) for name in shown], "cut": len(shown) < len(columns)}


def _matrix(result: StudyResult, numeric: dict[str, Column], most: int = MOST_NUMERIC) -> Figure:
    shown = list(numeric.items())[:most]
    if len(shown) > 2:  # The bottom row then shows the response against each predictor.
        shown.append(shown.pop(0))
    axes = [_axis(result, name, column) for name, column in shown]
    values = [column.values for _, column in shown]
    about = _about(result, [name for name, _ in shown], numeric)
    if len(shown) <= 2:
        panels = [
            Panel([histogram(x)], axis, Axis("Rows", "count"))
            for x, axis in zip(values, axes, strict=True)
        ]
        if len(shown) == 2:
            panels.append(Panel([Points(values[1], values[0])], axes[1], axes[0]))
            about["correlation"] = _correlation(*values)
        chart = Chart(panels, width=0.45 if len(panels) == 1 else None)
        return Figure("pairs", chart, about)
    panels = []
    for row, column in np.ndindex(len(shown), len(shown)):
        x, y = values[column], values[row]
        if row < column:
            r = _correlation(x, y)
            layer: Layer = Note(formatting.fixed(r), 1 + 0.6 * abs(np.nan_to_num(r)))
        else:
            layer = Points(x, y) if row > column else histogram(x)
        panels.append(Panel([layer], axes[column], axes[row]))
    chart = Chart(panels, matrix=True, aspect=0.62)
    return Figure("pairs", chart, about)


def _correlation(x: Array, y: Array) -> float:
    both = np.isfinite(x) & np.isfinite(y)
    with np.errstate(all="ignore"):
        return float(np.corrcoef(x[both], y[both])[0, 1]) if both.sum() > 2 else np.nan


def _by_level(
    result: StudyResult, y: Array, factors: dict[str, Column], binary: bool, ordered: bool
) -> Figure | None:
    target, panels = result.plan.target, []
    for name, column in list(factors.items())[:MOST_FACTORS]:
        codes, rows = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
        kept = np.sort(codes[np.argsort(-rows, kind="stable")[:MOST_LEVELS]])
        inside = np.isin(column.values, kept)
        groups = np.searchsorted(kept, column.values[inside])
        levels = Axis(categories=[column.describe(code) for code in kept])
        title = label(result, name)
        if len(codes) > len(kept):
            title += f" (largest {MOST_LEVELS} levels)"
        if binary:
            shares = np.bincount(groups, y[inside]) / np.bincount(groups)
            panel = Panel([Bars(shares)], Axis("Share of rows", limits=(0, 1)))
        elif ordered:
            panel = Panel(_shares(target.ordered, y[inside], groups), Axis("Share of rows"))
        else:
            panel = Panel([Boxes(y[inside], groups)], Axis(with_unit(result, target.label)))
        panels.append(replace(panel, y=levels, title=title))
    if not panels:
        return None
    about = _about(result, list(factors)[:MOST_FACTORS], factors)
    about["event"] = (target.levels or "01")[1] if binary else None
    about["ordered"] = ordered
    chart = Chart(panels, width=0.6 if len(panels) == 1 else None)
    return Figure("by-level", chart, about)


def _shares(levels: Sequence[tuple[float, str]], y: Array, groups: Indices) -> list[Layer]:
    """Return bars for each level of an ordered response, with its share of each group's rows."""
    values, labels = zip(*levels, strict=True)
    names, sets = level_sets(labels)
    shares = [np.bincount(groups, y == value) / np.bincount(groups) for value in values]
    return [Bars(row, names[i], i) for i, row in enumerate(sets @ shares)]


def _by_outcome(result: StudyResult, y: Array, numeric: dict[str, Column]) -> Figure | None:
    target = result.plan.target
    response = label(result, target.label)
    names = dict(target.ordered) or dict(enumerate(target.levels or ("0", "1")))
    outcomes, place = Axis(response, categories=[*names.values()]), np.searchsorted([*names], y)
    panels = [
        Panel([Boxes(column.values, place)], outcomes, _axis(result, name, column))
        for name, column in list(numeric.items())[:MOST_BOXED]
    ]
    about = _about(result, list(numeric)[:MOST_BOXED], numeric)
    chart = Chart(panels, width=min(1, 0.4 * len(panels)))
    return Figure("by-outcome", chart, about) if panels else None
