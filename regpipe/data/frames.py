"""Tables from data that is already in memory."""

from collections.abc import Mapping, Sequence

import numpy as np

from regpipe.study.source import ColumnSpec
from regpipe.table import Column, Table, dictionary_order


def text_column(cells: Sequence[str], spec: ColumnSpec) -> Column:
    seen = set(cells) - {"", "NA"}
    try:
        numbers = {cell: float(cell) for cell in seen}
    except ValueError:
        levels = spec.levels or dictionary_order(seen)
    else:
        if not (spec.type == "factor" or spec.levels or spec.reference):
            return Column(np.array([numbers.get(cell, np.nan) for cell in cells]))
        levels = spec.levels or tuple(sorted(seen, key=float))
    levels = tuple(sorted(levels, key=lambda level: level != spec.reference))
    codes = {level: float(code) for code, level in enumerate(levels)}
    return Column(np.array([codes.get(cell, np.nan) for cell in cells]), "factor", levels)


def from_records(
    records: Sequence[Mapping[str, str]], specs: Mapping[str, ColumnSpec], name: str
) -> Table:
    columns = {
        key: text_column([row.get(key, "") for row in records], specs.get(key, ColumnSpec()))
        for record in records
        for key in record
    }
    return Table(name, len(records), columns, "")
