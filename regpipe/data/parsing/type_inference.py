"""Decide what a column is from a count of what its cells look like."""

from collections import Counter
from typing import TypeAlias

from regpipe.data.scan import Decimal
from regpipe.frozen import frozen
from regpipe.study.data_keys import ColumnSpec
from regpipe.table import Kind

# Rows by shape: the shapes of numbers.py and dates.py, "time", "logical", "word", "level" (of a
# stored factor) and "gap word"; also by style, such as "unit $", "gap ?" or "long".
ShapeCounts: TypeAlias = Counter[str]

_MARKED = (".", ",", "either .", "either ,")
_ORDERED = ("dmy", "mdy", "either date", "dotted date")


@frozen
class Rules:
    """What the study and the file say about one column, before any cell is seen."""

    spec: ColumnSpec
    missing: tuple[str, ...]
    decimal: Decimal  # Of the file as a whole.
    fixed_mark: str | None
    fixed_order: str | None
    text: bool  # Some file declares the column to be text.
    text_here: bool  # This file does.
    has_nulls: bool  # The format has its own way to mark a gap, so the text NA is text.
    factor: bool  # Some file declares the column to be a factor, and holds only its values.
    ordered: bool
    row_names: bool

    @property
    def kind(self) -> Kind | None:
        return self.spec.type or ("factor" if self.spec.describes_levels or self.factor else None)


@frozen
class Notation:
    """How to read a column. An empty mark or order is one that nothing settles or needs."""

    kind: Kind
    mark: str = ""
    order: str = ""

    def needed_for(self, counts: ShapeCounts) -> "Notation | None":
        """Return this notation without the choices that make no difference to these cells."""
        if not counts.total():
            return None
        mark = self.mark if count(counts, *_MARKED) else ""
        return Notation(self.kind, mark, self.order if count(counts, *_ORDERED) else "")


def count(counts: ShapeCounts, *shapes: str) -> int:
    return sum(counts[shape] for shape in shapes)


def numbers_in(counts: ShapeCounts) -> int:
    return count(counts, "whole", *_MARKED)


def decide(file: ShapeCounts, source: ShapeCounts, rules: Rules) -> Notation:
    """Return one file's notation. Its kind comes from the whole source, so all files agree."""
    kind = rules.kind or _kind(source, rules)
    if kind == "number":
        return Notation(kind, mark=rules.fixed_mark or _mark(file, source, rules.decimal))
    if kind == "date":
        return Notation(kind, order=rules.fixed_order or _order(file, source))
    return Notation(kind)


def _kind(counts: ShapeCounts, rules: Rules) -> Kind:
    numbers, dates = numbers_in(counts), count(counts, "date", *_ORDERED)
    present = numbers + dates + count(counts, "time", "logical", "word")
    if counts["level"] or (counts["gap word"] and not present):
        return "factor"
    if counts["long"] and counts["whole"] == present:
        return "factor"  # Only text keeps every digit.
    if rules.row_names:
        return "number" if counts["whole"] == present else "factor"
    if not present:
        return "number"
    # The majority decides, so that one slip among numbers is reported and makes no factor.
    if 2 * dates >= present:
        return "date"
    if 2 * counts["time"] >= present:
        return "number"
    if rules.text or counts["brackets"] == present:
        return "factor"
    if counts["logical"] == present:
        return "logical"
    return "number" if 2 * (numbers + counts["time"]) >= present else "factor"


def _mark(file: ShapeCounts, source: ShapeCounts, decimal: Decimal) -> str:
    point = file["."] + (file["either ."] if decimal in (".", "unknown") else 0)
    if file["."] or file[","]:
        return "." if point >= file[","] else ","
    if decimal in (".", ","):
        return decimal
    if bool(source["."]) != bool(source[","]):
        return "." if source["."] else ","
    return "." if point and not file["either ,"] else ""


def _order(file: ShapeCounts, source: ShapeCounts) -> str:
    if file["dmy"] or file["mdy"]:
        return "dmy" if file["dmy"] >= file["mdy"] else "mdy"
    if bool(source["dmy"]) != bool(source["mdy"]):
        return "dmy" if source["dmy"] else "mdy"
    return "" if file["either date"] else "dmy"  # Who writes 01.02.2024 puts the day first.
