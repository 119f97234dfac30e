"""Sending each new row to the model of its own group, or of its own data file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import TypeAlias

import numpy as np

from regpipe.errors import ChecksFailed, InputError, RegpipeError, listing
from regpipe.frozen import frozen
from regpipe.planning.scoring import Columns, Reading, ScoringModel
from regpipe.planning.subject import file_keys, key_of
from regpipe.sample.partition import row_numbers, rows_by_value, take
from regpipe.table import Array, Column, Indices, Table
from regpipe.workers import one_blas_thread

Reader: TypeAlias = Callable[[Reading], Table]

_FIRST = ("fit", "fit_is", "mean", "ci_low", "ci_high", "pi_low", "pi_high")
_LAST = ("model_name", "model_run", "extrapolation", "reason")


@frozen(eq=False)
class Member:
    """One group's model. With an `error` it scores nothing, and only tells which rows are its."""

    model: ScoringModel | None
    run: int | None = None
    notes: Sequence[str] = ()  # What is amiss with that run, or with later ones.
    error: RegpipeError | None = None
    added: Callable[[Columns, Table], Columns] | None = None  # Adds to the model's columns.


@frozen(eq=False)
class Routed:
    columns: Columns
    by: str
    used: Mapping[str, int]  # The rows that each member scored.
    errors: Mapping[str, RegpipeError]  # Of the members that should have scored rows.


@frozen(eq=False)
class Router:
    members: Mapping[str, Member]  # By the groups' values, or by the files' names.
    by: str | None = None  # None for files, where the new rows decide which column it is.
    reading: Reading = field(default_factory=Reading)  # Of `by`, where no member may know it.

    def score(self, read: Reader) -> Routed:
        """Return the predictions in the rows' order. A row with no model has a reason."""
        readings, which = self._readings()
        tables = [read(reading) for reading in readings]
        by, routes = self._routes(tables[0])
        rows, parts = tables[0].rows, list[tuple[Indices, Columns]]()
        used, errors = dict[str, int](), dict[str, RegpipeError]()
        reasons = np.full(rows, f"{by} is missing", dtype=object)
        with one_blas_thread():
            for value, (name, own) in routes.items():
                member = self.members.get(name) if name is not None else None
                if name is None or member is None:
                    reasons[own] = f"there is no model for {by} = {value}"
                    if self.by is None:  # They may be of a file whose values are not known.
                        lost = self.members.items()
                        errors |= {n: m.error for n, m in lost if m.error and not m.model}
                elif member.error:
                    is_check = isinstance(member.error, ChecksFailed)
                    why = "that passed its checks" if is_check else "that can be used"
                    reasons[own], errors[name] = f"{by} = {value} has no model {why}", member.error
                else:
                    parts.append((own, _scored(member, tables[which[name]], own)))
                    used[name] = used.get(name, 0) + len(own)
        return Routed(_merged(parts, reasons), by, used, errors)

    def _readings(self) -> tuple[list[Reading], dict[str, int]]:
        """Return as few readings as serve every model, and each member's.

        One is enough, unless a column had different types in the models' data.
        """
        readings, which = [replace(self.reading, everything=self.by is None)], {}
        for name, member in self.members.items():
            if member.model:
                own = member.model.reading
                place = next((i for i, r in enumerate(readings) if r.agrees(own)), len(readings))
                readings[place : place + 1] = [readings[place] | own if readings[place:] else own]
                which[name] = place
        return readings, which

    def _routes(self, new: Table) -> tuple[str, dict[str, tuple[str | None, Indices]]]:
        """Return the column that routes, and the member and the rows of each of its values."""
        if self.by is None:
            return self._routes_to_files(new)
        return self.by, {v: (v, rows) for v, rows in rows_by_value(by_column(new, self.by)).items()}

    def _routes_to_files(self, new: Table) -> tuple[str, dict[str, tuple[str | None, Indices]]]:
        subjects = {name: m.model.subject for name, m in self.members.items() if m.model}
        varying = {column for subject in subjects.values() for column in subject.varying}
        files, telling, options = file_keys(self.members), dict[str, dict[str, str]](), []
        for name in next(iter(subjects.values())).constants if subjects else ():
            values = {s.constants[name]: n for n, s in subjects.items() if name in s.constants}
            if len(values) == len(subjects):
                telling[name] = values
        for name, column in new.columns.items():
            if name in new.faults or name in varying:
                continue
            if name not in telling and len(np.unique(column.values)) > 20 * len(files) + 1000:
                continue
            routes = {
                value: (telling.get(name, {}).get(value) or files.get(key_of(value)), rows)
                for value, rows in rows_by_value(column).items()
            }
            found = sum(len(rows) for member, rows in routes.values() if member)
            is_text, is_telling = column.kind == "factor", name in telling
            if is_telling or found > (0 if is_text else new.rows / 2):
                options.append(((found > 0, is_text, is_telling), found, name, routes))
        if not options:
            advice = f"Add the column {listing(telling, 3, 'or')}" if telling else "Add a column"
            examples = listing(next(iter(telling.values()), self.members), 3, "or")
            raise InputError(
                "there is a model for each data file, and no column says which file a row "
                f"belongs with. {advice}, with values such as {examples}."
            )
        rank, _, by, routes = max(options, key=lambda option: option[:2])
        rivals = [own for own in options if own[0] == rank and _differ(own[3], routes)]
        if rivals and not rank[2]:
            raise InputError(
                f"both {by} and {rivals[0][2]} hold names of data files, and they disagree. "
                "Remove the one that does not say which file a row belongs with."
            )
        return by, routes


def by_column(new: Table, by: str) -> Column:
    if by in new.faults:
        raise InputError(new.faults[by])
    if by not in new.columns:
        raise InputError(f"the rows to predict have no '{by}', which says whose model to use.")
    return new.columns[by]


def _differ(*routings: Mapping[str, tuple[str | None, Indices]]) -> bool:
    first, second = ({n: rows.tobytes() for n, rows in r.values() if n} for r in routings)
    return first != second


def _scored(member: Member, table: Table, rows: Indices) -> Columns:
    model = member.model
    assert model is not None
    needed = {name: own for name, own in table.columns.items() if name in model.specs}
    new = take(replace(table, columns=needed), rows)
    new = replace(new, row_names=new.row_names or row_numbers(rows))  # For messages.
    columns = model.columns(new)
    columns = member.added(columns, new) if member.added else columns
    columns["model_name"] = [model.name] * len(rows)
    if member.run is not None:
        columns["model_run"] = np.full(len(rows), float(member.run))
    return columns


def _merged(parts: Sequence[tuple[Indices, Columns]], reasons: Array) -> Columns:
    count = len(reasons)
    whole = {name: np.full(count, np.nan) for name in _FIRST}
    whole |= {name: np.full(count, None) for name in ("fit_is", "model_name", "extrapolation")}
    whole["reason"] = reasons
    for rows, columns in parts:
        for name, values in columns.items():
            if name not in whole:
                whole[name] = np.full(count, np.nan if isinstance(values, np.ndarray) else None)
            whole[name][rows] = values
    names = [*(n for n in whole if n not in _LAST), *(n for n in _LAST if n in whole)]
    return {n: whole[n].tolist() if whole[n].dtype == object else whole[n] for n in names}
