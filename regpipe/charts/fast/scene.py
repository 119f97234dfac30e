"""A chart after layout: shapes, texts and images, in points from the top left corner."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regpipe.charts.spec import Colour, Values
from regpipe.frozen import frozen
from regpipe.table import Array, Mask

TEXT_WIDTH = 470.0  # About what both A4 and Letter leave between the margins.
INK = "#1d2329"
MUTED = "#535d66"
# Okabe and Ito's colours, darkest first, with Tol's indigo and olive for their black and yellow.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#999933")
_NAMED = {"ink": INK, "grey": "#7c8791", "alert": "#c03a00"}


@frozen
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


@frozen(eq=False)
class Shape:
    """Any number of lines or polygons in one style. A row of NaN separates two of them."""

    points: Array  # (n, 2)
    stroke: str | None = None
    fill: str | None = None
    width: float = 0.6
    dashed: bool = False
    cap: Literal["butt", "round", "projecting"] = "butt"
    clip: Box | None = None

    @property
    def dashes(self) -> list[float]:
        return [1.8 + 2 * self.width, 2.2] if self.dashed else []

    def vertices(self) -> tuple[Array, Mask]:
        """Return the points to draw, and which of them start a new line."""
        # A tenth of a point is too fine to see, and short numbers keep files small.
        points = self.points.clip(-1e5, 1e5).round(1)
        drawn = ~np.isnan(points[:, 0] + points[:, 1])
        starts = np.concatenate([[True], ~drawn])[:-1]
        drawn[1:] &= (points[1:] != points[:-1]).any(axis=1)
        return points[drawn], starts[drawn]


@frozen
class Text:
    """One line of text, anchored on its baseline. A `rotated` one reads upwards."""

    text: str
    x: float
    y: float
    size: float
    align: Literal["left", "center", "right"] = "left"
    colour: str = INK
    bold: bool = False
    rotated: bool = False


@frozen(eq=False)
class Raster:
    pixels: NDArray[np.uint8]  # (rows, columns, RGBA), top row first.
    box: Box


Mark: TypeAlias = Shape | Text | Raster


@frozen(eq=False)
class Scene:
    """A page may break at each of the `breaks`: a height, and the first mark that lies below it.

    A narrow screen may stack the `tiles`. Each is a panel or an entry of the legend, as boxes to
    be set side by side: a panel that shares its y axis starts with that axis.
    """

    width: float
    height: float
    marks: Sequence[Mark]
    breaks: Sequence[tuple[float, int]] = ()
    tiles: Sequence[Sequence[Box]] = ()
    top: float = 0.0  # Where a strip starts in the scene that it was cut from.

    def strips(self) -> list["Scene"]:
        edges = [(0.0, 0), *self.breaks, (self.height, len(self.marks))]
        return [
            Scene(self.width, bottom - top, self.marks[first:last], top=top)
            for (top, first), (bottom, last) in pairwise(edges)
        ]


def hex_colour(colour: Colour, opacity: float = 1.0) -> str:
    """Write a colour as #rrggbbaa."""
    solid = _NAMED[colour] if isinstance(colour, str) else _PALETTE[colour % len(_PALETTE)]
    return f"{solid}{round(255 * opacity):02x}"


def strokes(*corners: tuple[Values | float, Values | float]) -> Array:
    """Join the corners in order, once for each element of their coordinates."""
    count = np.broadcast(*(part for corner in corners for part in corner)).size
    points = np.full((count, len(corners) + 1, 2), np.nan)
    for place, (x, y) in enumerate(corners):
        points[:, place, 0], points[:, place, 1] = x, y
    return points.reshape(-1, 2)


def rectangles(
    x0: Values | float, y0: Values | float, x1: Values | float, y1: Values | float
) -> Array:
    return strokes((x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0))


def dots(points: Array, colour: str, size: float, marker: int = 0) -> Shape:
    """Draw circles, squares or diamonds, as the caps of very short strokes.

    A whole scatter is then one path: a fifth of the bytes of markers, and far quicker to write.
    """
    x, y = points.T
    shape = marker % 3
    path = strokes((x, y), (x + 0.1, y + (0.1 if shape == 2 else 0)))
    if shape == 0:
        return Shape(path, colour, width=size, cap="round")
    return Shape(path, colour, width=0.86 * size, cap="projecting")
