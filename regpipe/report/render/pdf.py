"""Turn a page into a PDF with WeasyPrint, and put the charts into it as vector drawings.

WeasyPrint sets the text of an SVG one letter at a time, which is slow and unjoins Arabic, and
it compresses every PNG anew. So it lays out blank stand-ins, which are swapped for the charts
just before the file is written.
"""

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

_INSTALL_PANGO = """\
A PDF needs the Pango library, which was not found. Install it and run again:
  Debian, Ubuntu  sudo apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
  Fedora          sudo dnf install pango
  macOS           brew install pango
  Windows, MSYS2  pacman -S mingw-w64-ucrt-x86_64-pango
  conda           conda install -c conda-forge pango"""
# A stand-in is known by its shape: one pixel high, and this wide plus its chart's index.
_FIRST_WIDTH = 4099


class PdfWriter:
    """Makes one PDF. Without Pango, creating it raises a RegpipeError."""

    def __init__(self) -> None:
        self._weasyprint = _import_weasyprint()
        self._scenes: dict[tuple[int, int], Scene] = {}

    def stand_in(self, scene: Scene) -> bytes:
        """Make the PNG that holds a chart's place on the page."""
        from PIL import Image

        size, file = (_FIRST_WIDTH + len(self._scenes), 1), io.BytesIO()
        self._scenes[size] = scene
        Image.new("L", size).save(file, "png")
        return file.getvalue()

    def print(self, page: str) -> bytes:
        from regpipe.report.render.fontconfig import font_configuration

        fetcher = self._weasyprint.URLFetcher(allowed_protocols={"data"})
        document = self._weasyprint.HTML(string=page, url_fetcher=fetcher)
        finisher = self._swap if self._scenes else None
        # Where HarfBuzz cannot subset fonts, fontTools does, and stamps them with the time.
        with _environment(SOURCE_DATE_EPOCH="0"), font_configuration() as fonts:
            pdf: bytes = document.write_pdf(
                pdf_variant="pdf/ua-1", finisher=finisher, font_config=fonts
            )
        if not self._scenes.keys().isdisjoint(_image_sizes(pdf)):
            raise RegpipeError(
                f"The charts could not be put into the PDF with WeasyPrint "
                f"{self._weasyprint.__version__}. Install regpipe again, for one that fits."
            )
        return pdf

    def _swap(self, _document: object, file: Any) -> None:
        from regpipe.charts.fast.pdf_canvas import Library

        library = Library(file)
        for item in list(file.objects):
            entries = getattr(item, "extra", {})
            if scene := self._scenes.get((entries.get("Width", 0), entries.get("Height", 0))):
                library.replace(item, scene)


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


def _image_sizes(pdf: bytes) -> Iterator[tuple[int, int]]:
    """Read each image's width and height from the file itself, not from WeasyPrint's objects."""
    for entries in re.findall(rb"\d 0 obj\s*<<(.*?)(?:stream|endobj)", pdf, re.DOTALL):
        sizes = dict(re.findall(rb"/(Width|Height)\s+(\d+)", entries))
        if len(sizes) == 2:
            yield int(sizes[b"Width"]), int(sizes[b"Height"])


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
