"""Guessing what each column of a table is for: the response, a predictor, or neither."""

import numpy as np

from regpipe.api.scaffold.codes import is_identifier
from regpipe.api.scaffold.columns import distinct, rough_fit
from regpipe.api.scaffold.repeats import repeated_id, values_per_group
from regpipe.api.scaffold.response import can_be_response, guess_response
from regpipe.errors import InputError, listing
from regpipe.formula import no_column
from regpipe.frozen import frozen
from regpipe.table import Array, Mask, Table

MOST_LEVELS = 20
MANY_GAPS = 0.1  # The share of the rows that gaps may cost.


@frozen
class Roles:
    response: str
    predictors: tuple[str, ...]
    left_out: dict[str, str]  # With the reason.
    id: str | None
    group: str | None  # An id that repeats, within which the response varies.
    rows: Mask  # Those that the study will use.
    incomplete: int  # Of those, how many need gaps filled. A few such rows are dropped instead.


def assign_roles(table: Table, response: str | None) -> Roles:
    unusable = {name: why for name in table.columns if (why := _why_unusable(table, name))}
    group = repeated_id(table, (name for name in table.columns if name != response))
    if response is None:
        usable = [name for name in table.columns if name not in unusable]
        response = guess_response(table, [name for name in usable if name != group] or usable)
    _check_response(table, response)
    if group and values_per_group(table.columns[response].values, table.columns[group].values) <= 1:
        group = None
    if table.columns[response].levels and distinct(table.columns[response]) > 2:
        group = None  # An ordinal model takes no random terms.
    if group:
        unusable[group] = "it is an id that repeats, so it groups the rows in a mixed model."
    y, others = table.columns[response].values, [n for n in table.columns if n != response]
    left_out = {name: unusable[name] for name in others if name in unusable}
    unsuitable = {
        name: why
        for name in others
        if name not in left_out and (why := _why_unsuitable(table, name, y))
    }
    if len(left_out) + len(unsuitable) < len(others):  # A poor predictor is better than none.
        left_out |= unsuitable
    predictors = [name for name in others if name not in left_out]
    if len(parts := _components(table, response, predictors)) < len(predictors):
        left_out |= dict.fromkeys(parts, f"{listing(parts)} give the response exactly.")
        predictors = [name for name in predictors if name not in parts]
    answered = ~np.isnan(y)
    rows = np.all([answered, *(~np.isnan(table.columns[n].values) for n in predictors)], axis=0)
    incomplete = int((answered & ~rows).sum())
    if incomplete > MANY_GAPS * answered.sum():
        rows = answered
    else:
        incomplete = 0
    for name in [n for n in predictors if distinct(table.columns[n][rows]) < 2]:
        predictors.remove(name)
        left_out[name] = "it has one value in the rows used."
    labels = (name for name in others if name in left_out and _labels_rows(table, name))
    return Roles(response, tuple(predictors), left_out, next(labels, None), group, rows, incomplete)


def _labels_rows(table: Table, name: str) -> bool:
    column = table.columns[name]
    if name in table.faults or distinct(column) < table.rows:
        return False
    return column.kind != "number" or is_identifier(table, name)


def _why_unusable(table: Table, name: str) -> str | None:
    column = table.columns[name]
    gaps, values = int(np.isnan(column.values).sum()), distinct(column)
    if name in table.faults:
        return table.faults[name]
    if 2 * gaps > table.rows:
        return f"it is empty in {gaps:,} of {table.rows:,} rows."
    if values < 2:
        return "it has only one value."
    if np.isinf(column.values).any():
        return "it holds an infinite value."
    most = min(max(MOST_LEVELS, table.rows / 50), 100)  # Many rows can support many levels.
    if column.kind == "factor" and values > max(2, min(most, (table.rows - gaps) / 2)):
        return f"it has {values:,} different values, so it looks like a label."
    return None


def _why_unsuitable(table: Table, name: str, y: Array) -> str | None:
    column = table.columns[name]
    if column.kind == "date":
        return "it is a date. Add it to fit a trend."
    if is_identifier(table, name):
        return "it looks like an identifier."
    both = ~np.isnan(column.values + y)
    with np.errstate(all="ignore"):
        for shape in (np.positive, np.log, np.log1p, np.sqrt):
            for a, b in (
                (shape(y[both]), column.values[both]),
                (y[both], shape(column.values[both])),
            ):
                if len(a) > 3 and abs(np.corrcoef(a, b)[0, 1]) > 1 - 1e-9:
                    return "it is the response in another form."
    return None


def _components(table: Table, name: str, usable: list[str]) -> list[str]:
    """Return columns that add up to the response, as casual and registered riders do to all."""
    r2, slopes, spare_rows = rough_fit(table, name, usable)
    is_exact = r2 > 1 - 1e-12 and spare_rows >= 5
    return [other for other, slope in slopes.items() if is_exact and abs(slope) > 1e-6]


def _check_response(table: Table, name: str) -> None:
    if name not in table.columns:
        raise InputError(no_column(name, list(table.columns)))
    if name in table.faults:
        raise InputError(table.faults[name])
    column = table.columns[name]
    if distinct(column) < 2:
        raise InputError(f"'{name}' does not vary, so there is nothing to explain.")
    if not can_be_response(column):
        raise InputError(
            f"'{name}' is text ({listing(column.levels, most=4)}). "
            "A response needs numbers, or two levels, or the levels of a usual rating scale. "
            "For another scale, write a study with `family: ordinal`, and give its `levels` in "
            "order under `columns`."
        )
