"""Tables as one Excel workbook, a sheet each. Numbers stay numbers, and text is never a formula."""

import io
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, count
from typing import Any

from xlsxwriter import Workbook

from regpipe.report.content import Column, Table
from regpipe.report.render import table_layout
from regpipe.text import Text, plain, printable

LONGEST_NAME = 31  # Excel's limits, for a sheet's name and a cell's text.
LONGEST_TEXT = 32_767
_WIDEST = 60  # Letters of a column, beyond which its text wraps.
_NOTE_WIDTH = 90


def to_xlsx(tables: Mapping[str, Table]) -> bytes:
    """Write each table between its caption and its footnote. Equal tables give equal bytes."""
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(1980, 1, 1)})
        formats = cache(lambda **properties: book.add_format(properties))
        for name, table in zip(_sheet_names(tables), tables.values(), strict=True):
            _Sheet(book.add_worksheet(name), formats).fill(table)
    return file.getvalue()


def _sheet_names(names: Iterable[str]) -> Iterator[str]:
    taken = {"history"}  # Excel keeps this name for itself.
    for name in names:
        numbered = (f"{name[: LONGEST_NAME - 5]}-{n}" for n in count(2))
        free = next(n for n in chain([name[:LONGEST_NAME]], numbered) if n not in taken)
        taken.add(free)
        yield free


class _Sheet:
    def __init__(self, sheet: Any, formats: Any) -> None:
        self._sheet, self._formats = sheet, formats

    def fill(self, table: Table) -> None:
        columns = table.numbers or table.columns
        groups = table_layout.groups(columns)
        head = 3 if groups else 2
        self._text(0, 0, table.caption, bold=True)
        first = 0
        for name, span in groups:
            for place in range(first, first + span):
                heading = name if place == first else ""
                side = "center_across" if name else "left"
                self._text(2, place, heading, bold=True, top=1, align=side)
            first += span
        for place, column in enumerate(columns):
            self._column(head, place, column, top=int(not groups))
        below = head + len(columns[0].values) + 2
        for row, line in enumerate(textwrap.wrap(plain(table.footnote), _NOTE_WIDTH)):
            self._text(below + row, 0, line, italic=True)
        self._sheet.freeze_panes(head + 1, 1)
        self._sheet.repeat_rows(2, head)
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)

    def _column(self, head: int, place: int, column: Column, top: int) -> None:
        shown: Sequence[Text] = table_layout.shown(column)
        side = "left" if table_layout.style(column) in ("text", "code") else "right"
        self._text(head, place, column.heading, bold=True, top=top, bottom=1, align=side)
        for row, (value, text) in enumerate(zip(table_layout.raw(column), shown, strict=True), 1):
            look = {"align": side, "valign": "top", "bottom": int(row == len(shown))}
            if isinstance(value, bool):
                self._sheet.write_boolean(head + row, place, value, self._formats(**look))
            elif table_layout.is_number(value) and math.isfinite(value):
                look["num_format"] = _number_format(column, plain(text))
                self._sheet.write_number(head + row, place, value, self._formats(**look))
            else:
                self._text(head + row, place, "" if value is None else text, text_wrap=True, **look)
        letters = max(len(plain(text)) for text in [column.heading, *shown])
        self._sheet.set_column(place, place, min(max(1.1 * letters + 2, 9), _WIDEST))

    def _text(self, row: int, place: int, text: Text, **look: Any) -> None:
        words = printable(plain(text))[:LONGEST_TEXT]
        # With the prefix, it stays text even after the cell has been edited.
        style = self._formats(quote_prefix=True, **look)
        if not words:
            self._sheet.write_blank(row, place, None, self._formats(**look))
        elif words.startswith("<r>"):  # XlsxWriter would take it for its own markup.
            self._sheet.write_rich_string(row, place, "<", self._formats(), words[1:], style)
        else:
            self._sheet.write_string(row, place, words, style)


def _number_format(column: Column, shown: str) -> str:
    """Return the format in which Excel rounds a number as the report does."""
    if column.format == "p":
        return '[<0.001]"< 0.001";0.000'
    decimals = re.search(r"\.\d+", shown)
    zeros = re.sub(r"\d", "0", decimals[0]) if decimals else ""
    if "×" in shown:
        return f"0{zeros}E+00"
    return f"0{zeros}%" if column.format == "percent" else f"#,##0{zeros}"
