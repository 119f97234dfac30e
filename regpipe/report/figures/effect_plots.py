"""Effect plots: the chosen model's predictions in original units, over the data."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from regpipe.charts.spec import Axis, Band, Chart, Contours, Intervals, Layer, Line, Panel, Points
from regpipe.inference.effects.comparisons import Effect
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.summary import EffectSummary
from regpipe.inference.effects.surface import Surface
from regpipe.inference.predictions import Bands
from regpipe.models import PredictiveDistribution
from regpipe.report.content import Figure
from regpipe.report.figures import plot_parts
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.table import Array

MOST_PANELS = 6
MOST_LEVELS = 12


def figures(phrasing: Phrasing, summary: EffectSummary) -> list[Figure]:
    surface, lines = summary.surface, summary.lines
    effects = [effect for effect in summary.effects if effect.known]
    if not effects:
        return []
    if lines and len(lines.factors) == 1 and len(lines.lines) <= plot_parts.MOST_GROUPS:
        return [together(phrasing, surface, lines.along.predictor, lines.factors[0], "effects")]
    found = [one_by_one(phrasing, summary, [effect.predictor for effect in effects[:MOST_PANELS]])]
    if pair := interacting_pair(summary, effects):
        found.append(together(phrasing, surface, *pair, "interaction"))
    return found


def interacting_pair(
    summary: EffectSummary, effects: Sequence[Effect]
) -> tuple[Predictor, Predictor] | None:
    """Return the clearest interaction that can be drawn: its axis, and what gets the colours."""
    order = {size.predictor: place for place, size in enumerate(summary.importances)}
    interacting = [effect for effect in effects if effect.moderators]
    for effect in sorted(interacting, key=lambda e: np.nan_to_num(e.interaction_p, nan=1)):
        # The more detailed of the two goes along the axis, and the other gets colours.
        x, by = sorted(
            (effect.predictor, effect.moderators[0]),
            key=lambda p: (-len(p.marks) if p.is_categorical else -np.inf, order.get(p, np.inf)),
        )
        if len(by.marks) <= plot_parts.MOST_GROUPS and len(x.marks) <= MOST_LEVELS:
            return x, by
    return None


def _limits(phrasing: Phrasing) -> Literal["drawn", "weighted"] | None:
    """Tell whether prediction intervals are drawn, or are not since they depend on a weight."""
    if phrasing.event or not isinstance(phrasing.fit, PredictiveDistribution):
        return None
    return "drawn" if phrasing.result.dataset.sample.weights is None else "weighted"


def values_along(x: Predictor, by: Predictor | None = None, level: float = 0) -> Array:
    if x.is_categorical:
        return np.array(x.marks[:MOST_LEVELS])
    return plot_parts.grid(x, 40, by, level)


def across(phrasing: Phrasing, x: Predictor) -> Axis:
    if x.is_categorical:
        return Axis(phrasing.label(x), categories=plot_parts.level_names(phrasing, x)[:MOST_LEVELS])
    summary = phrasing.result.effects
    if summary and any(
        e.predictor.expression == x.expression and e.form == "log" for e in summary.effects
    ):
        return Axis(f"{plot_parts.axis(phrasing, x).label}, on a log scale", "log")
    return plot_parts.axis(phrasing, x)


def one_by_one(phrasing: Phrasing, summary: EffectSummary, shown: list[Predictor]) -> Figure:
    surface, total = summary.surface, len(summary.importances)
    grids = {x: values_along(x) for x in shown}
    found = surface.bands([{x: grid} for x, grid in grids.items()])
    y = plot_parts.response_values(surface)
    panels = [_panel(phrasing, x, y, grids[x], b) for x, b in zip(shown, found, strict=True)]
    about = {
        "names": [phrasing.label(x) for x in shown],
        "by": None,
        "total": total,
        "limits": _limits(phrasing),
        "sampled": plot_parts.sampled(phrasing.result),
        "points": plot_parts.about_points(phrasing, surface),
    }
    return Figure("effects", plot_parts.chart(panels, y), about)


def _panel(phrasing: Phrasing, x: Predictor, y: Array, grid: Array, found: Bands) -> Panel:
    wide, narrow = f"{phrasing.confidence} prediction", f"{phrasing.confidence} confidence"
    fitted, cut = f"Fitted {phrasing.statistic}", ""
    if x.is_categorical:
        shown, sides = x.positions < len(grid), np.array([-0.3, 0.3])
        jitter = np.random.default_rng(0).uniform(-0.15, 0.15, len(shown))
        limits = [
            Band(i + sides, [low] * 2, [high] * 2, wide, 0, faint=True)
            for i, (low, high) in enumerate(zip(found.pi_low, found.pi_high, strict=True))
        ]
        name = f"{fitted}, with {phrasing.interval_name()}"
        layers: list[Layer] = [
            Points((x.positions + jitter)[shown], y[shown], colour="grey"),
            Intervals(found.fit, found.ci_low, found.ci_high, name),
        ]
        if len(x.marks) > len(grid):
            cut = f"The first {len(grid)} of {len(x.marks):,} levels"
    else:
        limits = [Band(grid, found.pi_low, found.pi_high, wide, 0, faint=True)]
        layers = [
            Band(grid, found.ci_low, found.ci_high, narrow, 0),
            plot_parts.points(phrasing, x, y),
            Line(grid, found.fit, fitted, 0),
        ]
    layers[:0] = limits if _limits(phrasing) == "drawn" else []
    return Panel(layers, across(phrasing, x), Axis(phrasing.axis), subtitle=cut)


def together(phrasing: Phrasing, surface: Surface, x: Predictor, by: Predictor, key: str) -> Figure:
    """Plot against `x`, with a colour for each level or chosen value of `by`."""
    grids = [values_along(x, by, mark) for mark in by.marks]
    runs = surface.bands([{x: grid, by: mark} for grid, mark in zip(grids, by.marks, strict=True)])
    limits = key == "effects" and len(by.marks) <= 3  # More would hide each other.
    below, above, y = list[Layer](), list[Layer](), plot_parts.response_values(surface)
    names = plot_parts.legend_names(phrasing, by)
    for i, (name, grid, found) in enumerate(zip(names, grids, runs, strict=True)):
        if x.is_categorical:
            above.append(Intervals(found.fit, found.ci_low, found.ci_high, name, i))
            continue
        if limits and _limits(phrasing) == "drawn":
            below.append(Band(grid, found.pi_low, found.pi_high, colour=i, faint=True))
        below.append(Band(grid, found.ci_low, found.ci_high, colour=i))
        above.append(Line(grid, found.fit, name, i))
    if not x.is_categorical:
        below.append(plot_parts.points(phrasing, x, y, by if by.is_categorical else None))
    panel = Panel([*below, *above], across(phrasing, x), Axis(phrasing.axis))
    chart = plot_parts.chart([panel], y)
    if not by.is_categorical:
        chart = Chart([*chart.panels, _contours(phrasing, surface, x, by, y)])
    about = {
        "x": phrasing.label(x),
        "by": phrasing.label(by),
        "contours": not by.is_categorical,
        "limits": _limits(phrasing) if limits else None,
        "sampled": None if x.is_categorical else plot_parts.sampled(phrasing.result),
        "points": None if x.is_categorical else plot_parts.about_points(phrasing, surface),
    }
    return Figure(key, chart, about)


def _contours(
    phrasing: Phrasing, surface: Surface, x: Predictor, y: Predictor, observed: Array
) -> Panel:
    along, up = np.linspace(*x.ends, 30), np.linspace(*y.ends, 30)
    mesh = np.meshgrid(along, up)
    z = surface.predicted(surface.typical.at({x: mesh[0].ravel(), y: mesh[1].ravel()}))[1]
    # A corner with no data can be predicted far beyond any row, and would take all the colours.
    z = np.clip(z, observed.min(), observed.max()).reshape(len(up), len(along))
    layers: list[Layer] = [
        Contours(along, up, z, phrasing.axis),
        Points(x.values, y.values, colour="ink"),
    ]
    return Panel(layers, plot_parts.axis(phrasing, x), plot_parts.axis(phrasing, y))
