"""Between pandas or Arrow and the tables that the statistics use."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from regpipe.api import AnyPath
from regpipe.data.formats.dataframe import InMemory, from_frame
from regpipe.errors import InputError
from regpipe.inference.coefficients import Coefficient
from regpipe.planning.scoring import Reading, ScoringModel
from regpipe.study.data_keys import ColumnSpec, DataSource
from regpipe.table import Column, Table


class ArrowStream(Protocol):
    """A table that offers Arrow's stream protocol, as those of Polars, pyarrow and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = pd.DataFrame | ArrowStream | AnyPath
NewRows: TypeAlias = Data | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def holds_rows(given: object) -> bool:
    """Tell a table or a column, of any library, from a setting."""
    return isinstance(given, pd.DataFrame | pd.Series) or hasattr(given, "__arrow_c_stream__")


def in_memory(given: object, what: str = "data") -> InMemory:
    """Return a pandas DataFrame as it is, and any other table as Arrow's. This uses up a stream."""
    if isinstance(given, pd.DataFrame):
        return given
    if not hasattr(given, "__arrow_c_stream__"):
        advice = " Call its collect() first." if hasattr(type(given), "collect") else ""
        raise InputError(
            f"{what}: expected a pandas DataFrame, a Polars or Arrow table, or a file's path; "
            f"found a {type_name(given)}.{advice}"
        )
    try:
        return pa.RecordBatchReader.from_stream(given).read_all()
    except pa.ArrowException as error:
        raise InputError(
            f"{what}: this {type_name(given)} cannot be read as an Arrow table ({error}). Give a "
            "whole table, and cast any column of a type that Arrow lacks, such as Int128."
        ) from None


def type_name(given: object) -> str:
    """Name a type with its library, since several libraries have a DataFrame."""
    kind = type(given)
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def headings(frame: InMemory) -> list[str]:
    return list(map(str, frame.columns if isinstance(frame, pd.DataFrame) else frame.column_names))


def index_of(frame: InMemory) -> "pd.Index[Any]":
    """Return a DataFrame's index, or the positions of an Arrow table's rows."""
    return frame.index if isinstance(frame, pd.DataFrame) else pd.RangeIndex(len(frame))


def records_of(frame: InMemory) -> list[dict[Any, Any]]:
    """Return the rows as a study file lists them, where a gap is empty text."""
    rows = frame.to_dict("records") if isinstance(frame, pd.DataFrame) else frame.to_pylist()
    return [{k: "" if pd.isna(v) is True else v for k, v in row.items()} for row in rows]


def table_of(
    frame: InMemory, specs: Mapping[str, ColumnSpec], missing: tuple[str, ...] = ()
) -> Table:
    """Copy a frame. `missing` lists the values that mean a gap in every column."""
    if 0 in frame.shape:
        raise InputError(f"the DataFrame has no {'columns' if len(frame) else 'rows'}.")
    if missing:
        own = {name: specs.get(name, ColumnSpec()) for name in headings(frame)}
        more = {n: s.model_copy(update={"missing": missing + s.missing}) for n, s in own.items()}
        specs = {**specs, **more}
    return from_frame(frame, specs, "the DataFrame")


class RowsToPredict:
    """New rows, which several models may read in different ways."""

    def __init__(self, new: NewRows) -> None:
        self._rows = (
            DataSource(path=os.fspath(new)) if isinstance(new, str | os.PathLike) else _frame(new)
        )
        self.index: pd.Index[Any] = pd.RangeIndex(0)  # What their predictions get, once read.

    def read(self, reading: Reading) -> Table:
        if isinstance(rows := self._rows, DataSource):
            table = reading.read(rows)
            self.index = row_index(table.row_names, table.rows)
            return table
        self.index = index_of(rows)
        unlabelled = rows.reset_index(drop=True) if isinstance(rows, pd.DataFrame) else rows
        return table_of(unlabelled, reading.specs)


def new_table(model: ScoringModel, new: NewRows) -> tuple[Table, "pd.Index[Any]"]:
    """Read rows to predict, and give the index that their predictions get."""
    rows = RowsToPredict(new)
    return rows.read(model.reading), rows.index


def _frame(new: object) -> InMemory:
    if isinstance(new, Mapping):
        if len({len(values) for values in new.values() if np.ndim(values)}) > 1:
            raise InputError("the columns to predict from differ in length. Give one value a row.")
        new = pd.DataFrame(dict(new) if any(map(np.ndim, new.values())) else [dict(new)])
    elif isinstance(new, pd.Series):
        new = new.to_frame().T
    elif isinstance(new, Sequence | Iterator | np.ndarray) and not holds_rows(new):
        new = pd.DataFrame(new)
    return in_memory(new, "the rows to predict")


def row_index(labels: Column | None, rows: int) -> "pd.Index[Any]":
    """Name a file's rows as the report does: by their labels, or by number from 1."""
    if labels is None:
        return pd.RangeIndex(1, rows + 1, name="row")
    return pd.Index([labels.text(row) for row in range(rows)], name="row")


def frame_of(
    rows: Sequence[Mapping[str, Any]], index: str | list[str], columns: list[str] | None = None
) -> pd.DataFrame:
    """Make a frame from records, with NaN where they have None."""
    keys = [index] if isinstance(index, str) else index
    frame = pd.DataFrame(list(rows), columns=columns or (None if rows else keys)).set_index(keys)
    return frame.astype({name: float for name in frame.columns if frame[name].isna().all()})


def coefficient_frame(rows: Sequence[Mapping[str, Any]], index: str | list[str]) -> pd.DataFrame:
    """Make a frame of coefficients, with `df` only where some have their own."""
    keys = [index] if isinstance(index, str) else index
    columns = list(dict.fromkeys([*keys, *(field.name for field in fields(Coefficient))]))
    frame = frame_of(rows, index, columns)
    return frame if frame["df"].notna().any() else frame.drop(columns="df")
