"""Sentences that compare rows. They say what goes with what, and never what causes what."""

from collections.abc import Sequence

import numpy as np

from regpipe import numbers
from regpipe.inference.effects.comparisons import Comparison, Effect
from regpipe.inference.effects.lines import Feature
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.reading import Reading
from regpipe.inference.effects.reversal import Reversal
from regpipe.report import naming
from regpipe.report.kit.text import Text, em, see
from regpipe.report.meaning.words import CONFIDENCE, SPACE, Words, series

MOST_QUOTED = 4  # More comparisons than this go in a table, and the sentence gives the extremes.


def needs_table(effect: Effect) -> bool:
    crossed = effect.moderators and len({c.end for c in effect.comparisons}) > 1
    return bool(effect.known) and (len(effect.comparisons) > MOST_QUOTED or bool(crossed))


def describe(words: Words, reading: Reading, effect: Effect) -> Text:
    """Say all that the section says about one predictor."""
    name = words.name(effect.predictor)
    if not effect.known:
        return (
            "The data cannot tell a difference in ",
            name,
            " from differences in the other terms, so there is no estimate for it.",
        )
    parts = [
        _course(words, effect),
        compare(words, effect),
        _elasticity(effect),
        _dependence(words, effect),
        _regrouped(words, reading, effect),
    ]
    if missing := len(effect.comparisons) - len(effect.known):
        parts.append(
            f"The data allow no estimate for {numbers.counted(missing, 'other comparison')}."
        )
    return tuple((" " * bool(i), part) for i, part in enumerate(filter(None, parts)))


def compare(words: Words, effect: Effect, brief: bool = False) -> Text:
    """Give an effect in one sentence. A `brief` one leaves out a moderator's middle value."""
    found, moderators = effect.known, effect.moderators
    if needs_table(effect):
        found = sorted(found, key=lambda c: c.estimate)
        found = found[:1] + found[1:][-1:]
    elif brief and moderators and not moderators[0].is_categorical:
        found = found[:1] + found[1:][-1:]
    several = len({c.end for c in effect.comparisons}) > 1
    items = [
        (_amount(words, effect, c), _place(words, effect, c, several, named=not i))
        for i, c in enumerate(found)
    ]
    body = series(items)
    if needs_table(effect) and len(found) > 1:
        body = ("between ", items[0], ", and ", items[1])
    held: Text = ""
    if moderators[1:]:
        others = series([words.name(m) for m in moderators[1:]], 3)
        held = (", at ", "typical values" if moderators[2:] else "a typical value", " of ", others)
    elif brief and effect.scale.kind == "predicted" and len(words.fit.model.design.inputs) > 1:
        held = ", at typical values of any other predictors"
    opening = _opening(words, effect, found[0], several)
    table = see("comparisons") if needs_table(effect) else ""
    return opening, ", ", words.subject_is(effect.scale), body, held, table, "."


def _opening(words: Words, effect: Effect, found: Comparison, several: bool) -> Text:
    predictor, name = effect.predictor, words.name(effect.predictor)
    if effect.step is not None:
        way = "later" if predictor.column.kind == "date" else "higher"
        return "Where ", name, f" is {words.step(effect)} {way}"
    start = words.value(predictor, found.start)
    if several:
        return "Compared with where ", name, f" is {start}"
    return "Where ", name, f" is {words.value(predictor, found.end)} rather than {start}"


def _amount(words: Words, effect: Effect, found: Comparison) -> str:
    amount = words.amount(effect.scale, found)
    if effect.scale.kind != "predicted" or len(effect.comparisons) > 1:
        return amount
    return f"{amount}: {words.level(found.after)} against {words.level(found.before)}"


def _place(words: Words, effect: Effect, found: Comparison, several: bool, named: bool) -> Text:
    """Say which comparison this is: " at 20 mph", or " when Wind is 5 mph"."""
    predictor, which = effect.predictor, ""
    if several:
        which = f" {_preposition(predictor)} {words.value(predictor, found.end)}"
    if found.at is None:
        return which
    moderator = effect.moderators[0]
    name = words.name(moderator) if named or several else "it"
    return which, " when ", name, f" is {words.value(moderator, found.at)}"


def _preposition(predictor: Predictor) -> str:
    return "for" if predictor.is_categorical else "at"


def _course(words: Words, effect: Effect) -> Text:
    if effect.form != "curved":
        return ""
    name, turns = words.name(effect.predictor), effect.turns
    if effect.rises is None:
        return name, " has no single slope."
    first, then = ("rises", "falls") if effect.rises else ("falls", "rises")
    if not turns:
        course = f"never {then} within the data"
    elif len(turns) == 1:
        course = f"{first} until about {words.value(effect.predictor, turns[0])} and then {then}"
    else:
        course = f"changes direction {len(turns)} times"
    return name, f" has no single slope: the fitted curve {course}."


def _elasticity(effect: Effect) -> Text:
    if effect.form != "log" or effect.scale.kind != "ratio" or effect.moderators or not effect.step:
        return ""
    (found,) = effect.known
    value, low, high = np.log([found.estimate, found.low, found.high]) / np.log(effect.step)
    interval = numbers.interval(low, high)
    return f"That is an elasticity of {numbers.number(value)} ({CONFIDENCE} CI {interval})."


def _dependence(words: Words, effect: Effect) -> Text:
    p = effect.interaction_p
    if np.isnan(p):
        return ""
    what = "slope" if effect.form in ("linear", "log") else "contrast"
    if effect.scale.kind == "predicted" and words.eta_scale:
        what += f", on the {words.eta_scale},"
    verdict = "The data show" if p < 0.05 else "The data do not clearly show"
    moderator = words.name(effect.moderators[0])
    return f"{verdict} that this {what} varies with ", moderator, f" ({numbers.p_clause(p)})."


def feature(words: Words, part: Feature) -> Text:
    name = words.name(part.predictor)
    if part.level is not None:
        return "[", name, f" is {words.value(part.predictor, part.level)}]"
    return ("log(", name, ")") if part.logged else name


def _regrouped(words: Words, reading: Reading, effect: Effect) -> Text:
    """Write "the slope of temp is 0.47 − 0.10 × wind", where a moderator is numeric."""
    parts = reading.slopes.get(effect)
    if not parts or all(moderator.is_categorical for moderator in effect.moderators):
        return ""
    terms = [
        (" " * bool(i), signed_term(weight, not i), [(" × ", feature(words, f)) for f in features])
        for i, (weight, features) in enumerate(parts)
    ]
    formula = tuple((space, number, *factors) for space, number, factors in terms)
    opening = f"On the {words.eta_scale}, the" if words.eta_scale else "The"
    slope = feature(words, Feature(effect.predictor, effect.form == "log"))
    moved = {p.name for p in (effect.predictor, *effect.moderators)} & {
        *words.result.dataset.centring
    }
    return f"{opening} slope of ", slope, " is ", formula, ", in original units." if moved else "."


def signed_term(value: float, first: bool, digits: int = 3) -> str:
    """Write a coefficient as it stands in a sum: "−0.47" at the start, and "− 0.47" after."""
    if first:
        return numbers.number(value, digits)
    return f"{numbers.MINUS if value < 0 else '+'}{SPACE}{numbers.number(abs(value), digits)}"


def reversal(words: Words, found: Reversal, brief: bool = False) -> Text:
    effect, group = found.effect, em(naming.label(words.result, found.group))
    within, pooled = ("positive", "negative") if found.rises_within else ("negative", "positive")
    aside = "" if found.in_model else ", which the model leaves out,"
    sentence: Text = (
        ("The slope of ", words.name(effect.predictor), f" is {pooled} when ", group, aside),
        (f" is ignored, but {within} among rows with the same ", group, "."),
    )
    if brief or not (found.pooled and found.within):
        return sentence
    return (
        (sentence, " ", _opening(words, effect, found.pooled, False), ", "),
        (words.subject_is(effect.scale), words.amount(effect.scale, found.pooled)),
        f" across the groups, and {words.amount(effect.scale, found.within)} with one slope",
        " fitted within them.",
    )


def constant(words: Words, reading: Reading) -> Text:
    """Describe a model that has no predictors in its terms."""
    surface = reading.surface
    found = surface.bands({})
    fit, low, high = (words.level(float(v[0])) for v in (found.fit, found.ci_low, found.ci_high))
    interval = f" ({CONFIDENCE} CI {low} to {high})" if surface.fit.rank else ""
    where = (" where ", held(words, surface.predictors)) if surface.predictors else " in every row"
    return "The model has no predictors: ", words.subject(), f" is {fit}{interval}", where, "."


def held(words: Words, predictors: Sequence[Predictor]) -> Text:
    """Write "Wind is 9.7 mph and Smoker is no"."""
    return series([(words.name(p), f" is {words.value(p, p.typical)}") for p in predictors], 12)
