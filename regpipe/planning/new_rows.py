"""Reading the rows to predict, with the types that the study's own data has."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from regpipe.data.frames import from_records
from regpipe.data.reader import read
from regpipe.errors import Faults, InputError, listing
from regpipe.formula.compiler import no_column
from regpipe.study.source import ColumnSpec, DataSource
from regpipe.study.study import Study
from regpipe.table import Table


def types_of(fitted: Table) -> dict[str, ColumnSpec]:
    """Force each column's type: in a few new rows, a factor's levels may look like numbers."""
    return {
        name: ColumnSpec(type=column.kind)
        for name, column in fitted.columns.items()
        if column.kind != "logical"
    }


def read_new(source: DataSource, folder: Path, fitted: Table) -> Table:
    return read(source, folder, types_of(fitted))


def new_rows(study: Study, fitted: Table) -> Table | None:
    """Read what the study lists under `predict`."""
    wanted, faults, table = study.spec.predict, Faults(), None
    if isinstance(wanted, tuple):
        _check_keys(study, wanted, fitted, faults)
    with faults.at(study.where("predict")):
        if isinstance(wanted, DataSource):
            table = read_new(wanted, study.folder, fitted)
        elif wanted:
            table = from_records(wanted, types_of(fitted), "predict")
    faults.raise_any()
    return table


def require(new: Table, needed: Collection[str], fitted: Table) -> None:
    """Refuse new rows that lack a column, or whose values are not of its kind."""
    faults = [new.faults[name] for name in needed if name in new.faults]
    if absent := [f"'{name}'" for name in needed if name not in new.columns]:
        faults.append(
            f"the rows to predict have no {listing(absent, last='or')}, which the model needs."
        )
    for name in needed:
        column = new.columns.get(name)
        if column and column.levels and fitted.columns[name].kind == "logical":
            faults.append(
                f"'{name}' must be TRUE or FALSE; found {listing(column.levels, most=3)}."
            )
    if faults:
        raise InputError(*faults)


def _check_keys(
    study: Study, rows: Sequence[Mapping[str, str]], fitted: Table, faults: Faults
) -> None:
    known = [*fitted.columns, *fitted.unread]
    for position, row in enumerate(rows):
        for name in row:
            where = study.where("predict", position, name)
            if name in study.spec.derive and name not in known:
                faults.add(
                    where, f"'{name}' is derived. Give the file's columns that it comes from."
                )
            elif name not in known:
                faults.add(where, no_column(name, known))
