"""Boxes of ink, measured in ems from the left end of their baseline, with y pointing up.

Letters are text in Liberation Serif, which has the widths of Times. Signs that it lacks, and those
that stretch, are outlines from matplotlib's STIX fonts, so that a browser needs no font for them.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from regpipe.charts.fonts import SERIF, font_file
from regpipe.frozen import frozen

UNITS = 100  # Of the drawing, in an em.
_NOT_IN_TIMES = "‖"  # A browser would take it from a font of other widths.
_STIX = ("General", "SizOneSymReg", "SizTwoSymReg", "SizThreeSymReg", "SizFourSymReg")


@frozen
class Box:
    width: float = 0
    height: float = 0
    depth: float = 0
    # Each is a place, and an SVG element that lacks the two coordinates between its two parts.
    marks: tuple[tuple[float, float, str, str], ...] = ()
    slant: float = 0  # How far the ink leans past the width.

    def svg(self) -> str:
        return "".join(
            f"{start}{UNITS * x:.1f} {-UNITS * y:z.1f}{end}" for x, y, start, end in self.marks
        )


def overlay(placed: Iterable[tuple[Box, float, float]], width: float | None = None) -> Box:
    """Join boxes, each at its x and y. The width is by default that of them all."""
    parts = list(placed)
    return Box(
        max((x + box.width for box, x, _ in parts), default=0) if width is None else width,
        max((y + box.height for box, _, y in parts), default=0),
        max((box.depth - y for box, _, y in parts), default=0),
        tuple((x + dx, y + dy, a, b) for box, x, y in parts for dx, dy, a, b in box.marks),
    )


def row(boxes: Sequence[Box]) -> Box:
    if len(boxes) == 1:
        return boxes[0]
    placed, x = [], 0.0
    for box in boxes:
        placed.append((box, x, 0.0))
        x += box.width
    return overlay(placed, x)


def stack(placed: Sequence[tuple[Box, float]]) -> Box:
    """Centre boxes over one another, each with its baseline at the given y."""
    width = max(box.width for box, _ in placed)
    return overlay(((box, (width - box.width) / 2, y) for box, y in placed), width)


def stroke(points: Sequence[tuple[float, float]], thickness: float) -> Box:
    path = " ".join(f"{UNITS * x:.1f},{-UNITS * y:z.1f}" for x, y in points)
    start = (
        f'<path d="M{path}" fill="none" stroke="currentColor" stroke-linejoin="round" '
        f'stroke-width="{UNITS * thickness:.1f}" transform="translate('
    )
    xs, ys = zip(*points, strict=True)
    return Box(max(xs), max(ys) + thickness / 2, thickness / 2 - min(ys), ((0, 0, start, ')"/>'),))


def letters(text: str, size: float, *, bold: bool = False, italic: bool = False) -> Box:
    """Set a word or a sign. A letter that no font of ours has is left to the reader's fonts."""
    file = font_file(SERIF, bold=bold, italic=italic)
    is_rare = len(text) == 1 and (text in _NOT_IN_TIMES or not _glyph(file, text))
    if is_rare and _glyph(_stix(_STIX[0]), text):
        return outline(text, size)
    text = text.replace(" ", "\N{NO-BREAK SPACE}")
    glyphs = [_glyph(file, letter) or _Glyph(1, 1, 0.8, -0.15, "") for letter in text]
    if not glyphs:
        return Box()
    weight, style = "bold" if bold else "normal", "italic" if italic else "normal"
    start = (
        f'<text font-size="{UNITS * size:.0f}" font-weight="{weight}" font-style="{style}" '
        'transform="translate('
    )
    return Box(
        size * sum(glyph.advance for glyph in glyphs),
        size * max(glyph.top for glyph in glyphs),
        size * max(-glyph.bottom for glyph in glyphs),
        ((0, 0, start, f')">{escape(text)}</text>'),),
        size * max(glyphs[-1].right - glyphs[-1].advance, 0),
    )


def outline(sign: str, size: float, tall: float | None = None) -> Box:
    """Draw a sign of the STIX fonts. With `tall`, stretch the nearest of its sizes to that."""
    fonts = _STIX if tall else _STIX[:1]
    sizes = [glyph for font in fonts if (glyph := _glyph(_stix(font), sign))]
    glyph = min(sizes, key=lambda glyph: abs(size * (glyph.top - glyph.bottom) - (tall or 0)))
    upward = tall / (glyph.top - glyph.bottom) if tall else size
    # The fonts have 1,000 units to the em.
    end = f') scale({UNITS * size / 1000:.4f} {-UNITS * upward / 1000:.4f})"/>'
    mark = (0, 0, f'<path d="{glyph.path}" transform="translate(', end)
    return Box(size * glyph.advance, upward * glyph.top, -upward * glyph.bottom, (mark,))


@frozen
class _Glyph:
    advance: float
    right: float
    top: float
    bottom: float
    path: str


@cache
def _glyph(file: Path, letter: str) -> _Glyph | None:
    from fontTools.pens.boundsPen import BoundsPen
    from fontTools.pens.svgPathPen import SVGPathPen

    names, glyphs, em = _font(file)
    if ord(letter) not in names:
        return None
    glyph, bounds, path = glyphs[names[ord(letter)]], BoundsPen(glyphs), SVGPathPen(glyphs)
    glyph.draw(bounds)
    glyph.draw(path)
    _, bottom, right, top = bounds.bounds or (0, 0, 0, 0)
    return _Glyph(glyph.width / em, right / em, top / em, bottom / em, path.getCommands())


@cache
def _font(file: Path) -> tuple[dict[int, str], Any, int]:
    from fontTools.ttLib import TTFont

    font = TTFont(file)
    return font.getBestCmap(), font.getGlyphSet(), font["head"].unitsPerEm


def _stix(name: str) -> Path:
    import matplotlib

    return Path(matplotlib.get_data_path(), "fonts", "ttf", f"STIX{name}.ttf")
