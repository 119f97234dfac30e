"""The shapes that stand for each kind of layer."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from regpipe.charts import geometry, spec
from regpipe.charts.fast import text_metrics
from regpipe.charts.fast.scales import Scale
from regpipe.charts.fast.scatter import label_points, scatter
from regpipe.charts.fast.scene import Box, Mark, Shape, Text, dots, hex_colour, rectangles, strokes
from regpipe.charts.spec import Values
from regpipe.frozen import frozen
from regpipe.table import Array, Mask

# Pale to mid blue: ordered by lightness alone, and light enough to draw points over.
_RAMP = np.array(
    [(252, 250, 214), (204, 234, 194), (143, 207, 200), (92, 166, 205), (74, 118, 184)]
)


@frozen
class Frame:
    """A panel's place on the page, and its two scales."""

    box: Box
    x: Scale
    y: Scale

    def across(self, x: Values) -> Array:
        return self.box.left + self.box.width * self.x.fraction(x)

    def down(self, y: Values) -> Array:
        fraction = self.y.fraction(y)
        from_top = fraction if self.y.axis.categories else 1 - fraction
        return self.box.top + self.box.height * from_top

    def place(self, x: Values, y: Values) -> Array:
        return np.column_stack([self.across(x), self.down(y)])

    def along(self, path: Array) -> Array:
        """Place (category, value) pairs, whichever axis holds the categories."""
        position, value = path.T
        sideways = self.y.axis.categories
        return self.place(value, position) if sideways else self.place(position, value)

    def holds(self, points: Array) -> Mask:
        """Flag the points that are inside the panel."""
        x, y, box = points[:, 0], points[:, 1], self.box
        inside = (x > box.left - 0.1) & (x < box.right + 0.1)
        return inside & (y > box.top - 0.1) & (y < box.bottom + 0.1)


def extents(panel: spec.Panel) -> tuple[list[Values], list[Values]]:
    """List the x values and the y values that the axes must cover."""
    xs: list[Values] = []
    ys: list[Values] = []
    positions, values = (ys, xs) if panel.y.categories else (xs, ys)
    for layer in panel.layers:
        match layer:
            case spec.Points() | spec.Labels() | spec.Contours() | spec.Line(guide=False):
                xs.append(layer.x)
                ys.append(layer.y)
            case spec.Band():
                xs.append(layer.x)
                ys += [layer.low, layer.high]
            case spec.Rule():
                xs.append([] if layer.x is None else [layer.x])
                ys.append([] if layer.y is None else [layer.y])
            case spec.Histogram():
                xs.append(layer.edges)
                ys += [layer.heights, [0]]
            case spec.Bars():
                values += [layer.values, [0]]
            case spec.Boxes():
                values.append(layer.values)
            case spec.Intervals():
                positions.append(geometry.positions(layer))
                values += [end for end in (layer.values, layer.low, layer.high) if end is not None]
    return xs, ys


def draw_layers(panel: spec.Panel, frame: Frame, levels: Sequence[float]) -> Iterator[Mark]:
    """Turn a panel's layers into marks. `levels` are the chart's contour levels."""
    dodged = geometry.dodged(panel)
    clouds = [np.empty((0, 2))]
    for layer in panel.layers:
        index, shift, breadth = geometry.dodge(layer, dodged)
        match layer:
            case spec.Points():
                points = frame.place(layer.x, layer.y)
                clouds.append(points[:: 1 + len(points) // 1000])
                yield from scatter(layer, points, frame.holds(points), frame.box)
            case spec.Line():
                points = frame.place(layer.x, layer.y)
                width = 0.6 if layer.guide else 1.3
                clip = None if frame.holds(points).all() else frame.box
                yield Shape(points, hex_colour(layer.colour), None, width, layer.dashed, clip=clip)
            case spec.Band():
                yield _band(layer, frame)
            case spec.Rule():
                yield _rule(layer, frame)
            case spec.Histogram():
                edges = np.asarray(layer.edges, dtype=float)
                bars = frame.along(rectangles(edges[:-1], 0, edges[1:], layer.heights))
                edge = "#ffffff" if frame.box.width > 4 * len(edges) else None
                yield Shape(bars, edge, hex_colour(layer.colour, 0.5), 0.4, clip=frame.box)
            case spec.Bars():
                at, half = geometry.positions(layer) + shift, 0.47 * breadth
                bars = frame.along(rectangles(at - half, 0, at + half, layer.values))
                yield Shape(bars, fill=hex_colour(layer.colour, 0.75), clip=frame.box)
            case spec.Boxes():
                yield from _boxes(layer, frame, shift, 0.42 * breadth)
            case spec.Intervals():
                yield from _intervals(layer, frame, shift, index)
            case spec.Contours():
                yield from _contours(layer, frame, levels)
            case spec.Note():
                yield from _note(layer, frame.box)
    labels = [layer for layer in panel.layers if isinstance(layer, spec.Labels)]
    if labels:
        placed = [(layer, frame.place(layer.x, layer.y)) for layer in labels]
        shown = [(layer, points, frame.holds(points)) for layer, points in placed]
        yield from label_points(shown, np.concatenate(clouds), frame.box)


def shades(count: int) -> list[str]:
    """Pick the colours of `count` contour bands, lowest first."""
    at = np.linspace(0, len(_RAMP) - 1, count)
    channels = [np.interp(at, range(len(_RAMP)), channel).round() for channel in _RAMP.T]
    return ["#" + bytes(map(int, colour)).hex() for colour in zip(*channels, strict=True)]


def _band(layer: spec.Band, frame: Frame) -> Shape:
    low, high = frame.place(layer.x, layer.low), frame.place(layer.x, layer.high)
    whole = np.isfinite(low + high).all(axis=1)
    ends = np.flatnonzero(np.diff(whole, prepend=False, append=False)).reshape(-1, 2)
    lift = np.full((1, 2), np.nan)
    parts = [part for a, b in ends for part in (low[a:b], high[a:b][::-1], lift)]
    fill = hex_colour(layer.colour, 0.12 if layer.faint else 0.25)
    return Shape(np.concatenate([lift, *parts]), fill=fill, clip=frame.box)


def _rule(layer: spec.Rule, frame: Frame) -> Shape:
    box = frame.box
    x = frame.across([] if layer.x is None else [layer.x])
    y = frame.down([] if layer.y is None else [layer.y])
    lines = [strokes((x, box.top), (x, box.bottom)), strokes((box.left, y), (box.right, y))]
    return Shape(np.concatenate(lines), hex_colour(layer.colour), width=0.7, dashed=True, clip=box)


def _boxes(layer: spec.Boxes, frame: Frame, shift: float, half: float) -> Iterator[Mark]:
    colour = hex_colour(layer.colour)
    for group, box in geometry.box_statistics(layer):
        at, q1, median, q3 = group + shift, box["q1"], box["med"], box["q3"]
        whiskers = strokes((at, [q1, q3]), (at, [box["whislo"], box["whishi"]]))
        outline = frame.along(rectangles(at - half, q1, at + half, q3))
        bar = frame.along(strokes((at - half, median), (at + half, median)))
        yield Shape(frame.along(whiskers), colour, width=0.7, clip=frame.box)
        yield Shape(outline, colour, hex_colour(layer.colour, 0.2), 0.7, clip=frame.box)
        yield Shape(bar, colour, width=1.6, clip=frame.box)
        far = frame.along(strokes((at, box["fliers"])))
        yield dots(
            np.unique(far[frame.holds(far)].round(1), axis=0), hex_colour(layer.colour, 0.7), 2.8
        )


def _intervals(layer: spec.Intervals, frame: Frame, shift: float, marker: int) -> Iterator[Mark]:
    at, colour = geometry.positions(layer) + shift, hex_colour(layer.colour)
    if layer.low is not None and layer.high is not None:
        lines = frame.along(strokes((at, layer.low), (at, layer.high)))
        yield Shape(lines, colour, width=1.2, clip=frame.box)
    centres = frame.along(strokes((at, layer.values)))
    yield dots(centres[frame.holds(centres)], colour, 4.8, marker)


def _contours(layer: spec.Contours, frame: Frame, levels: Sequence[float]) -> Iterator[Mark]:
    from contourpy import contour_generator

    z = np.ma.masked_invalid(np.asarray(layer.z, dtype=float))
    x, y = frame.across(layer.x), frame.down(layer.y)
    surface = contour_generator(x, y, z, fill_type="ChunkCombinedOffset")
    bounds = [-np.inf, *levels[1:-1], np.inf]
    for (lower, upper), shade in zip(pairwise(bounds), shades(len(bounds) - 1), strict=True):
        (points,), (offsets,) = surface.filled(lower, upper)[:2]
        if points is not None and offsets is not None:
            rings = np.insert(points, offsets[1:].astype(int), np.nan, axis=0)
            yield Shape(rings, "#ffffff", shade, 0.4, clip=frame.box)


def _note(layer: spec.Note, box: Box) -> Iterator[Mark]:
    size = 9 * layer.scale
    # A short note shrinks to stay on one line, and a sentence only until its words fit.
    pieces = [layer.text] if len(layer.text) <= 12 else layer.text.split()
    longest = max((text_metrics.width(piece, size) for piece in pieces), default=1)
    size = max(6, size * min(1, (box.width - 5) / max(longest, 1)))
    lines = text_metrics.wrap(layer.text, box.width - 4, size, max(1, int(box.height / size / 1.3)))
    for place, line in enumerate(lines):
        y = box.top + box.height / 2 + size * (1.2 * (place - (len(lines) - 1) / 2) + 0.35)
        yield Text(line, box.left + box.width / 2, y, size, "center")
