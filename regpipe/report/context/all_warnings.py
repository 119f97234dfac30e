"""The study's warnings in order of gravity, for the first page and their own appendix."""

from regpipe.errors import GRAVE, StudyWarning
from regpipe.report.content import Data
from regpipe.report.context.checks import verdict as check_verdict
from regpipe.report.naming import inline
from regpipe.result import StudyResult
from regpipe.text import Text

SHOWN = 4  # Warnings on the first page. Any more go in an appendix.


def section(result: StudyResult, answered: bool) -> Data | None:
    """List every warning, unless the first page is there and has room for them."""
    if len(result.warnings) <= (SHOWN if answered else 0):
        return None
    if answered and result.study.spec.report.brief:
        return None
    return {"texts": [styled(result, warning.text) for warning in by_gravity(result)]}


def by_gravity(result: StudyResult) -> list[StudyWarning]:
    """Put first what bears on the chosen model, and last what is about other candidates."""
    others = {model.name for model in result.models if model is not result.chosen}
    return sorted(result.warnings, key=lambda c: (c.kind not in GRAVE, c.subject in others))


def styled(result: StudyResult, text: str) -> Text | Data:
    """Return a warning's text or, if it quotes a check, what renders that check's blocks."""
    for check in result.assumptions:
        if text == check.warning().text:
            return check_verdict(check)
        if text == f"{check.title}: {check.reason}":
            return {**check_verdict(check), "remedy": None}
    return inline(text)
