"""The sentences on a penalised fit's effects."""

from regpipe import formatting
from regpipe.inference.shrunken_effects import Change, ShrunkenEffect
from regpipe.report.naming import measured
from regpipe.report.phrases.phrasing import Phrasing, difference_unit
from regpipe.text import Span, Text, series

MOST_CHANGES = 4
TIMES = 2  # From this ratio on, a multiple reads better than a percentage.


def sentence(phrasing: Phrasing, effect: ShrunkenEffect, changes: tuple[Change, ...] = ()) -> Text:
    """Write "Price: mean Sales is 5.3 lower at 150 than at 87.", for these changes or for all."""
    every, predictor = changes or effect.changes, effect.predictor
    largest = sorted(every, key=lambda c: -abs(c.estimate - effect.scale.is_ratio))[:MOST_CHANGES]
    word = "for" if predictor.column.kind == "factor" else "at"
    parts = [
        f"{_amount(phrasing, effect, change.estimate)} {word} "
        f"{phrasing.quoted(predictor, change.end)} "
        f"{'as' if effect.scale.is_ratio and change.estimate >= TIMES else 'than'} {word} "
        f"{phrasing.quoted(predictor, change.start)}"
        for change in every
        if change in largest
    ]
    held = ", with the other predictors at typical values" if effect.is_conditional else ""
    rest = formatting.counted(len(every) - len(parts), "other level")
    end = f". It has effects for {rest} too." if len(every) > len(parts) else "."
    first, typical = next(change for change in every if change in largest), ""
    if effect.scale.is_ratio:
        typical = phrasing.typical_case(first.before, first.after, place=0 if parts[1:] else None)
    return (
        Span("strong", phrasing.label(predictor)),
        ": ",
        phrasing.subject_is(effect.scale),
        series(parts),
        held,
        end,
        typical,
    )


def _amount(phrasing: Phrasing, effect: ShrunkenEffect, estimate: float) -> str:
    change, size = estimate - effect.scale.is_ratio, formatting.number
    way = "higher" if change > 0 else "lower"
    if effect.scale.is_ratio:
        percent = f"{size(100 * abs(change), 2)}%" if change > -0.99 else "over 99%"
        return f"{size(estimate, 2)} times as high" if estimate >= TIMES else f"{percent} {way}"
    if phrasing.event:
        return f"{size(100 * abs(change), 2)} percentage points {way}"
    return f"{measured(size(abs(change), 2), difference_unit(phrasing.unit))} {way}"
