"""The chosen model's further figures: residuals by column, the other checks, and two scales."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from regpipe.charts.spec import (
    Axis,
    Bars,
    Boxes,
    Chart,
    Histogram,
    Intervals,
    Layer,
    Line,
    Panel,
    Points,
    Rule,
)
from regpipe.criteria import CRITERIA
from regpipe.formatting import brief, fixed, level, percent
from regpipe.formula.groups import ranks
from regpipe.formula.syntax import deparse
from regpipe.inference.assumptions import AssumptionCheck
from regpipe.inference.assumptions.calibration import GROUPS, calibrate
from regpipe.inference.assumptions.collinearity import VIF
from regpipe.inference.assumptions.covariates import Covariate, covariates, is_grouping
from regpipe.inference.assumptions.outcomes import Outcomes, outcomes
from regpipe.inference.residuals import diagnose
from regpipe.models import Fit
from regpipe.report.content import Figure
from regpipe.report.figures.quantile_plots import share_below
from regpipe.report.figures.residual_plots import Plots
from regpipe.report.naming import label, with_unit
from regpipe.result import ModelResult, StudyResult
from regpipe.table import Column

MOST_BOXES = 10
MOST_BARS = 6
LETTERS_ACROSS = 20  # Longer names of levels go down the side of a panel.
ONE_PANEL = 0.36  # Of the text's width.


def check_figure(
    result: StudyResult, plots: Plots, checks: dict[str, AssumptionCheck]
) -> Figure | None:
    """Draw what the six residual plots do not show, in two rows of three if that is enough."""
    others, ranked = _other_panels(plots, checks), _ranked_columns(result, plots, checks)
    needed = sum(not c.left_out or c.name in _flagged(checks) for c in ranked)
    room = (6 if needed + len(others) <= 6 else 9) - len(others)
    shown = sorted(ranked[:room], key=lambda covariate: covariate.left_out)
    block = plots.drawn()
    block.fetch(covariate.expression for covariate in shown)
    panels = []
    for covariate in shown:
        panel = _against(result, plots, covariate, block.column(covariate.expression))
        title = "Left out" if covariate.left_out else "Predictor"
        if label(result, covariate.name) != covariate.name:  # The verdicts use the name.
            title += f": {covariate.name}"
        subtitle = _flagged(checks).get(covariate.name, "Should be flat")
        panels.append(replace(panel, title=title, subtitle=subtitle))
    panels += others
    if not panels:
        return None
    columns = 4 if len(panels) == 4 else min(len(panels), 3)
    chart = Chart(panels, columns, min(1.0, ONE_PANEL * columns + 0.06))
    about = {
        "columns": [covariate.name for covariate in shown],
        "cut": len(shown) < len(ranked),
        "others": [p.title if "ROC" in p.title else p.title.lower() for p in others],
        "sampled": plots.sampled,
    }
    return Figure("further-checks", chart, about)


def _flagged(checks: dict[str, AssumptionCheck]) -> dict[str, str]:
    """Give the columns that a verdict names, and what it says of each."""
    flagged, spread = {}, checks.get("constant_variance")
    if spread and spread.level != "fine" and spread.measures.get("column"):
        flagged[spread.measures["column"]] = "The spread is uneven"
    for pattern in checks["linearity"].measures.get("patterns", []):
        if pattern["level"] != "fine" and not pattern["other"]:  # No one column shows a product.
            flagged[pattern["column"]] = f"The pattern explains {percent(pattern['share'])}"
    return flagged


def _ranked_columns(
    result: StudyResult, plots: Plots, checks: dict[str, AssumptionCheck]
) -> list[Covariate]:
    """Put first the columns that a verdict names, then the predictors, then the rest."""
    patterns, flagged = checks["linearity"].measures.get("patterns", []), _flagged(checks)
    strength = {p["column"]: place for place, p in enumerate(patterns) if not p["other"]}
    every = covariates(plots.fit, result.dataset, result.study.spec.id)
    return sorted(
        (c for c in every if not c.left_out or c.name in strength),
        key=lambda c: (c.name not in flagged, c.left_out, strength.get(c.name, np.inf)),
    )


def _against(result: StudyResult, plots: Plots, covariate: Covariate, column: Column) -> Panel:
    (residuals, name), title = plots.residuals, with_unit(result, covariate.name)
    if tau := plots.fit.model.estimator.quantile:
        values = np.unique(column.values[plots.rows.typical & np.isfinite(column.values)])
        is_named = is_grouping(column) and len(values) <= MOST_BOXES
        levels = [column.describe(value) for value in values] if is_named else []
        x = Axis(title, "date" if column.kind == "date" and not levels else "linear", levels)
        return share_below(plots.rows, tau, column.values, x)
    if not is_grouping(column):
        x = Axis(title, "date" if column.kind == "date" else "linear")
        return Panel([Rule(y=0), *plots.cloud(column.values, residuals, few=True)], x, Axis(name))
    values, residuals = column.values[plots.rows.typical], residuals[plots.rows.typical]
    codes, title = ranks(values), label(result, covariate.name)
    levels = [column.describe(value) for value in np.unique(values)]
    if len(levels) > MOST_BOXES:
        means = np.bincount(codes, residuals) / np.bincount(codes)
        place = np.argsort(np.argsort(means, kind="stable"))[codes] + 1
        x = Axis(f"{title}: levels, by mean residual", "count")
        return Panel([Rule(y=0), Points(place, residuals)], x, Axis(name))
    boxes, groups = Boxes(residuals, codes), Axis(title, categories=levels)
    if len(levels) * max(map(len, levels)) > LETTERS_ACROSS:
        return Panel([Rule(x=0), boxes], Axis(name), groups)
    return Panel([Rule(y=0), boxes], groups, Axis(name))


def _other_panels(plots: Plots, checks: dict[str, AssumptionCheck]) -> list[Panel]:
    panels = []
    if checks.keys() & {"overdispersion", "zeros", "calibration"}:
        rows = outcomes(plots.fit, plots.sample, plots.rows)
        panels += _calibration(rows, plots.fit.model.level) if "calibration" in checks else []
        panels += [_dispersion(rows)] if "overdispersion" in checks else []
        panels += [_frequencies(rows)] if checks.keys() & {"zeros", "frequencies"} else []
    if (odds := checks.get("proportional_odds")) and odds.measures:
        panels.append(_splits(odds))
    order = checks["independence"]
    if order.level != "fine" and "p" in order.measures and not plots.diagnostics.sampled:
        panels.append(_neighbours(plots))
    if inflation := checks["collinearity"].measures["real"]:
        panels.append(_inflation(inflation))
    return panels


def _splits(check: AssumptionCheck) -> Panel:
    keys, splits = ("estimate", "ci_low", "ci_high"), check.measures["splits"]
    estimates, low, high = ([split[key] for split in splits] for key in keys)
    layers: list[Layer] = [Rule(x=check.measures["common"]), Intervals(estimates, low, high)]
    x = Axis(f"Coefficient of {check.measures['coefficient']}")
    y = Axis(categories=[split["name"] for split in splits])
    return Panel(layers, x, y, "Effect at each split", "Should be near the line")


def _neighbours(plots: Plots) -> Panel:
    values = plots.rows.standardized
    layers: list[Layer] = [Rule(y=0), Rule(x=0), Points(values[:-1], values[1:])]
    axes = Axis("Residual of the row before"), Axis("Std. residual")
    return Panel(layers, *axes, "Neighbouring rows", "Should show no tilt")


def _inflation(factors: dict[str, float]) -> Panel:
    terms = sorted(factors, key=lambda term: -factors[term])[:MOST_BARS]
    values = [factors[term] for term in terms]
    layers: list[Layer] = [Bars(values), Rule(x=VIF.look, colour="alert")]
    x = Axis("VIF" if len(terms) == len(factors) else f"VIF: the {MOST_BARS} largest")
    subtitle = f"Should be under {brief(VIF.look)}"
    return Panel(layers, x, Axis(categories=terms), "Variance inflation", subtitle)


def _calibration(rows: Outcomes, share: float) -> list[Panel]:
    found, z = calibrate(rows), ndtri((1 + share) / 2)
    # Wilson's interval, which stays between 0 and 1.
    rate, n = found.observed.clip(0, 1), found.sizes
    centre = (rate + z * z / (2 * n)) / (1 + z * z / n)
    reach = z * np.sqrt(rate * (1 - rate) / n + (z / (2 * n)) ** 2) / (1 + z * z / n)
    diagonal = Line([0, 1], [0, 1], colour="grey", dashed=True, guide=True)
    name = f"Rate, {level(share)} interval"
    rates = Intervals(rate, centre - reach, centre + reach, name, at=found.expected)
    step = -(-len(found.true_rate) // 500)
    corners = np.append(np.arange(0, len(found.true_rate), step), -1)
    curve, unit = Line(found.false_rate[corners], found.true_rate[corners], colour=0), (0, 1)
    axes = Axis("Fitted probability"), Axis("Observed rate")
    roc_axes = Axis("False positive rate", limits=unit), Axis("True positive rate", limits=unit)
    return [
        Panel([diagonal, rates], *axes, "Calibration", "Should follow the line"),
        Panel([diagonal, curve], *roc_axes, "ROC curve", f"Area under it: {fixed(found.auc)}"),
    ]


def _dispersion(rows: Outcomes) -> Panel:
    mean, variance = rows.law.stats("mv")
    groups = np.array_split(np.argsort(mean, kind="stable"), np.clip(len(mean) // 15, 1, GROUPS))
    columns = np.array([mean, variance, np.square(rows.observed - mean)])
    x, allowed, seen = np.array([columns[:, group].mean(axis=1) for group in groups]).T
    layers: list[Layer] = [Line(x, allowed, "What the model expects"), Points(x, seen, "Observed")]
    axes = Axis("Fitted count, by group"), Axis("Variance", limits=(0, None))
    return Panel(layers, *axes, "Dispersion", "Should follow the line")


def _frequencies(rows: Outcomes) -> Panel:
    values = np.arange(np.clip(np.quantile(rows.observed, 0.95), 3, 25) + 1, dtype=int)
    seen = [(rows.observed == value).sum() for value in values]
    expected = rows.law.pmf(values[:, None]).sum(axis=1)
    bars = Histogram(np.append(values, len(values)) - 0.5, seen)
    layers: list[Layer] = [bars, Line(values, expected, "What the model expects")]
    axes = Axis("Count", "count"), Axis("Rows", limits=(0, None))
    return Panel(layers, *axes, "Frequencies", "Should follow the line")


def scale_figure(result: StudyResult, chosen: ModelResult) -> Figure | None:
    """Compare the raw and the logged response, where the study has both with these terms."""
    twins, sample = _twins(result, chosen), result.dataset.sample
    if len(twins) < 2:
        return None
    panels = []
    for scale in ("Raw", "Log"):
        model, fit = twins[scale]
        found = model.detail and model.detail.diagnostics
        plots = Plots(fit, found or diagnose(fit, sample, result.study.spec.seed), sample)
        drawn = plots.against_fitted(), plots.scale_location(), plots.quantiles()
        panels += [
            replace(panel, title=f"{scale}: {shows}", subtitle="")
            for panel, shows in zip(drawn, ("curvature", "spread", "normality"), strict=True)
        ]
    raw, log = twins["Raw"][0].standing, twins["Log"][0].standing
    about = {
        "raw": raw.name,
        "log": log.name,
        "better": raw.rank and log.rank and ("log" if log.rank < raw.rank else "raw"),
        "criterion": CRITERIA[result.plan.selection.criteria[0]].label,
        "sampled": plots.sampled,
    }
    return Figure("raw-and-log", Chart(panels, aspect=0.62), about)


def _right_side(model: ModelResult) -> object:
    formula = model.standing.candidate.formula
    return set(formula.terms), formula.intercept, set(map(deparse, formula.offsets))


def _twins(result: StudyResult, chosen: ModelResult) -> dict[str, tuple[ModelResult, Fit]]:
    right, twins = _right_side(chosen), dict[str, tuple[ModelResult, Fit]]()
    for model in [chosen, *result.models]:
        fit = model.fit
        if fit is None or fit.flaw or fit.residual_type != "raw":
            continue
        response = fit.model.response
        scale = "Raw" if response.is_plain else "Log" if response.shape == "log" else ""
        if scale and _right_side(model) == right:
            twins.setdefault(scale, (model, fit))
    return twins
