"""Parquet, batch by batch."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from regpipe.data.scan import (
    ROW_NAMES,
    Batch,
    Jobs,
    Scan,
    batch_rows,
    is_text,
    name_columns,
    parsing,
)


def open_parquet(path: Path, name: str) -> Scan:
    with parsing(name, "Parquet"), pq.ParquetFile(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
    names, warnings = name_columns(schema.names)
    # This is what pandas calls an index that has no name.
    names = tuple(ROW_NAMES if column == "__index_level_0__" else column for column in names)
    fields = dict(zip(names, schema, strict=True))

    def jobs(wanted: Sequence[str]) -> Jobs:
        columns = list(dict.fromkeys(fields[column].name for column in wanted))
        # Without these options, pyarrow keeps whole row groups in memory.
        with (
            parsing(name, "Parquet"),
            pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 18) as file,
        ):
            for batch in file.iter_batches(batch_rows(wanted), columns=columns):
                cells = {column: batch[fields[column].name] for column in wanted}
                yield partial(Batch, len(batch), cells, share=len(batch) / rows)

    text = frozenset(column for column, field in fields.items() if is_text(field.type))
    return Scan(name, names, jobs, ("Read as Parquet.",), text=text, warnings=warnings)
