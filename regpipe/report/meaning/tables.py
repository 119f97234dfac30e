"""Tables for the comparisons that do not fit in a sentence, and for each group's line."""

from collections.abc import Sequence

import numpy as np

from regpipe import numbers
from regpipe.inference.effects.comparisons import Comparison, Effect
from regpipe.inference.effects.lines import Estimate, GroupLines
from regpipe.report.kit.document import Column, Table
from regpipe.report.kit.text import Text
from regpipe.report.meaning import sentences
from regpipe.report.meaning.words import CONFIDENCE, Words, capital, difference_unit, figures_needed

MOST_ROWS = 36


def comparisons(words: Words, effects: Sequence[Effect]) -> Table:
    each, scale = max(4, MOST_ROWS // len(effects)), effects[0].scale
    rows = [(effect, found) for effect in effects for found in effect.comparisons[:each]][
        :MOST_ROWS
    ]
    left_out = sum(len(effect.comparisons) for effect in effects) - len(rows)
    values = [(found.estimate, found.low, found.high) for _, found in rows]
    unit = "in probability" if words.event else difference_unit(words.unit)
    difference = f"Difference ({unit})" if unit else "Difference"
    ratio = capital(words.ratio or "ratio")
    kinds = [ratio if effect.scale.is_ratio else difference for effect, _ in rows]
    columns = [
        Column("Predictor", [words.label(effect.predictor) for effect, _ in rows], "text"),
        Column("Comparison", [_change(words, *row) for row in rows], "text"),
    ]
    if any(effect.moderators for effect in effects):
        columns.append(Column("When", [_when(words, *row) for row in rows], "text"))
    mixed = len(set(kinds)) > 1
    if mixed:
        columns.append(Column("Measure", kinds, "text"))
    notes = []
    if any(effect.scale.is_ratio for effect in effects):
        notes.append("A ratio of 1 means no difference.")
    if any(effect.moderators[1:] or effect.scale.kind == "predicted" for effect in effects):
        notes.append("The other predictors are at their typical values.")
    if np.isnan(values).any():
        notes.append("A dash marks a comparison that the data cannot estimate.")
    if left_out:
        notes.append(f"The table leaves out {numbers.counted(left_out, 'more comparison')}.")
    return Table(
        "comparisons",
        ("Comparisons of ", words.subject(None if mixed else scale), ", one predictor at a time."),
        [*columns, *_estimates("Estimate" if mixed else kinds[0], values)],
        footnote=" ".join(notes),
    )


def _change(words: Words, effect: Effect, found: Comparison) -> str:
    if effect.step is not None:
        return f"× {effect.step}" if effect.form == "log" else f"+{words.step(effect)}"
    return " vs ".join(words.value(effect.predictor, value) for value in (found.end, found.start))


def _when(words: Words, effect: Effect, found: Comparison) -> str:
    if found.at is None:
        return ""
    return f"{words.label(effect.moderators[0])} is {words.value(effect.moderators[0], found.at)}"


def _estimates(heading: Text, values: Sequence[Estimate]) -> list[Column]:
    """Give estimates and their intervals, with enough figures to tell the ends apart."""
    estimate, low, high = np.array(values).T
    digits, interval = figures_needed(estimate, high - low), f"{CONFIDENCE} CI"
    return [
        Column(heading, estimate, "each", digits),
        Column("Low", low, "each", digits, group=interval),
        Column("High", high, "each", digits, group=interval),
    ]


def lines(words: Words, found: GroupLines) -> Table:
    predictor = found.along.predictor
    groups = [
        Column(words.label(f), [words.value(f, line.levels[i]) for line in found.lines], "text")
        for i, f in enumerate(found.factors)
    ]
    scale = f", on the {words.eta_scale}" if words.eta_scale else ""
    low, high = predictor.ends
    outside = "" if low <= found.origin <= high else ", which is outside the data"
    origin = words.value(predictor, found.origin)
    return Table(
        "group-lines",
        ("Each group's line in ", sentences.feature(words, found.along), f"{scale}."),
        [
            *groups,
            *_estimates("Intercept", [line.intercept for line in found.lines]),
            *_estimates("Slope", [line.slope for line in found.lines]),
        ],
        footnote=(
            "An intercept is the line's height where ",
            words.name(predictor),
            f" is {origin}{outside}. A slope is per unit of ",
            sentences.feature(words, found.along),
            ".",
        ),
    )
