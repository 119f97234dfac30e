"""What the chosen model says, in a few sentences for the first page."""

from regpipe import numbers
from regpipe.report.kit.text import Text, see
from regpipe.report.meaning import sentences
from regpipe.report.meaning.reading import reading_of
from regpipe.report.meaning.words import Words
from regpipe.result import StudyResult

MOST_FINDINGS = 3


def headline(result: StudyResult) -> list[Text]:
    """Give up to three findings, the clear and large ones first, and then how to read them."""
    reading = reading_of(result)
    if reading is None:
        return []
    words = Words(result, reading.surface.fit)
    if not reading.effects:
        return [sentences.constant(words, reading)]
    effects = sorted((e for e in reading.effects if e.known), key=lambda e: not e.is_clear)
    if not effects:
        return [sentences.describe(words, reading, reading.effects[0])]
    turned = [sentences.reversal(words, found, brief=True) for found in reading.reversals[:1]]
    if turned:
        effects.sort(key=lambda effect: effect is not reading.reversals[0].effect)
    quoted = effects[: MOST_FINDINGS - len(turned)]
    found = [sentences.compare(words, effect, alone=True) for effect in quoted]
    found[1:1] = turned
    if len(reading.surface.predictors) > 1:
        rest = len(reading.importances) - len(quoted)
        more = f" The model has {numbers.counted(rest, 'more predictor')}" if rest else ""
        caveat = "These are associations, each holding the other predictors fixed"
        found.append((caveat, "." * bool(more), more, see("meaning"), "."))
    return found
