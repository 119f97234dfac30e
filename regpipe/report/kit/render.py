"""A report as one self-contained HTML file, or as a PDF from the same templates."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping
from functools import partial

from markupsafe import Markup

from regpipe.report.kit import templating
from regpipe.report.kit.chart import Chart
from regpipe.report.kit.document import Report
from regpipe.report.kit.pdf import Press
from regpipe.report.kit.scene import TEXT_WIDTH, Scene
from regpipe.report.kit.templating import Template
from regpipe.report.kit.view import Image, view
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
    press = Press()
    return press.print(_page(report, template, context, press))


def _page(
    report: Report,
    template: Template | None,
    context: Mapping[str, object] | None,
    press: Press | None,
) -> str:
    prepared = view(report, partial(_images, press=press), paged=press is not None)
    script = (shipped("templates") / "report.js").read_text("utf-8")
    variables = {
        **(context or {}),
        "report": prepared,
        "sections": {section.key: section for section in prepared.sections},
        "paged": press is not None,
        "script": Markup(script),
        "policy": Markup(
            _POLICY.format(b64encode(hashlib.sha256(script.encode()).digest()).decode())
        ),
    }
    return templating.fill(template, variables, prepared.targets)


def _images(chart: Chart, press: Press | None) -> list[Image]:
    from regpipe.report.kit import drawing, layout  # A page without figures needs no matplotlib.

    scene = layout.lay_out(chart)
    if press:
        return [_image(strip, "png", press.stand_in(strip)) for strip in scene.strips()]
    return [_image(scene, "svg+xml", drawing.svg(scene))]


def _image(scene: Scene, kind: str, data: bytes) -> Image:
    uri = f"data:image/{kind};base64,{b64encode(data).decode()}"
    return Image(uri, round(100 * scene.width / TEXT_WIDTH, 1), scene.width, scene.height)
