"""What the chosen model says, in a few sentences for the first page."""

from regpipe import formatting
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import StudyResult
from regpipe.text import Text, see

MOST_FINDINGS = 3


def headline(result: StudyResult) -> list[Text]:
    """Give up to three findings, the clear and large ones first, and then how to read them."""
    summary = result.effects
    if summary is None:
        return []
    phrasing = Phrasing(result, summary.surface.fit)
    if not summary.effects:
        return [sentences.constant(phrasing, summary)]
    effects = sorted((e for e in summary.effects if e.known), key=lambda e: not e.is_clear)
    if not effects:
        return [sentences.describe(phrasing, summary, summary.effects[0])]
    turned = [sentences.reversal(phrasing, found, brief=True) for found in summary.reversals[:1]]
    if turned:
        effects.sort(key=lambda effect: effect is not summary.reversals[0].effect)
    quoted = effects[: MOST_FINDINGS - len(turned)]
    found = [sentences.compare(phrasing, effect, alone=True) for effect in quoted]
    found[1:1] = turned
    if len(summary.surface.predictors) > 1:
        rest = len(summary.importances) - len(quoted)
        more = f" The model has {formatting.counted(rest, 'more predictor')}" if rest else ""
        caveat = "These are associations, each holding the other predictors fixed"
        found.append((caveat, "." * bool(more), more, see("meaning"), "."))
    return found
