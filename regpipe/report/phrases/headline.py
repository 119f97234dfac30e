"""What the chosen model says, in a few short sentences for the first page."""

from typing import TYPE_CHECKING

import numpy as np

from regpipe import formatting
from regpipe.frozen import frozen
from regpipe.inference.effects.comparisons import Comparison, Effect
from regpipe.inference.effects.surface import Surface
from regpipe.models import OrderedLevels
from regpipe.report import naming
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing, quote
from regpipe.result import StudyResult
from regpipe.table import Array
from regpipe.text import Span, Text, em, plain

if TYPE_CHECKING:
    from regpipe.inference.questions.focus import Estimate

MOST_FINDINGS = 3
ENOUGH = 480  # Characters. Interactions make long sentences, and three would bury the figure.
_NO_AND_YES = {("no", "yes"), ("false", "true"), ("n", "y"), ("absent", "present")}


@frozen
class Headline:
    sentences: list[Text]
    effects: list[Effect]  # Those that the sentences quote.
    more_predictors: int | None = None  # None where no other predictor is held fixed.
    surface: Surface | None = None  # Of the effects, if they are a focus's and not the summary's.


def headline(result: StudyResult, *, lay: bool = False) -> Headline:
    """Return the focus, or up to three findings, the clear and large first. `lay` names no CI."""
    summary = result.effects
    if summary is None:
        return Headline([], [])
    phrasing = Phrasing(result, summary.surface.fit, lay)
    if focus := [f.adjusted for f in result.focus if f.adjusted and f.adjusted.effect.known]:
        said = [of_focus(result, estimate, lay) for estimate in focus]
        effects = [estimate.effect for estimate in focus[:MOST_FINDINGS]]
        is_adjusted = any(found.adjusted_for for found in result.focus)
        more = sum(p.in_terms for p in focus[0].surface.predictors) - len(focus)
        return Headline(said, effects, more if is_adjusted else None, focus[0].surface)
    if not summary.effects:
        return Headline([sentences.constant(phrasing, summary)], [])
    effects = sorted((e for e in summary.effects if e.known), key=lambda e: not e.is_clear)
    if summary.survivors and not (effects := [effect for effect in effects if effect.is_clear]):
        return Headline([], [])
    if not effects:
        return Headline([sentences.describe(phrasing, summary, summary.effects[0])], [])
    turned = [
        sentences.reversal(phrasing, found, brief=True)
        for found in summary.reversals[:1]
        if found.effect in effects
    ]
    if turned:
        effects.sort(key=lambda effect: effect is not summary.reversals[0].effect)
    found: list[Text] = []
    for effect in effects[: MOST_FINDINGS - len(turned)]:
        if len(plain(tuple(found))) < ENOUGH:
            found.append(finding(phrasing, summary.surface, effect))
    quoted = effects[: len(found)]
    found[1:1] = turned
    several = len(summary.surface.predictors) > 1
    return Headline(found, quoted, len(summary.importances) - len(quoted) if several else None)


def of_focus(result: StudyResult, estimate: "Estimate", lay: bool = False) -> Text:
    return finding(Phrasing(result, estimate.surface.fit, lay), estimate.surface, estimate.effect)


def finding(phrasing: Phrasing, surface: Surface, effect: Effect) -> Text:
    """Write "Temperature: Ozone averages 4.4% higher for each extra °F (95% CI …), about …"."""
    quoted, several = sentences.quoted_comparisons(effect), sentences.is_several(effect)
    items: list[Text] = []
    for place, found in enumerate(quoted):
        size, interval = _size_and_interval(phrasing, effect, found)
        step = "" if place else _step(phrasing, effect)
        where = sentences.place(phrasing, effect, found, several, named=not place)
        # After a condition, the interval would seem to be that of the condition's value.
        items.append((size, interval, step, where) if where else (size, step, interval))
    verb = _subject_and_verb(phrasing, effect)
    if len(items) == 1:
        body: Text = verb, items[0]
    elif sentences.is_too_many(effect):
        body = verb, "from ", items[0], " to ", items[1]
    else:
        body = verb, tuple((item, ", ") for item in items[:-1]), "and ", items[-1]
    return (
        (Span("strong", phrasing.label(effect.predictor)), _contrast(phrasing, effect), ": "),
        (body, sentences.qualifiers(phrasing, effect, quoted, alone=True), "."),
        _typical_case(phrasing, surface, effect, quoted),
    )


def _contrast(phrasing: Phrasing, effect: Effect) -> str:
    """Name the values compared, unless they are any two a step apart, or just no and yes."""
    if effect.step is not None:
        return ""
    found, predictor = effect.known[0], effect.predictor
    start, end = (phrasing.quoted(predictor, value) for value in (found.start, found.end))
    if sentences.is_several(effect):
        return f", compared with {start}"
    is_plain = (start.strip("“”").lower(), end.strip("“”").lower()) in _NO_AND_YES
    return "" if is_plain else f", {end} compared with {start}"


def _subject_and_verb(phrasing: Phrasing, effect: Effect) -> Text:
    if phrasing.subject(effect.scale) == ("mean ", em(phrasing.response)):
        return em(phrasing.response), " averages "
    if phrasing.subject(effect.scale) == ("fitted ", em(phrasing.response)):
        return em(phrasing.response), " is "
    return phrasing.subject_is(effect.scale)


def _step(phrasing: Phrasing, effect: Effect) -> str:
    if effect.step is None:
        return ""
    step = phrasing.step(effect)
    if effect.form == "log":
        if "%" in naming.unit(phrasing.result, effect.predictor.name):  # "10%" could mean points.
            return f" for each rise by a factor of {effect.step}"
        return f" for each {step} increase"
    step = step.replace(f"1{formatting.SPACE}", "", 1) if _is_one_word(step) else step
    if effect.predictor.column.kind == "date":
        return f" for each {step} later"
    return f" for each extra {step}"


def _is_one_word(step: str) -> bool:
    """Tell whether a step is one of a unit that can stand alone, unlike "1 ($1000s)"."""
    return step.startswith(f"1{formatting.SPACE}") and not step[2:].startswith("(")


def _size_and_interval(phrasing: Phrasing, effect: Effect, found: Comparison) -> tuple[str, str]:
    """Split `Phrasing.amount`, and give a large ratio once, in as few digits as it merits."""
    if effect.scale.is_ratio and found.estimate >= 2 and _is_bounded(found):
        values = (found.estimate, found.low, found.high)
        rough = found.high > 1.5 * found.low and not 0.95 <= found.low < 1.05
        if rough:
            estimate, low, high = (formatting.number(value, 2) for value in values)
            doubt = "" if effect.is_significant(found) else ", so possibly no difference"
            name = phrasing.interval_name(found.adjusted)
            return f"{estimate} times as high", f" ({name} {low} to {high}{doubt})"
    size, bracket, interval = phrasing.amount(effect.scale, found, named=False).partition(" (")
    return size, bracket + interval


def _is_bounded(found: Comparison) -> bool:
    return found.low > 0 and found.high < np.inf


def _typical_case(
    phrasing: Phrasing, surface: Surface, effect: Effect, quoted: list[Comparison]
) -> str:
    """Put a comparison in the response's own units, if it is a ratio or a prediction.

    It is the first whose interval excludes no difference, or else the first.
    """
    found = next(filter(effect.is_significant, quoted), quoted[0])
    if effect.scale.kind == "difference" or (effect.scale.is_ratio and not _is_bounded(found)):
        return ""
    before, after, levels = found.before, found.after, ""
    if effect.scale.is_ratio:
        surface, values = surface.trend(), {effect.predictor: found.start}
        values |= {} if found.at is None else {effect.moderators[0]: found.at}
        rows, centre, _ = surface.predicted(surface.typical.at(values))
        before = float(centre[0])
        if isinstance(surface.fit, OrderedLevels):
            before, levels = _upper_levels(surface.fit, rows @ surface.estimates)
        after = before * found.estimate
    if effect.scale.kind == "odds":
        after = after / (1 - before + after) if phrasing.event or levels else np.nan
    is_small = effect.scale.kind == "ratio" and found.estimate < 2
    place = quoted.index(found) if quoted[1:] else None
    return phrasing.typical_case(before, after, place=place, as_change=is_small, levels=levels)


def _upper_levels(fit: OrderedLevels, eta: Array) -> tuple[float, str]:
    """Return the chance of the upper levels, and their name, where it is nearest to a half."""
    above = 1 - fit.probabilities(eta)[0].cumsum()[:-1]
    cut = int(np.abs(above - 0.5).argmin())
    name = quote(fit.labels[cut + 1])
    return float(above[cut]), name if cut == len(above) - 1 else f"{name} or higher"
