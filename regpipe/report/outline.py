"""The report's sections, in order."""

from collections.abc import Callable

from regpipe.report.content import Report, Section
from regpipe.report.naming import label
from regpipe.report.sections import (
    answer,
    author_text,
    candidates,
    checks,
    data,
    meaning,
    methods,
    model,
    predictions,
    provenance,
    ranking,
    search,
)
from regpipe.result import StudyResult
from regpipe.study.report_keys import SectionKey


def report(result: StudyResult, changes: Section | None = None) -> Report:
    """`changes` is the one section that depends on history, so it is built elsewhere."""
    # A builder returns None when its section has nothing to say.
    builders: dict[SectionKey, Callable[[StudyResult], Section | None]] = {
        "answer": answer.section,
        "changes": lambda _: changes,
        "introduction": author_text.introduction,
        "data": data.section,
        "ranking": ranking.section,
        "search": search.section,
        "model": model.section,
        "meaning": meaning.section,
        "checks": checks.section,
        "predictions": predictions.section,
        "discussion": author_text.discussion,
        "candidates": candidates.section,
        "methods": methods.section,
        "provenance": provenance.section,
    }
    spec = result.study.spec
    keys = dict.fromkeys(builders if spec.report.sections is None else spec.report.sections)
    sections = [builders[key](result) for key in keys]
    sections.append(answer.all_warnings(result, "answer" in keys))  # These cannot be left out.
    return Report(
        title=spec.title or f"Regression models of {label(result, result.plan.target.label)}",
        sections=[section for section in sections if section],
        author=spec.author or "",
        course=spec.course or "",
        date=spec.date or "",
        paper=spec.report.paper,
    )
