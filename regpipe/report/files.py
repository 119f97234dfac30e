"""A result as the files of its output folder."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from regpipe.errors import RegpipeError
from regpipe.report.export import results_json
from regpipe.result import StudyResult
from regpipe.study.author_files import template_file
from regpipe.study.pipeline import Format

if TYPE_CHECKING:
    from regpipe.report.content import Data, Report, Table
    from regpipe.report.render.jinja import Template

_TABLES: tuple[Format, ...] = ("csv", "md", "tex")


def render(
    result: StudyResult, formats: Collection[Format], changes: "Data | None" = None
) -> tuple[dict[str, bytes], RegpipeError | None]:
    """Return the files by relative path and, if the PDF could not be made, the reason."""
    files, failure = {"results.json": results_json.as_json(result)}, None
    if "r" in formats:
        from regpipe.report.export.r_script import r_files

        files |= r_files(result)
    if set(formats) <= {"json", "r"}:
        return files, None
    from regpipe.report import outline
    from regpipe.report.render.jinja import Template

    report, own = outline.report(result, changes), template_file(result.study)
    template = Template(own, result.study.project) if own else None
    context = {"results": results_json.as_data(result)} if template else {}
    pages, failure = render_report(report, formats, template, context)
    return files | pages, failure


def render_report(
    report: "Report",
    formats: Collection[Format],
    template: "Template | None" = None,
    context: "Data | None" = None,
) -> tuple[dict[str, bytes], RegpipeError | None]:
    """Return the files of a study's report or of a document, and why there is no PDF, if so."""
    from regpipe.report.render.pages import to_docx, to_html, to_pdf, to_tables

    files, failure = dict[str, bytes](), None
    if "pdf" in formats:
        try:
            files["report.pdf"] = to_pdf(report, template, context)
            report.front["pdf"] = "report.pdf"
        except RegpipeError as error:
            if type(error) is not RegpipeError:  # A faulty template would fail the page too.
                raise
            failure = error
    if "html" in formats or failure:
        files["report.html"] = to_html(report, template, context).encode()
    if "docx" in formats:
        files["report.docx"] = to_docx(report, template, context)
    tables = to_tables(report, template, context) if set(formats) & {*_TABLES, "xlsx"} else {}
    return files | _exports(report, tables, formats), failure


def _exports(
    report: "Report", tables: "dict[str, Table]", formats: Collection[Format]
) -> dict[str, bytes]:
    from regpipe.report.export import latex, table_files

    files: dict[str, bytes] = {}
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
