"""A report as one self-contained HTML file, or as a PDF from the same templates."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping
from functools import partial

from markupsafe import Markup

from regpipe.charts.fast.scene import TEXT_WIDTH, Scene
from regpipe.charts.spec import Chart
from regpipe.report.content import Report
from regpipe.report.render import jinja
from regpipe.report.render.jinja import Template
from regpipe.report.render.pdf import PdfWriter
from regpipe.report.render.view import Image, view
from regpipe.shipped import shipped

_POLICY = (
    "default-src 'none'; img-src data:; font-src data:; style-src 'unsafe-inline'; "
    "script-src 'sha256-{}'; base-uri 'none'; form-action 'none'"
)


def to_html(
    report: Report, template: Template | None = None, context: Mapping[str, object] | None = None
) -> str:
    """Render a page that makes no outside requests.

    Faults in a user's `template` raise an `InputError`.
    `context` adds variables for it, and must hold plain data only.
    """
    return _page(report, template, context, None)


def to_pdf(
    report: Report, template: Template | None = None, context: Mapping[str, object] | None = None
) -> bytes:
    """Render a tagged PDF, with arguments as for `to_html`. Without Pango, raise RegpipeError."""
    writer = PdfWriter()
    return writer.print(_page(report, template, context, writer))


def _page(
    report: Report,
    template: Template | None,
    context: Mapping[str, object] | None,
    writer: PdfWriter | None,
) -> str:
    prepared = view(report, partial(_images, writer=writer), paged=writer is not None)
    script = (shipped("templates") / "report.js").read_text("utf-8")
    variables = {
        **(context or {}),
        "report": prepared,
        "sections": {section.key: section for section in prepared.sections},
        "paged": writer is not None,
        "script": Markup(script),
        "policy": Markup(
            _POLICY.format(b64encode(hashlib.sha256(script.encode()).digest()).decode())
        ),
    }
    return jinja.fill(template, variables, prepared.targets)


def _images(chart: Chart, writer: PdfWriter | None) -> list[Image]:
    from regpipe.charts.fast import (
        layout,  # A page without figures needs no matplotlib.
        paint,
    )

    scene = layout.lay_out(chart)
    if writer:
        return [_image(strip, writer.add_chart(strip)) for strip in scene.strips()]
    return [_image(scene, f"data:image/svg+xml;base64,{b64encode(paint.svg(scene)).decode()}")]


def _image(scene: Scene, uri: str) -> Image:
    return Image(uri, round(100 * scene.width / TEXT_WIDTH, 1), scene.width, scene.height)
