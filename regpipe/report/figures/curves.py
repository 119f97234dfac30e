"""The leading candidates' fitted curves over the data."""

import numpy as np

from regpipe.charts.spec import Axis, Layer, Line, Panel
from regpipe.inference.effects.predictors import ROWS, Predictor, find_predictors
from regpipe.inference.effects.surface import Surface
from regpipe.report.content import Figure
from regpipe.report.figures import plot_parts
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import StudyResult

MOST_CURVES = 6


def candidate_curves(result: StudyResult) -> Figure | None:
    """Draw them if, between them, they have one numeric predictor and at most one factor."""
    distinct = [model for model in result.ranked if not model.standing.same_as]
    if beside := [own[0] for own in result.quantiles.values()]:
        by_standing = {model.standing: model for model in result.models}
        distinct = list(dict.fromkeys([*(by_standing[own] for own in beside), *distinct[:1]]))
    models = distinct[: plot_parts.MOST_GROUPS if beside else MOST_CURVES]
    if result.chosen and result.chosen not in models:
        models[MOST_CURVES - 1 :] = [result.chosen]
    fitted = {model.name: model.covariance for model in models if model.covariance}
    if len(fitted) < 2:
        return None
    rows = result.dataset.sample.thinned(ROWS).whole
    with np.errstate(all="ignore"):
        specified = [errors.fit.model for errors in fitted.values()]
        predictors = find_predictors(specified, result.dataset, rows, result.described)
    numeric = [p for p in predictors if not p.is_categorical]
    by = next((p for p in predictors if p.is_categorical), None)
    if len(numeric) != 1 or len(predictors) > 2 or (by and len(by.marks) > plot_parts.MOST_GROUPS):
        return None
    surfaces = {name: Surface(e, result.qr, predictors, rows) for name, e in fitted.items()}
    x, first = numeric[0], next(iter(surfaces.values()))
    phrasing = Phrasing(result, first.fit)
    y = rows.values(first.fit.model.response.target.expression)  # The curves follow any exposure.
    data = plot_parts.points(phrasing, x, y, by)
    across, up = plot_parts.axis(phrasing, x), Axis(phrasing.axis)
    if by is None:
        curves = [_line(s, x, None, 0, name, i) for i, (name, s) in enumerate(surfaces.items())]
        panels = [Panel([data, *curves], across, up)]
    else:
        panels = [
            Panel([data, *_group_lines(phrasing, surface, x, by)], across, up, title=name)
            for name, surface in surfaces.items()
        ]
    about = {
        "x": phrasing.label(x),
        "y": phrasing.axis,
        "by": by and phrasing.label(by),
        "curves": len(fitted),
        "cut": len(distinct) > len(fitted),
        "medians": any(
            m.response.shape != "linear" and not m.estimator.quantile for m in specified
        ),
        "sampled": plot_parts.sampled(result),
    }
    return Figure("candidate-curves", plot_parts.chart(panels, y), about)


def _line(
    surface: Surface, x: Predictor, by: Predictor | None, level: float, name: str, colour: int
) -> Line:
    grid = plot_parts.grid(x, 100, by, level)
    setting = surface.typical.at({x: grid, by: level} if by else {x: grid})
    return Line(grid, surface.predicted(setting)[1], name, colour)


def _group_lines(phrasing: Phrasing, surface: Surface, x: Predictor, by: Predictor) -> list[Layer]:
    if not surface.columns[by]:
        line = _line(surface, x, None, 0, "", 0)
        return [Line(line.x, line.y, "All groups", "ink")]
    names = plot_parts.legend_names(phrasing, by)
    return [_line(surface, x, by, level, names[i], i) for i, level in enumerate(by.marks)]
