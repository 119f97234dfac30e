"""Scatters of any size, and the labels on notable ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from regpipe.charts.fast import text_metrics
from regpipe.charts.fast.scene import Box, Mark, Raster, Shape, Text, dots, hex_colour, rectangles
from regpipe.charts.spec import MOST_DOTS, Colour, Labels, Points
from regpipe.table import Array, Indices, Mask

PIXELS_PER_POINT = 2
_LABEL_SIZE = 6.5
_LABELS_SHARE = 0.09  # Of a panel's area, past which labels would hide the plot.
_MOST_LABELS = 30
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1)])
_DISC = [(i, j) for i in range(5) for j in range(5) if (i - 2) ** 2 + (j - 2) ** 2 <= 5]


def scatter(layer: Points, points: Array, shown: Mask, box: Box) -> Iterator[Mark]:
    """Draw the `shown` points, which are already placed on the page."""
    groups = np.zeros(len(points)) if layer.groups is None else np.asarray(layer.groups, float)
    shown = shown & (groups >= 0)
    points, codes = points[shown], groups[shown].astype(np.intp)
    present = np.flatnonzero(np.bincount(codes)).tolist()
    colours: dict[int, Colour] = {g: layer.colour if layer.groups is None else g for g in present}
    if len(points) > MOST_DOTS:
        yield _density(points, codes, colours, box)
        return
    size = np.clip(2.4 * (box.width * box.height / max(1, len(points))) ** 0.12 - 1.1, 1.8, 4.2)
    for group, colour in colours.items():
        alike = points[codes == group]
        # One path never darkens where it overlaps itself, so split the dots among three.
        for part in range(min(3, len(alike))):
            yield dots(alike[part::3], hex_colour(colour, 0.6), float(round(size, 1)), group)


def label_points(
    layers: Sequence[tuple[Labels, Array, Mask]], cloud: Array, box: Box
) -> Iterator[Mark]:
    """Mark notable points, and set each text in the free spot that hides least of the `cloud`."""
    marked = np.concatenate([points[shown][:_MOST_LABELS] for _, points, shown in layers])
    taken = np.hstack([marked - 1.8, marked + 1.8])  # Rows of left, top, right, bottom.
    for layer, points, shown in layers:
        colour = hex_colour(layer.colour)
        yield dots(points[shown], colour, 3.6)
        room = _LABELS_SHARE * box.width * box.height
        for row in np.flatnonzero(shown)[:_MOST_LABELS]:
            if room < 0:
                break
            text = text_metrics.shorten(layer.texts[row], 0.45 * box.width, _LABEL_SIZE)
            half = np.array([text_metrics.width(text, _LABEL_SIZE) / 2, _LABEL_SIZE / 2])
            room -= 4 * half.prod()
            gaps = np.repeat([2.6, 9, 17], len(_DIRECTIONS))
            centres = points[row] + np.tile(_DIRECTIONS, (3, 1)) * (half + gaps[:, None])
            spots = np.hstack([centres - half, centres + half])
            inside = (spots[:, :2] > (box.left, box.top)) & (spots[:, 2:] < (box.right, box.bottom))
            free = inside.all(axis=1) & (_overlaps(spots, taken) == 0)
            if not text or not free.any():
                continue
            hidden = _overlaps(spots, np.hstack([cloud - 1.5, cloud + 1.5]))
            best = np.where(free, gaps / 3 + hidden, np.inf).argmin()
            taken = np.vstack([taken, spots[best]])
            if gaps[best] > gaps[0]:
                edge = points[row].clip(spots[best, :2], spots[best, 2:])
                yield Shape(np.array([points[row], edge]), colour, width=0.35)
            yield Shape(rectangles(*spots[best]), fill="#ffffff90")
            x, y = centres[best]
            yield Text(text, x, y + 0.35 * _LABEL_SIZE, _LABEL_SIZE, "center", colour)


def _overlaps(spots: Array, others: Array) -> Indices:
    """Count, for each spot, the other rectangles that it touches."""
    left, top, right, bottom = spots.T[:, :, None]
    across = (left < others[:, 2]) & (right > others[:, 0])
    return np.asarray((across & (top < others[:, 3]) & (bottom > others[:, 1])).sum(axis=1))


def _density(points: Array, codes: Indices, colours: dict[int, Colour], box: Box) -> Raster:
    """Shade each pixel by how many dots cover it, in the colour of the commonest group there.

    A lone point still makes a whole dot, dark enough to see.
    """
    rows, columns = round(box.height * PIXELS_PER_POINT), round(box.width * PIXELS_PER_POINT)
    row = ((points[:, 1] - box.top) * PIXELS_PER_POINT).astype(np.intp).clip(0, rows - 1)
    column = ((points[:, 0] - box.left) * PIXELS_PER_POINT).astype(np.intp).clip(0, columns - 1)
    cells = (row + 2) * (columns + 4) + column + 2
    total, most = np.zeros((2, rows, columns))
    pixels = np.zeros((rows, columns, 4))
    for group, colour in colours.items():
        counts = np.bincount(cells[codes == group], minlength=(rows + 4) * (columns + 4))
        grid = counts.reshape(rows + 4, columns + 4)
        cover = sum(grid[i : i + rows, j : j + columns] for i, j in _DISC)
        pixels[cover > most] = tuple(bytes.fromhex(hex_colour(colour)[1:]))
        total, most = total + cover, np.maximum(most, cover)
    # Few shades compress well, which keeps a report of many panels small.
    depth = np.round(6 * np.log(total.clip(1)) / np.log(max(total.max(), 8))) / 6
    pixels[..., :3] *= 1 - 0.45 * depth[..., None] ** 2
    pixels[..., 3] *= 0.42 + 0.58 * depth
    return Raster(pixels.astype(np.uint8), box)
