"""The positions, levels and box plot statistics that both backends draw."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from regpipe.charts.spec import Bars, Boxes, Chart, Contours, Intervals, Layer, Note, Panel
from regpipe.table import Array


def column_count(chart: Chart) -> int:
    panels = len(chart.panels)
    if chart.matrix:
        return math.isqrt(panels)
    return min(panels, chart.columns or (2 if panels == 4 else 3))


def only_notes(panel: Panel) -> bool:
    return all(isinstance(layer, Note) for layer in panel.layers)


def shared_axes(chart: Chart) -> Iterator[tuple[str, Sequence[int]]]:
    """Yield "x" or "y", with the indices of the panels that have one range on that axis."""
    panels, columns = len(chart.panels), column_count(chart)
    if chart.share_y:
        yield "y", range(panels)
    if chart.matrix:
        for k in range(columns):
            column, row = range(k, panels, columns), range(k * columns, (k + 1) * columns)
            yield "x", column
            yield "y", [i for i in row if i not in column]


def positions(layer: Layer) -> Array:
    """Return where bars, boxes or intervals stand on the category axis, before dodging."""
    if isinstance(layer, Boxes):
        groups = np.asarray(layer.groups, dtype=float)
        return np.unique(groups[np.isfinite(groups)])
    if isinstance(layer, Intervals) and layer.at is not None:
        return np.asarray(layer.at, dtype=float)
    assert isinstance(layer, Bars | Intervals)
    return np.arange(len(layer.values), dtype=float)


def dodged(panel: Panel) -> list[Layer]:
    """Return the layers that would overlap within a category, and so stand side by side."""
    layers: list[Layer] = [
        layer for layer in panel.layers if isinstance(layer, Bars | Boxes | Intervals)
    ]
    taken = np.concatenate([[], *(positions(layer) for layer in layers)])
    collide = len(set(taken.tolist())) < len(taken)
    return layers if collide and (panel.x.categories or panel.y.categories) else []


def dodge(layer: Layer, among: list[Layer]) -> tuple[int, float, float]:
    """Return a layer's index among the dodged ones, its offset and its width, in categories."""
    width = 0.7 / max(1, len(among))
    if layer not in among:
        return 0, 0.0, width
    index = among.index(layer)
    return index, width * (index - (len(among) - 1) / 2), width


def box_statistics(layer: Boxes) -> Iterator[tuple[float, dict[str, Any]]]:
    """Yield each box's position and its statistics, with the keys of matplotlib's `bxp`."""
    values, groups = np.asarray(layer.values, dtype=float), np.asarray(layer.groups)
    for group in positions(layer):
        sample = np.sort(values[(groups == group) & np.isfinite(values)])
        if sample.size:
            # Tukey's hinges, as in R's boxplot(): the medians of the two halves.
            half = (len(sample) + 1) // 2
            q1, median, q3 = (np.median(part) for part in (sample[:half], sample, sample[-half:]))
            near = (sample >= q1 - 1.5 * (q3 - q1)) & (sample <= q3 + 1.5 * (q3 - q1))
            whiskers = {"whislo": sample[near][0], "whishi": sample[near][-1]}
            yield group, {"q1": q1, "med": median, "q3": q3, "fliers": sample[~near], **whiskers}


def surfaces(panels: Sequence[Panel]) -> list[Contours]:
    return [layer for panel in panels for layer in panel.layers if isinstance(layer, Contours)]


def contour_levels(panels: Sequence[Panel]) -> list[float]:
    """Return round levels that cover every surface of the chart."""
    heights = np.concatenate([[], *(np.ravel(layer.z) for layer in surfaces(panels))])
    heights = heights[np.isfinite(heights)]
    if not heights.size:
        return []
    low, high = heights.min(), heights.max()
    step = next(round_steps(max((high - low) / 10, 1e-9 * abs(high)) or 1))
    return [step * times for times in range(math.floor(low / step), math.floor(high / step) + 2)]


def round_steps(least: float) -> Iterator[float]:
    """Count upwards through 1, 2 and 5 times the powers of ten, from `least`."""
    steps = (float(f"{digit}e{power}") for power in count(exponent(least)) for digit in (1, 2, 5))
    return (step for step in steps if step >= least)


def exponent(value: float) -> int:
    return math.floor(math.log10(value) + 1e-9)
