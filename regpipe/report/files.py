"""A result as the files of its output folder."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from regpipe.errors import RegpipeError
from regpipe.report.export import results_json
from regpipe.report.writers import has_pages, render_report
from regpipe.result import StudyResult
from regpipe.study.author_files import template_file
from regpipe.study.pipeline import Format

if TYPE_CHECKING:
    from regpipe.report.content import Data


def render(
    result: StudyResult, formats: Collection[Format], changes: "Data | None" = None
) -> tuple[dict[str, bytes], RegpipeError | None]:
    """Return the files by relative path and, if the PDF could not be made, the reason."""
    files, failure = all_but_json(result, formats, changes)
    return {"results.json": results_json.as_json(result)} | files, failure


def all_but_json(
    result: StudyResult, formats: Collection[Format], changes: "Data | None"
) -> tuple[dict[str, bytes], RegpipeError | None]:
    files = dict[str, bytes]()
    if "r" in formats:
        from regpipe.report.export.r.script import r_files

        files |= r_files(result)
    if not has_pages(formats):
        return files, None
    from regpipe.report import outline
    from regpipe.report.render.jinja import Template

    report, own = outline.report(result, changes), template_file(result.study)
    template = Template(own, result.study.project) if own else None
    context = {"results": results_json.as_data(result)} if template else {}
    pages, failure = render_report(report, formats, template, context)
    return files | pages, failure
