"""Between pandas and the tables that the statistics use."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from regpipe.api import AnyPath
from regpipe.data.formats.dataframe import from_frame
from regpipe.errors import InputError
from regpipe.inference.coefficients import Coefficient
from regpipe.planning.scoring import ScoringModel
from regpipe.study.data_keys import ColumnSpec, DataSource
from regpipe.table import Column, Table

Data: TypeAlias = pd.DataFrame | AnyPath
NewRows: TypeAlias = Data | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def paths(given: Sequence[AnyPath] | AnyPath) -> tuple[Path, ...]:
    """Return absolute paths. One path counts as a list of one, and not as its letters."""
    several = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(Path(path).absolute() for path in several)


def table_of(
    frame: pd.DataFrame, specs: Mapping[str, ColumnSpec], missing: tuple[str, ...] = ()
) -> Table:
    """Copy a frame. `missing` lists the values that mean a gap in every column."""
    if frame.empty:
        raise InputError(f"the DataFrame has no {'columns' if len(frame) else 'rows'}.")
    if missing:
        own = {name: specs.get(name, ColumnSpec()) for name in map(str, frame.columns)}
        more = {n: s.model_copy(update={"missing": missing + s.missing}) for n, s in own.items()}
        specs = {**specs, **more}
    return from_frame(frame, specs, "the DataFrame")


def new_table(model: ScoringModel, new: NewRows) -> tuple[Table, "pd.Index[Any]"]:
    """Read rows to predict, and give the index that their predictions get."""
    if isinstance(new, str | os.PathLike):
        table = model.read(DataSource(path=os.fspath(new)))
        return table, row_index(table.row_names, table.rows)
    if isinstance(new, Mapping):
        if len({len(values) for values in new.values() if np.ndim(values)}) > 1:
            raise InputError("the columns to predict from differ in length. Give one value a row.")
        new = pd.DataFrame(dict(new) if any(map(np.ndim, new.values())) else [dict(new)])
    frame = new.to_frame().T if isinstance(new, pd.Series) else pd.DataFrame(new)
    return table_of(frame.reset_index(drop=True), model.specs), frame.index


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
