"""The chosen model's reading, worked out once for all the sections that use it."""

from weakref import WeakKeyDictionary

from regpipe.inference.effects.reading import Reading, read_fit
from regpipe.result import StudyResult

_READINGS = WeakKeyDictionary[StudyResult, Reading]()


def described(result: StudyResult) -> list[str]:
    """List the columns that the author gave a label or a unit, and so thinks in terms of."""
    return [name for name, spec in result.study.spec.columns.items() if spec.label or spec.unit]


def reading_of(result: StudyResult) -> Reading | None:
    chosen = result.chosen
    if chosen is None or chosen.errors is None:
        return None
    if result not in _READINGS:
        kind = result.study.spec.standard_errors
        _READINGS[result] = read_fit(
            chosen.errors, result.dataset, result.factors, described(result), kind
        )
    return _READINGS[result]
