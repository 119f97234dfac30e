"""A report's pages and exports, written by this process or by a copy that is ready for it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, TypeAlias

from regpipe import forks
from regpipe.errors import RegpipeError
from regpipe.forks import Fork
from regpipe.report import kept_charts
from regpipe.study.pipeline import Format

if TYPE_CHECKING:
    from regpipe.report.content import Data, Report, Table
    from regpipe.report.render.jinja import Template

Written: TypeAlias = tuple[dict[str, bytes], RegpipeError | None]

_TABLES: tuple[Format, ...] = ("csv", "md", "tex")
_ready = ContextVar[Fork[Written] | None]("writer", default=None)


def has_pages(formats: Collection[Format]) -> bool:
    return not set(formats) <= {"json", "r"}


@contextmanager
def loaded_ahead(formats: Collection[Format]) -> Iterator[None]:
    """Have the block's first report written by a process that has loaded what these need."""
    if not has_pages(formats):
        yield
        return
    with Fork(_write, partial(load, formats)) as fork:
        token = _ready.set(fork)
        try:
            yield
        finally:
            _ready.reset(token)


def load(formats: Collection[Format]) -> None:
    """Import and set up what these formats need."""
    from regpipe.report.render import environment, pdf

    for module in ("report.render.pages", "charts.fast.layout", "charts.fast.paint"):
        import_module(f"regpipe.{module}")
    environment.standard()
    if "pdf" in formats:
        with suppress(RegpipeError):
            pdf.PdfWriter().print("<p>.")  # Much of it loads only when first used.


def render_report(
    report: "Report",
    formats: Collection[Format],
    template: "Template | None" = None,
    context: "Data | None" = None,
) -> Written:
    """Return the files of a study's report or of a document, and why there is no PDF, if so."""
    kept_charts.reuse(report)
    if (fork := _ready.get()) and fork.is_running:
        return fork.result(report, formats, template, context, True)
    return _write(report, formats, template, context, forks.is_allowed())


def _write(
    report: "Report",
    formats: Collection[Format],
    template: "Template | None",
    context: "Data | None",
    may_fork: bool,
) -> Written:
    """With `may_fork`, the cores share the charts, or else the PDF and the other formats."""
    from regpipe.report.render.pages import to_pdf

    def beside_pdf() -> dict[str, bytes]:
        report.front["pdf"] = "report.pdf"
        return _all_but_pdf(report, formats, template, context)

    if "pdf" not in formats:
        with forks.allowed(may_fork):
            return _all_but_pdf(report, formats, template, context), None
    with forks.allowed(may_fork and has_pages({*formats} - {"pdf"})), Fork(beside_pdf) as others:
        try:
            pdf = to_pdf(report, template, context)
        except RegpipeError as error:
            if type(error) is not RegpipeError:  # A faulty template would fail the page too.
                raise
            return _all_but_pdf(report, {*formats, "html"}, template, context), error
        return {"report.pdf": pdf} | others.result(), None


def _all_but_pdf(
    report: "Report",
    formats: Collection[Format],
    template: "Template | None",
    context: "Data | None",
) -> dict[str, bytes]:
    from regpipe.report.render.pages import to_docx, to_html, to_tables

    files = dict[str, bytes]()
    if "html" in formats:
        files["report.html"] = to_html(report, template, context).encode()
    if "docx" in formats:
        files["report.docx"] = to_docx(report, template, context)
    tables = to_tables(report, template, context) if set(formats) & {*_TABLES, "xlsx"} else {}
    return files | _exports(report, tables, formats)


def _exports(
    report: "Report", tables: "dict[str, Table]", formats: Collection[Format]
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    if tables:
        from regpipe.report.export import latex, table_files

        writers = (table_files.to_csv, table_files.to_markdown, latex.to_latex)
        for kind, write in zip(_TABLES, writers, strict=True):
            if kind in formats:
                files |= {f"tables/{n}.{kind}": write(t).encode() for n, t in tables.items()}
    if "xlsx" in formats and tables:
        from regpipe.report.export.workbook import to_xlsx

        files["tables.xlsx"] = to_xlsx(tables)
    if "figures" in formats:
        from regpipe.charts.fast.paint import to_image

        for name, figure in report.figures.items():
            files[f"figures/{name}.svg"] = to_image(figure.chart, "svg")
            files[f"figures/{name}.png"] = to_image(figure.chart, "png")
    return files
