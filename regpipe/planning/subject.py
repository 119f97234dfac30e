"""What a model's data was all about, such as one city, and which new rows are about another."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import PurePosixPath

import numpy as np

from regpipe.frozen import frozen
from regpipe.sample.partition import rows_by_value
from regpipe.study.study import Study
from regpipe.table import Column, Indices, Table


@frozen
class Subject:
    constants: Mapping[str, str] = field(default_factory=dict)  # Columns with only one value.
    varying: Sequence[str] = ()  # The other columns.
    by: str | None = None  # The one of `constants` by which the study was split.
    file: str = ""  # The name of the data file, without its suffix.
    neighbours: Sequence[str] = ()  # Files of its kind. They are never stored.

    def others(self, new: Table) -> Iterator[tuple[str, Indices, str]]:
        """Yield a column, rows that it shows to be about something else, and why."""
        files = file_keys([self.file, *self.neighbours])
        for name, column in new.columns.items():
            if name in self.varying or name in new.faults:
                continue
            if (own := self.constants.get(name)) is not None:
                for value, rows in rows_by_value(column).items():
                    if value != own:
                        yield name, rows, f"{name} = {value}, but the model is of {name} = {own}"
            elif len(column.levels) < 20_000 and files.keys() & map(key_of, column.levels):
                for value, rows in rows_by_value(column).items():
                    if files.get(key_of(value)) != self.file:
                        yield name, rows, f"{name} = {value}, but the model is of {self.file}"


def subject_of(study: Study, table: Table) -> Subject:
    found = {name: _only_value(column) for name, column in table.columns.items()}
    constants = {name: value for name, value in found.items() if value is not None}
    if study.spec.by and study.part is not None:
        constants[study.spec.by] = study.part
    varying = tuple(name for name in found if name not in constants)
    return Subject(constants, varying, study.spec.by, PurePosixPath(table.name).stem)


def _only_value(column: Column) -> str | None:
    """Return the one value that a column has, if so. A date has none: new rows will be later."""
    if column.kind == "date":
        return None
    for values in (column.values[:100], column.values):  # The start settles nearly every column.
        known = values[~np.isnan(values)]
        if len(known) <= len(values) / 2 or known.min() != known.max():
            return None
    return column.describe(float(known[0]))


def key_of(text: str) -> str:
    """Return what "New York" and new_york share."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def file_keys(names: Iterable[str]) -> dict[str, str]:
    """Return each name by its key, and by its key less the words that all the names have."""
    words = {name: key_of(name).split() for name in names}
    shared = set.intersection(*map(set, words.values()))
    pairs = {(" ".join(own), name) for name, own in words.items()}
    pairs |= {(" ".join(w for w in own if w not in shared), name) for name, own in words.items()}
    counts = Counter(key for key, _ in pairs)
    return {key: name for key, name in pairs if key and counts[key] == 1}
