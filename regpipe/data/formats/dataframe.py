"""Tables from data that is already in memory."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from regpipe.data.arrow import Cells, texts
from regpipe.data.assemble import assemble
from regpipe.data.scan import Scan, tidy, typed_scan
from regpipe.data.spill import blocks
from regpipe.study.data_keys import ColumnSpec, Format
from regpipe.table import Table

if TYPE_CHECKING:
    import pandas as pd


def from_frame(frame: "pd.DataFrame", specs: Mapping[str, ColumnSpec], name: str = "data") -> Table:
    """Copy a data frame. An index other than 0, 1, 2 and so on becomes the row names."""
    import pandas as pd

    columns, mixed = [], set()
    for heading, series in frame.items():
        cells = _cells(series)
        if cells is None:  # Numbers and words in one column: judge them as a file's.
            cells = _as_text(series)
            mixed.add(tidy(_joined(heading)))
        columns.append((_joined(heading), cells))
    row_names = None
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        row_names = texts([_joined(label).removesuffix(" 00:00:00") for label in frame.index])
    scan = typed_scan(name, "", columns, row_names)
    return _table(replace(scan, text=scan.text - mixed), specs)


def _joined(label: object) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _cells(series: "pd.Series[Any]") -> Cells | None:
    import pandas as pd

    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        levels = [
            f"{level:.15g}" if isinstance(level, float) else str(level)
            for level in series.cat.categories
        ]
        positions = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(positions, texts(levels), ordered=series.cat.ordered)
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return None
    if isinstance(cells.type, pa.BaseExtensionType):
        return None
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _as_text(series: "pd.Series[Any]") -> Cells:
    return texts(["" if gap else str(v) for v, gap in zip(series, series.isna(), strict=True)])


def from_records(
    records: Sequence[Mapping[str, str]], specs: Mapping[str, ColumnSpec], name: str
) -> Table:
    """Read rows of text, as typed in a study. A key that a row lacks is a gap."""
    keys = dict.fromkeys(key for record in records for key in record)
    columns = [(key, texts([record.get(key, "") for record in records])) for key in keys]
    return _table(replace(typed_scan(name, "", columns), text=frozenset()), specs)


def _table(scan: Scan, specs: Mapping[str, ColumnSpec]) -> Table:
    table = assemble(scan.name, [scan], scan.names, specs, Format())
    content = hashlib.sha256()
    for name, column in [*table.columns.items(), (None, table.row_names)]:
        if column:
            content.update(ascii((name, column.kind, column.levels, column.ordered)).encode())
            for block in blocks(column.values):
                content.update(block.data)
    return replace(table, sha256=content.hexdigest())
