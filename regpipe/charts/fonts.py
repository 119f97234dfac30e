"""The font files of the PDF and of charts, which are the same on every machine.

Liberation Sans and Serif come with regpipe. They have the widths of Arial and Times. DejaVu, for
code and symbols, comes with matplotlib.
"""

import unicodedata
from functools import cache
from pathlib import Path

from regpipe.shipped import shipped

SANS, SERIF, MONO, SYMBOLS = (
    "Liberation Sans",
    "Liberation Serif",
    "DejaVu Sans Mono",
    "DejaVu Sans",
)
FAMILIES = (SANS, SYMBOLS, SERIF, MONO)  # In the order in which they are searched for a letter.


def font_file(family: str, *, bold: bool = False, italic: bool = False) -> Path:
    if family in (SANS, SERIF):
        folder, slant, regular = shipped("templates") / "fonts", "Italic", "-Regular"
    else:
        import matplotlib

        folder, slant, regular = Path(matplotlib.get_data_path(), "fonts", "ttf"), "Oblique", ""
    style = ("Bold" if bold else "") + (slant if italic else "")
    return folder / f"{family.replace(' ', '')}{f'-{style}' if style else regular}.ttf"


@cache
def advance(letter: str, bold: bool) -> float:
    """Give a letter's width in the sans-serif font, in ems. One that the font lacks gets an em."""
    return _advances(bold).get(ord(letter), 0.0 if unicodedata.category(letter) == "Mn" else 1.0)


@cache
def _advances(bold: bool) -> dict[int, float]:
    from fontTools.ttLib import TTFont

    with TTFont(font_file(SANS, bold=bold), lazy=True) as font:
        metrics, em = font["hmtx"].metrics, font["head"].unitsPerEm
        return {point: metrics[glyph][0] / em for point, glyph in font.getBestCmap().items()}
