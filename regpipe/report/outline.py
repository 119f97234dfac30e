"""The report's sections, in order."""

from collections.abc import Callable

from regpipe.report.kit.document import Report, Section
from regpipe.result import StudyResult
from regpipe.study.reporting import SectionKey

# A builder returns None when its section has nothing to say.
BUILDERS: dict[SectionKey, Callable[[StudyResult], Section | None]] = {}


def report(result: StudyResult, changes: Section | None = None) -> Report:
    """`changes` is the one section that depends on history, so it is built elsewhere."""
    spec = result.study.spec
    builders = BUILDERS | {"changes": lambda _: changes}
    sections = (builders[key](result) for key in builders)
    return Report(
        title=spec.title or f"Regression models of {result.plan.target.label}",
        sections=[section for section in sections if section],
        author=spec.author or "",
        course=spec.course or "",
        date=spec.date or "",
        paper=spec.report.paper,
    )
