"""Measure and fit the text of charts, and find fonts that can draw it."""

import re
import unicodedata
from functools import cache
from io import BytesIO

from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ft2font import FT2Font, LoadFlags

from regpipe.charts.font_fallback import fallback_families
from regpipe.charts.fonts import SANS, SYMBOLS, font_file
from regpipe.text import printable

_BREAKS = re.compile(r"[\s_:]+|/(?![^(]*\))|\.(?!\d)")  # Not inside a unit, as in (g/m).
BROWSER_FONTS = ("Arial", SANS, "Helvetica", "sans-serif")
BOLD = 1.12  # How much wider bold letters are.


def width(text: str, size: float) -> float:
    """Return an upper bound on the text's width, the same on every machine.

    It is measured in matplotlib's own font, which is wider than any face that may draw the text.
    """
    return size * sum(map(_advance, text))


def shorten(text: str, room: float, size: float) -> str:
    """Fit text on one line, cutting out its middle: long names tend to differ at their ends."""
    text = " ".join(printable(text).split())
    if width(text, size) <= room:
        return text
    room -= width("…", size)
    head = text[: _fitting(text, 0.6 * room, size)]
    tail = text[len(text) - _fitting(text[::-1], room - width(head, size), size) :]
    return f"{head.rstrip()}…{tail.lstrip()}"


def wrap(text: str, room: float, size: float, most: int = 2) -> list[str]:
    """Break text into at most `most` lines, shortening the last if need be."""
    rest, lines = " ".join(printable(text).split()), list[str]()
    while len(lines) < most - 1 and width(rest, size) > room:
        end = max(1, _fitting(rest, room, size))
        breaks = (piece.end() for piece in _BREAKS.finditer(rest))
        last = max((at for at in breaks if 0 < len(rest[:at].rstrip()) <= end), default=end)
        # A short line is better than a broken word, unless that word must be broken anyway.
        if last >= end / 2 or width(_BREAKS.split(rest[last:])[0], size) <= room:
            end = last
        lines.append(rest[:end].rstrip())
        rest = rest[end:].lstrip()
    return [*lines, shorten(rest, room, size)] if rest else lines


def installed_fonts(text: str) -> tuple[str, ...]:
    """List our font families, then the machine's for any letters of the text that ours lack."""
    return (*_our_fonts(), *fallback_families(text))


def _fitting(text: str, room: float, size: float) -> int:
    """Count the leading letters that fit."""
    for place, letter in enumerate(text):
        room -= size * _advance(letter)
        if room < 0:
            return place
    return len(text)


@cache
def _reference_font() -> FT2Font:
    # From memory, since forked processes would share an open file's position.
    font = FT2Font(BytesIO(font_file(SYMBOLS).read_bytes()))
    font.set_size(100, 72)
    return font


@cache
def _advance(letter: str) -> float:
    if _reference_font().get_char_index(ord(letter)):
        glyph = _reference_font().load_char(ord(letter), flags=LoadFlags.NO_HINTING)
        return glyph.linearHoriAdvance / 65536 / 100
    return 0.0 if unicodedata.category(letter) == "Mn" else 1.0


@cache
def _our_fonts() -> tuple[str, ...]:
    """Give matplotlib our files, under family names that no installed font can have."""
    names = {family: f"regpipe {family}" for family in (SANS, SYMBOLS)}
    fontManager.ttflist += [
        FontEntry(
            str(font_file(family, bold=weight == 700)), name=name, weight=weight, size="scalable"
        )
        for family, name in names.items()
        for weight in (400, 700)
    ]
    return tuple(names.values())
