"""Tables for the comparisons that do not fit in a sentence, and for each group's line."""

from collections.abc import Sequence

import numpy as np

from regpipe.inference.effects.comparisons import Comparison, Effect
from regpipe.inference.effects.effect_scale import Scale
from regpipe.inference.effects.group_lines import Estimate, GroupLines
from regpipe.report.content import Column, Table, interval_columns
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing, capital, difference_unit, figures_needed
from regpipe.text import Text

MOST_ROWS = 36


def comparisons(phrasing: Phrasing, effects: Sequence[Effect]) -> Table:
    each, scale = max(4, MOST_ROWS // len(effects)), effects[0].scale
    rows = [(effect, found) for effect in effects for found in effect.comparisons[:each]]
    rows = rows[:MOST_ROWS]
    left_out = sum(len(effect.comparisons) for effect in effects) - len(rows)
    values = [(found.estimate, found.low, found.high) for _, found in rows]
    columns, heading = comparison_columns(phrasing, rows)
    mixed = heading == "Estimate"
    about = {
        "subject": phrasing.subject(None if mixed else scale),
        "ratios": any(effect.scale.is_ratio for effect in effects),
        "typical": any(e.moderators[1:] or e.scale.kind == "predicted" for e in effects),
        "dashes": np.isnan(values).any(),
        "left_out": left_out,
    }
    columns += estimates(phrasing, heading, values, any(c.adjusted for _, c in rows))
    return Table("comparisons", columns, about)


def measure(phrasing: Phrasing, scale: Scale) -> str:
    """Name what a comparison is: "Odds ratio", or "Difference (kg)"."""
    if scale.is_ratio:
        return capital(phrasing.ratio or "ratio")
    unit = "in probability" if phrasing.event else difference_unit(phrasing.unit)
    return f"Difference ({unit})" if unit else "Difference"


def comparison_columns(
    phrasing: Phrasing, rows: Sequence[tuple[Effect, Comparison]]
) -> tuple[list[Column], str]:
    """Return the columns that say what each row compares, and the heading for its estimate."""
    columns = [
        Column("Predictor", [phrasing.label(effect.predictor) for effect, _ in rows], "text"),
        Column("Comparison", [_change(phrasing, *row) for row in rows], "text"),
    ]
    if any(effect.moderators for effect, _ in rows):
        columns.append(Column("When", [_when(phrasing, *row) for row in rows], "text"))
    kinds = [measure(phrasing, effect.scale) for effect, _ in rows]
    if len(set(kinds)) > 1:
        return [*columns, Column("Measure", kinds, "text")], "Estimate"
    return columns, kinds[0]


def _change(phrasing: Phrasing, effect: Effect, found: Comparison) -> str:
    if effect.step is not None:
        return f"× {effect.step}" if effect.form == "log" else f"+{phrasing.step(effect)}"
    end, start = (phrasing.value(effect.predictor, value) for value in (found.end, found.start))
    return f"{end} vs {start}"


def _when(phrasing: Phrasing, effect: Effect, found: Comparison) -> str:
    if found.at is None:
        return ""
    moderator = effect.moderators[0]
    return f"{phrasing.label(moderator)} is {phrasing.value(moderator, found.at)}"


def estimates(
    phrasing: Phrasing, heading: Text, values: Sequence[Estimate], adjusted: bool = False
) -> list[Column]:
    """Give estimates and their intervals, with enough figures to tell the ends apart."""
    estimate, low, high = np.array(values).T
    digits, group = figures_needed(estimate, high - low), capital(phrasing.interval_name(adjusted))
    ends = interval_columns([value[1:] for value in values], group, digits)
    return [Column(heading, estimate, "each", digits), *ends]


def lines(phrasing: Phrasing, found: GroupLines) -> Table:
    predictor = found.along.predictor
    groups = [
        Column(
            phrasing.label(f), [phrasing.value(f, line.levels[i]) for line in found.lines], "text"
        )
        for i, f in enumerate(found.factors)
    ]
    columns = [
        *groups,
        *estimates(phrasing, "Intercept", [line.intercept for line in found.lines]),
        *estimates(phrasing, "Slope", [line.slope for line in found.lines]),
    ]
    low, high = predictor.ends
    about = {
        "along": sentences.feature(phrasing, found.along),
        "scale": phrasing.eta_scale,
        "predictor": phrasing.label(predictor),
        "origin": phrasing.value(predictor, found.origin),
        "outside": not low <= found.origin <= high,
    }
    return Table("group-lines", columns, about)
