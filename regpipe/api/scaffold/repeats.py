"""Finding a column that tells whose repeated measurement each row is."""

import re
from collections.abc import Iterable

import numpy as np

from regpipe.table import Array, Table

FEWEST_GROUPS = 5  # With fewer, a variance is hardly estimable, and a plain factor does better.
MANY_GROUPS = 10  # So many must be numbered in turn before a column counts without its name.

_UNIT_WORDS = {
    "id", "subject", "subj", "participant", "patient", "person", "individual", "respondent",
    "student", "pupil", "animal", "school", "herd", "litter", "plot", "cluster",
}  # fmt: skip
_TIME_WORDS = {"time", "hour", "day", "week", "month", "year", "age", "visit", "wave", "period"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def repeated_id(table: Table, names: Iterable[str]) -> str | None:
    """Return a column named like an id, or else one that numbers runs of rows, if values repeat."""
    repeating = [name for name in names if _repeats(table, name)]
    named = (name for name in repeating if _UNIT_WORDS.intersection(words(name)[-1:]))
    return next(named, None) or next((n for n in repeating if _numbers_runs(table, n)), None)


def time_within(table: Table, group: str, names: Iterable[str]) -> str | None:
    """Return a number named like a time that takes three values in the average group."""
    ids = table.columns[group].values
    for name in names:
        column = table.columns[name]
        if column.kind == "number" and is_time(name) and values_per_group(column.values, ids) >= 3:
            return name
    return None


def values_per_group(values: Array, ids: Array) -> float:
    pairs = np.column_stack([ids, values])
    pairs = np.unique(pairs[np.isfinite(pairs).all(axis=1)], axis=0)
    return len(pairs) / max(len(np.unique(pairs[:, 0])), 1)


def is_time(name: str) -> bool:
    return any(word.removesuffix("s") in _TIME_WORDS for word in words(name))


def _repeats(table: Table, name: str) -> bool:
    column = table.columns[name]
    ids = column.values[np.isfinite(column.values)]
    if name in table.faults or column.kind not in ("number", "factor") or (ids % 1).any():
        return False
    return 2 * len(ids) > table.rows and FEWEST_GROUPS <= len(np.unique(ids)) <= len(ids) / 1.5


def _numbers_runs(table: Table, name: str) -> bool:
    """Tell whether each value is one run of rows, through which a time goes on."""
    ids = table.columns[name].values
    groups, runs = np.unique(ids), 1 + np.count_nonzero(np.diff(ids))
    if is_time(name) or runs > len(groups) or len(groups) < MANY_GROUPS:
        return False
    is_dense = groups[-1] - groups[0] < 1.25 * len(groups)  # Unlike doses or temperatures.
    is_numbering = is_dense and not 1 < groups[0] < 100  # Unlike the ages in a sorted file.
    return bool(is_numbering) and any(
        values_per_group(column.values, ids) >= 1.5
        for other, column in table.columns.items()
        if is_time(other) or column.kind == "date"
    )
