"""A file of new rows, copied cell by cell into CSV with the predictions beside it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regpipe.data.arrow import Cells, only, texts
from regpipe.data.hashing import existing_files
from regpipe.data.parsing.numbers import plain
from regpipe.data.reader import open_file
from regpipe.data.scan import ROW_NAMES, Batch
from regpipe.planning.scoring import Columns
from regpipe.study.data_keys import DataSource
from regpipe.table import Array
from regpipe.text import SPREADSHEET_FORMULA
from regpipe.workers import CORES, in_order

_FORMULA = f"^{SPREADSHEET_FORMULA.pattern}"
_SIGNED_NUMBER = r"^\s*[-+][$€£]?[\d.,]+([eE][-+]?\d+)?%?\s*$"
_CONTROL_CODES = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
# Arrow would import pandas to convert a Python string.
_NOTHING, _COMMA, _QUOTE, _APOSTROPHE, _NEW_LINE = texts(["", ",", '"', "'", "\n"])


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

    def batches() -> Iterator[tuple[Batch, slice]]:
        start = 0
        for job in (job for scan in scans for job in scan.jobs(names)):
            if (batch := job()).rows:
                yield batch, slice(start, start := start + batch.rows)

    def lines(part: tuple[Batch, slice]) -> bytes:
        batch, rows = part
        given = [_written(batch.cells[name]) for name in names]
        return _joined(given + [_fields(values[rows]) for values in columns.values()])

    yield from in_order(lines, batches(), ahead=CORES)


def _fields(values: Array | Sequence[str | None]) -> Cells:
    """Write predictions as CSV fields. Each different text is written only once."""
    if isinstance(values, np.ndarray):
        return _written(only(_shared(values, pa.float64()), ~np.isnan(values)))
    places = {text: place for place, text in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    return _written(texts([text or "" for text in places])).take(_shared(codes, pa.int32()))


def _shared(values: NDArray[Any], kind: object) -> Cells:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(kind, len(values), buffers)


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
    last = pc.binary_join_element_wise(fields[-1], _NOTHING, _NEW_LINE)
    lines = pc.binary_join_element_wise(*fields[:-1], last, _COMMA)
    # A new array's texts lie end to end in its last buffer.
    return bytes(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
