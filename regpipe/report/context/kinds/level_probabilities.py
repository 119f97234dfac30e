"""What an ordinal model says of each level: sentences, a table and a plot of probabilities."""

import numpy as np

from regpipe import formatting
from regpipe.charts.spec import Axis, Band, Chart, Intervals, Layer, Line, Panel
from regpipe.inference.effects.level_probabilities import level_probabilities
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.summary import EffectSummary
from regpipe.models import OrderedLevels
from regpipe.report.content import Column, Data, Figure, Table
from regpipe.report.figures import effect_plots, plot_parts
from regpipe.report.phrases.phrasing import Phrasing, quote
from regpipe.table import Array

MOST_PREDICTORS = 4
MOST_SENTENCES = 3


def subsection(phrasing: Phrasing, summary: EffectSummary) -> Data | None:
    fit, surface = phrasing.fit, summary.surface
    effects = [effect for effect in summary.effects if effect.known][:MOST_PREDICTORS]
    if not (isinstance(fit, OrderedLevels) and effects):
        return None
    names, sets = plot_parts.level_sets(fit.labels)
    shown = {e.predictor: np.array(e.predictor.marks[: effect_plots.MOST_LEVELS]) for e in effects}
    chances = np.hstack([level_probabilities(surface, *one, sets).fit for one in shown.items()])
    rows = [(predictor, value) for predictor, values in shown.items() for value in values]
    columns = [
        Column("Predictor", [phrasing.label(predictor) for predictor, _ in rows], "text"),
        Column("Value", [phrasing.value(*row) for row in rows], "text"),
        *probability_columns(names, chances),
    ]
    panels = [_panel(phrasing, summary, predictor, names, sets) for predictor in shown]
    shifts = []
    for effect in (effect for effect in effects if effect.is_clear and not effect.moderators):
        clearest = min(effect.tested, key=lambda found: found.p)
        marks = effect.predictor.marks
        ends = (marks[0], marks[-1]) if effect.step else (clearest.start, clearest.end)
        shifts.append(_shift(phrasing, summary, effect.predictor, ends, len(fit.labels)))
    return {
        "response": phrasing.response,
        "odds": surface.scale.kind == "odds",
        "several": len(surface.predictors) > 1,
        "merged": len(names) < len(fit.labels),
        "lowest": quote(fit.labels[0]),
        "highest": quote(fit.labels[-1]),
        "shifts": [*filter(None, shifts)][:MOST_SENTENCES],
        "names": [phrasing.label(predictor) for predictor in shown],
        "confidence": phrasing.confidence,
        "table": Table("level-probabilities", columns),
        "figure": Figure(
            "level-curves", Chart(panels, 2 if len(panels) == 4 else None, aspect=0.6, share_y=True)
        ),
    }


def probability_columns(names: list[str], chances: Array) -> list[Column]:
    pairs = zip(names, chances, strict=True)
    return [Column(name, row, "percent", decimals=1, group="Probability") for name, row in pairs]


def _shift(
    phrasing: Phrasing, summary: EffectSummary, x: Predictor, ends: tuple[float, float], count: int
) -> Data | None:
    extremes = np.eye(count)[[0, -1]]
    chances = level_probabilities(summary.surface, x, np.array(ends), extremes).fit
    if np.isnan(chances).any():
        return None
    lowest, highest = ([formatting.percent(p, int(p < 0.1)) for p in row] for row in chances)
    start, end = (phrasing.quoted(x, value) for value in ends)
    return {
        "predictor": phrasing.label(x),
        "start": start,
        "end": end,
        "lowest": lowest,
        "highest": highest,
    }


def _panel(
    phrasing: Phrasing, summary: EffectSummary, x: Predictor, names: list[str], sets: Array
) -> Panel:
    grid, layers = effect_plots.values_along(x), list[Layer]()
    found = level_probabilities(summary.surface, x, grid, sets)
    for i, (name, fit, low, high) in enumerate(zip(names, *found, strict=True)):
        if x.is_categorical:
            layers.append(Intervals(fit, low, high, name, i))
        else:
            layers += [Band(grid, low, high, colour=i, faint=True), Line(grid, fit, name, i)]
    return Panel(layers, effect_plots.across(phrasing, x), Axis("Probability", limits=(0, None)))
