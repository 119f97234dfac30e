"""A table's cells as they are shown, and column widths that fit the page."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from regpipe import formatting
from regpipe.charts.fonts import advance
from regpipe.frozen import frozen
from regpipe.report.content import Column, RowStyle, Table
from regpipe.text import Link, Span, Text, plain

MARK = "●"
# Widths are in ems of the table's type, which the style sheet sets at 8.3 pt, or 7.3 if dense.
_PAGE, _DENSE_GAIN = 56.5, 64 / 56.5
_PADDING = 1.15  # The style sheet's 1, and some to spare for rounding and kerning.
_INDENT = 1.2
_CODE_LETTER = 0.56
_LONGEST_WORD = 25.0  # Only a longer word is broken, since it would crowd out the other columns.
_NARROWEST_TEXT = 11.0
_TALLEST_HEADING = 15.0
_NUMBER = re.compile(r"[-−+(\[]*\d[\d,.]*[%)\]]*")


@frozen
class Cell:
    text: Text
    order: str  # The raw number to sort by, or "" to sort by the text.


@frozen
class Head:
    text: Text
    style: str  # text, code, mark, centred or number
    percent: float  # Of the table's width.
    upright: float  # The height of a heading that is turned, else 0.
    higher_is_better: bool
    minor: bool


@frozen
class Grid:
    """Columns that fit across one page."""

    heads: Sequence[Head]
    groups: Sequence[tuple[str, int]]  # Each heading with its span; empty if there are none.
    rows: Sequence[Sequence[Cell]]
    percent: float  # Of the text's width.
    snug: float  # The width, in ems, below which a small screen scrolls it.
    dense: bool
    row_styles: Mapping[int, RowStyle]


@frozen
class _Measured:
    column: Column
    cells: list[Cell]
    least: float
    most: float
    upright: float


def raw(column: Column) -> list[Any]:
    """List the values as Python's own types, with None for a gap."""
    values = (value.item() if isinstance(value, np.generic) else value for value in column.values)
    return [None if isinstance(v, float) and math.isnan(v) else v for v in values]


def is_number(value: object) -> bool:
    return isinstance(value, int | float)


def shown(column: Column) -> list[Text]:
    """Format a column's values for reading."""
    values = raw(column)
    figures = iter(_figures(column, [v for v in values if v is None or is_number(v)]))
    return [next(figures) if value is None or is_number(value) else value for value in values]


def style(column: Column) -> str:
    return column.format if column.format in ("text", "code", "mark", "centred") else "number"


def groups(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """List the group headings with their spans, or nothing if no column has one."""
    runs = [(name, len(list(run))) for name, run in groupby(column.group for column in columns)]
    return runs if any(name for name, _ in runs) else []


def grids(table: Table, *, split: bool, width: float = _PAGE) -> list[Grid]:
    """Lay a table out. If `split`, columns that would overflow `width` go into further grids."""
    measured = [_measure(table, column, upright=False) for column in table.columns]
    if sum(part.least for part in measured) > width:
        measured = [
            _measure(table, part.column, upright=True) if part.column.format == "mark" else part
            for part in measured
        ]
    dense = sum(part.least for part in measured) > width
    page = width * _DENSE_GAIN if dense else width
    if not split or sum(part.least for part in measured) <= page:
        return [_grid(table, measured, page, dense)]
    named = (i for i, part in enumerate(measured[:2]) if style(part.column) in ("text", "code"))
    stub = measured[: next(named, 0) + 1]
    room = page - sum(part.least for part in stub)
    units: list[list[_Measured]] = []  # Each column, with any that are attached to it.
    for part in measured[len(stub) :]:
        units.append([*units.pop(), part] if units and part.column.attached else [part])
    chunks: list[list[_Measured]] = [[]]
    for name, run in groupby(units, key=lambda unit: unit[0].column.group):
        own = list(run)
        whole = [part for unit in own for part in unit]
        for unit in [whole] if name and sum(part.least for part in whole) <= room else own:
            if chunks[-1] and sum(part.least for part in chunks[-1] + unit) > room:
                chunks.append([])
            chunks[-1] += unit
    return [_grid(table, stub + chunk, page, dense) for chunk in chunks]


def _figures(column: Column, values: list[Any]) -> list[str]:
    match column.format:
        case "mark":
            return [MARK if value else "" for value in values]
        case "p":
            return [formatting.p_value(value) for value in values]
        case "count":
            return [formatting.count(value) for value in values]
        case "percent":
            return [formatting.percent(value, column.decimals or 0) for value in values]
        case "each":
            return [formatting.number(value, column.digits) for value in values]
        case "brief":
            return [_datum(value, column.digits) for value in values]
        case "text" | "code" | "centred":
            return [formatting.DASH if value is None else str(value) for value in values]
    if column.decimals is None:
        return formatting.column(values, column.digits)
    return [formatting.fixed(value, column.decimals) for value in values]


def _datum(value: float | None, digits: int) -> str:
    exact = value is not None and float(f"{value:.{digits}g}") == value
    return (formatting.brief if exact else formatting.number)(value, digits)


def _runs(text: Text, bold: bool, code: bool) -> Iterator[tuple[str, bool, bool]]:
    """Give each stretch of text, with whether it is bold and whether it is code."""
    if isinstance(text, str):
        yield text, bold, code
    elif isinstance(text, tuple):
        for part in text:
            yield from _runs(part, bold, code)
    elif isinstance(text, Span | Link):
        kind = text.style if isinstance(text, Span) else ""
        yield from _runs(text.content, bold or kind == "strong", code or kind == "code")


@lru_cache(maxsize=4096)
def _width(word: str, bold: bool, code: bool) -> float:
    if code:
        return sum(
            _CODE_LETTER if c.isascii() else max(_CODE_LETTER, advance(c, bold)) for c in word
        )
    return sum(advance(letter, bold) for letter in word)


def _widths(text: Text, *, bold: bool, code: bool = False) -> tuple[float, float]:
    """Measure the whole text, and its widest word."""
    total = widest = word = 0.0
    for run, *face in _runs(text, bold, code):
        for place, piece in enumerate(run.split(" ")):
            width = _width(piece, *face)
            word = width if place else word + width  # A word can go on from the last run.
            total += width + (_width(" ", *face) if place else 0)
            widest = max(widest, word)
    return total, min(widest, _LONGEST_WORD)


def _measure(table: Table, column: Column, *, upright: bool) -> _Measured:
    texts = shown(column)
    orders = [repr(float(value)) if is_number(value) else "" for value in raw(column)]
    cells = [Cell(text, order) for text, order in zip(texts, orders, strict=True)]
    heading, word = _widths(column.heading, bold=not upright)
    if upright:
        height = max(word, min(heading, _TALLEST_HEADING)) + 1
        across = 0.5 + 1.15 * math.ceil(heading / height * (1.3 if heading > height else 1))
        return _Measured(column, cells, max(across, 1.6), max(across, 2.4), height)
    body, number, is_first = 0.0, 0.0, column is table.columns[0]
    for row, cell in enumerate(cells):
        face = row == table.highlight, column.format == "code"
        width = sum(_width(*run) for run in _runs(cell.text, *face))
        body = max(body, width + (_INDENT if is_first and table.rows.get(row) == "level" else 0))
        if cell.order or (column.format == "centred" and _NUMBER.match(plain(cell.text))):
            number = max(number, width)
        elif column.format == "centred":  # Words among numbers wrap, and widen no column.
            number = max(number, _widths(cell.text, bold=False)[1])
        elif width > _NARROWEST_TEXT:  # It may be wrapped, but not inside a number.
            for figure in _NUMBER.findall(plain(cell.text)):
                number = max(number, min(_width(figure, *face), _LONGEST_WORD))
    if column.group:  # The columns under a heading share its longest word.
        span = sum(other.group == column.group for other in table.columns)
        word = max(word, _widths(column.group, bold=True)[1] / span)
    text = 0 if column.format == "centred" else min(body, _NARROWEST_TEXT)
    least = max(text, number, word, min(heading / 3, 8))
    return _Measured(column, cells, least + _PADDING, max(least, body, heading) + _PADDING, 0)


def _grid(table: Table, parts: Sequence[_Measured], page: float, dense: bool) -> Grid:
    least, most = np.array([(part.least, part.most) for part in parts]).T
    if most.sum() <= page:
        roomy = min(page, most.sum() + 2.2 * len(parts))
        widths = most + ((page if roomy > 0.75 * page else roomy) - most.sum()) / len(parts)
    else:
        # Wrapped headings cost one line in all, but wrapped text costs a line in every row.
        widths = least.copy()
        wordy = np.array([style(part.column) in ("text", "code") for part in parts])
        for wanted in ((most - least) * wordy, (most - least) * ~wordy):
            spare = max(0, page - widths.sum())
            fair = np.minimum(wanted, spare / max(1, 2 * int(np.count_nonzero(wanted))))
            rest = wanted - fair
            widths += fair + rest * min(1, (spare - fair.sum()) / (rest.sum() or 1))
    total = float(widths.sum())
    heads = [
        Head(
            part.column.heading,
            style(part.column),
            round(100 * width / total, 2),
            part.upright,
            part.column.higher_is_better,
            part.column.minor,
        )
        for part, width in zip(parts, widths.tolist(), strict=True)
    ]
    rows = list(zip(*(part.cells for part in parts), strict=True))
    snug = round(float(np.minimum(most, widths).sum()), 1)
    spans = groups([part.column for part in parts])
    return Grid(heads, spans, rows, round(min(100, 100 * total / page), 1), snug, dense, table.rows)
