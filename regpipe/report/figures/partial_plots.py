"""One term with the others taken out: car's crPlots() and avPlots()."""

import numpy as np

from regpipe.charts.spec import Axis, Boxes, Chart, Labels, Layer, Line, Panel, Points
from regpipe.frozen import frozen
from regpipe.inference.effects.predictors import ROWS
from regpipe.models import Nestable, WeightedQR
from regpipe.report.content import Figure
from regpipe.report.figures.lowess import lowess
from regpipe.report.figures.plot_parts import sampled
from regpipe.report.naming import label
from regpipe.result import StudyResult
from regpipe.sample.blocks import Block
from regpipe.table import Array

MOST_PANELS = 18
MOST_LEVELS = 12
MARKED = 2  # Rows at the extremes of each axis.


@frozen(eq=False)
class _Rows:
    block: Block
    matrix: Array  # The kept columns, less any absorbed effects.
    residuals: Array  # Working residuals: for least squares, the ordinary ones.


def _rows(result: StudyResult, fit: WeightedQR) -> _Rows:
    block = result.dataset.sample.thinned(ROWS).whole
    matrix = block.matrix(fit.columns)
    return _Rows(block, matrix, fit.working(fit.eta(block, matrix), block)[1])


def partial_residuals(result: StudyResult) -> Figure | None:
    """Plot each term's part of the fit plus the residuals, unless the term interacts."""
    fit = result.chosen and result.chosen.fit
    if not isinstance(fit, WeightedQR) or fit.flaw:
        return None
    design, rows = fit.model.design, _rows(result, fit)
    terms, assign = design.formula.terms, fit.assign
    interacting = {name for term in terms if len(term) > 1 for name in term}
    alone = [t for t, term in enumerate(terms) if not term & interacting and t in assign]
    panels, up = [], Axis("Component + residual")
    for t in alone[:MOST_PANELS]:
        (name,) = terms[t]
        part = rows.matrix[:, assign == t] @ fit.estimates[assign == t]
        part -= part.mean()
        variable, y = design.variables[name], part + rows.residuals
        x, title = rows.block.values(variable.expression), label(result, name)
        if variable.levels:
            shown = x < MOST_LEVELS
            across = Axis(title, categories=variable.levels[:MOST_LEVELS])
            panels.append(Panel([Boxes(y[shown], x[shown])], across, up, name=name))
            continue
        if x.ndim > 1:  # A basis is drawn against what it was made from.
            inputs = variable.expression.arguments
            x = rows.block.values(inputs[0]) if len(inputs) == 1 else part
        order = np.argsort(x)
        layers: list[Layer] = [
            Points(x, y, colour="grey"),
            Line(x[order], part[order], "Fitted", 0, dashed=True),
            Line(*lowess(x, y), "Trend"),
        ]
        panels.append(Panel(layers, Axis(title), up, name=name))
    about = {"interacting": sorted(interacting), "left_out": len(alone) - len(panels)}
    return _figure("partial_residuals", result, fit, panels, about)


def added_variables(result: StudyResult) -> Figure | None:
    """Plot the response against each column, both less what the other columns explain."""
    fit = result.chosen and result.chosen.fit
    if not isinstance(fit, Nestable) or fit.flaw:
        return None
    design, rows, sample = fit.model.design, _rows(result, fit), result.dataset.sample.thinned(ROWS)
    basis = fit.orthonormal(fit.within(rows.block, rows.matrix))
    slopes = [j for j, column in enumerate(fit.kept) if design.assign[column] >= 0]
    panels = []
    for j in slopes[:MOST_PANELS]:
        direction, name = fit.inverse_factor[j], design.names[fit.kept[j]]
        x = basis @ direction / (direction @ direction)
        y, ends = fit.estimates[j] * x + rows.residuals, np.array([x.min(), x.max()])
        extremes = (np.argsort(-np.abs(v), kind="stable")[:MARKED] for v in (rows.residuals, x))
        marked = list(dict.fromkeys(np.concatenate([*extremes]).tolist()))
        layers: list[Layer] = [
            Points(x, y, colour="grey"),
            Line(ends, fit.estimates[j] * ends, colour=0),
            Labels(x[marked], y[marked], [str(sample.label(row)) for row in marked]),
        ]
        up = Axis(f"{fit.model.response.label} | others")
        panels.append(Panel(layers, Axis(f"{name} | others"), up, name=name))
    return _figure("added_variables", result, fit, panels, {"left_out": len(slopes) - len(panels)})


def _figure(
    key: str, result: StudyResult, fit: WeightedQR, panels: list[Panel], about: dict[str, object]
) -> Figure | None:
    about = about | {"working": fit.family.link != "identity", "sampled": sampled(result)}
    width = 0.55 if len(panels) == 1 else None
    return Figure(key, Chart(panels, width=width), about) if panels else None
