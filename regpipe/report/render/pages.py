"""A report as one self-contained HTML file, a PDF, a Word file, or captioned tables for export."""

import hashlib
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import count
from string import ascii_uppercase
from weakref import WeakKeyDictionary

from jinja2.runtime import Context
from markupsafe import Markup

from regpipe.charts.fast.scene import TEXT_WIDTH, Scene
from regpipe.charts.spec import Chart
from regpipe.forks import shared
from regpipe.report.content import Data, Figure, Report, Table
from regpipe.report.render import containment, jinja
from regpipe.report.render.advice import without_advice
from regpipe.report.render.environment import standard
from regpipe.report.render.jinja import Template
from regpipe.report.render.pdf import PdfWriter
from regpipe.report.render.placing import Image, captioned, place, placeholders
from regpipe.shipped import shipped

APPENDICES = ("candidates", "methods", "provenance", "warnings")
_POLICY = (
    "default-src 'none'; img-src data:; font-src data:; style-src 'unsafe-inline'; "
    "script-src 'sha256-{}'; base-uri 'none'; form-action 'none'"
)
_LEAST_SHARED = 4  # Charts. Fewer are drawn before a second process has paid for itself.
# The formats of one report share each chart's layout.
_SCENES = WeakKeyDictionary[Chart, Scene]()
_DRAWN = WeakKeyDictionary[Chart, list[Image]]()  # A watched document shows the same charts again.


def to_html(
    report: Report, template: Template | None = None, context: Mapping[str, object] | None = None
) -> str:
    """Render a page that makes no outside requests.

    Faults in a user's `template` raise an `InputError`.
    `context` adds variables for it, and must hold plain data only.
    """
    return _page(report, template, context, _as_svg, paged=False)


def to_pdf(
    report: Report, template: Template | None = None, context: Mapping[str, object] | None = None
) -> bytes:
    """Render a tagged PDF, with arguments as for `to_html`. Without Pango, raise RegpipeError."""
    writer = PdfWriter()
    page = _page(report, template, context, partial(_as_strips, writer), paged=True)
    return writer.print(page, is_standard=template is None)


def to_docx(
    report: Report, template: Template | None = None, context: Mapping[str, object] | None = None
) -> bytes:
    """Render a Word file from the page that a PDF prints, with arguments as for `to_html`."""
    from regpipe.report.export.word import package

    page = _page(report, template, context, _as_png, paged=True)
    return package.to_docx(page, report.front["paper"])


def to_tables(
    report: Report, template: Template | None = None, context: Mapping[str, object] | None = None
) -> dict[str, Table]:
    """Give every table its caption and footnote. One that `template` hides keeps the usual ones."""
    draft = to_draft(report)
    tables = captioned(draft, report.tables)
    if template is None:
        return tables
    usual = containment.size(place(draft, report, {}, lambda _: [], paged=False))
    return captioned(jinja.fill(template, _variables(report, context, False), usual), tables)


def to_draft(report: Report, *, paged: bool = False) -> str:
    """Render the standard page, with placeholders for its tables, figures and references."""
    return standard().get_template(report.layout).render(_variables(report, None, paged))


def to_blocks(report: Report, *, paged: bool) -> dict[str, str]:
    """Return each section and each block within one, as first rendered. None is empty."""
    template, found, depth = standard().get_template(report.layout), dict[str, str](), 0

    def record(
        name: str, render: Callable[[Context], Iterator[str]], own: Context
    ) -> Iterator[str]:
        nonlocal depth
        depth += name in report.sections
        html = "".join(render(own))
        if depth and html.strip():
            found.setdefault(name, (without_advice(html) if paged else html).strip())
        depth -= name in report.sections
        yield html

    context = template.new_context(_variables(report, {"in_document": True}, paged))
    context.blocks = {name: [partial(record, name, own)] for name, own in template.blocks.items()}
    "".join(template.root_render_func(context))
    return found


def to_block(report: Report, block: str, variables: Data, paged: bool) -> str:
    """Render one block, which needs no section."""
    context = standard().get_template(report.layout).new_context(_variables(report, None, paged))
    return str(context["show"](context, block, **variables))


def _page(
    report: Report,
    template: Template | None,
    context: Mapping[str, object] | None,
    images: Callable[[Scene], list[Image]],
    *,
    paged: bool,
) -> str:
    variables = _variables(report, context, paged)
    labels = {
        s["key"]: f"{'Appendix' if s['appendix'] else 'Section'}\N{NO-BREAK SPACE}{s['number']}"
        for s in variables["report"]["sections"]
        if s["number"]
    }
    draw = cache(partial(_images, images))
    finish = partial(place, report=report, sections=labels, draw=draw, paged=paged)
    draft = to_draft(report, paged=paged)
    if images is _as_svg:
        placed = placeholders(draft)
        _draw_ahead([own for name, own in report.figures.items() if ("figure", name) in placed])
    page = finish(draft)
    if template is None:
        return page
    usual = containment.size(page)
    # The finished page is what is checked: a reference that vanishes can join two halves of a tag.
    theirs = finish(jinja.fill(template, variables, usual))
    return containment.contained(theirs, usual, variables["policy"], template.file)


def _variables(report: Report, context: Mapping[str, object] | None, paged: bool) -> Data:
    numbers, letters = map(str, count(1)), iter(ascii_uppercase)
    keys = [key for key, own in report.sections.items() if not (paged and own.get("screen_only"))]
    sections = []
    for key in keys:
        appendix, numbered = key in APPENDICES, key != "answer" and len(keys) > 1
        number = next(letters if appendix else numbers) if numbered else ""
        sections.append({"key": key, "number": number, "appendix": appendix})
    byline = [report.front[key] for key in ("author", "course", "date") if report.front[key]]
    script = (shipped("templates") / "report.js").read_text("utf-8")
    digest = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {
        **(context or {}),
        "sections": report.sections,
        "report": {**report.front, "byline": byline, "sections": sections},
        "paged": paged,
        "script": Markup(script),
        "policy": Markup(_POLICY.format(digest)),
    }


def _images(images: Callable[[Scene], list[Image]], figure: Figure) -> list[Image]:
    from regpipe.charts.fast import layout  # A page without figures needs no matplotlib.

    if images is _as_svg and figure.chart in _DRAWN:
        return _DRAWN[figure.chart]
    if figure.chart not in _SCENES:
        _SCENES[figure.chart] = layout.lay_out(figure.chart)
    return images(_SCENES[figure.chart])


def _draw_ahead(figures: list[Figure]) -> None:
    """Draw the charts of an HTML page on every core."""
    new = [figure for figure in figures if figure.chart not in _DRAWN]
    drawn = shared(partial(_images, _as_svg), new, lambda _: None, len(new) >= _LEAST_SHARED)
    _DRAWN.update(zip((figure.chart for figure in new), drawn, strict=True))


def _as_strips(writer: PdfWriter, scene: Scene) -> list[Image]:
    """Return an image for each strip between which a page may break."""
    return [_image(strip, writer.add_chart(strip)) for strip in scene.strips()]


def _as_svg(scene: Scene) -> list[Image]:
    from regpipe.charts.fast.paint import svg

    return [_image(scene, f"data:image/svg+xml;base64,{b64encode(svg(scene)).decode()}")]


def _as_png(scene: Scene) -> list[Image]:
    from regpipe.charts.fast.paint import png

    return [_image(scene, f"data:image/png;base64,{b64encode(png(scene)).decode()}")]


def _image(scene: Scene, uri: str) -> Image:
    tiles = [
        [[round(v, 1) for v in (box.left, box.top, box.width, box.height)] for box in tile]
        for tile in scene.tiles
    ]
    return Image(uri, round(100 * scene.width / TEXT_WIDTH, 1), scene.width, scene.height, tiles)
