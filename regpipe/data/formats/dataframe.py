"""Tables from data that is already in memory."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from regpipe.data.arrow import Cells, texts
from regpipe.data.assemble import assemble
from regpipe.data.scan import PANDAS_INDEX, Scan, tidy, typed_scan
from regpipe.data.spill import blocks
from regpipe.study.data_keys import ColumnSpec, Format
from regpipe.table import Table

if TYPE_CHECKING:
    import pandas as pd

InMemory: TypeAlias = "pd.DataFrame | pa.Table"


def from_frame(frame: InMemory, specs: Mapping[str, ColumnSpec], name: str = "data") -> Table:
    """Copy a data frame or an Arrow table. An index other than 0, 1, 2 and so on names the rows."""
    columns, mixed = _columns(frame)
    others = [(heading, cells) for heading, cells in columns if heading != PANDAS_INDEX]
    scan = typed_scan(name, "", others, dict(columns).get(PANDAS_INDEX))
    return _table(replace(scan, text=scan.text - mixed), specs)


def parquet_bytes(frame: InMemory) -> bytes:
    import pyarrow.parquet as pq

    columns, _ = _columns(frame)
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table([cells for _, cells in columns], [name for name, _ in columns]), sink)
    return bytes(sink.getvalue())


def _columns(frame: InMemory) -> tuple[list[tuple[str, Cells]], set[str]]:
    """Return each heading with its cells, and the names of the columns that mix types."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        return list(zip(frame.column_names, map(_in_one_piece, frame.columns), strict=True)), set()
    columns, mixed = [], set()
    for heading, series in frame.items():
        cells = _cells(series)
        if cells is None:  # Numbers and words in one column: judge them as a file's.
            cells = _as_text(series)
            mixed.add(tidy(_joined(heading)))
        columns.append((_joined(heading), cells))
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        row_names = texts([_joined(label).removesuffix(" 00:00:00") for label in frame.index])
        columns.append((PANDAS_INDEX, row_names))
    return columns, mixed


def _in_one_piece(column: pa.ChunkedArray) -> Cells:
    if not pa.types.is_dictionary(column.type):
        return column.combine_chunks()
    # Each chunk has levels of its own, and together they may outgrow the type of its codes.
    joined = column.cast(pa.dictionary(pa.int32(), pa.string())).combine_chunks()
    ordered = column.type.ordered
    return pa.DictionaryArray.from_arrays(joined.indices, joined.dictionary, ordered=ordered)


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
    return _in_one_piece(cells) if isinstance(cells, pa.ChunkedArray) else cells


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
