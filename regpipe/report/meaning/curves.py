"""The leading candidates' fitted curves over the data."""

import numpy as np

from regpipe.inference.effects.predictors import ROWS, Predictor, find_predictors
from regpipe.inference.effects.surface import Surface
from regpipe.report.kit.chart import Axis, Layer, Line, Panel
from regpipe.report.kit.document import Figure
from regpipe.report.kit.text import Text
from regpipe.report.meaning import plots
from regpipe.report.meaning.reading import described
from regpipe.report.meaning.words import Words
from regpipe.result import StudyResult

MOST_CURVES = 6


def candidate_curves(result: StudyResult) -> Figure | None:
    """Draw them if, between them, they have one numeric predictor and at most one factor."""
    distinct = [model for model in result.ranked if not model.standing.same_as]
    models = distinct[:MOST_CURVES]
    if result.chosen and result.chosen not in models:
        models[MOST_CURVES - 1 :] = [result.chosen]
    fitted = {model.name: model.errors for model in models if model.errors}
    if len(fitted) < 2:
        return None
    rows = result.dataset.sample.thinned(ROWS).whole
    with np.errstate(all="ignore"):
        specified = [errors.fit.model for errors in fitted.values()]
        predictors = find_predictors(specified, result.dataset, rows, described(result))
    numeric = [p for p in predictors if not p.is_categorical]
    by = next((p for p in predictors if p.is_categorical), None)
    if len(numeric) != 1 or len(predictors) > 2 or (by and len(by.marks) > plots.MOST_GROUPS):
        return None
    surfaces = {name: Surface(e, result.factors, predictors, rows) for name, e in fitted.items()}
    x, first = numeric[0], next(iter(surfaces.values()))
    words = Words(result, first.fit)
    data, across, up = plots.points(words, first, x, by), plots.axis(words, x), Axis(words.axis)
    if by is None:
        curves = [_line(s, x, None, 0, name, i) for i, (name, s) in enumerate(surfaces.items())]
        panels = [Panel([data, *curves], across, up)]
    else:
        panels = [
            Panel([data, *_group_lines(words, surface, x, by)], across, up, title=name)
            for name, surface in surfaces.items()
        ]
    which = "leading candidates'" if len(distinct) > len(fitted) else "candidates'"
    grouped: Text = (", by ", words.name(by)) if by else ""
    bent = any(Words(result, s.fit).statistic == "median" for s in surfaces.values())
    caption = (
        (f"The {which} fitted curves over the data", grouped, "."),
        " A model of a transformed response is drawn at its median." * bent,
        plots.sampled(words),
    )
    alt = f"{words.axis} against {words.label(x)}, with the curves of {len(fitted)} candidates."
    return Figure("candidate-curves", caption, alt, plots.chart(panels, first))


def _line(
    surface: Surface, x: Predictor, by: Predictor | None, level: float, name: str, colour: int
) -> Line:
    grid = plots.grid(x, 100, by, level)
    setting = surface.typical.at({x: grid, by: level} if by else {x: grid})
    return Line(grid, surface.predicted(setting)[1], name, colour)


def _group_lines(words: Words, surface: Surface, x: Predictor, by: Predictor) -> list[Layer]:
    if not surface.columns[by]:
        line = _line(surface, x, None, 0, "", 0)
        return [Line(line.x, line.y, "All groups", "ink")]
    names = plots.legend_names(words, by)
    return [_line(surface, x, by, level, names[i], i) for i, level in enumerate(by.marks)]
