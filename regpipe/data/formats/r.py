"""R's .rds and .RData files."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectInfo, RObjectType, parse_data

from regpipe.data.arrow import Cells, floats, mask, only
from regpipe.data.formats.lines import BLOCK_BYTES, unpacked
from regpipe.data.formats.r_contrasts import named_contrasts
from regpipe.data.formats.value_labels import Variable, labelled_scan
from regpipe.data.scan import Scan, load_whole, quoted
from regpipe.errors import InputError, listing, suggestion
from regpipe.formatting import number_text
from regpipe.study.data_keys import ColumnSpec, Format
from regpipe.table import Contrasts

MOST_MEGABYTES = 200
_SPARE_VALUES = 2_000_000


def open_r(path: Path, name: str, options: Format, specs: Mapping[str, ColumnSpec]) -> Scan:
    # Only the parser is used. rdata's converter fails on a workspace that holds a function.
    with load_whole(name, "an R data file", path.stat().st_size, MOST_MEGABYTES):
        content = b"".join(chunk for chunk, _ in unpacked(path, name, BLOCK_BYTES))
        extension = ".rda" if content.startswith(b"RD") else ".rds"
        size_limit = _SizeLimit(name, len(content))
        top = parse_data(
            content, altrep_constructor_dict=size_limit.altreps(), extension=extension
        ).object
        reader = _Reader(options.encoding, size_limit)
        is_workspace = top.info.type == RObjectType.LIST
        objects = dict(reader.pairs(top)) if is_workspace else {"": top}
        title = _choose(name, [k for k, v in objects.items() if reader.is_table(v)], options)
        variables, row_names = reader.table(objects[title])
    form = f"the R data frame {quoted(title)}" if title else "an R data frame"
    return labelled_scan(name, form, variables, specs, options.missing, row_names)


def _deferred_text(state: RObject) -> tuple[RObjectInfo, Any]:
    """Finish an as.character() of numbers, which R puts off. rdata's version loses the NAs."""
    numbers = state.value[0]
    values = np.ma.filled(numbers.value.astype(float), np.nan).tolist()
    write = number_text if numbers.info.type == RObjectType.REAL else "{:.0f}".format
    plain = replace(numbers.info, object=False, attributes=False, gp=0)
    char = replace(plain, type=RObjectType.CHAR)
    words = [RObject(char, None if np.isnan(v) else write(v).encode(), None) for v in values]
    return replace(plain, type=RObjectType.STR), words


def _integer_sequence(state: RObject) -> tuple[RObjectInfo, Any]:
    """Expand a:b. rdata's version cuts a falling sequence short."""
    info, values = DEFAULT_ALTREP_MAP[b"compact_realseq"](state)
    return replace(info, type=RObjectType.INT), values.round().astype(np.int32)


_ALTREPS = {
    **DEFAULT_ALTREP_MAP,
    b"deferred_string": _deferred_text,
    b"compact_intseq": _integer_sequence,
    b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
}


class _SizeLimit:
    """Bounds the values that a file describes without storing them, as R does with 1:n.

    A real table stores some other column, and so has several bytes for each such value.
    """

    def __init__(self, name: str, size: int) -> None:
        self.name = name
        self.left = _SPARE_VALUES + size

    def require(self, values: float) -> None:
        if not 0 <= values <= self.left:
            raise InputError(
                f"{self.name} describes far more values than it stores, as with 1:1e9. Save just "
                "the data frame, with saveRDS(version = 2), or export it as CSV."
            )

    def altreps(self) -> dict[bytes, Any]:
        def expand(kind: bytes, state: RObject) -> Any:
            # A text takes many times the memory of a number.
            values = 4 * len(state.value[0].value) if kind == b"deferred_string" else state.value[0]
            self.require(values)
            self.left -= values
            return _ALTREPS[kind](state)

        growing = (b"compact_intseq", b"compact_realseq", b"deferred_string")
        return _ALTREPS | {kind: partial(expand, kind) for kind in growing}


def _choose(name: str, tables: list[str], options: Format) -> str:
    if not tables:
        raise InputError(f"{name} holds no data frame. Save one with saveRDS() or save().")
    if options.object is not None and options.object not in tables and tables != [""]:
        hint = suggestion(options.object, tables)
        raise InputError(f"{name} holds no data frame called {quoted(options.object)}. {hint}")
    if options.object is None and len(tables) > 1:
        raise InputError(
            f"{name} holds several data frames: {listing(map(quoted, tables))}. "
            f"Under `data`, name one, as in `object: {quoted(tables[0])}`."
        )
    return options.object if options.object in tables else tables[0]


class _Reader:
    """Takes plain data out of R's parsed objects."""

    def __init__(self, encoding: str | None, size_limit: _SizeLimit) -> None:
        self.size_limit = size_limit
        self.encoding = encoding or "utf-8"

    def string(self, item: RObject) -> Any:
        latin1 = item.info.gp & 4
        return (
            item.value
            if item.value is None
            else item.value.decode("cp1252" if latin1 else self.encoding)
        )

    def strings(self, vector: RObject | None) -> list[Any]:
        is_text = vector is not None and vector.info.type == RObjectType.STR
        return [self.string(item) for item in vector.value] if vector and is_text else []

    def pairs(self, node: RObject | None) -> Iterator[tuple[str, RObject]]:
        while node is not None and node.info.type == RObjectType.LIST and node.tag:
            symbol = node.tag.referenced_object or node.tag
            yield self.string(symbol.value), node.value[0]
            node = node.value[1]

    def attributes(self, item: RObject) -> dict[str, RObject]:
        return dict(self.pairs(item.attributes))

    def classes(self, attributes: Mapping[str, RObject]) -> list[str]:
        return self.strings(attributes.get("class"))

    def named(self, vector: RObject | None) -> dict[Any, str]:
        if vector is None:
            return {}
        names = self.strings(self.attributes(vector).get("names"))
        return dict(zip(self.column(vector).to_pylist(), names, strict=False))

    def is_table(self, item: RObject) -> bool:
        return "data.frame" in self.classes(self.attributes(item))

    def table(self, item: RObject) -> tuple[list[Variable], Cells | None]:
        attributes = self.attributes(item)
        row_names = self.column(attributes["row.names"])
        # R stores the default row names as c(NA, -n).
        rows = abs(row_names[1].as_py()) if row_names.null_count else len(row_names)
        pairs = zip(self.strings(attributes["names"]), item.value, strict=True)
        variables = [self.variable(name or "", vector, rows) for name, vector in pairs]
        return variables, None if row_names.null_count else row_names

    def variable(self, name: str, vector: RObject, rows: int) -> Variable:
        if vector.info.type in (RObjectType.VEC, RObjectType.CPLX) or len(vector.value) != rows:
            self.size_limit.require(rows)
            return Variable(name, pa.array([[]] * rows), None, {})  # Reported if it is used.
        attributes = self.attributes(vector)
        label = " ".join(filter(None, self.strings(attributes.get("label"))))
        cells = self.without_declared_gaps(self.column(vector), attributes)
        value_labels = self.named(attributes.get("labels"))
        return Variable(name, cells, label, value_labels, self.contrasts(cells, attributes))

    def without_declared_gaps(self, cells: Cells, attributes: Mapping[str, RObject]) -> Cells:
        """Apply SPSS's user-defined missing values, as haven keeps them."""
        if codes := attributes.get("na_values"):
            gaps = pc.is_in(cells, self.column(codes).cast(cells.type, safe=False))
            cells = only(cells, ~mask(gaps))
        if ends := attributes.get("na_range"):
            values, (low, high) = floats(cells), ends.value
            cells = only(cells, (values < low) | (values > high))
        return cells

    def contrasts(self, cells: Cells, attributes: Mapping[str, RObject]) -> Contrasts | None:
        """Return what `contrasts<-` stored with a factor, or None if only R can work it out."""
        stored = attributes.get("contrasts")
        if stored is None or not pa.types.is_dictionary(cells.type):
            return ()
        levels = cells.dictionary.to_pylist()
        if stored.info.type == RObjectType.STR:
            return named_contrasts(self.strings(stored)[0], levels)
        if stored.info.type == RObjectType.S4:  # A sparse matrix.
            return None
        columns = np.asarray(stored.value, float).reshape(-1, len(levels)).tolist()
        both = self.attributes(stored).get("dimnames")
        ends = (both and self.strings(both.value[1])) or range(1, len(columns) + 1)
        return tuple((str(end), tuple(column)) for end, column in zip(ends, columns, strict=True))

    def column(self, vector: RObject) -> Cells:
        if vector.info.type == RObjectType.STR:
            return pa.array(self.strings(vector), pa.string())
        attributes = self.attributes(vector)
        classes = self.classes(attributes)
        values, gaps = np.ma.getdata(vector.value), np.ma.getmaskarray(vector.value)
        if "factor" in classes:
            names = self.strings(attributes["levels"])
            # addNA() makes a level of the gaps, which R fits like any other.
            gap = "<NA>" if "NA" in names else "NA"
            levels = pa.array([gap if name is None else name for name in names], pa.string())
            codes = pa.array(values - 1, mask=gaps)
            return pa.DictionaryArray.from_arrays(codes, levels, ordered="ordered" in classes)
        if "integer64" in classes:
            return pa.array(values.view(np.int64), mask=values.view(np.int64) == -(2**63))
        if "Date" in classes or "POSIXct" in classes:
            gaps = gaps | ~np.isfinite(values)
            moments = np.where(gaps, 0, values) * (86400e3 if "Date" in classes else 1e3)
            return pa.array(moments.round().astype(np.int64), pa.timestamp("ms"), mask=gaps)
        # R's NA is a signalling NaN, about which NumPy would warn at every turn.
        return pa.array(values, mask=gaps | np.isnan(values))
