"""How a penalised fit depends on λ: the path of its coefficients, and its validation curve."""

import numpy as np

from regpipe.charts.spec import Axis, Band, Chart, Layer, Line, Panel, Rule
from regpipe.models import Penalised, PenaltyPath
from regpipe.report.content import Figure

MOST_NAMED = 6
MOST_LINES = 80


def penalty_figure(fit: Penalised, path: PenaltyPath) -> Figure:
    curve, names = path.curve, fit.model.design.names
    x, axis = np.log(curve.lambdas), Axis("log λ")
    marks: list[Layer] = [
        Rule(x=x[curve.best], name="Least error", colour="ink"),
        Rule(x=x[curve.one_se], name="One standard error", colour="grey"),
    ]
    if not fit.is_tuned and fit.lambda_:
        marks.append(Rule(x=float(np.log(fit.lambda_)), name="Given λ", colour="alert"))
    sizes = path.estimates * fit.spreads
    order = np.lexsort((-np.abs(sizes).max(axis=0), -np.abs(fit.all_estimates) * fit.spreads))
    moving = [j for j in order.tolist() if sizes[:, j].any()]
    lines: list[Layer] = [
        *(Line(x, sizes[:, j], colour="grey") for j in moving[MOST_NAMED:MOST_LINES]),
        *(Line(x, sizes[:, j], names[j], i) for i, j in enumerate(moving[:MOST_NAMED])),
    ]
    loss = "Mean deviance" if fit.family.is_discrete else "Mean squared error"
    errors: list[Layer] = [
        Band(x, curve.loss - curve.se, curve.loss + curve.se),
        Line(x, curve.loss, colour="ink"),
    ]
    panels = [
        Panel([*lines, *marks], axis, Axis("Coefficient × SD"), "Coefficient path", name="path"),
        Panel([*errors, *marks], axis, Axis(loss), "Validation curve", name="validation"),
    ]
    about = {"shown": min(len(moving), MOST_LINES), "moving": len(moving)}
    return Figure("penalty", Chart(panels), about)
