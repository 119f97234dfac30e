"""The data as every stage sees it: named columns of one type each."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regpipe.frozen import frozen

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Kind: TypeAlias = Literal["number", "logical", "date", "factor"]
# The columns of a contrast matrix: the end of a coefficient's name, and a score for each level.
Contrasts: TypeAlias = tuple[tuple[str, tuple[float, ...]], ...]

LARGEST_EXACT = 2.0**53  # From here on, different whole numbers share a float.


@frozen(eq=False)
class Column:
    """One float per row, with NaN for a gap, whatever the kind.

    A logical holds 0 or 1, a date holds days since 1970-01-01 (as in R), and a factor holds
    positions in `levels`. The first level is the baseline, unless contrasts code the levels.
    """

    values: Array
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    ordered: bool = False  # As R's `ordered()`, which gets polynomial contrasts.
    contrasts: Contrasts = ()  # Stored with the factor by R's `contrasts<-`.
    # If the reader found it. Neither a slice nor `replace` copies it, so it is never stale.
    range: "Range | None" = field(default=None, init=False)

    def with_range(self, found: "Range") -> "Column":
        column = replace(self)
        vars(column)["range"] = found
        return column

    def __getitem__(self, rows: slice | Indices | Mask) -> "Column":
        return Column(self.values[rows], self.kind, self.levels, self.ordered, self.contrasts)

    def text(self, row: int) -> str:
        """Write one cell as R's `as.character` would."""
        return self.describe(float(self.values[row]))

    def describe(self, value: float) -> str:
        """Write a value that this column could hold."""
        if np.isnan(value):
            return "NA"
        if self.kind == "factor":
            return self.levels[int(value)]
        if self.kind == "logical":
            return "TRUE" if value else "FALSE"
        if self.kind == "date":
            moment = np.datetime64(round(value * 86400), "s")
            return str(moment).removesuffix("T00:00:00").replace("T", " ")
        return f"{value:.0f}" if 1e15 < abs(value) < LARGEST_EXACT else f"{value + 0.0:.15g}"


Frame: TypeAlias = Mapping[str, Column]


@frozen(eq=False)
class Table:
    """A data source after reading. Row i of every column is data row i + 1 of the source."""

    name: str  # What the report calls the source: no folders, no credentials.
    rows: int
    columns: Frame  # In the source's order.
    sha256: str  # Of the source's content.
    row_names: Column | None = None
    labels: Mapping[str, str] = field(default_factory=dict)  # Variable labels, as in Stata.
    notes: tuple[str, ...] = ()  # Sentences that say how the source was read.
    unread: tuple[str, ...] = ()  # Columns of a large source that the study does not use.
    # The rest are by column, and matter only when the study uses that column.
    faults: Mapping[str, str] = field(default_factory=dict)
    bad_rows: Mapping[str, Indices] = field(default_factory=dict)  # If a fault is theirs alone.
    warnings: Mapping[str, str] = field(default_factory=dict)
    # Values that look like codes for missing, each with the message that asks about it.
    missing_codes: Mapping[str, Mapping[float, str]] = field(default_factory=dict)


class Range(NamedTuple):
    """The least and the greatest of some values, gaps aside. With none, `low` exceeds `high`."""

    low: float
    high: float
    has_gaps: bool

    @classmethod
    def of(cls, values: Array) -> "Range":
        if np.isnan(low := values.min(initial=np.inf)):
            return cls.of(values[~np.isnan(values)])._replace(has_gaps=True)
        return cls(float(low), float(values.max(initial=-np.inf)), False)

    @classmethod
    def joined(cls, parts: Iterable["Range"]) -> "Range":
        lows, highs, gaps = zip(*parts, strict=True)
        return cls(min(lows), max(highs), any(gaps))


def lookup(codes: Array, table: Array | Sequence[float]) -> Array:
    """Return the entry of `table` at each code. Gaps stay gaps."""
    padded: Array = np.append(table, np.nan)
    return padded[np.where(np.isnan(codes), len(table), codes).astype(np.intp)]


def count_if_few(values: Array, most: int) -> int | None:
    """Count the distinct values, or return None if there are more than `most`."""
    # Some of the rows nearly always settle this, without sorting a long column.
    if len(np.unique(values[:: len(values) // 2_000 + 1])) > most:
        return None
    return found if (found := len(np.unique(values))) <= most else None


_MARKS = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # In Unicode's collation order, which R follows.


@cache
def _sort_key(character: str) -> str:
    """Put marks first, then other symbols, digits and letters. An accent counts for nothing."""
    bare = "" if unicodedata.combining(character) else character.casefold()
    places = (_MARKS.find(c) if c in _MARKS else 64 + c.isdigit() + 2 * c.isalpha() for c in bare)
    return "".join(chr(place) + c for place, c in zip(places, bare, strict=True))


def dictionary_order(levels: Iterable[str]) -> tuple[str, ...]:
    """Sort as R does in an English locale: by letter, then accent, then lower case first."""

    def key(level: str) -> tuple[object, ...]:
        split = unicodedata.normalize("NFKD", level)
        return "".join(map(_sort_key, split)), split.casefold(), split.swapcase()

    return tuple(sorted(levels, key=key))
