"""Pieces of a plot in original units: the data, axes, and a fit's curves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.charts.spec import Axis, Band, Chart, Intervals, Line, Panel, Points
from regpipe.inference.effects.predictors import ROWS, Predictor
from regpipe.inference.effects.surface import Surface
from regpipe.report import naming
from regpipe.report.content import Data
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.phrases.sentences import held
from regpipe.result import StudyResult
from regpipe.table import Array

MOST_GROUPS = 8  # More colours than this cannot be told apart.


def response_values(surface: Surface) -> Array:
    """Return the response as it would be at typical exposures, where the fit is drawn."""
    fit, response = surface.fit, surface.fit.model.response
    y = surface.rows.values(response.target.expression)
    if not (exposures := _adjusted_for(surface)):
        return y
    own, typical = surface.observed, surface.observed.at({p: p.typical for p in exposures})
    with np.errstate(all="ignore"):
        before, after = (
            at.matrix(surface.expressions) @ surface.estimates for at in (own, typical)
        )
        if fit.model.family.link == "identity":  # Each row keeps its residual.
            found = response.solve(
                surface.rows.values(response.expression) + after - before, typical
            )
        else:
            found = y * fit.centre(after, typical) / fit.centre(before, own)
    return np.asarray(np.where(np.isfinite(found), found, y))


def _adjusted_for(surface: Surface) -> list[Predictor]:
    link, shape = surface.fit.model.family.link, surface.fit.model.response.shape
    return surface.exposures if link in ("identity", "log") and shape in ("linear", "log") else []


def about_points(phrasing: Phrasing, surface: Surface) -> Data:
    """Return what a caption adds about the points: "Holders is 139", and if they have weights."""
    exposures = _adjusted_for(surface)
    return {
        "adjusted": held(phrasing, exposures) if exposures else None,
        "weighted": phrasing.result.dataset.sample.weights is not None,
    }


def axis(phrasing: Phrasing, predictor: Predictor) -> Axis:
    label = naming.with_unit(phrasing.result, predictor.name)
    return Axis(label, "date" if predictor.column.kind == "date" else "linear")


def level_names(phrasing: Phrasing, predictor: Predictor) -> list[str]:
    return [phrasing.value(predictor, mark) for mark in predictor.marks]


def level_sets(labels: Sequence[str]) -> tuple[list[str], Array]:
    """Return names for ordered levels, with neighbours merged if they are too many to show.

    The matrix has a row for each name, with a 1 for each level that it covers.
    """
    count = len(labels)
    runs = np.array_split(np.arange(count), min(count, MOST_GROUPS))
    names = [" to ".join(dict.fromkeys([labels[run[0]], labels[run[-1]]])) for run in runs]
    return names, np.array([np.isin(np.arange(count), run) for run in runs], dtype=float)


def legend_names(phrasing: Phrasing, predictor: Predictor) -> list[str]:
    """Name the values in a legend, where "F" or "9.7" alone would not say of what."""
    names = level_names(phrasing, predictor)
    if all(len(name) > 3 and name[0].isalpha() and not name.isupper() for name in names):
        return names
    return [f"{phrasing.label(predictor)}: {name}" for name in names]


def points(phrasing: Phrasing, x: Predictor, y: Array, by: Predictor | None = None) -> Points:
    if by is None:
        return Points(x.values, y, colour="grey")
    return Points(x.values, y, groups=by.positions, levels=legend_names(phrasing, by))


def grid(x: Predictor, count: int, by: Predictor | None = None, level: float = 0) -> Array:
    """Spread values over a predictor's range or, for a group, over the range that it has."""
    own = x.values[by.values == level] if by and by.is_categorical else x.values
    low, high = (np.nanmin(own), np.nanmax(own)) if len(np.unique(own)) > 1 else x.ends
    # Half are at the data's own quantiles, where a curve in a skewed predictor bends.
    even, shares = np.linspace(low, high, count // 2), np.linspace(0, 1, count // 2)
    return np.unique(np.r_[even, np.nanquantile(own, shares) if len(own) else even])


def chart(panels: Sequence[Panel], y: Array) -> Chart:
    """Set panels side by side, framed about the points `y`."""
    aspect = {1: 0.5, 4: 0.55}.get(len(panels))
    return Chart(_framed(panels, y), aspect=aspect, share_y=True)


def _framed(panels: Sequence[Panel], y: Array) -> list[Panel]:
    """Keep a curve or a band that runs far from the data from flattening everything else."""
    drawn = [
        np.asarray(getattr(layer, name), dtype=float)
        for panel in panels
        for layer in panel.layers
        if isinstance(layer, Band | Intervals | Line)
        for name in (("y",) if isinstance(layer, Line) else ("low", "high"))
    ]
    values, room = np.concatenate([y, *drawn]), 0.3 * np.ptp(y)
    bottom, top = float(y.min() - room), float(y.max() + room)
    if not room:
        return list(panels)
    limits = (bottom if (values < bottom).any() else None, top if (values > top).any() else None)
    return [replace(panel, y=replace(panel.y, limits=limits)) for panel in panels]


def sampled(result: StudyResult, most: int = ROWS) -> dict[str, int] | None:
    """Count the rows that are shown and all the rows, if those differ."""
    rows = result.dataset.sample.rows
    return {"shown": most, "rows": rows} if rows > most else None
