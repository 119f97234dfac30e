"""What the chosen model says, in a few sentences for the first page."""

from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import StudyResult
from regpipe.text import Text

MOST_FINDINGS = 3


def headline(result: StudyResult) -> tuple[list[Text], int | None]:
    """Return up to three findings, the clear and large first, and the count of other predictors.

    The count is None where the findings hold no other predictor fixed.
    """
    summary = result.effects
    if summary is None:
        return [], None
    phrasing = Phrasing(result, summary.surface.fit)
    if not summary.effects:
        return [sentences.constant(phrasing, summary)], None
    effects = sorted((e for e in summary.effects if e.known), key=lambda e: not e.is_clear)
    if summary.survivors and not (effects := [effect for effect in effects if effect.is_clear]):
        return [], None
    if not effects:
        return [sentences.describe(phrasing, summary, summary.effects[0])], None
    turned = [
        sentences.reversal(phrasing, found, brief=True)
        for found in summary.reversals[:1]
        if found.effect in effects
    ]
    if turned:
        effects.sort(key=lambda effect: effect is not summary.reversals[0].effect)
    quoted = effects[: MOST_FINDINGS - len(turned)]
    found = [sentences.compare(phrasing, effect, alone=True) for effect in quoted]
    found[1:1] = turned
    several = len(summary.surface.predictors) > 1
    return found, len(summary.importances) - len(quoted) if several else None
