"""Files of Stata, SPSS and SAS, with their value labels and variable labels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyreadstat

from regpipe.data.arrays import Cells
from regpipe.data.scan import Scan, load_whole, quoted, tidy, typed_scan
from regpipe.errors import listing
from regpipe.study.source import ColumnSpec, Format

MOST_MEGABYTES = 500
_READERS: dict[str, tuple[str, Any]] = {
    "dta": ("a Stata file", pyreadstat.read_dta),
    "sav": ("an SPSS file", pyreadstat.read_sav),
    "por": ("an SPSS portable file", pyreadstat.read_por),
    "sas7bdat": ("a SAS file", pyreadstat.read_sas7bdat),
    "xpt": ("a SAS transport file", pyreadstat.read_xport),
}


def open_package(
    path: Path, name: str, kind: str, options: Format, specs: Mapping[str, ColumnSpec]
) -> Scan:
    form, reader = _READERS[kind]
    extra = {"encoding": options.encoding} if options.encoding and kind != "por" else {}
    with load_whole(name, form, path.stat().st_size, MOST_MEGABYTES):
        frame, meta = reader(str(path), **extra)
        columns = [(column, pa.array(frame[column])) for column in frame]
    warnings: dict[str, str] = {}
    for position, (column, cells) in enumerate(columns):
        spec = specs.get(tidy(column), ColumnSpec())
        codes = meta.variable_value_labels.get(column, {})
        if codes and spec.type != "number":
            missing = {*options.missing, *spec.missing}
            cells, warning = with_value_labels(column, cells, codes, missing, spec.type == "factor")
            columns[position] = column, cells
            warnings |= {tidy(column): warning} if warning else {}
    scan = typed_scan(name, form, columns)
    labels = {tidy(k): tidy(v) for k, v in meta.column_names_to_labels.items() if v}
    return replace(scan, labels=labels, warnings={**scan.warnings, **warnings})


def with_value_labels(
    name: str, cells: Cells, labels: Mapping[Any, str], missing: set[str], force: bool
) -> tuple[Cells, str | None]:
    """Make a factor, in order of the codes, of a column whose every value has a label."""

    def written(code: object) -> str:
        return f"{code:.15g}" if isinstance(code, float) else str(code)

    present = cells.unique().drop_null().to_pylist()
    codes = sorted(code for code in present if code == code and written(code) not in missing | {""})
    labelled = [code for code in codes if code in labels]
    if labelled and (force or labelled == codes):
        levels = pa.array([labels.get(code) or written(code) for code in codes])
        positions = pa.compute.index_in(cells, pa.array(codes, cells.type))
        return pa.DictionaryArray.from_arrays(positions, levels), None
    if not labelled:
        return cells, None
    # Labels on only a few values mark the ends of a scale, or reasons for a gap.
    shown = listing(f"{written(code)} ({quoted(labels[code])})" for code in labelled)
    return cells, (
        f"Column {quoted(name)} has labels for only some values, so its codes are used as they "
        f"stand, {shown} among them. List any that mean a gap under the column's `missing`, "
        "or set its `type: factor`."
    )
