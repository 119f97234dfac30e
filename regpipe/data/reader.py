"""Read a data source into a table."""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

from pyarrow import csv

from regpipe.data.frames import text_column
from regpipe.errors import InputError
from regpipe.study.source import ColumnSpec, DataSource
from regpipe.table import Table


def read(
    source: DataSource,
    folder: Path,
    specs: Mapping[str, ColumnSpec] = {},
    wanted: Collection[str] | None = None,
) -> Table:
    path = folder / source.path
    if not path.is_file():
        raise InputError(f"there is no file '{source.path}'.")
    content = path.read_bytes()
    separator = "\t" if b"\t" in content.partition(b"\n")[0] else ","
    parse = csv.ParseOptions(delimiter=separator)
    names = csv.open_csv(path, parse_options=parse).schema.names
    convert = csv.ConvertOptions(column_types=dict.fromkeys(names, "string"))
    cells = csv.read_csv(path, parse_options=parse, convert_options=convert)
    columns = {
        name: text_column(cells[name].to_pylist(), specs.get(name, ColumnSpec())) for name in names
    }
    return Table(path.name, cells.num_rows, columns, hashlib.sha256(content).hexdigest())
