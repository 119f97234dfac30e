"""Sentences that compare rows. They say what goes with what, and never what causes what."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe import formatting
from regpipe.formatting import SPACE
from regpipe.inference.effects.comparisons import Comparison, Effect
from regpipe.inference.effects.group_lines import Feature
from regpipe.inference.effects.predictors import ROWS, Predictor
from regpipe.inference.effects.simpson import Reversal
from regpipe.inference.effects.summary import EffectSummary
from regpipe.report import naming
from regpipe.report.phrases.phrasing import Phrasing, spaced
from regpipe.text import Text, em, see, series

MOST_QUOTED = 3  # More comparisons than this go in a table, and the sentence gives the extremes.


def is_several(effect: Effect) -> bool:
    """Tell whether several values are each compared with one baseline."""
    return len({found.end for found in effect.comparisons}) > 1


def is_too_many(effect: Effect) -> bool:
    return len(effect.comparisons) > MOST_QUOTED


def _is_graded(effect: Effect) -> bool:
    return bool(effect.moderators) and not effect.moderators[0].is_categorical


def needs_table(effect: Effect) -> bool:
    return bool(effect.known) and (is_too_many(effect) or _is_graded(effect))


def describe(phrasing: Phrasing, summary: EffectSummary, effect: Effect) -> Text:
    """Say all that the section says about one predictor."""
    if not effect.known:
        return (
            ("There is no estimate for ", phrasing.name(effect.predictor), ": "),
            "the data cannot show what goes with a difference in it alone.",
        )
    missing = len(effect.comparisons) - len(effect.known)
    others = formatting.counted(missing, "other comparison")
    return spaced(
        [
            _course(phrasing, effect),
            compare(phrasing, effect),
            _elasticity(phrasing, effect),
            f"The data allow no estimate for {others}." if missing else "",
            _dependence(phrasing, effect),
            _regrouped(phrasing, summary, effect),
        ]
    )


def compare(
    phrasing: Phrasing, effect: Effect, alone: bool = False, whole: Effect | None = None
) -> Text:
    """Give an effect in one sentence. One that stands `alone` has no paragraph to lean on."""
    found, moderators, several = quoted_comparisons(effect), effect.moderators, is_several(effect)
    items: list[Text] = [
        (_amount(phrasing, effect, c), place(phrasing, effect, c, several, named=not i))
        for i, c in enumerate(found)
    ]
    if len(items) == 2 and (moderators or several):
        items[0] = (items[0], ",")  # Or "when x is 4 and 5% higher" would run together.
    body = phrasing.subject_is(effect.scale), series(items)
    if is_too_many(effect) and len(found) > 1:
        body = (
            phrasing.subject_is(effect.scale, "ranges", "range"),
            ("from ", items[0], " to ", items[1]),
        )
    opening = _opening(phrasing, effect, found[0], several)
    table = see("comparisons") if needs_table(effect) and not alone else ""
    return opening, ", ", body, qualifiers(phrasing, whole or effect, found, alone), table, "."


def quoted_comparisons(effect: Effect) -> list[Comparison]:
    """Return the comparisons that a sentence gives: all, or the extremes of many."""
    found = effect.known
    if is_too_many(effect):
        found = sorted(effect.tested, key=lambda c: c.estimate)
    return found[:1] + found[1:][-1:] if needs_table(effect) else found


def qualifiers(
    phrasing: Phrasing, effect: Effect, quoted: Sequence[Comparison], alone: bool
) -> Text:
    """End a sentence with what is held fixed, and with any doubt about the `quoted` comparisons."""
    moderators = effect.moderators
    held: Text = ""
    if moderators[1:]:
        others = series([phrasing.name(m) for m in moderators[1:]], 3)
        held = (", at ", "typical values" if moderators[2:] else "a typical value", " of ", others)
    if alone and effect.scale.kind == "predicted" and len(phrasing.fit.model.design.inputs) > 1:
        held = ", at typical values of any other predictors"
    apart: Text = ""
    if effect.apart:
        apart = (
            "; this extrapolates, as the levels have different ranges of ",
            phrasing.name(effect.apart),
        )
    if effect.period:
        held = (", at the same point in the seasonal cycle", held)
    return held, apart, _doubt(effect, quoted)


def _doubt(effect: Effect, quoted: Sequence[Comparison]) -> str:
    """Take back an interval that excludes no difference, where it is no finding."""
    if all(effect.is_finding(c) for c in quoted if effect.is_significant(c)):
        return ""
    if not effect.survives:
        return "; but the search alone could have made this appear"
    return f"; but among {len(effect.tested):,} comparisons this could be chance"


def one_comparison(phrasing: Phrasing, effect: Effect, found: Comparison) -> Text:
    """Give one of an effect's comparisons in a sentence of its own."""
    return compare(phrasing, replace(effect, comparisons=(found,)), alone=True, whole=effect)


def _opening(phrasing: Phrasing, effect: Effect, found: Comparison, several: bool) -> Text:
    predictor, name = effect.predictor, phrasing.name(effect.predictor)
    if effect.form == "log" and effect.step and "%" in naming.unit(phrasing.result, predictor.name):
        return "Where ", name, f" is {effect.step} times as high"  # "10% higher" could mean points.
    if effect.step is not None:
        way = "later" if predictor.column.kind == "date" else "higher"
        return "Where ", name, f" is {phrasing.step(effect)} {way}"
    start = phrasing.quoted(predictor, found.start)
    if several:
        return "Compared with rows where ", name, f" is {start}"
    return "Where ", name, f" is {phrasing.quoted(predictor, found.end)} rather than {start}"


def _amount(phrasing: Phrasing, effect: Effect, found: Comparison) -> str:
    amount = phrasing.amount(effect.scale, found)
    if effect.scale.kind != "predicted" or len(effect.comparisons) > 1:
        return amount
    return f"{amount}: {' against '.join(phrasing.levels(found.after, found.before))}"


def place(
    phrasing: Phrasing, effect: Effect, found: Comparison, several: bool, named: bool
) -> Text:
    """Say which comparison this is: " at 20 mph", or " when Wind is 5 mph"."""
    predictor, which = effect.predictor, ""
    if several:
        which = f" {_preposition(predictor)} {phrasing.quoted(predictor, found.end)}"
    if found.at is None:
        return which
    moderator = effect.moderators[0]
    name = phrasing.name(moderator) if named or several else "it"
    return which, " when ", name, f" is {phrasing.quoted(moderator, found.at)}"


def _preposition(predictor: Predictor) -> str:
    return "for" if predictor.is_categorical else "at"


def _course(phrasing: Phrasing, effect: Effect) -> Text:
    if effect.form != "curved":
        return ""
    opening, course = ("No single slope describes ", phrasing.name(effect.predictor)), effect.shape
    if course is None:
        return opening, "."
    first, then = ("rises", "falls") if course.rises else ("falls", "rises")
    if not course.turns:
        shape = f"{first} over the range of the data"
    elif len(course.turns) == 1:
        turn = phrasing.value(effect.predictor, course.turns[0])
        shape = f"{first} until about {turn} and then {then}"
    else:
        shape = f"changes direction {'twice' if len(course.turns) == 2 else 'several times'}"
    return opening, f": the fitted {'trend' if effect.period else 'curve'} {shape}."


def _elasticity(phrasing: Phrasing, effect: Effect) -> Text:
    if effect.form != "log" or effect.scale.kind != "ratio" or effect.moderators or not effect.step:
        return ""
    (found,) = effect.known
    value, low, high = np.log([found.estimate, found.low, found.high]) / np.log(effect.step)
    interval, named = formatting.interval(low, high), phrasing.interval_name(found.adjusted)
    return f"That is an elasticity of {formatting.number(value)} ({named} {interval})."


def _dependence(phrasing: Phrasing, effect: Effect) -> Text:
    p = effect.interaction_p
    if np.isnan(p):
        return ""
    what = "slope" if effect.form in ("linear", "log") else "contrast"
    if effect.scale.kind == "predicted" and phrasing.eta_scale:
        what += f", on the {phrasing.eta_scale},"
    count = len(effect.moderators)  # The strongest of many would often look clear by chance.
    is_clear = p * count < 1 - phrasing.fit.model.level and effect.interaction_survives
    verdict = "The data show" if is_clear else "The data do not clearly show"
    moderator = (
        phrasing.name(effect.moderators[0]),
        f", the strongest of its {count} interactions" if count > 1 else "",
    )
    test = "" if phrasing.fit.residual_type == "raw" else "Wald "
    return (
        f"{verdict} that this {what} varies with ",
        moderator,
        f" ({test}{formatting.p_clause(p)}).",
    )


def feature(phrasing: Phrasing, part: Feature) -> Text:
    name = phrasing.name(part.predictor)
    if part.level is not None:
        return "[", name, f" is {phrasing.value(part.predictor, part.level)}]"
    return ("log(", name, ")") if part.logged else name


def _regrouped(phrasing: Phrasing, summary: EffectSummary, effect: Effect) -> Text:
    """Write "the slope of temp is 0.47 − 0.10 × wind", where a moderator is numeric."""
    parts = summary.slopes.get(effect)
    if not parts or all(moderator.is_categorical for moderator in effect.moderators):
        return ""
    formula: Text = tuple(
        (
            " " if i else "",
            signed_term(weight, not i),
            *((" × ", feature(phrasing, f)) for f in features),
        )
        for i, (weight, features) in enumerate(parts)
    )
    opening = f"On the {phrasing.eta_scale}, the" if phrasing.eta_scale else "The"
    slope = feature(phrasing, Feature(effect.predictor, effect.form == "log"))
    centred = phrasing.result.dataset.centring
    moved = any(p.name in centred for p in (effect.predictor, *effect.moderators))
    return f"{opening} slope of ", slope, " is ", formula, ", in original units." if moved else "."


def signed_term(value: float, first: bool, digits: int = 3) -> str:
    """Write a coefficient as it stands in a sum: "−0.47" at the start, and "− 0.47" after."""
    if first:
        return formatting.number(value, digits)
    return f"{formatting.MINUS if value < 0 else '+'}{SPACE}{formatting.number(abs(value), digits)}"


def reversal(phrasing: Phrasing, found: Reversal, brief: bool = False) -> Text:
    effect, group = found.effect, em(naming.label(phrasing.result, found.group))
    within, pooled = ("positive", "negative") if found.rises_within else ("negative", "positive")
    aside = "" if found.in_model else " as it is in this model,"
    sentence: Text = (
        ("The slope of ", phrasing.name(effect.predictor), f" is {pooled} when ", group),
        (f" is ignored,{aside} but {within} among rows with the same ", group, "."),
    )
    if brief or not (found.pooled and found.within):
        return sentence
    is_sampled = phrasing.result.dataset.sample.rows > ROWS
    return (
        (sentence, " ", _opening(phrasing, effect, found.pooled, False), ", "),
        (phrasing.subject_is(effect.scale), phrasing.amount(effect.scale, found.pooled)),
        f" across the groups, and {phrasing.amount(effect.scale, found.within)} with one slope",
        " fitted within them.",
        f" These fits use a sample of {ROWS:,} rows." if is_sampled else "",
    )


def constant(phrasing: Phrasing, summary: EffectSummary) -> Text:
    """Describe a model that has no predictors in its terms."""
    surface = summary.surface
    found = surface.bands([{}])[0]
    fit, low, high = phrasing.levels(found.fit[0], found.ci_low[0], found.ci_high[0])
    interval = f" ({phrasing.interval_name()} {low} to {high})" if surface.fit.rank else ""
    anywhere = " in a typical group" if surface.fit.model.design.groupings else " in every row"
    where = (" where ", held(phrasing, surface.predictors)) if surface.predictors else anywhere
    return "The model has no predictors: ", phrasing.subject(), f" is {fit}{interval}", where, "."


def held(phrasing: Phrasing, predictors: Sequence[Predictor]) -> Text:
    """Write "Wind is 9.7 mph and Smoker is no"."""
    return series(
        [(phrasing.name(p), f" is {phrasing.quoted(p, p.typical)}") for p in predictors], 12
    )
