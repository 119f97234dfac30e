"""Variable labels and value labels, as Stata, SPSS, SAS and R's haven keep them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from regpipe.data.arrays import Cells
from regpipe.data.scan import Scan, quoted, tidy, typed_scan
from regpipe.errors import listing
from regpipe.study.source import ColumnSpec


class Variable(NamedTuple):
    name: str
    cells: Cells
    label: str | None
    value_labels: Mapping[Any, str]


def labelled_scan(
    name: str,
    form: str,
    variables: Sequence[Variable],
    specs: Mapping[str, ColumnSpec],
    missing: Sequence[str],
    row_names: Cells | None = None,
) -> Scan:
    columns, warnings = [], {}
    for variable in variables:
        column = tidy(variable.name)
        cells, warning = _with_value_labels(variable, specs.get(column, ColumnSpec()), missing)
        columns.append((column, cells))
        if warning:
            warnings[column] = warning
    scan = typed_scan(name, form, columns, row_names)
    labels = {tidy(v.name): tidy(v.label) for v in variables if v.label}
    return replace(scan, labels=labels, warnings={**scan.warnings, **warnings})


def _with_value_labels(
    variable: Variable, spec: ColumnSpec, missing: Sequence[str]
) -> tuple[Cells, str | None]:
    """Make a factor, in order of the codes, of a column whose every value has a label."""
    name, cells, _, labels = variable
    if not labels or spec.type == "number":
        return cells, None
    gaps = {"", "nan", *missing, *spec.missing}
    codes = sorted(c for c in cells.unique().drop_null().to_pylist() if _written(c) not in gaps)
    labelled = [code for code in codes if code in labels]
    if not labelled:
        return cells, None
    if labelled == codes or spec.type == "factor" or spec.describes_levels:
        levels = pa.array([labels.get(code) or _written(code) for code in codes])
        positions = pc.index_in(cells, pa.array(codes, cells.type))
        return pa.DictionaryArray.from_arrays(positions, levels), None
    # Labels on only a few values mark the ends of a scale, or reasons for a gap.
    shown = listing(f"{_written(code)} ({quoted(labels[code])})" for code in labelled)
    return cells, (
        f"Column {quoted(name)} has labels for only some values, so its codes are used as they "
        f"stand, {shown} among them. List any that mean a gap under the column's `missing`, "
        "or set its `type: factor`."
    )


def _written(code: object) -> str:
    return f"{code:.15g}" if isinstance(code, float) else str(code)
