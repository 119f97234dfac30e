"""Telling which column is the response, or else asking."""

import shlex

from regpipe.api.scaffold.codes import is_identifier
from regpipe.api.scaffold.columns import FEW_VALUES, distinct, rough_fit
from regpipe.api.scaffold.repeats import is_time, words
from regpipe.api.scaffold.scales import levels_in_order
from regpipe.errors import InputError, listing
from regpipe.table import Column, Table

MOST_LISTED = 6
MOST_TRIED = 40

# Words in a column's name, the surest first.
_RESPONSE_WORDS = (
    {"y", "response", "resp", "outcome", "target"},
    {"survived", "died", "death", "default", "churn", "admit", "admitted", "diagnosis"},
    {"sales", "revenue", "yield", "score", "salary", "wage", "wages", "earnings", "charges"},
    {"price", "value"},
)
# What describes a row's place or its circumstances is seldom what a study explains.
_BACKGROUND_WORDS = {
    "sex", "gender", "date", "group", "x", "rank", "ranking", "code", "country", "state", "region",
    "lat", "latitude", "lon", "long", "lng", "longitude", "easting", "northing", "dose",
}  # fmt: skip


def guess_response(table: Table, usable: list[str]) -> str:
    """Return the response, or raise an `InputError` that lists the likely columns."""
    columns = table.columns
    usable = [name for name in usable if not is_identifier(table, name)] or usable
    possible = [n for n in usable if columns[n].kind != "date" and can_be_response(columns[n])]
    if not possible:
        reasons = "".join(f"\n{fault}" for fault in table.faults.values())
        raise InputError(
            f"no column of {table.name} can be a response: that needs numbers, or two levels. "
            f"The columns are {listing(columns)}.{reasons}"
        )
    likely = [name for name in possible if not _is_background(table, name)]
    named = _named(likely)
    if len(named) == 1:
        return named[0]
    if not named and (found := _by_place(table, usable, likely)):
        return found
    if len(possible) == 1:
        return possible[0]

    def promise(name: str) -> float:
        is_end, is_measured = name in (usable[0], usable[-1]), distinct(columns[name]) > FEW_VALUES
        signs = 2 * (name in named) + 0.5 * (is_end + (name in likely)) + 0.6 * is_measured
        return signs + rough_fit(table, name, usable)[0]

    tried = list(dict.fromkeys([*named, possible[-1], *possible]))[:MOST_TRIED]
    tried.sort(key=promise, reverse=True)
    raise InputError(
        f"it is not clear which column of {table.name} is the response. The likeliest: "
        f"{', '.join(tried[:MOST_LISTED])}.\nName it, as in `--response {shlex.quote(tried[0])}`."
    )


def can_be_response(column: Column) -> bool:
    """Tell whether it holds numbers, two levels, or the levels of a rating scale."""
    return not column.levels or distinct(column) == 2 or bool(levels_in_order(column))


def _is_background(table: Table, name: str) -> bool:
    own, names = words(name), [other.lower() for other in table.columns]
    if own == ["y"] and name.lower() in names:
        # On a map, x and y come together, and before what was measured there.
        place = names.index("y")
        return names[place - 1 : place] == ["x"] and place + 1 < len(names)
    return bool(_BACKGROUND_WORDS.intersection(own)) or is_time(name)


def _named(names: list[str]) -> list[str]:
    """Return the columns that have the surest of the names that responses have."""
    for usual in _RESPONSE_WORDS:
        whole = [name for name in names if name.lower() in usual]
        if named := whole or [n for n in names if usual.intersection(words(n)[-1:]) - {"y"}]:
            return named
    return []


def _by_place(table: Table, usable: list[str], likely: list[str]) -> str | None:
    """Return the only column that could be meant, or the last where that is the custom."""
    columns = table.columns
    answers = [name for name in likely if _is_yes_or_no(columns[name])]
    if answers == usable[-1:]:
        return answers[0]
    measured = [name for name in likely if distinct(columns[name]) > FEW_VALUES]
    if measured and len(usable) == 2:  # x, then y.
        return measured[-1]
    numbers = [name for name in likely if not columns[name].levels]
    return measured[0] if measured and len(numbers) == 1 else None


def _is_yes_or_no(column: Column) -> bool:
    return column.kind == "logical" or {level.lower() for level in column.levels} == {"yes", "no"}
