"""The chosen model's further figures: residuals by column, the other checks, and two scales."""

from dataclasses import replace

import numpy as np

from regpipe.fitting.fit import Fit
from regpipe.inference.checks import Check
from regpipe.inference.checks.covariates import Covariate, covariates, group_codes, is_grouping
from regpipe.inference.checks.design import VIF
from regpipe.inference.checks.discrete import GROUPS, Outcomes, calibrate, outcomes
from regpipe.inference.checks.evidence import gather
from regpipe.inference.residuals import diagnose
from regpipe.numbers import brief, counted, fixed, percent
from regpipe.report.diagnostics.panels import Plots
from regpipe.report.kit.chart import (
    Axis,
    Bars,
    Boxes,
    Chart,
    Histogram,
    Intervals,
    Line,
    Panel,
    Points,
    Rule,
)
from regpipe.report.kit.document import Figure
from regpipe.report.naming import label, named, with_unit
from regpipe.result import ModelResult, StudyResult
from regpipe.table import Column

MOST_PANELS = 6
MOST_BOXES = 10
MOST_BARS = 8
ONE_PANEL = 0.36  # Of the text's width.


def _chart(panels: list[Panel], *, share_y: bool = False) -> Chart:
    """Keep panels about the size of the six residual plots, however many there are."""
    columns = 4 if len(panels) == 4 else min(len(panels), 3)
    return Chart(panels, columns, min(1.0, ONE_PANEL * columns + 0.06), share_y=share_y)


def column_figure(result: StudyResult, plots: Plots, checks: dict[str, Check]) -> Figure | None:
    """Set the residuals against the columns that a check names, then predictors, then the rest."""
    patterns = {p["column"]: p for p in checks["linearity"].measures.get("patterns", [])}
    flagged = {name for name, pattern in patterns.items() if pattern["level"] != "fine"}
    if (spread := checks.get("constant_variance")) and spread.level != "fine":
        flagged.add(spread.measures.get("column"))
    strength = {name: place for place, name in enumerate(patterns)}
    every = covariates(plots.fit, result.dataset, result.study.spec.id)
    usable = [c for c in every if not c.left_out or c.name in patterns]
    usable.sort(key=lambda c: (c.name not in flagged, c.left_out, strength.get(c.name, np.inf)))
    shown = [c for c in every if c in usable[:MOST_PANELS]]
    if not shown:
        return None
    block = gather(plots.sample, plots.rows.positions, [c.expression for c in shown])
    panels = []
    for covariate in shown:
        panel = _against(result, plots, covariate, block.column(covariate.expression))
        role = "Left out" if covariate.left_out else "In the model"
        if covariate.name in flagged and covariate.name in patterns:
            role += f"; pattern of {percent(patterns[covariate.name]['share'])}"
        panels.append(replace(panel, subtitle=role))
    left_out = any(c.left_out for c in shown)
    what = "predictors, and columns that the model leaves out" if left_out else "each predictor"
    what = what if not all(c.left_out for c in shown) else "columns that the model leaves out"
    caption = f"Residuals against {what}. A curve, a slope or a step is a pattern that it misses."
    if len(shown) < len(usable):
        caption += f" The {len(shown)} most telling of {counted(len(every), 'column')} are shown."
    alt = f"Plots of the residuals against {', '.join(c.name for c in shown)}."
    return Figure("residuals-by-column", caption + plots.sampling, alt, _chart(panels))


def _against(result: StudyResult, plots: Plots, covariate: Covariate, column: Column) -> Panel:
    (residuals, name), title = plots.residuals, with_unit(result, covariate.name)
    if not is_grouping(column):
        x = Axis(title, "date" if column.kind == "date" else "linear")
        return Panel([Rule(y=0), *plots.cloud(column.values, residuals)], x, Axis(name))
    values, residuals = column.values[plots.rows.typical], residuals[plots.rows.typical]
    codes, title = group_codes(values), label(result, covariate.name)
    levels = [column.describe(value) for value in np.unique(values)]
    if len(levels) > MOST_BOXES:
        means = np.bincount(codes, residuals) / np.bincount(codes)
        place = np.argsort(np.argsort(means, kind="stable"))[codes] + 1
        x = Axis(f"{title}: levels, by mean residual", "count")
        return Panel([Rule(y=0), Points(place, residuals)], x, Axis(name))
    return Panel([Rule(y=0), Boxes(residuals, codes)], Axis(title, categories=levels), Axis(name))


def check_figure(plots: Plots, checks: dict[str, Check]) -> Figure | None:
    """Draw the checks that the six residual plots do not show."""
    panels = []
    if checks.keys() & {"overdispersion", "zeros", "calibration"}:
        rows = outcomes(plots.fit, plots.sample, plots.rows)
        panels += _calibration(rows) if "calibration" in checks else []
        panels += [_dispersion(rows)] if "overdispersion" in checks else []
        panels += [_frequencies(rows)] if "zeros" in checks else []
    if "correlation" in checks["independence"].measures and not plots.diagnostics.sampled:
        panels.append(_neighbours(plots))
    if inflation := checks["collinearity"].measures["real"]:
        panels.append(_inflation(inflation))
    if not panels:
        return None
    titles = [panel.title for panel in panels]
    subjects = ", ".join(title if title.startswith("ROC") else title.lower() for title in titles)
    caption = f"Further checks: {subjects}."
    return Figure("further-checks", caption, f"Plots of {subjects}.", _chart(panels))


def _neighbours(plots: Plots) -> Panel:
    values = plots.rows.standardized
    layers = [Rule(y=0), Rule(x=0), Points(values[:-1], values[1:])]
    axes = Axis("Residual of the row before"), Axis("Standardised residual")
    return Panel(layers, *axes, "Neighbouring rows", "Should show no tilt")


def _inflation(factors: dict[str, float]) -> Panel:
    terms = sorted(factors, key=lambda term: -factors[term])[:MOST_BARS]
    values = [factors[term] for term in terms]
    layers = [Bars(values), Rule(x=VIF.look, colour="alert")]
    x = Axis("VIF" if len(terms) == len(factors) else f"VIF: the {MOST_BARS} largest")
    subtitle = f"Should be under {brief(VIF.look)}"
    return Panel(layers, x, Axis(categories=terms), "Variance inflation", subtitle)


def _calibration(rows: Outcomes) -> list[Panel]:
    found, z = calibrate(rows), 1.96
    # Wilson's interval, which stays between 0 and 1.
    rate, n = found.observed.clip(0, 1), found.sizes
    centre = (rate + z * z / (2 * n)) / (1 + z * z / n)
    reach = z * np.sqrt(rate * (1 - rate) / n + (z / (2 * n)) ** 2) / (1 + z * z / n)
    diagonal = Line([0, 1], [0, 1], colour="grey", dashed=True, guide=True)
    rates = Intervals(rate, centre - reach, centre + reach, "Rate, 95% interval", at=found.expected)
    step = -(-len(found.true_rate) // 500)
    corners = np.append(np.arange(0, len(found.true_rate), step), -1)
    curve, unit = Line(found.false_rate[corners], found.true_rate[corners], colour=0), (0, 1)
    return [
        Panel(
            [diagonal, rates],
            Axis("Fitted probability"),
            Axis("Observed rate"),
            "Calibration",
            "Should follow the line",
        ),
        Panel(
            [diagonal, curve],
            Axis("False positive rate", limits=unit),
            Axis("True positive rate", limits=unit),
            "ROC curve",
            f"Area under it: {fixed(found.auc)}",
        ),
    ]


def _dispersion(rows: Outcomes) -> Panel:
    mean, variance = rows.law.stats("mv")
    groups = np.array_split(np.argsort(mean, kind="stable"), np.clip(len(mean) // 15, 1, GROUPS))
    columns = np.array([mean, variance, np.square(rows.observed - mean)])
    x, allowed, seen = np.array([columns[:, group].mean(axis=1) for group in groups]).T
    layers = [Line(x, allowed, "What the model expects"), Points(x, seen, "Observed")]
    axes = Axis("Fitted count, in groups of rows"), Axis("Variance", limits=(0, None))
    return Panel(layers, *axes, "Dispersion", "Should follow the line")


def _frequencies(rows: Outcomes) -> Panel:
    values = np.arange(np.clip(np.quantile(rows.observed, 0.95), 3, 25) + 1, dtype=int)
    seen = [(rows.observed == value).sum() for value in values]
    expected = rows.law.pmf(values[:, None]).sum(axis=1)
    bars = Histogram(np.append(values, len(values)) - 0.5, seen)
    layers = [bars, Line(values, expected, "What the model expects")]
    axes = Axis("Count", "count"), Axis("Rows", limits=(0, None))
    return Panel(layers, *axes, "Zeros and small counts", "Should follow the line")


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
    raw, log = (named(twins[scale][0].name) for scale in ("Raw", "Log"))
    caption = (
        ("The same terms on two scales: ", raw, " above and ", log, " below. "),
        f"The better scale has flatter trends and a straighter Q–Q plot.{plots.sampling}",
    )
    alt = "Residual, scale–location and Q–Q plots, for the raw response and for its log."
    return Figure("raw-and-log", caption, alt, Chart(panels, aspect=0.68))


def _twins(result: StudyResult, chosen: ModelResult) -> dict[str, tuple[ModelResult, Fit]]:
    formula, twins = chosen.standing.candidate.formula, dict[str, tuple[ModelResult, Fit]]()
    for model in [chosen, *result.models]:
        fit, other = model.fit, model.standing.candidate.formula
        if fit is None or fit.flaw or not fit.model.family.is_least_squares:
            continue
        response = fit.model.response
        scale = "Raw" if response.is_plain else "Log" if response.shape == "log" else ""
        if scale and (set(other.terms), other.intercept) == (set(formula.terms), formula.intercept):
            twins.setdefault(scale, (model, fit))
    return twins
