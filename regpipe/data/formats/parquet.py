"""Parquet, batch by batch."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from regpipe.data.arrow import texts
from regpipe.data.hashing import changed, partitions, size_and_time
from regpipe.data.scan import (
    PANDAS_INDEX,
    ROW_NAMES,
    Batch,
    Jobs,
    Part,
    Scan,
    batch_rows,
    is_text,
    name_columns,
    parsing,
)

PART_ROWS = 1 << 18  # The most in a batch. Row groups under a quarter of it are read together.
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def open_parquet(path: Path, name: str) -> Scan:
    """Open one file. Folders in its name such as year=2024 add columns."""
    with parsing(name, "Parquet"), pq.ParquetFile(path) as file:
        schema, rows, factors = file.schema_arrow, file.metadata.num_rows, _categoricals(file)
    names, warnings = name_columns(schema.names)
    names = tuple(ROW_NAMES if column == PANDAS_INDEX else column for column in names)
    fields = dict(zip(names, schema, strict=True))
    constants = {
        column: texts(["" if value == _NULL_PARTITION else value])[0]
        for column, value in partitions(name).items()
        if column not in fields
    }

    where, state = path.absolute(), size_and_time(path)

    def jobs(wanted: Sequence[str], groups: range | None = None) -> Jobs:
        columns = list(dict.fromkeys(fields[c].name for c in wanted if c in fields))
        # Each of a worker's batches costs a report.
        size = batch_rows(wanted) if groups is None else min(8 * batch_rows(wanted), PART_ROWS)
        # Without these options, pyarrow keeps whole row groups in memory.
        with (
            parsing(name, "Parquet"),
            pq.ParquetFile(where, pre_buffer=False, buffer_size=1 << 18) as file,
        ):
            for batch in file.iter_batches(size, groups, columns):
                if groups and size_and_time(where) != state:  # It may be read again, much later.
                    raise changed([name])
                cells = {
                    c: batch[fields[c].name] if c in fields else pa.repeat(constants[c], len(batch))
                    for c in wanted
                }
                yield partial(Batch, len(batch), cells, share=len(batch) / rows)

    def parts() -> Iterator[Part]:
        with parsing(name, "Parquet"):
            footer, first, size = pq.read_metadata(where), 0, 0
        for end in range(1, footer.num_row_groups + 1):
            size += footer.row_group(end - 1).num_rows
            if size >= PART_ROWS / 4 or (size and end == footer.num_row_groups):
                yield Part(size, partial(jobs, groups=range(first, end)))
                first, size = end, 0

    return Scan(
        name,
        (*names, *constants),
        jobs,
        ("Read as Parquet.",),
        text=frozenset(column for column, field in fields.items() if is_text(field.type)),
        has_nulls=True,
        factors={
            column: factors[stored]
            for column in (*names, *constants)
            if (stored := fields[column].name if column in fields else column) in factors
        },
        warnings=warnings,
        parts=parts,
    )


def _categoricals(file: pq.ParquetFile) -> dict[str, bool]:
    """Return the columns that were saved as categories, and whether each is ordered.

    Arrow restores only categories of text, and hands back the others as plain values.
    """
    found = {
        column.get("field_name"): bool((column["metadata"] or {}).get("ordered"))
        for column in (file.schema_arrow.pandas_metadata or {}).get("columns", ())
        if column["pandas_type"] == "categorical"
    }
    if saved := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(b64decode(saved)))
        found |= {f.name: f.type.ordered for f in schema if pa.types.is_dictionary(f.type)}
    return found
