"""Running text. A `str` is always shown as typed; styles are records, never markup.

("The slope of ", code("temp"), " is ", em("0.47"), see("effects"), ".")
"""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

from regpipe.frozen import frozen

Style: TypeAlias = Literal["em", "strong", "code", "kbd", "sub", "sup"]

# A cell of CSV that starts like this would be run by a spreadsheet.
SPREADSHEET_FORMULA = re.compile(r"[\s'\"]*[=+\-@＝＋－＠]")
# Control codes are illegal in SVG, and direction overrides would reorder the text around them.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


@frozen
class Span:
    """Styled text. Make one with `em`, `code`, `sub` or `sup`; templates write `strong`."""

    style: Style
    content: "Text"


@frozen
class Link:
    """A link to a file beside the page, such as "ozone/report.html". The path is not a URL."""

    content: "Text"
    path: str


class Tex(str):
    """The source of a formula in a caption. Every export but LaTeX shows it as typed."""


@frozen
class Reference:
    """A pointer to a numbered part of the report. Make one with `see`."""

    key: str


Text: TypeAlias = str | Span | Link | Reference | tuple["Text", ...]


def em(*parts: Text) -> Span:
    return Span("em", parts)


def code(*parts: Text) -> Span:
    """Mark a formula or a column's name."""
    return Span("code", tuple(abridged(p) if isinstance(p, str) else p for p in parts))


def setting(line: str) -> Span:
    """Mark a key or a line of a study file. Paper leaves out the sentence that holds it."""
    return Span("kbd", abridged(line))


def abridged(text: str, most: int = 2_000) -> str:
    """Cut a very long text short, and say so. Typesetting slows with the square of its length."""
    if len(text) <= most:
        return text
    return f"{text[:most]} … and {len(text) - most:,} more characters"


def sub(*parts: Text) -> Span:
    return Span("sub", parts)


def sup(*parts: Text) -> Span:
    return Span("sup", parts)


def see(key: str) -> Reference:
    """Point to a table, figure or section by its key, as " (Table 2)", leading space included.

    It vanishes when the report has no such key, since authors can leave sections out. Where
    kinds share a key, a table comes before a figure, and a figure before a section.
    """
    return Reference(key)


def series(items: Sequence[Text], most: int = 8) -> Text:
    """Write "a, b and c", cut short after `most` items."""
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    joints = ["", *[", "] * (len(items) - 2), " and "]
    return tuple((joint, item) for joint, item in zip(joints, items, strict=False))


def plain(text: Text) -> str:
    """Drop the styles. A superscript becomes ^2 and a subscript _2."""
    if isinstance(text, str):
        return text
    if isinstance(text, tuple):
        return "".join(map(plain, text))
    if isinstance(text, Reference):
        return ""
    mark = {"sup": "^", "sub": "_"}.get(text.style, "") if isinstance(text, Span) else ""
    return mark + plain(text.content)


def printable(text: str) -> str:
    """Show a replacement character for each code that has no place on a page."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
