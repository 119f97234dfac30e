"""A file of new rows, copied cell by cell into CSV with the predictions beside it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regpipe.data.arrow import Cells, only, texts
from regpipe.data.hashing import existing_files
from regpipe.data.parsing.numbers import plain
from regpipe.data.reader import open_file
from regpipe.data.scan import ROW_NAMES
from regpipe.planning.scoring import Columns
from regpipe.report.export.table_files import FORMULA
from regpipe.study.data_keys import DataSource
from regpipe.table import Array

_FORMULA = f"^{FORMULA.pattern}"
_SIGNED_NUMBER = r"^\s*[-+][$€£]?[\d.,]+([eE][-+]?\d+)?%?\s*$"
_CONTROL_CODES = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
# Arrow would import pandas to convert a Python string.
_NOTHING, _COMMA, _QUOTE, _APOSTROPHE = texts(["", ",", '"', "'"])


def csv_lines(source: DataSource, columns: Columns) -> Iterator[bytes]:
    """Yield the file's rows, each with its predictions."""
    paths = existing_files(source, Path()).values()
    scans = [open_file(path, path.name, source, {}) for path in paths]
    names = [name for name in scans[0].names if all(name in scan.names for scan in scans)]
    names.sort(key=lambda name: name != ROW_NAMES)  # Row names go first, as R writes them.
    added = list(columns)
    while set(added) & set(names):
        added = [f"predicted_{heading}" for heading in added]
    yield _joined([_written(texts([heading])) for heading in (*names, *added)])
    start = 0
    for job in (job for scan in scans for job in scan.jobs(names)):
        batch = job()
        rows, start = slice(start, start + batch.rows), start + batch.rows
        cells = [batch.cells[name] for name in names] + [_cells(c[rows]) for c in columns.values()]
        yield _joined([_written(column) for column in cells]) if batch.rows else b""


def _cells(values: Array | Sequence[str | None]) -> Cells:
    if isinstance(values, np.ndarray):
        buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
        return only(pa.Array.from_buffers(pa.float64(), len(values), buffers), ~np.isnan(values))
    return texts([value or "" for value in values])


def _written(cells: Cells) -> Cells:
    """Write cells as CSV fields. Text that a spreadsheet would run gains a leading '."""
    if pa.types.is_nested(cells.type):
        cells = texts(["" if value is None else str(value) for value in cells.to_pylist()])
    words = cells.cast(pa.string()).fill_null(_NOTHING)
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return words
    if pa.types.is_boolean(cells.type):
        return pc.utf8_upper(words)
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(words, r"( 00:00:00)?(\.0+)?$", "")
    special = f'{_FORMULA}|{_CONTROL_CODES}|[,;"\r\n\t]'
    if _are_numbers(cells) or not pc.any(pc.match_substring_regex(words, special)).as_py():
        return words
    words = pc.replace_substring_regex(words, _CONTROL_CODES, "\N{REPLACEMENT CHARACTER}")
    runs = pc.and_not(
        pc.match_substring_regex(words, _FORMULA), pc.match_substring_regex(words, _SIGNED_NUMBER)
    )
    words = pc.if_else(runs, pc.binary_join_element_wise(_APOSTROPHE, words, _NOTHING), words)
    doubled = pc.replace_substring(words, '"', '""')
    quoted = pc.binary_join_element_wise(_QUOTE, doubled, _QUOTE, _NOTHING)
    return pc.if_else(pc.match_substring_regex(words, '[,;"\r\n\t]'), quoted, words)


def _are_numbers(cells: Cells) -> bool:
    """Spare a column of signed numbers the searches for formulas, which are far slower."""
    if not pa.types.is_string(cells.type) or plain(cells[:20], ".") is None:
        return False
    values = plain(cells, ".")
    return values is not None and int((~np.isfinite(values)).sum()) == cells.null_count


def _joined(fields: list[Cells]) -> bytes:
    lines = pc.binary_join_element_wise(*fields, _COMMA)
    return "\n".join([*lines.to_pylist(), ""]).encode()
