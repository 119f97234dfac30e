"""The chosen model's reading, worked out once for all the sections that use it."""

from weakref import WeakKeyDictionary

from regpipe.inference.effects.summary import EffectSummary, summarise_effects
from regpipe.result import StudyResult

_READINGS = WeakKeyDictionary[StudyResult, EffectSummary]()


def described(result: StudyResult) -> list[str]:
    """List the columns that the author gave a label or a unit, and so thinks in terms of."""
    return [name for name, spec in result.study.spec.columns.items() if spec.label or spec.unit]


def reading_of(result: StudyResult) -> EffectSummary | None:
    chosen = result.chosen
    if chosen is None or chosen.errors is None:
        return None
    if result not in _READINGS:
        kind = result.study.spec.standard_errors
        _READINGS[result] = summarise_effects(
            chosen.errors, result.dataset, result.qr, described(result), kind
        )
    return _READINGS[result]
