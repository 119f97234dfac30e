"""Tables as CSV and Markdown. Whatever a cell says, it stays text in both."""

import csv
import io
import re
from collections.abc import Callable, Mapping

from regpipe.report.content import Column, Table
from regpipe.report.render import table_layout
from regpipe.text import SPREADSHEET_FORMULA, Link, Span, Tex, Text, plain, printable

_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|$~^&#@]")
_MARKDOWN_STYLES = {
    "em": "*{}*",
    "strong": "**{}**",
    "sub": "<sub>{}</sub>",
    "sup": "<sup>{}</sup>",
}


def to_csv(table: Table) -> str:
    """Write raw values in full, with gaps empty. Text that could be a formula gains a leading '."""
    file, columns = io.StringIO(), table.numbers or table.columns
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_csv_cell(full_heading(column)) for column in columns)
    for row in zip(*map(table_layout.raw, columns), strict=True):
        writer.writerow(map(_csv_cell, row))
    return file.getvalue()


def to_markdown(table: Table) -> str:
    """Write a pipe table, rounded as in the report, between its caption and its footnote."""
    rules = {"number": "---:", "mark": ":---:", "centred": ":---:"}
    rows = [
        [_markdown(full_heading(column)) for column in table.columns],
        [rules.get(table_layout.style(column), ":---") for column in table.columns],
    ]
    for place, row in enumerate(zip(*map(table_layout.shown, table.columns), strict=True)):
        first, *others = map(_markdown, row)
        rows.append([f"&emsp;{first}" if table.rows.get(place) == "level" else first, *others])
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    caption = _markdown(table.caption)
    parts = [caption and f"Table: {caption}", grid, _markdown(table.footnote)]
    return "\n\n".join(filter(None, parts)) + "\n"


def full_heading(column: Column) -> Text:
    return (column.group, ": ", column.heading) if column.group else column.heading


def _csv_cell(value: Text | float | None) -> str:
    if value is None or isinstance(value, bool):
        return {None: "", True: "TRUE", False: "FALSE"}[value]
    if isinstance(value, int | float):
        return repr(value)
    text = _one_line(plain(value))
    return f"'{text}" if SPREADSHEET_FORMULA.match(text) else text


def _one_line(text: str) -> str:
    return re.sub(r"[\r\n\t]+", " ", printable(text))


def styled(text: Text, escape: Callable[[str], str], styles: Mapping[str, str]) -> str:
    """Write text on one line, with each style in its form, such as "*{}*"."""
    if isinstance(text, str):
        return escape(Tex(_one_line(text)) if isinstance(text, Tex) else _one_line(text))
    if isinstance(text, tuple):
        return "".join(styled(part, escape, styles) for part in text)
    if isinstance(text, Span | Link):
        form = styles.get(text.style, "{}") if isinstance(text, Span) else "{}"
        return form.format(styled(text.content, escape, styles))
    return ""


def _markdown(text: Text) -> str:
    return styled(text, lambda part: _MARKDOWN_SPECIALS.sub(r"\\\g<0>", part), _MARKDOWN_STYLES)
