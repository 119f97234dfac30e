"""A report as one self-contained HTML file, or as a PDF from the same templates."""

import hashlib
import io
import os
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from types import ModuleType

from markupsafe import Markup

from regpipe.errors import RegpipeError
from regpipe.report.kit import templating
from regpipe.report.kit.chart import Chart
from regpipe.report.kit.document import Report
from regpipe.report.kit.scene import TEXT_WIDTH
from regpipe.report.kit.view import Image, view

_INSTALL_PANGO = """\
A PDF needs the Pango library, which was not found. Install it and run again:
  Debian, Ubuntu  sudo apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
  Fedora          sudo dnf install pango
  macOS           brew install pango
  Windows, conda  conda install -c conda-forge pango"""


def to_html(
    report: Report, template: Path | None = None, context: Mapping[str, object] | None = None
) -> str:
    """Render a page that makes no outside requests.

    `template` is a user's file, or a folder that holds report.html.j2; its faults raise an
    `InputError`. `context` adds variables for it, and must hold plain data only.
    """
    return _page(report, template, context, paged=False)


def to_pdf(
    report: Report, template: Path | None = None, context: Mapping[str, object] | None = None
) -> bytes:
    """Render a tagged PDF, with arguments as for `to_html`. Without Pango, raise RegpipeError."""
    weasyprint = _weasyprint()
    page = _page(report, template, context, paged=True)
    fetcher = weasyprint.URLFetcher(allowed_protocols={"data"})
    with _stopped_clock():
        return bytes(
            weasyprint.HTML(string=page, url_fetcher=fetcher).write_pdf(pdf_variant="pdf/ua-1")
        )


def _page(
    report: Report, template: Path | None, context: Mapping[str, object] | None, *, paged: bool
) -> str:
    file = templating.check_template(template) if template else None
    prepared = view(report, partial(_image, paged=paged), paged=paged)
    script = (templating.builtin_templates() / "report.js").read_text("utf-8")
    variables = {
        **(context or {}),
        "report": prepared,
        "sections": {section.key: section for section in prepared.sections},
        "paged": paged,
        "script": Markup(script),
        "script_hash": Markup(b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    }
    return templating.fill(file, variables, prepared.targets)


def _image(chart: Chart, *, paged: bool) -> Image:
    from regpipe.report.kit import drawing, layout  # A page without figures needs no matplotlib.

    scene = layout.lay_out(chart)
    kind, data = (
        ("png", drawing.png(drawing.pixels(scene))) if paged else ("svg+xml", drawing.svg(scene))
    )
    uri = f"data:image/{kind};base64,{b64encode(data).decode()}"
    return Image(uri, round(100 * scene.width / TEXT_WIDTH, 1), scene.width, scene.height)


def _weasyprint() -> ModuleType:
    try:
        with redirect_stdout(io.StringIO()):  # Without Pango, it prints a banner.
            import weasyprint
    except OSError:
        raise RegpipeError(_INSTALL_PANGO) from None
    module: ModuleType = weasyprint
    return module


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
