"""What a study would fit, found without fitting."""

from collections import defaultdict
from dataclasses import replace

from regpipe.errors import InputError, StudyWarning, listing, located
from regpipe.planning.groups import Split
from regpipe.planning.new_rows import new_rows, require_within
from regpipe.planning.plan import Plan, plan
from regpipe.report import author_texts
from regpipe.report.render.jinja import Template, check_template
from regpipe.runs import documents
from regpipe.runs.memory import Memory
from regpipe.study.author_files import template_file
from regpipe.study.pipeline import Job
from regpipe.study.study import Study
from regpipe.table import Table


def examine(study: Study, table: Table | None = None) -> Plan:
    """Check a study against its data, and the other files that it names."""
    planned = plan(study, table)
    if new := new_rows(study, planned.dataset.table):
        with located(study.where("predict")):
            require_within(planned.dataset.bounds, new, planned.dataset.table.columns)
    flaws = [StudyWarning("text", flaw) for flaw in author_texts.flaws(study)]
    author_texts.logo(study)
    if template := template_file(study):
        check_template(Template(template, study.project))
    return replace(planned, warnings=(*planned.warnings, *flaws))


def examine_groups(parts: Split) -> tuple[dict[str, Plan], list[str]]:
    """Return the plans of the groups that could run, and the faults of the others."""
    plans, faults = {}, defaultdict[str, list[str]](list)
    for value in parts.rows:
        try:
            plans[value] = examine(parts.study_of(value), parts.table_of(value))
        except InputError as error:
            for fault in error.faults:
                faults[fault].append(value)
    return plans, [f"{parts.column} = {listing(own)}: {fault}" for fault, own in faults.items()]


def examine_document(job: Job) -> dict[str, Plan]:
    """Check a document, and return its studies' plans. They are run, since it names results."""
    memory = Memory()
    documents.assembled(documents.load(job, memory), memory)
    return {name: fitted.offers.result.plan for name, fitted in memory.studies.items()}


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
