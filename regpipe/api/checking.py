"""What a study would fit, found without fitting."""

from regpipe.planning.new_rows import new_rows
from regpipe.planning.plan import Plan, plan
from regpipe.report.render.jinja import Template, check_template
from regpipe.study.author_files import template_file, text_files, text_of
from regpipe.study.study import Study
from regpipe.table import Table


def examine(study: Study, table: Table | None = None) -> Plan:
    """Check a study against its data, and the other files that it names."""
    planned = plan(study, table)
    new_rows(study, planned.dataset.table)
    for key in text_files(study):
        text_of(study, key)
    if template := template_file(study):
        check_template(Template(template, study.project))
    return planned


def candidates(planned: Plan) -> list[dict[str, str | None]]:
    """Describe each candidate. A search is described by the largest model that it may reach."""
    return [
        {
            "name": candidate.name,
            "formula": candidate.text,
            "family": candidate.fitted_by,
            "search": candidate.kind if candidate.was_searched else None,
            "problem": candidate.obstacle or candidate.disqualified,
        }
        for candidate in planned.selection.largest
    ]
