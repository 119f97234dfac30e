"""Effect plots: the chosen model's predictions in original units, over the data."""

import numpy as np

from regpipe import numbers
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.reading import Reading
from regpipe.inference.effects.surface import Surface
from regpipe.inference.predictions import Bands
from regpipe.report.kit.chart import (
    Axis,
    Band,
    Chart,
    Contours,
    Intervals,
    Layer,
    Line,
    Panel,
    Points,
)
from regpipe.report.kit.document import Figure
from regpipe.report.kit.text import Text, em, plain
from regpipe.report.meaning import plots
from regpipe.report.meaning.words import CONFIDENCE, Words, series
from regpipe.table import Array

MOST_PANELS = 6
MOST_LEVELS = 12


def figures(words: Words, reading: Reading) -> list[Figure]:
    surface, lines = reading.surface, reading.lines
    effects = [effect for effect in reading.effects if effect.known]
    if not effects:
        return []
    if lines and len(lines.factors) == 1 and len(lines.lines) <= plots.MOST_GROUPS:
        return [_together(words, surface, lines.along.predictor, lines.factors[0], "effects")]
    found = [_one_by_one(words, reading, [effect.predictor for effect in effects[:MOST_PANELS]])]
    order = {size.predictor: place for place, size in enumerate(reading.importances)}
    interacting = [effect for effect in effects if effect.moderators]
    for effect in sorted(interacting, key=lambda e: np.nan_to_num(e.interaction_p, nan=1)):
        # The more detailed of the two goes along the axis, and the other gets colours.
        x, by = sorted(
            (effect.predictor, effect.moderators[0]),
            key=lambda p: (-len(p.marks) if p.is_categorical else -np.inf, order.get(p, np.inf)),
        )
        if len(by.marks) <= plots.MOST_GROUPS and len(x.marks) <= MOST_LEVELS:
            return [*found, _together(words, surface, x, by, "interaction")]
    return found


def _has_limits(words: Words) -> bool:
    """A new row's range depends on its weight, and says nothing of a yes-or-no response."""
    return words.result.dataset.sample.weights is None and words.event is None


def _intervals_note(words: Words, limits: bool) -> str:
    note = f"The {CONFIDENCE} confidence intervals are for the {words.statistic}"
    if limits and _has_limits(words):
        return f"{note}, and the fainter prediction intervals for one new row."
    weighted = limits and words.event is None
    return note + ("; the range of a new row would depend on its weight." if weighted else ".")


def _fitted(words: Words) -> Text:
    return (
        "Fitted probability"
        if words.event
        else (f"Fitted {words.statistic} of ", em(words.response))
    ), " against "


def _values(x: Predictor, by: Predictor | None = None, level: float = 0) -> Array:
    return np.array(x.marks[:MOST_LEVELS]) if x.is_categorical else plots.grid(x, 40, by, level)


def _across(words: Words, x: Predictor) -> Axis:
    if x.is_categorical:
        return Axis(words.label(x), categories=plots.level_names(words, x)[:MOST_LEVELS])
    return plots.axis(words, x)


def _one_by_one(words: Words, reading: Reading, shown: list[Predictor]) -> Figure:
    surface, total = reading.surface, len(reading.importances)
    grids = {x: _values(x) for x in shown}
    found = surface.bands([{x: grid} for x, grid in grids.items()])
    panels = [_panel(words, surface, x, grids[x], b) for x, b in zip(shown, found, strict=True)]
    which: Text = words.name(shown[0]) if len(shown) == 1 else "each predictor"
    if total > len(shown) > 1:
        which = f"{len(shown)} of the {numbers.count(total)} predictors"
    held = ", with the others at their typical values. In the points, the others vary too"
    caption = (
        (_fitted(words), which, held * (len(surface.predictors) > 1), ". "),
        (_intervals_note(words, limits=True), plots.sampled(words)),
    )
    names = plain(series([words.label(x) for x in shown]))
    alt = f"The fitted model over the data, against {names}."
    return Figure("effects", caption, alt, plots.chart(panels, surface))


def _panel(words: Words, surface: Surface, x: Predictor, grid: Array, found: Bands) -> Panel:
    wide, narrow = f"{CONFIDENCE} prediction", f"{CONFIDENCE} confidence"
    fitted, cut = f"Fitted {words.statistic}", ""
    if x.is_categorical:
        shown, sides = x.positions < len(grid), np.array([-0.3, 0.3])
        jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(shown))
        limits = [
            Band(i + sides, [low] * 2, [high] * 2, wide, 0, faint=True)
            for i, (low, high) in enumerate(zip(found.pi_low, found.pi_high, strict=True))
        ]
        y = plots.response_values(surface)
        layers: list[Layer] = [
            Points((x.positions + jitter)[shown], y[shown], colour="grey"),
            Intervals(found.fit, found.ci_low, found.ci_high, f"{fitted}, with {CONFIDENCE} CI"),
        ]
        if len(x.marks) > len(grid):
            cut = f"The first {len(grid)} of {len(x.marks):,} levels"
    else:
        limits = [Band(grid, found.pi_low, found.pi_high, wide, 0, faint=True)]
        layers = [
            Band(grid, found.ci_low, found.ci_high, narrow, 0),
            plots.points(words, surface, x),
            Line(grid, found.fit, fitted, 0),
        ]
    layers[:0] = limits if _has_limits(words) else []
    return Panel(layers, _across(words, x), Axis(words.axis), subtitle=cut)


def _together(words: Words, surface: Surface, x: Predictor, by: Predictor, key: str) -> Figure:
    """Plot against `x`, with a colour for each level or chosen value of `by`."""
    grids = [_values(x, by, mark) for mark in by.marks]
    runs = surface.bands([{x: grid, by: mark} for grid, mark in zip(grids, by.marks, strict=True)])
    limits = key == "effects" and len(by.marks) <= 3  # More would hide each other.
    below, above = list[Layer](), list[Layer]()
    for i, (name, grid, found) in enumerate(
        zip(plots.legend_names(words, by), grids, runs, strict=True)
    ):
        if x.is_categorical:
            above.append(Intervals(found.fit, found.ci_low, found.ci_high, name, i))
            continue
        if limits and _has_limits(words):
            below.append(Band(grid, found.pi_low, found.pi_high, colour=i, faint=True))
        below.append(Band(grid, found.ci_low, found.ci_high, colour=i))
        above.append(Line(grid, found.fit, name, i))
    note = _intervals_note(words, limits)
    if not x.is_categorical:
        below.append(plots.points(words, surface, x, by if by.is_categorical else None))
        note += plots.sampled(words)
    chart = plots.chart([Panel([*below, *above], _across(words, x), Axis(words.axis))], surface)
    both: Text = (", for each level of ", words.name(by))
    if not by.is_categorical:
        chart = Chart([*chart.panels, _contours(words, surface, x, by)])
        both = (" at low to high values of ", words.name(by), " (left), and over both (right)")
        note += " The contours stop at the observed range, and mean little away from the points."
    others = ", with the other predictors at their typical values" * (len(surface.predictors) > 2)
    caption = (_fitted(words), words.name(x), both, f"{others}. {note}")
    alt = f"The fitted model against {words.label(x)} and {words.label(by)} together."
    return Figure(key, caption, alt, chart)


def _contours(words: Words, surface: Surface, x: Predictor, y: Predictor) -> Panel:
    across, up = np.linspace(*x.ends, 30), np.linspace(*y.ends, 30)
    mesh = np.meshgrid(across, up)
    z = surface.predicted(surface.typical.at({x: mesh[0].ravel(), y: mesh[1].ravel()}))[1]
    # A corner with no data can be predicted far beyond any row, and would take all the colours.
    observed = plots.response_values(surface)
    z = np.clip(z, observed.min(), observed.max()).reshape(len(up), len(across))
    layers: list[Layer] = [
        Contours(across, up, z, words.axis),
        Points(x.values, y.values, colour="ink"),
    ]
    return Panel(layers, plots.axis(words, x), plots.axis(words, y))
