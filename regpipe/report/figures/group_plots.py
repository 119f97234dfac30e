"""A mixed model's groups: their effects in order, and each one's line over its data."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from regpipe.charts.spec import Axis, Chart, Intervals, Labels, Layer, Line, Panel, Points, Rule
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.summary import EffectSummary
from regpipe.models import GroupEffects
from regpipe.models.group_effects import GroupTable
from regpipe.report import naming
from regpipe.report.content import Figure
from regpipe.report.figures import plot_parts
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.sample.blocks import Block
from regpipe.table import Array, Indices

MOST_PANELS = 6
MOST_NAMED = 30
MOST_INTERVALS = 60
MOST_GROUPS = 18
MOST_POINTS = 200  # Of one group.
MOST_LEVELS = 6


def caterpillar(phrasing: Phrasing, fit: GroupEffects) -> Figure | None:
    varying = [(t, j) for t in fit.tables for j in np.flatnonzero(t.covariance.diagonal()).tolist()]
    shown = varying[:MOST_PANELS]
    if not shown:
        return None
    panels = [_effects(phrasing, table, j) for table, j in shown]
    about = {
        "scale": phrasing.eta_scale,
        "left_out": len(varying) - len(shown),
        "thinned": MOST_INTERVALS if any(len(t.keys) > MOST_INTERVALS for t, _ in shown) else None,
    }
    return Figure("caterpillar", Chart(panels, width=0.55 if len(panels) == 1 else None), about)


def _evenly(values: Array, most: int) -> tuple[Indices, Indices]:
    """Return evenly spaced ranks from 0, both ends among them, and the places that have them."""
    ranks = np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(np.intp)
    return ranks, np.argsort(values, kind="stable")[ranks]


def _effects(phrasing: Phrasing, table: GroupTable, j: int) -> Panel:
    ranks, groups = _evenly(table.effects[:, j], MOST_INTERVALS)
    values = table.effects[groups, j]
    se = np.sqrt(table.variances[groups, j, j].clip(0))
    margin = ndtri((1 + phrasing.fit.model.level) / 2) * se
    ends = values - margin, values + margin
    names = [table.label(g, phrasing.result.dataset.sample.whole) for g in groups]
    grouping = naming.label(phrasing.result, table.grouping.label)
    title, effect = f"{grouping}: {table.names[j]}", Axis("Difference from a typical group")
    if len(groups) <= MOST_NAMED:
        return Panel([Rule(x=0), Intervals(values, *ends)], effect, Axis(categories=names), title)
    layers: list[Layer] = [
        Rule(y=0),
        Intervals(values, *ends, at=ranks + 1),
        Labels(ranks[[0, -1]] + 1, values[[0, -1]], [names[0], names[-1]]),
    ]
    return Panel(layers, Axis("Groups, in order", "count"), effect, title)


def own_lines(phrasing: Phrasing, fit: GroupEffects, summary: EffectSummary) -> Figure | None:
    """Draw a panel for each group, along a predictor whose slope varies if there is one."""
    block = phrasing.result.dataset.sample.whole
    predictors = [size.predictor for size in summary.importances[:MOST_PANELS]]
    pairs = [
        (table, x)
        for x in predictors
        if len(x.marks) <= MOST_LEVELS
        for table in fit.tables
        if _with_spread(table, x, block).size
    ]
    if not pairs:
        return None
    table, x = min(pairs, key=lambda pair: (not _slopes(*pair), pair[1].is_categorical))
    groups, j = _with_spread(table, x, block), min(_slopes(table, x), default=0)
    groups = groups[_evenly(table.effects[groups, j], MOST_GROUPS)[1]]
    codes = table.grouping.find(table.keys, block)
    panels = [_line(phrasing, fit, table, x, np.flatnonzero(codes == g)) for g in groups]
    if not x.is_categorical:  # One range for all, so that slopes can be compared.
        values = block.values(x.expression)[np.isin(codes, groups)]
        room = 0.05 * np.ptp(values)
        across = replace(panels[0].x, limits=(values.min() - room, values.max() + room))
        panels = [replace(panel, x=across) for panel in panels]
    rows = -(-len(panels) // (4 if x.is_categorical else 6))
    about = {
        "grouping": naming.label(phrasing.result, table.grouping.label),
        "x": phrasing.label(x),
        "shown": len(groups),
        "groups": len(table.keys),
        "others": len(summary.surface.predictors) > 1 or len(fit.tables) > 1,
        "thinned": MOST_POINTS if table.sizes[groups].max() > MOST_POINTS else None,
    }
    return Figure("own-lines", Chart(panels, -(-len(panels) // rows), share_y=True), about)


def _with_spread(table: GroupTable, x: Predictor, block: Block) -> Indices:
    """List the groups within which `x` varies, as only they have a line to draw."""
    values, codes = block.values(x.expression), table.grouping.find(table.keys, block)
    one = np.zeros(len(table.keys))
    one[codes] = values
    return np.unique(codes[one[codes] != values])


def _slopes(table: GroupTable, x: Predictor) -> list[int]:
    return [j for j, part in enumerate(table.columns) if set(part.columns) & set(x.sources)]


def _line(
    phrasing: Phrasing, fit: GroupEffects, table: GroupTable, x: Predictor, positions: Indices
) -> Panel:
    """Hold all but `x` as in the group's middle row, so that the line runs through its data."""
    sample = phrasing.result.dataset.sample.take(positions).thinned(MOST_POINTS)
    rows = sample.whole
    values = rows.values(x.expression)
    grid = np.unique(values) if x.is_categorical else np.linspace(values.min(), values.max(), 25)
    with np.errstate(all="ignore"):
        heights = fit.eta(rows.assume(x.expression, np.full(rows.rows, grid[len(grid) // 2])))
        middle = np.argsort(heights, kind="stable")[rows.rows // 2]
        along = sample.take(np.full(len(grid), middle)).whole.assume(x.expression, grid)
        eta, (places, columns, _) = fit.eta(along), table.rows(along)
        own = fit.centre(eta, along)
        typical = fit.centre(eta - columns @ table.effects[places[0]], along)
    across = plot_parts.axis(phrasing, x)
    if x.is_categorical:
        across = Axis(phrasing.label(x), categories=plot_parts.level_names(phrasing, x))
        values, grid = (np.searchsorted(x.marks, part).astype(float) for part in (values, grid))
    layers: list[Layer] = [
        Points(values, rows.values(fit.model.response.target.expression), colour="grey"),
        Line(grid, typical, "A typical group", 1, dashed=True),
        Line(grid, own, "This group", 0),
    ]
    up = Axis("Probability" if phrasing.event else phrasing.axis)
    return Panel(layers, across, up, table.label(int(places[0]), rows))
