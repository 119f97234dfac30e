"""The columns that residuals are set against: the model's own, and those that it leaves out."""

from typing import Literal

import numpy as np

from regpipe.formula import Expression
from regpipe.formula.groups import ranks
from regpipe.formula.time_series import names_now
from regpipe.frozen import frozen
from regpipe.models import Fit
from regpipe.sample.dataset import Dataset
from regpipe.table import Array, Column

MOST_LEFT_OUT = 100
FEW_VALUES = 5  # A number with no more values than this is treated as a grouping.


@frozen
class Covariate:
    name: str
    expression: Expression  # In its own units.
    left_out: bool


def covariates(fit: Fit, dataset: Dataset, identifier: str | None) -> list[Covariate]:
    """List the predictors, then the columns that share no source with any part of the model."""
    model, originals, sample = fit.model, dataset.originals, dataset.sample
    formula = model.design.formula
    nodes = [*(formula.variables[label] for label in formula.used), *formula.offsets]
    used = dict.fromkeys(name for node in nodes for name in names_now(node) if name in originals)
    found = [Covariate(name, originals[name], False) for name in used]
    parts = [*model.design.inputs, model.response.expression, *filter(None, [sample.weights])]
    parts += [part for grouping in model.design.groupings for part in grouping.parts]
    sources_used = {name for part in parts for name in part.columns} | set(dataset.table.faults)
    few, others = sample.take(np.arange(min(sample.rows, 1000))).whole, []
    for name, expression in originals.items():
        sources = expression.columns
        if name == identifier or not sources or not sources_used.isdisjoint(sources):
            continue
        if not _is_identifier(few.column(expression), sample.rows):
            others.append(Covariate(name, expression, True))
        if len(others) == MOST_LEFT_OUT:
            break
    # A grouping derived from one column says what that column says, and in words.
    recoded = {
        other.expression.columns[0]
        for other in others
        if other.expression.columns != [other.name]
        and len(other.expression.columns) == 1
        and is_grouping(few.column(other.expression))
    }
    return found + [
        other
        for other in others
        if not (other.name in recoded and is_grouping(few.column(other.expression)))
    ]


def _is_identifier(start: Column, rows: int) -> bool:
    """Tell from a column's first rows whether it names or numbers them."""
    if start.kind == "factor":
        # Rows that were filtered may have few of the file's levels.
        return len(start.levels) > rows / 2 and len(np.unique(start.values)) > len(start.values) / 2
    return row_numbering(start, rows) is not None


def row_numbering(start: Column, rows: int) -> Literal["in order", "shuffled"] | None:
    """Tell from a column's first rows whether it numbers them, and if in the file's order."""
    values = start.values
    if start.kind != "number" or not (np.isfinite(values) & (values == np.rint(values))).all():
        return None
    steps = np.diff(values)
    if (steps > 0).all() or (steps < 0).all():
        return "in order"
    is_dense = len(np.unique(values)) == len(values) and np.ptp(values) < 1.5 * rows
    return "shuffled" if is_dense else None


def is_grouping(column: Column) -> bool:
    if column.kind in ("factor", "logical"):
        return True
    values = column.values[np.isfinite(column.values)]
    return len(np.unique(values[:50])) <= FEW_VALUES and len(np.unique(values)) <= FEW_VALUES


def indicators(values: Array) -> Array:
    """Return a column of 0s and 1s for each distinct value but the first."""
    codes = ranks(values)
    return np.asarray(codes[:, None] == np.arange(1, codes.max() + 1), dtype=float)


def spline(values: Array) -> Array:
    """Return a centred basis (rows, 3) for R's ns(x, 3), the line first. Missing values get 0."""
    known = np.isfinite(values)
    ordered = np.sort(values[known])
    x = (values[known] - ordered[0]) / (ordered[-1] - ordered[0] or 1)
    if ordered[len(ordered) // 3] in (ordered[0], ordered[-1]) or (
        ordered[2 * len(ordered) // 3] in (ordered[-1], ordered[len(ordered) // 3])
    ):
        ordered = np.unique(ordered)  # Ties would put knots on top of one another.
    inner = np.interp(np.array([1, 2]) * (len(ordered) - 1) / 3, np.arange(len(ordered)), ordered)
    knots = np.append(0, (inner - ordered[0]) / (ordered[-1] - ordered[0] or 1))[:, None]
    past = np.maximum(x - knots, 0)
    cubes = past * past * past / (1 - knots).clip(1e-12)
    rows = np.array([x, cubes[0] - cubes[2], cubes[1] - cubes[2]])
    basis = np.zeros((3, len(values)))
    basis[:, known] = rows - rows.mean(axis=1, keepdims=True)
    return basis.T
