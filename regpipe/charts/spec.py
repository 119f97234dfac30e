"""What a chart shows, as plain records. Nothing here draws, or imports matplotlib.

    Chart([Panel([Points(x, y), Line(grid, fit, "Fit", colour=1)], Axis("Wind"), Axis("Ozone"))])

Values are in data units; one that is not finite is left out, and breaks a line or a band. A
layer with a `name` gets an entry in the chart's legend. Text is drawn as typed, and is wrapped
or shortened to fit. Layers are drawn in order, with `Labels` on top.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regpipe.frozen import frozen

Values: TypeAlias = Sequence[float] | NDArray[Any]
# A number is a place in the colour-blind-safe palette: 0 is blue, 1 vermilion, 2 green, ...
Colour: TypeAlias = int | Literal["ink", "grey", "alert"]
MOST_DOTS = 2000


@frozen(eq=False)
class Points:
    """A scatter of any size: past `MOST_DOTS` points it is drawn as an image.

    With `groups` (each point's position in `levels`), level i takes colour i, its own marker
    and a legend entry.
    """

    x: Values
    y: Values
    name: str = ""
    colour: Colour = 0
    groups: Values | None = None
    levels: Sequence[str] = ()


@frozen(eq=False)
class Line:
    """A curve. A `guide`, such as a contour of Cook's distance, is thin and never widens axes."""

    x: Values
    y: Values
    name: str = ""
    colour: Colour = 1
    dashed: bool = False
    guide: bool = False


@frozen(eq=False)
class Band:
    """A translucent region between two curves. Make the outer of two nested bands `faint`."""

    x: Values
    low: Values
    high: Values
    name: str = ""
    colour: Colour = "grey"
    faint: bool = False


@frozen
class Rule:
    """A dashed line across the panel: vertical at `x` or horizontal at `y`, always in view."""

    x: float | None = None
    y: float | None = None
    name: str = ""
    colour: Colour = "grey"


@frozen(eq=False)
class Labels:
    """Notable points, most important first. All are marked; a text with no room is left out."""

    x: Values
    y: Values
    texts: Sequence[str]
    name: str = ""
    colour: Colour = "ink"


@frozen(eq=False)
class Histogram:
    """Touching bars, with one more edge than heights. `histogram` counts them from values."""

    edges: Values
    heights: Values
    name: str = ""
    colour: Colour = 0


@frozen(eq=False)
class Bars:
    """One bar from zero for each category of the panel's category axis."""

    values: Values
    name: str = ""
    colour: Colour = 0


@frozen(eq=False)
class Boxes:
    """A Tukey box plot for each category. `groups` is each value's position among them."""

    values: Values
    groups: Values
    name: str = ""
    colour: Colour = 0


@frozen(eq=False)
class Intervals:
    """A dot for each category, with a line from `low` to `high` if they are given.

    `at` puts them at other positions: on some of the categories, or along a numeric or date x
    axis. Several such layers on one category axis are set side by side.
    """

    values: Values
    low: Values | None = None
    high: Values | None = None
    name: str = ""
    colour: Colour = 0
    at: Values | None = None


@frozen(eq=False)
class Contours:
    """Filled contours of `z`, shaped (len(y), len(x)). `name` heads the colour key.

    All the contours of one chart share their levels.
    """

    x: Values
    y: Values
    z: NDArray[Any]
    name: str = ""


@frozen
class Note:
    """Text in the middle of the panel, such as a correlation. `scale` multiplies its size."""

    text: str
    scale: float = 1.0


Layer: TypeAlias = (
    Points | Line | Band | Rule | Labels | Histogram | Bars | Boxes | Intervals | Contours | Note
)


@frozen
class Axis:
    """One side of a panel. Its range covers the layers, unless `limits` fixes either end.

    A "count" axis has whole ticks only; a "date" axis takes days since 1970-01-01; a "log" axis
    takes positive values. With `categories`, category i is at position i. On y they read downwards
    and the panel grows to hold them, so prefer y for long names. Bars, boxes and intervals run
    along the other axis.
    """

    label: str = ""
    scale: Literal["linear", "count", "date", "log"] = "linear"
    categories: Sequence[str] = ()
    limits: tuple[float | None, float | None] = (None, None)


@frozen(eq=False)
class Panel:
    """One pair of axes. The `subtitle` is in small type. `name` is what users select it by."""

    layers: Sequence[Layer]
    x: Axis = Axis()
    y: Axis = Axis()
    title: str = ""
    subtitle: str = ""
    name: str = ""


@frozen(eq=False)
class Chart:
    """Panels in rows of `columns` (by default up to three), above one legend.

    In a report, `width` is a fraction of the text's width and `aspect` a panel's height over its
    width; both have defaults. `share_y` gives all panels one y range.

    A `matrix` is a square grid, as for a scatterplot matrix: columns share x and rows share y,
    and only the bottom and left panels show their axes. The diagonal keeps its own y range.
    """

    panels: Sequence[Panel]
    columns: int | None = None
    width: float | None = None
    aspect: float | None = None
    share_y: bool = False
    matrix: bool = False
    legend: bool = True


def histogram(values: Values, *, density: bool = False) -> Histogram:
    """Count values in equal bins. As a `density`, the bars' areas sum to one."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.isfinite(finite)]
    if not finite.size:
        return Histogram([0.0], [])
    low, high = finite.min(), finite.max()
    bins = int(np.clip(2 * finite.size ** (1 / 3), 5, 50))  # Rice's rule.
    if high - low < 1000 and (finite == finite.round()).all():
        # Whole numbers need bins of whole width, or some bins hold more values than others.
        step = np.ceil((high - low + 1) / bins)
        edges = np.arange(low - 0.5, high + step, step)
    else:
        margin = 0.0 if high - low > 1e-12 * abs(high) else abs(high) / 100
        edges = np.linspace(low - margin, high + margin, bins + 1)
    heights, _ = np.histogram(finite, edges, density=density)
    return Histogram(edges, heights)
