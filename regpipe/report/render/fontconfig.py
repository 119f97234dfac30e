"""Make WeasyPrint choose our fonts, whatever fonts and fontconfig rules the machine has.

@font-face would not be enough: the machine's rules could still swap a family or change its
hinting, and an installed font of the same name could win. Importing this module needs Pango.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, product
from typing import Any

from weasyprint.text.ffi import ffi, fontconfig, pangoft2
from weasyprint.text.fonts import PREFERRED_ENCODING, FontConfiguration

from regpipe.charts.fonts import FAMILIES, MONO, SANS, SERIF, SYMBOLS, font_file
from regpipe.errors import RegpipeError
from regpipe.templating import text_file

ffi.cdef(
    """
    FcConfig *FcConfigCreate(void);
    FcConfig *FcConfigReference(FcConfig *);
    FcBool FcConfigSetCurrent(FcConfig *);
    FcFontSet *FcFontSort(FcConfig *, FcPattern *, FcBool, void *, FcResult *);
    FcBool FcFontSetAdd(FcFontSet *, FcPattern *);
    void FcFontSetDestroy(FcFontSet *);
    void FcPatternReference(FcPattern *);
    """,
    override=True,
)
# The names in a style sheet that each of our families answers to.
_NAMES = {
    SANS: (SANS, "Arial", "Helvetica", "sans-serif"),
    SERIF: (SERIF, "Times New Roman", "Times", "serif"),
    MONO: (MONO, "monospace"),
    SYMBOLS: (SYMBOLS, "emoji"),  # Pango asks for "emoji" by itself.
}


@contextmanager
def font_configuration() -> Iterator[Any]:
    """Give a `FontConfiguration` with our fonts and rules.

    The machine's fonts serve only for letters that ours lack, or where a template names them.
    """
    fonts = FontConfiguration()
    config = ffi.gc(fontconfig.FcConfigCreate(), fontconfig.FcConfigDestroy)
    rules = text_file("fontconfig.xml.j2", names=_NAMES, families=FAMILIES)
    fontconfig.FcConfigParseAndLoadFromMemory(config, rules.encode(), True)
    for family, bold, italic in product(FAMILIES, (False, True), (False, True)):
        file = font_file(family, bold=bold, italic=italic)
        name = file.as_posix().encode(PREFERRED_ENCODING, "surrogateescape")
        if not fontconfig.FcConfigAppFontAddFile(config, name):
            raise RegpipeError(f"The font {file} cannot be read. Install regpipe again.")
    _add_fallbacks(fonts._config, config)
    fonts._config = config
    pangoft2.pango_fc_font_map_set_config(ffi.cast("PangoFcFontMap *", fonts.font_map), config)
    # Pango also applies the rules of the process's current configuration.
    before = ffi.gc(fontconfig.FcConfigReference(ffi.NULL), fontconfig.FcConfigDestroy)
    fontconfig.FcConfigSetCurrent(config)
    try:
        yield fonts
    finally:
        fontconfig.FcConfigSetCurrent(before)


def _add_fallbacks(machine: Any, config: Any) -> None:
    """Add the machine's fonts in its order of preference, less its own copies of ours."""
    wanted = ffi.gc(fontconfig.FcPatternCreate(), fontconfig.FcPatternDestroy)
    fontconfig.FcPatternAddString(wanted, b"family", b"sans-serif")
    fontconfig.FcConfigSubstitute(machine, wanted, fontconfig.FcMatchPattern)
    fontconfig.FcDefaultSubstitute(wanted)
    installed = fontconfig.FcFontSort(machine, wanted, False, ffi.NULL, ffi.new("FcResult *"))
    if not installed:
        return
    usable = fontconfig.FcConfigGetFonts(config, fontconfig.FcSetApplication)
    ours = {family.lower().encode() for family in FAMILIES}
    for index in range(installed.nfont):
        font = installed.fonts[index]
        if ours.isdisjoint(_family_names(font)):
            fontconfig.FcPatternReference(font)
            fontconfig.FcFontSetAdd(usable, font)
    fontconfig.FcFontSetDestroy(installed)


def _family_names(font: Any) -> Iterator[bytes]:
    name = ffi.new("FcChar8 **")
    for index in count():
        if fontconfig.FcPatternGetString(font, b"family", index, name) != fontconfig.FcResultMatch:
            return
        yield ffi.string(name[0]).lower()
