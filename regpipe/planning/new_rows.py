"""Reading the rows to predict, with the types that the study's own data has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from regpipe.errors import Faults, InputError, listing
from regpipe.formula import no_column
from regpipe.inference.domain import conformed
from regpipe.sample.blocks import Sample
from regpipe.sample.bounds import Bound
from regpipe.sample.lags import Lags
from regpipe.sample.partition import of_group
from regpipe.study.data_keys import ColumnSpec, DataSource
from regpipe.study.study import Study
from regpipe.table import Frame, Table


def types_of(study: Study, fitted: Table) -> dict[str, ColumnSpec]:
    """Force each column's type: in a few new rows, a factor's levels may look like numbers.

    The study's codes for missing and its new names for levels hold for new rows too.
    """
    specs = {}
    for name, column in fitted.columns.items():
        own = study.spec.columns.get(name, ColumnSpec())
        specs[name] = ColumnSpec(
            type=own.type if column.kind == "logical" else column.kind,
            missing=(*study.spec.data.missing, *own.missing),
            valid=own.valid,
            # Recoding NA as itself keeps it a level, where `levels` would refuse new ones.
            recode=({"NA": "NA"} if "NA" in column.levels else {}) | own.recode,
        )
    return specs


def notation_of(study: Study) -> dict[str, str]:
    """Return the `decimal` and `dates` that the study states for its own data."""
    return study.spec.data.model_dump(include={"decimal", "dates"}, exclude_none=True)


def in_notation(notation: Mapping[str, str], source: DataSource) -> DataSource:
    """Give a file of new rows this notation, where it states none of its own."""
    return source.model_copy(update={**notation, **source.model_dump(exclude_unset=True)})


def new_rows(study: Study, fitted: Table) -> Table | None:
    """Read what the study lists under `predict`."""
    wanted, faults, table = study.spec.predict, Faults(), None
    if not wanted:
        return None
    from regpipe.data.formats.dataframe import from_records
    from regpipe.data.reader import read

    if isinstance(wanted, tuple):
        _check_keys(study, wanted, fitted, faults)
    with faults.at(study.where("predict")):
        if isinstance(wanted, DataSource):
            table = read(
                in_notation(notation_of(study), wanted), study.folder, types_of(study, fitted)
            )
        else:
            table = from_records(wanted, types_of(study, fitted), "predict")
    faults.raise_any()
    table = table and of_group(study, table)
    return table if table and table.rows else None


def with_lags(new: Table, lags: Lags | None, fitted: Frame, needed: Collection[str]) -> Table:
    """Give new rows their values from earlier periods, if any of the `needed` columns is one."""
    if lags is None or lags.windows.keys().isdisjoint(needed):
        return new
    require(new, [*lags.keys, *(n for n in lags.sources if n in new.faults)], fitted, ())
    found = lags.for_new_rows(conformed(new, lags.sources, fitted).columns, new.rows, new.columns)
    return replace(new, columns={**new.columns, **found})


def require(new: Table, needed: Collection[str], fitted: Frame, groups: Collection[str]) -> None:
    """Refuse new rows that lack a column, or whose values are not of its kind.

    The columns of `groups` may be absent.
    """
    faults = [new.faults[name] for name in needed if name in new.faults]
    faults += [
        f"{new.faults[name]} For a row of a new group, leave {name} empty."
        for name in groups
        if name in new.faults and name not in needed
    ]
    if absent := [f"'{name}'" for name in needed if name not in new.columns]:
        faults.append(
            f"the rows to predict have no {listing(absent, last='or')}, which the model needs."
        )
    for name in dict.fromkeys([*needed, *groups]):
        column = new.columns.get(name)
        if column and column.levels and fitted[name].kind == "logical":
            faults.append(
                f"'{name}' must be TRUE or FALSE; found {listing(column.levels, most=3)}."
            )
    if faults:
        raise InputError(*faults)


def require_within(bounds: Sequence[Bound], new: Table, fitted: Frame) -> None:
    """Refuse new rows that are beyond a `min` or a `max`, of those whose columns they have."""
    known, faults = (new.columns.keys() & fitted.keys()) - new.faults.keys(), list[str]()
    for bound in bounds:
        if known.issuperset(names := bound.expression.columns):
            faults += bound.faults(Sample(conformed(new, names, fitted), labels=new.row_names))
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
