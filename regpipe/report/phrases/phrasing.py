"""The phrases that sentences are made of: the response, predictors, values and amounts."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from regpipe import formatting
from regpipe.formatting import SPACE
from regpipe.frozen import frozen
from regpipe.inference.coefficients import unbounded
from regpipe.inference.effects.comparisons import Comparison, Effect
from regpipe.inference.effects.effect_scale import Scale
from regpipe.inference.effects.predictors import ROWS, Predictor
from regpipe.models import Fit
from regpipe.report import naming
from regpipe.report.naming import measured
from regpipe.result import StudyResult
from regpipe.table import Array
from regpipe.text import Text, em

# What a link is called as a scale.
LINKS = {"logit": "log-odds", "cloglog": "complementary log-log", "sqrt": "square-root"}


def quote(level: str) -> str:
    return f"“{level}”" if level[:1].isalpha() and level not in ("TRUE", "FALSE") else level


def spaced(sentences: Iterable[Text]) -> Text:
    """Join sentences, leaving out the empty ones."""
    return tuple((" " if i else "", text) for i, text in enumerate(filter(None, sentences)))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def difference_unit(unit: str) -> str:
    return "percentage points" if unit == "%" else unit


@frozen(eq=False)
class Phrasing:
    """How the report speaks of one fit. A `lay` reader knows no statistics."""

    result: StudyResult
    fit: Fit
    lay: bool = False

    @property
    def confidence(self) -> str:
        """The level of the intervals: "95%"."""
        return formatting.level(self.fit.model.level)

    def interval_name(self, adjusted: bool = False) -> str:
        if self.lay:
            return "plausible range"
        return f"{'adjusted ' if adjusted else ''}{self.confidence} CI"

    def label(self, predictor: Predictor) -> str:
        return naming.label(self.result, predictor.name)

    def name(self, predictor: Predictor) -> Text:
        return em(self.label(predictor))

    def value(self, predictor: Predictor, value: float, unit: bool = True) -> str:
        column = predictor.column
        if meaning := self._meaning(predictor, value):
            return meaning
        if column.kind != "number":
            return column.describe(value)
        # Values are already short. A year keeps its digits together.
        year = value % 1 == 0 and 1000 <= value < 10_000
        text = f"{value:.0f}" if year else formatting.brief(value, _digits(predictor, value))
        return measured(text, naming.unit(self.result, predictor.name) if unit else "")

    def _meaning(self, predictor: Predictor, value: float) -> str | None:
        """Name a coded level, if the column's label says what each of its codes means."""
        codes = naming.codes(self.result, predictor.name) if predictor.is_categorical else {}
        describe = predictor.column.describe
        if codes and all(describe(mark) in codes for mark in predictor.marks):
            return codes.get(describe(value))
        return None

    def quoted(self, predictor: Predictor, value: float) -> str:
        """Write a value for a sentence, in which a level such as “no” must stand apart."""
        text = self.value(predictor, value)
        is_level = predictor.column.kind == "factor" or self._meaning(predictor, value)
        return quote(text) if is_level else text

    def step(self, effect: Effect) -> str:
        """Write the size of an effect's step: "10 mph", or "10%" for a log."""
        assert effect.step is not None
        if effect.form == "log":
            return formatting.percent(effect.step - 1)
        dated = effect.predictor.column.kind == "date"
        unit = "days" if dated else difference_unit(naming.unit(self.result, effect.predictor.name))
        return measured(formatting.brief(effect.step), unit or "units")

    @cached_property
    def event(self) -> tuple[str, str] | None:
        """For a probability, the words before and after the response's name that say of what."""
        target = self.result.plan.target
        if target.levels:
            return "that ", f" is {quote(target.levels[1])}"
        if self.fit.family.outcome != "proportion":
            return None
        y = self.result.dataset.sample.thinned(ROWS).whole.values(target.expression)
        if target.trials is not None or ((y > 0) & (y < 1)).any():
            return "of a success in ", ""
        if meaning := naming.codes(self.result, target.label).get("1"):
            return "that ", f" is {quote(meaning)}"
        return ("of ", "") if self.response != target.label else ("that ", " is 1")

    @property
    def response(self) -> str:
        return naming.label(self.result, self.result.plan.target.label)

    @property
    def unit(self) -> str:
        return "" if self.event else naming.unit(self.result, self.result.plan.target.label)

    @property
    def counts_levels(self) -> bool:
        """Whether the response is ordered text, which a mean counts from 1."""
        return any(f"{value:.15g}" != name for value, name in self.result.plan.target.ordered)

    @property
    def statistic(self) -> str:
        """Say what a prediction is."""
        is_chance = self.event and not self.fit.model.estimator.quantile
        return "probability" if is_chance else self.fit.model.statistic

    def subject(self, scale: Scale | None = None) -> Text:
        """Write "mean Ozone" or "the odds that low is yes"."""
        if " " in self.statistic:
            return f"the {self.statistic} of ", em(self.response)
        if self.fit.family.outcome == "ordered" and scale and scale.kind == "odds":
            return "the odds of a higher level of ", em(self.response)
        if self.counts_levels:
            return "the mean level of ", em(self.response)
        if self.event is None:
            # "Median house value" is the name of a column, and cannot take another "median".
            stutters = re.match(r"(mean|median|average)\b", self.response, re.IGNORECASE)
            return "fitted " if stutters else f"{self.statistic} ", em(self.response)
        noun = "odds" if scale and scale.kind == "odds" else "probability"
        return f"the {noun} {self.event[0]}", em(self.response), self.event[1]

    def subject_is(self, scale: Scale, singular: str = "is", plural: str = "are") -> Text:
        return self.subject(scale), f" {plural if scale.kind == 'odds' else singular} "

    @property
    def axis(self) -> str:
        if self.event:
            return f"Probability {self.event[0]}{self.response}{self.event[1]}"
        if self.counts_levels:
            return f"Level of {self.response}"
        return naming.with_unit(self.result, self.result.plan.target.label)

    @property
    def ratio(self) -> str | None:
        family = self.fit.model.family
        return family.ratios.get(family.link)

    @property
    def eta_scale(self) -> str:
        """Name the scale of the coefficients, unless it is the response's own."""
        link, response = self.fit.model.family.link, self.fit.model.response
        left = "" if response.is_plain else f"scale of {response.label}"
        if left and response.label in self.result.dataset.centring:
            left = f"scale of {response.label} after centring"
        return left if link == "identity" else f"{LINKS.get(link, link)} {left or 'scale'}"

    def levels(self, *values: float) -> list[str]:
        """Write predicted values, with enough figures to tell them apart."""
        digits = figures_needed(np.max(np.abs(values)), np.ptp(values))
        if self.event:
            return [formatting.percent(value, digits - 2) for value in values]
        return [measured(formatting.number(value, digits), self.unit) for value in values]

    def typical_case(
        self,
        before: float,
        after: float,
        *,
        place: int | None,
        as_change: bool = False,
        levels: str = "",
    ) -> str:
        """Write a further sentence with two predictions, for the comparison at `place` of several.

        They are chances if the response is an event, or if `levels` names some of its levels.
        """
        if not np.isfinite([before, after]).all() or before == after:
            return ""
        which = "that" if place is None else f"the {('first', 'second', 'third')[place]}"
        if self.event or levels:
            if not (min(before, after) > 0 and max(before, after) <= 1):
                return ""
            finest = min(before, after, abs(after - before))
            decimals = int(np.clip(np.ceil(-np.log10(finest / 0.03)), 0, 4))
            end, start = (formatting.percent(value, decimals) for value in (after, before))
            event = f" that {self.response} is {levels}" if levels else ""
            return f" In a typical case {which} is a chance of {end} against {start}{event}."
        if as_change:
            change = measured(formatting.number(abs(after - before), 2), difference_unit(self.unit))
            start = measured(formatting.number(before), self.unit)
            return f" {capital(which)} is about {change}, from a typical {start}."
        return f" In a typical case {which} is {' against '.join(self.levels(after, before))}."

    def amount(self, scale: Scale, found: Comparison, named: bool = True) -> str:
        """Write "4.2% higher (95% CI 3.1% to 5.3%)". If `named`, give an odds ratio as such too."""
        none = float(scale.is_ratio)
        estimate, low, high = found.estimate, found.low, found.high
        if estimate == low == high == none:
            return "the same (as the model assumes)"
        doubt = ", so possibly no difference" if low <= none <= high else ""
        times = scale.is_ratio and estimate >= 2
        values = np.array([estimate, low, high]) - none
        if scale.is_ratio:
            sizes, unit = [f"{size}%" for size in _sizes(100 * values)], ""
            lost = (values < -0.99).tolist()  # Never round down to "100% lower".
            sizes = [f">{SPACE}99%" if gone else s for gone, s in zip(lost, sizes, strict=True)]
        elif self.event:
            sizes, unit = _sizes(100 * values), "percentage points"
        else:
            sizes, unit = _sizes(values), difference_unit(self.unit)
        ways = ["higher" if value > 0 else "lower" for value in values]
        main = f"{measured(sizes[0], unit)} {ways[0]}"
        has_no_size = scale.is_ratio and (low == 0 or high == np.inf)
        if times or (scale.is_ratio and self.ratio and (named or has_no_size)):
            ratios = _ratios([estimate, low, high])
            name = f"{self.ratio} {ratios[0]}, " if self.ratio and named else ""
            main = f"{ratios[0]} times as high" if times else main
            if has_no_size and unbounded(self.fit):  # The data gives no size.
                main = "not clearly different" if doubt else ways[0]
                name = f"{self.ratio or 'ratio'} {ratios[0]} by Firth's method, "
            span = f"{ratios[1]} to {ratios[2]}"
            if high == np.inf:
                span = f"{ratios[1]} or more" if low else "unbounded"
            return f"{main} ({name}{self.interval_name(found.adjusted)} {span}{doubt})"
        if doubt:
            ends = f"{sizes[1]} lower to {sizes[2]} higher"
        else:
            ends = " to ".join(sizes[1:] if values[0] > 0 else sizes[:0:-1])
        return f"{main} ({self.interval_name(found.adjusted)} {ends}{doubt})"


def figures_needed(sizes: Array, gaps: Array) -> int:
    """Count the significant figures, from 3 to 8, that show gaps between numbers of such sizes."""
    with np.errstate(all="ignore"):
        needed = np.atleast_1d(np.log10(np.abs(sizes) / gaps) + 2)
    return int(min(needed[np.isfinite(needed)].max(initial=3), 8))


def _digits(predictor: Predictor, value: float) -> int:
    """Find the fewest significant figures that give a value exactly, or closely enough."""
    slack = 0.0 if predictor.is_categorical else 1e-3 * float(np.nanstd(predictor.values))
    return next((n for n in range(2, 15) if abs(float(f"{value:.{n}g}") - value) <= slack), 15)


def _sizes(values: Array) -> list[str]:
    """Write an estimate and its interval unsigned, to the two figures of the margin of error."""
    margin, sizes = abs(values[2] - values[1]) / 2, np.abs(values)
    if not 1e-5 < margin < 1e9 or sizes.max() > 1e6 * margin:
        return [formatting.number(size, 3 if sizes.max() < 100 * margin else 6) for size in sizes]
    decimals = 1 - int(np.floor(np.log10(margin)))
    # An estimate of four figures needs only one figure of the margin.
    decimals = max(0, decimals - int(sizes[0] * 10.0**decimals >= 1000))
    return [
        formatting.fixed(size, decimals) if round(size, decimals) else formatting.number(size, 1)
        for size in sizes
    ]


def _ratios(values: Sequence[float]) -> list[str]:
    """Write an estimate and its interval to two decimals, or more where digits would be lost."""
    decimals = next((n for n in range(2, 9) if round(values[1], n) != round(values[2], n)), 4)
    return [_ratio(value, decimals) for value in values]


def _ratio(value: float, decimals: int) -> str:
    if not 0.1 <= value < 10:
        return formatting.number(value, decimals + (value > 1))
    while round(value, decimals) == 1 != value and decimals < 9:
        decimals += 1
    return formatting.fixed(value, decimals)
