"""A table's rows, by the value of one column."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from regpipe.study.study import Study
from regpipe.table import Column, Indices, Table

MOST_LEVELS = 200  # Past this, as for identifiers, a part does not carry the levels of the rest.


def rows_by_value(column: Column) -> dict[str, Indices]:
    """Return the rows that have each value, in the values' order. Gaps are in none."""
    distinct = np.unique(column.values[~np.isnan(column.values)])
    codes = np.searchsorted(distinct, column.values).astype(np.min_scalar_type(len(distinct)))
    order = np.argsort(codes, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(codes, minlength=len(distinct))))
    found = dict[str, Indices]()
    for text, rows in zip(map(column.describe, distinct.tolist()), parts, strict=False):
        found[text] = np.union1d(found[text], rows) if text in found else rows
    return found


def take(table: Table, rows: Indices, named: Collection[str] = ()) -> Table:
    """Return a table of these rows. Levels that are `named` stay, though no row may have them."""

    def cut(column: Column) -> Column:
        part = replace(column, values=np.asarray(column.values[rows]))
        return without_unused(part, named) if len(part.levels) > MOST_LEVELS else part

    columns = {name: cut(column) for name, column in table.columns.items()}
    names = table.row_names and cut(table.row_names)
    clean = [name for name, bad in table.bad_rows.items() if not np.isin(rows, bad).any()]
    faults = {name: fault for name, fault in table.faults.items() if name not in clean}
    return replace(
        table, rows=len(rows), columns=columns, row_names=names, faults=faults, bad_rows={}
    )


def row_numbers(rows: Indices) -> Column:
    """Return names for these rows of a file: their numbers in it."""
    return Column(rows.astype(float) + 1)


def without_unused(column: Column, named: Collection[str] = ()) -> Column:
    """Return a factor with only the levels that occur or are `named`."""
    if not column.levels:
        return column
    known = ~np.isnan(column.values)
    extra = [column.levels.index(name) for name in named if name in column.levels]
    kept = np.union1d(column.values[known], extra).astype(np.intp)
    values = np.where(known, np.searchsorted(kept, column.values), np.nan)
    return Column(values, "factor", tuple(column.levels[j] for j in kept.tolist()), column.ordered)


def of_group(study: Study, table: Table) -> Table:
    """Return the rows of a further file that are of the study's group, if the file says."""
    by = study.spec.by or ""
    if study.part is None or by in table.faults or (column := table.columns.get(by)) is None:
        return table
    return take(table, rows_by_value(column).get(study.part, np.arange(0)))
