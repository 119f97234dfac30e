"""Decide what a column is from a count of what its cells look like."""

from collections import Counter
from dataclasses import dataclass
from typing import TypeAlias

from regpipe.data.scan import Decimal
from regpipe.study.data_keys import ColumnSpec
from regpipe.table import Kind

# Rows by shape: the shapes of numbers.py and dates.py, "time", "logical", "word", "level" (of a
# stored factor) and "gap word"; also by style, such as "unit $", "gap ?" or "long".
Tally: TypeAlias = Counter[str]

_MARKED = (".", ",", "either .", "either ,")
_ORDERED = ("dmy", "mdy", "either date", "dotted date")


@dataclass(frozen=True, slots=True)
class Rules:
    """What the study and the file say about one column, before any cell is seen."""

    spec: ColumnSpec
    missing: tuple[str, ...]
    decimal: Decimal  # Of the file as a whole.
    fixed_mark: str | None
    fixed_order: str | None
    text: bool  # The format declares the column to be text.
    has_nulls: bool  # The format has its own way to mark a gap, so the text NA is text.
    factor: bool  # The format declares the column to be a factor, and holds only its values.
    ordered: bool
    row_names: bool

    @property
    def kind(self) -> Kind | None:
        return self.spec.type or ("factor" if self.spec.describes_levels or self.factor else None)


@dataclass(frozen=True, slots=True)
class Notation:
    """How to read a column. An empty mark or order is one that nothing settles or needs."""

    kind: Kind
    mark: str = ""
    order: str = ""

    def needed_for(self, tally: Tally) -> "Notation | None":
        """Drop the choices that make no difference to these cells."""
        if not tally.total():
            return None
        mark = self.mark if count(tally, *_MARKED) else ""
        return Notation(self.kind, mark, self.order if count(tally, *_ORDERED) else "")


def count(tally: Tally, *shapes: str) -> int:
    return sum(tally[shape] for shape in shapes)


def numbers_in(tally: Tally) -> int:
    return count(tally, "whole", *_MARKED)


def decide(file: Tally, source: Tally, rules: Rules) -> Notation:
    """The kind is the same in every file of a source. Each file may have its own notation."""
    kind = rules.kind or _kind(source, rules)
    if kind == "number":
        return Notation(kind, mark=rules.fixed_mark or _mark(file, source, rules.decimal))
    if kind == "date":
        return Notation(kind, order=rules.fixed_order or _order(file, source))
    return Notation(kind)


def _kind(tally: Tally, rules: Rules) -> Kind:
    numbers, dates = numbers_in(tally), count(tally, "date", *_ORDERED)
    present = numbers + dates + count(tally, "time", "logical", "word")
    if tally["level"] or (tally["gap word"] and not present):
        return "factor"
    if tally["long"] and tally["whole"] == present:
        return "factor"  # Only text keeps every digit.
    if rules.row_names:
        return "number" if tally["whole"] == present else "factor"
    if not present:
        return "number"
    # The majority decides, so that one slip among numbers is reported and makes no factor.
    if 2 * dates >= present:
        return "date"
    if 2 * tally["time"] >= present:
        return "number"
    if rules.text or tally["brackets"] == present:
        return "factor"
    if tally["logical"] == present:
        return "logical"
    return "number" if 2 * (numbers + tally["time"]) >= present else "factor"


def _mark(file: Tally, source: Tally, decimal: Decimal) -> str:
    point = file["."] + (file["either ."] if decimal in (".", "unknown") else 0)
    if file["."] or file[","]:
        return "." if point >= file[","] else ","
    if decimal in (".", ","):
        return decimal
    if bool(source["."]) != bool(source[","]):
        return "." if source["."] else ","
    return "." if point and not file["either ,"] else ""


def _order(file: Tally, source: Tally) -> str:
    if file["dmy"] or file["mdy"]:
        return "dmy" if file["dmy"] >= file["mdy"] else "mdy"
    if bool(source["dmy"]) != bool(source["mdy"]):
        return "dmy" if source["dmy"] else "mdy"
    return "" if file["either date"] else "dmy"  # Who writes 01.02.2024 puts the day first.
