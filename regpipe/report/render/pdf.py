"""Turn a page and its charts into a PDF with WeasyPrint."""

import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from regpipe.charts.fast.scene import Scene
from regpipe.errors import RegpipeError

_BEFORE_END = re.compile(r"(?<![ \n])[ \n]++(?=</(?:p|li|figcaption)>)")
_BEFORE_INLINE = re.compile(r"([ \n][^<> \n]++)[ \n]++(?=<(?:a|code|em|strong)\b)")
_INSTALL_PANGO = """\
A PDF needs the Pango library, which was not found. Install it and run again:
  Debian, Ubuntu  sudo apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
  Fedora          sudo dnf install pango
  macOS           brew install pango
  Windows, MSYS2  pacman -S mingw-w64-ucrt-x86_64-pango
  conda           conda install -c conda-forge pango"""


class PdfWriter:
    """Makes one PDF. Without Pango, creating it raises a RegpipeError."""

    def __init__(self) -> None:
        self._weasyprint = _import_weasyprint()
        self._scenes: dict[str, Scene] = {}

    def add_chart(self, scene: Scene) -> str:
        """Return the address at which an <img> of the page finds this chart."""
        address = f"data:,chart-{len(self._scenes)}"
        self._scenes[address] = scene
        return address

    def print(self, page: str, is_standard: bool = False) -> bytes:
        """`is_standard` says that no template of the user's had a part in the page."""
        from regpipe.charts.fast.pdf_image import SceneImage, TextCache
        from regpipe.report.render.fontconfig import font_configuration
        from regpipe.report.render.shortcuts import StandardPage, compress

        # WeasyPrint looks in its cache of images before it fetches an address.
        texts: TextCache = {}
        images = {address: SceneImage(scene, texts) for address, scene in self._scenes.items()}
        fetcher = self._weasyprint.URLFetcher(allowed_protocols={"data"})
        parse = StandardPage if is_standard else self._weasyprint.HTML
        # Where HarfBuzz cannot subset fonts, fontTools does, and stamps them with the time.
        with _environment(SOURCE_DATE_EPOCH="0"), font_configuration() as fonts, _gc_paused():
            pdf: bytes = parse(string=_without_last_spaces(page), url_fetcher=fetcher).write_pdf(
                finisher=compress, pdf_variant="pdf/ua-1", cache=images, font_config=fonts
            )
        return pdf


@contextmanager
def _gc_paused() -> Iterator[None]:
    """The boxes live until the end, and searching them for garbage takes a quarter of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _without_last_spaces(page: str) -> str:
    """Where only its last space overflows a line, WeasyPrint breaks a text after its first word."""
    page = _BEFORE_END.sub("", page)
    return _BEFORE_INLINE.sub(r"\1<span> </span>", page)


def _import_weasyprint() -> Any:
    paths: dict[str, str] = {}
    if sys.platform == "darwin":
        # Python does not look where Homebrew keeps libraries on Apple's own processors.
        homebrew = os.environ.get("HOMEBREW_PREFIX", "/opt/homebrew")
        usual = os.environ.get("DYLD_FALLBACK_LIBRARY_PATH") or "/usr/local/lib:/usr/lib"
        paths["DYLD_FALLBACK_LIBRARY_PATH"] = f"{usual}:{homebrew}/lib"
    try:
        # Without Pango it prints a banner. It also warns of a machine without fonts.
        with _environment(**paths), redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Expect ugly output")
            import weasyprint
    except OSError:
        raise RegpipeError(_INSTALL_PANGO) from None
    return weasyprint


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
