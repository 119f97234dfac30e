"""The report's sections, in order."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from regpipe import formatting
from regpipe.report import author_texts
from regpipe.report.content import Data, Report
from regpipe.report.context import (
    all_warnings,
    answer,
    checks,
    data,
    extras,
    meaning,
    methods_appendix,
    model,
    other_candidates,
    prediction_table,
    provenance,
    questions,
    ranking_section,
    search,
    test_rows,
)
from regpipe.report.naming import label
from regpipe.report.render.images import as_logo
from regpipe.result import StudyResult
from regpipe.study.report_keys import SectionKey
from regpipe.study.study import Study
from regpipe.workers import one_blas_thread

_BRIEF: tuple[SectionKey, ...] = ("answer", "introduction", "tables", "extras", "discussion")


@one_blas_thread()
def report(
    result: StudyResult, changes: Data | None = None, keys: Sequence[SectionKey] | None = None
) -> Report:
    """`changes` is the one section that depends on history, so it is built elsewhere.

    `keys` replace the sections that the study asks for.
    """
    # A builder returns None when its section has nothing to say.
    builders: dict[SectionKey, Callable[[StudyResult], Data | None]] = {
        "answer": answer.section,
        "changes": lambda _: changes,
        "introduction": partial(_author_text, "introduction"),
        "tables": _paper_tables,
        "data": data.section,
        "ranking": ranking_section.section,
        "search": search.section,
        "model": model.section,
        "questions": questions.section,
        "meaning": meaning.section,
        "checks": checks.section,
        "test": test_rows.section,
        "extras": extras.section,
        "predictions": prediction_table.section,
        "discussion": partial(_author_text, "discussion"),
        "candidates": other_candidates.section,
        "methods": methods_appendix.section,
        "provenance": provenance.section,
    }
    spec = result.study.spec
    usual = _BRIEF if spec.report.brief else tuple(builders)
    if spec.report.brief and changes and changes["failed"]:
        usual = (*usual, "changes")
    if keys is None:
        keys = usual if spec.report.sections is None else spec.report.sections
    sections: dict[str, Data | None] = {key: builders[key](result) for key in keys}
    sections["warnings"] = all_warnings.section(result, "answer" in keys)  # Never left out.
    return page_of(result, sections)


def page_of(result: StudyResult, sections: Mapping[str, Data | None]) -> Report:
    """Return a report of these sections, under the study's title and on its paper."""
    imputations = result.study.spec.imputations if result.plan.imputations else 0
    response = label(result, result.plan.target.label)
    return titled(result.study, response, sections, imputations=imputations)


def titled(study: Study, response: str, sections: Mapping[str, Data | None], **more: Any) -> Report:
    """Return a report with the study's title block. `more` are further arguments of `Report`."""
    spec = study.spec
    return Report(
        spec.title or f"Regression models of {response}",
        {key: data for key, data in sections.items() if data},
        author=spec.author or "",
        course=spec.course or "",
        date=spec.date or "",
        paper=spec.report.paper,
        logo=as_logo(author_texts.logo(study)),
        level=formatting.level(spec.level),
        **more,
    )


def _paper_tables(result: StudyResult) -> Data | None:
    if not any(table for _, table in result.study.spec.report.tables):
        return None
    from regpipe.report.paper.section import section

    return section(result)


def _author_text(key: str, result: StudyResult) -> Data | None:
    text = author_texts.rendered(result.study, "report", "text", key)
    return {"text": text} if text else None
