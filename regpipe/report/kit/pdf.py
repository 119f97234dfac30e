"""Turn a page into a PDF with WeasyPrint, and put the charts into it as vector drawings.

WeasyPrint sets the text of an SVG one letter at a time, which is slow and unjoins Arabic, and
it compresses every PNG anew. So it lays out blank stand-ins, which are swapped for the charts
just before the file is written.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from regpipe.errors import RegpipeError
from regpipe.report.kit.scene import Scene

_INSTALL_PANGO = """\
A PDF needs the Pango library, which was not found. Install it and run again:
  Debian, Ubuntu  sudo apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
  Fedora          sudo dnf install pango
  macOS           brew install pango
  Windows, conda  conda install -c conda-forge pango"""
# A stand-in is known by its shape: one pixel high, and this wide plus its chart's index.
_FIRST_WIDTH = 4099


class Press:
    """Makes one PDF. Without Pango, creating it raises a RegpipeError."""

    def __init__(self) -> None:
        try:
            with redirect_stdout(io.StringIO()):  # Without Pango, it prints a banner.
                import weasyprint
        except OSError:
            raise RegpipeError(_INSTALL_PANGO) from None
        self._weasyprint = weasyprint
        self._scenes: dict[tuple[int, int], Scene] = {}

    def stand_in(self, scene: Scene) -> bytes:
        """Make the PNG that holds a chart's place on the page."""
        from PIL import Image

        size, file = (_FIRST_WIDTH + len(self._scenes), 1), io.BytesIO()
        self._scenes[size] = scene
        Image.new("L", size).save(file, "png")
        return file.getvalue()

    def print(self, page: str) -> bytes:
        fetcher = self._weasyprint.URLFetcher(allowed_protocols={"data"})
        document = self._weasyprint.HTML(string=page, url_fetcher=fetcher)
        finisher = self._swap if self._scenes else None
        with _stopped_clock():
            return bytes(document.write_pdf(pdf_variant="pdf/ua-1", finisher=finisher))

    def _swap(self, _document: object, file: Any) -> None:
        from regpipe.report.kit.vector import Library

        library = Library(file)
        for item in list(file.objects):
            entries = getattr(item, "extra", {})
            if scene := self._scenes.get((entries.get("Width", 0), entries.get("Height", 0))):
                library.replace(item, scene)


@contextmanager
def _stopped_clock() -> Iterator[None]:
    """Where HarfBuzz cannot subset fonts, fontTools does, and stamps them with the time."""
    before = os.environ.get("SOURCE_DATE_EPOCH")
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    try:
        yield
    finally:
        if before is None:
            del os.environ["SOURCE_DATE_EPOCH"]
        else:
            os.environ["SOURCE_DATE_EPOCH"] = before
