"""Variable labels and value labels, as Stata, SPSS, SAS and R's haven keep them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from regpipe.data.arrow import Cells
from regpipe.data.scan import Scan, quoted, tidy, typed_scan
from regpipe.errors import listing
from regpipe.study.data_keys import ColumnSpec
from regpipe.table import Contrasts

_NON_ANSWER = re.compile(
    r"\b(refus|missing|unknown|do ?n.?t know|n[/.]?a\b|dk\b|inap|no (answer|response|data)"
    r"|not (applicable|answered|asked|ascertained|known|stated)|prefer not|skipped)",
    re.IGNORECASE,
)


class Variable(NamedTuple):
    name: str
    cells: Cells
    label: str | None
    value_labels: Mapping[Any, str]
    contrasts: Contrasts | None = ()  # None if they are stored in a form that only R can use.


def labelled_scan(
    name: str,
    form: str,
    variables: Sequence[Variable],
    specs: Mapping[str, ColumnSpec],
    missing: Sequence[str],
    row_names: Cells | None = None,
) -> Scan:
    columns, warnings, non_answers, contrasts, faults = [], {}, {}, {}, {}
    for variable in variables:
        column = tidy(variable.name)
        spec = specs.get(column, ColumnSpec())
        cells, warning = _with_value_labels(variable, spec, missing)
        columns.append((column, cells))
        if warning:
            warnings[column] = warning
        non_answers[column] = {
            code: label
            for code, label in variable.value_labels.items()
            if isinstance(code, int | float) and _NON_ANSWER.search(label or "")
        }
        if variable.contrasts is None and not spec.describes_levels:
            faults[column] = (
                f"column {quoted(column)} has contrasts that only R can work out. In R, store "
                "them as a plain matrix or, for treatment contrasts, set its `reference`."
            )
        elif variable.contrasts and not spec.describes_levels:
            contrasts[column] = tuple(map(tidy, cells.dictionary.to_pylist())), variable.contrasts
    scan = typed_scan(name, form, columns, row_names)
    labels = {tidy(v.name): tidy(v.label) for v in variables if v.label}
    warnings = {**scan.warnings, **warnings}
    return replace(
        scan,
        labels=labels,
        warnings=warnings,
        non_answers=non_answers,
        contrasts=contrasts,
        faults=faults,
    )


def _with_value_labels(
    variable: Variable, spec: ColumnSpec, missing: Sequence[str]
) -> tuple[Cells, str | None]:
    """Return the cells, as a factor in order of its codes if all have labels, and any warning."""
    name, cells, labels = variable.name, variable.cells, variable.value_labels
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
