"""Splitting a study that has `by` into one study for each value of that column."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from regpipe.errors import Faults, InputError, located
from regpipe.formula.syntax import Literal, Node, names_in, walk
from regpipe.formula.time_series import has_lags
from regpipe.frozen import frozen
from regpipe.planning.parsed import ParsedStudy, check_names, parse_study
from regpipe.planning.reading import read_data
from regpipe.sample.blocks import Sample
from regpipe.sample.partition import row_numbers, rows_by_value, take, without_unused
from regpipe.sample.variables import Variables
from regpipe.study.study import Study
from regpipe.table import Column, Indices, Table

MOST_GROUPS = 10_000
FEW_GROUPS = 20  # With more, each gets by default no report of its own, and fewer resamples.
FEWER_RESAMPLES = 40


@frozen(eq=False)
class Split:
    study: Study
    source: Table  # As it was read.
    table: Table  # With the column of `by`, if that is derived.
    column: str
    written: ParsedStudy
    rows: Mapping[str, Indices]  # By each group's value.
    without_value: int  # Rows.
    filtered_out: tuple[str, ...] = ()  # Values of which `filter` leaves no row.

    def study_of(self, value: str) -> Study:
        spec = self.study.spec
        stability, label = spec.stability, " ".join(f"{self.column} = {value}".split())
        # The bootstrap is most of a small run, and bears on no choice and no finding.
        if len(self.rows) > FEW_GROUPS and "resamples" not in stability.model_fields_set:
            stability = stability.model_copy(update={"resamples": FEWER_RESAMPLES})
        own = {"title": f"{spec.title or self.study.name}: {label}", "stability": stability}
        own["derive"] = {name: text for name, text in spec.derive.items() if name != self.column}
        return replace(self.study, spec=spec.model_copy(update=own), part=value)

    def table_of(self, value: str) -> Table:
        """Return a group's rows, which keep their numbers in the file. Its hash is theirs alone."""
        rows = self.rows[value]
        part = take(self.table, rows, self._named)
        note = f"Only the rows where {self.column} is {value} are counted, used and hashed."
        return replace(
            part,
            sha256=_hash(part),
            row_names=part.row_names or row_numbers(rows),
            notes=(*part.notes, note),
        )

    @cached_property
    def _named(self) -> set[str]:
        """The words in the study that may be levels."""
        nodes = [node for _, node in self.written.mentions(self.study)]
        nodes += filter(None, self.written.derived.values())
        parts = (part for node in nodes for part, _ in walk(node))
        return {p.value for p in parts if isinstance(p, Literal) and isinstance(p.value, str)}


def split(study: Study, table: Table | None = None) -> Split:
    """Read the data once, unless `table` is given, and find each group's rows."""
    faults, name = Faults(), study.spec.by
    assert name is not None
    written = parse_study(study, faults)
    if table is None:
        with faults.at(study.where("data")):
            table = read_data(study, written, study.spec.columns)
    check_names(study, written, [*table.columns, *table.unread] if table else None, faults)
    if table is None or faults.found:
        raise InputError(*faults.found)
    with located(study.where("by")):
        source, table = table, _with_derived(study, name, written, table)
        rows = rows_by_value(_column(study, name, table))
    without_value = table.rows - sum(map(len, rows.values()))
    whole = Split(study, source, table, name, written, rows, without_value)
    if written.condition is None:
        return whole
    kept = {v: own for v, own in rows.items() if _passes(whole, take(table, own))}
    if not kept:
        raise InputError(f"{study.where('filter')}: no row meets '{study.spec.filter}'.")
    return replace(whole, rows=kept, filtered_out=tuple(v for v in rows if v not in kept))


def _with_derived(study: Study, name: str, written: ParsedStudy, table: Table) -> Table:
    """Add the column if it is derived. It alone is worked out from all the rows."""
    if name not in written.derived:
        return table
    if name in table.columns:
        raise InputError(
            f"'{name}' is both in the data and under `derive`, so a new row's would be ambiguous. "
            "Give the derived one another name."
        )
    steps, needed = list[tuple[str, Node]](), {name}
    for own, node in reversed(written.derived.items()):
        if node and own in needed:
            steps.insert(0, (own, node))
            needed = (needed - {own}) | {*names_in(node)}
    if faults := [fault for own, fault in table.faults.items() if own in needed]:
        raise InputError(*faults)
    variables = Variables(Sample(table))
    for own, node in steps:
        if has_lags(node):
            raise InputError(f"'{name}' rests on a lag, and lags are taken within each group.")
        variables.derive(own, node, study.spec.columns.get(own))
    column = variables.sample.evaluate(variables.names[name])
    return replace(table, columns={**table.columns, name: column})


def _column(study: Study, name: str, table: Table) -> Column:
    for place in (place for place, other in study.spec.structure.items() if other == name):
        raise InputError(
            f"'{name}' has one value in each group, so `{place[0]}` cannot use it. Keep `by` for a "
            f"model of each {name}, or `{place[0]}` for one model of them all."
        )
    if name in table.faults:
        raise InputError(table.faults[name])
    column = table.columns[name]
    count = len(np.unique(column.values[~np.isnan(column.values)]))
    if not count:
        raise InputError(f"'{name}' has no values.")
    if count > MOST_GROUPS:
        raise InputError(
            f"'{name}' has {count:,} different values, and the limit is {MOST_GROUPS:,} groups. "
            "Name a column with fewer, or fit one mixed model to them all."
        )
    if count == table.rows > 1:
        raise InputError(f"'{name}' differs in every row, so no group has rows enough to fit.")
    return column


def _passes(whole: Split, part: Table) -> bool:
    """Tell whether some row may meet the filter. Faults are left for the group's run to report."""
    variables, written = Variables(Sample(part)), whole.written
    for name, node in written.derived.items():
        with suppress(InputError):
            if node and name != whole.column:
                variables.derive(name, node, whole.study.spec.columns.get(name))
    with suppress(InputError):
        assert written.condition is not None
        met = variables.sample.evaluate(variables.compile(written.condition))
        return met.kind != "logical" or bool((met.values == 1).any())
    return True


def _hash(table: Table) -> str:
    """Return a hash that the places and the levels of other groups' rows do not move."""
    total = hashlib.sha256(json.dumps(dict(table.labels)).encode())
    for name, column in (*table.columns.items(), (None, table.row_names)):
        if column:
            own = without_unused(column)
            about = [name, own.kind, own.levels, own.ordered, column.contrasts]
            total.update(json.dumps([*about, name in table.faults]).encode())
            total.update(np.where(np.isnan(own.values), np.nan, own.values).tobytes())
    return total.hexdigest()
