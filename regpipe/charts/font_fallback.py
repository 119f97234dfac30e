"""Find installed fonts for the letters that matplotlib's own font lacks."""

from functools import cache

from matplotlib.font_manager import fontManager, get_font

from regpipe.charts.fonts import SYMBOLS, font_file


def fallback_families(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_family_with, sorted(set(text))))))


@cache
def _family_with(letter: str) -> str | None:
    if letter.isspace() or _has_letter(str(font_file(SYMBOLS)), letter):
        return None
    # A "last resort" font claims every letter, and draws a placeholder for it.
    fonts = (font for font in fontManager.ttflist if "resort" not in font.name.lower())
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name, font.fname)):
        if _has_letter(font.fname, letter):
            return font.name
    return None


def _has_letter(file: str, letter: str) -> bool:
    try:
        return bool(get_font(file).get_char_index(ord(letter)))
    except (OSError, RuntimeError):  # matplotlib's list of fonts outlives their files.
        return False
