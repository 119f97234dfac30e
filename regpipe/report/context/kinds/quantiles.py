"""Several quantiles, none of them best: their models, and their coefficients across τ."""

from collections import defaultdict

import numpy as np

from regpipe.charts.spec import Axis, Chart, Intervals, Layer, Panel, Rule
from regpipe.formatting import percentile
from regpipe.formula import INTERCEPT
from regpipe.inference.coefficients import Coefficient, coefficients
from regpipe.inference.effects.predictors import ROWS
from regpipe.report.content import Column, Data, Figure, Table, interval_columns
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.quantiles import CHECK_LOSS
from regpipe.selection.ranking import RankedModel

MOST_ROWS = 60
MOST_PANELS = 9

# For each left side and term, its row of the table at each τ.
Paths = dict[tuple[str, str], dict[float, Coefficient]]


def outline(result: StudyResult) -> Data | None:
    """Give what the first page says of them."""
    if not (result.quantiles and result.best):
        return None
    has_mean = any(m.fit and not m.fit.model.estimator.quantile for m in result.models)
    ranked = result.best.standing.candidate.estimator.quantile
    return {
        "statistics": [*(["mean"] if has_mean else []), *map(percentile, result.quantiles)],
        "ranked": percentile(ranked) if ranked else "mean",
    }


def subsection(result: StudyResult) -> Data | None:
    if not (found := outline(result)):
        return None
    by_name = {model.name: model for model in result.models}
    leaders = {tau: by_name[own[0].name] for tau, own in result.quantiles.items()}
    paths = _paths(leaders)
    return found | {
        "models": _models(result.quantiles),
        "coefficients": _coefficients(paths, list(leaders.values())) if paths else None,
        "plot": _plot(paths) if paths and len(leaders) > 1 else None,
        "crossed": _crossed(result, leaders),
    }


def _models(quantiles: dict[float, list[RankedModel]]) -> Table:
    rows = [(tau, s, own[0]) for tau, own in quantiles.items() for s in own][:MOST_ROWS]
    losses = np.array([s.values[CHECK_LOSS] for _, s, _ in rows])
    columns = [
        Column("τ", [tau for tau, _, _ in rows], "brief", 6),
        Column("Candidate", [s.name for _, s, _ in rows], "text"),
        Column("Formula", [s.candidate.text for _, s, _ in rows], "code"),
        Column("Check loss", losses, "each"),
        Column("SE", [s.se(CHECK_LOSS) for _, s, _ in rows], "each", 2),
    ]
    if has_rivals := len(rows) > len(quantiles):
        behind = losses - [first.values[CHECK_LOSS] for _, _, first in rows]
        columns.append(Column("Δ", behind, "each", 2))
    return Table("quantiles", columns, {"rivals": has_rivals})


def _paths(leaders: dict[float, ModelResult]) -> Paths:
    paths: Paths = defaultdict(dict)
    for tau, model in leaders.items():
        assert model.fit is not None
        covariance = model.safeguards.covariance if model.safeguards else None
        for row in coefficients(model.fit, covariance):
            paths[model.fit.model.response.label, row.term][tau] = row
    return dict(sorted(paths.items(), key=lambda path: path[0][1] == INTERCEPT))


def _name(key: tuple[str, str], paths: Paths) -> str:
    left, term = key
    return term if all(other == left for other, _ in paths) else f"{term}, for {left}"


def _coefficients(paths: Paths, models: list[ModelResult]) -> Table:
    every = [(key, tau, row) for key, path in paths.items() for tau, row in path.items()]
    keys, taus, rows = zip(*every[:MOST_ROWS], strict=True)
    columns = [
        Column("Term", [_name(key, paths) for key in keys], "code"),
        Column("τ", taus, "brief", 6),
        Column("Estimate", [row.estimate for row in rows], "each", 4),
        *interval_columns([(row.ci_low, row.ci_high) for row in rows], "Interval", 4),
    ]
    about = {
        "searched": any(model.standing.candidate.was_searched for model in models),
        "left_out": len(every) - len(rows),
    }
    return Table("quantile-coefficients", columns, about)


def _plot(paths: Paths) -> Figure:
    panels = []
    for key, path in list(paths.items())[:MOST_PANELS]:
        values, low, high = np.array([(r.estimate, r.ci_low, r.ci_high) for r in path.values()]).T
        layers: list[Layer] = [] if key[1] == INTERCEPT else [Rule(y=0)]
        layers.append(Intervals(values, low, high, at=list(path)))
        x = Axis("Quantile, τ", limits=(0, 1))
        panels.append(Panel(layers, x, Axis("Coefficient"), _name(key, paths)))
    return Figure("across-quantiles", Chart(panels))


def _crossed(result: StudyResult, leaders: dict[float, ModelResult]) -> float:
    """Return the share of rows in which a lower quantile is fitted above a higher one."""
    block = result.dataset.sample.thinned(ROWS).whole
    fitted = np.array([m.fit.predict(block).centre for m in leaders.values() if m.fit])
    return float((np.diff(fitted, axis=0) < -1e-9 * np.abs(fitted[1:])).any(axis=0).mean())
