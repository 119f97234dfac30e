"""The test rows: each candidate's errors, and the chosen model's predictions of them."""

import numpy as np

from regpipe.charts.spec import Axis, Chart, Layer, Line, Panel, Points
from regpipe.inference.naive_forecast import naive_forecast
from regpipe.inference.test_errors import predicted
from regpipe.models import Fit
from regpipe.models.losses import by_score
from regpipe.report.content import Column, Data, Figure, Table
from regpipe.report.context.ranking_section import MOST_ROWS
from regpipe.report.naming import amount, label, with_unit
from regpipe.result import ModelResult, StudyResult
from regpipe.sample.blocks import Sample
from regpipe.table import Array

MOST_POINTS = 400  # On a curve.
_ERRORS = {"rmse": "RMSE", "mae": "MAE", "mape": "MAPE (%)", "check_loss": "Check loss"}
_SHARES = {"accuracy": "Accuracy", "sensitivity": "Sensitivity", "specificity": "Specificity"}
_SCORES = {"auc": "AUC", "log_loss": "Log loss"}
_YARDSTICKS = {"mean": "(no model)", "quantile": "(no model)", "naive": "(naive forecast)"}


def section(result: StudyResult) -> Data | None:
    found, chosen = outcome(result), result.chosen
    if not (found and chosen and chosen.fit and chosen.test):
        return None
    data = found | dict.fromkeys(("confusion", "roc", "plot", "forecast"))
    data["errors"] = _errors(result)
    if "accuracy" in chosen.test:
        return data | {"confusion": _confusion(result, chosen), "roc": _roc(result, chosen.fit)}
    if result.test and result.test.name == "naive":
        return data | {"forecast": _forecast(result, chosen.fit)}
    return data | {"plot": _against_predicted(result, chosen.fit)}


def outcome(result: StudyResult) -> Data | None:
    """Give what the first page says of the test rows."""
    dataset, chosen, wanted = result.dataset, result.chosen, result.study.spec.test
    if not (dataset.test and wanted and result.test and chosen and chosen.test):
        return None
    folds, errors = result.study.spec.folds, (chosen.test, result.test.errors)
    return {
        "name": chosen.name,
        "rows": dataset.test.rows,
        "unpredictable": dataset.held_back - dataset.test.rows,
        "where": wanted.where,
        "last": wanted.last,
        "share": wanted.share,
        "time": folds.time and label(result, folds.time),
        "group": folds.group and label(result, folds.group),
        "yardstick": result.test.name,
        "lag": result.test.lag,
        "has_lags": bool(dataset.sample.lags),
        "verdict": result.test.verdict,
        "rmse": [amount(result, own["rmse"]) for own in errors],
        "has_mean": bool(np.isfinite(chosen.test["rmse"])),
        "mae": [amount(result, own["mae"]) for own in errors],
        "check_loss": [amount(result, own["check_loss"]) for own in errors if "check_loss" in own],
        "share_below": chosen.test.get("share_below"),
        "accuracy": [own["accuracy"] for own in errors if "accuracy" in own],
        "auc": chosen.test.get("auc"),
        "chose": result.plan.selection.ranks_on_test_rows and len(result.ranked) > 1,
        "transformed": any(m.fit and not m.fit.model.response.is_plain for m in result.models),
    }


def _errors(result: StudyResult) -> Table:
    assert result.test is not None
    tested = [model for model in result.models if model.test]
    models = [m for place, m in enumerate(tested) if place < MOST_ROWS or m is result.chosen]
    rows = [*(model.test or {} for model in models), result.test.errors]

    def values(name: str) -> list[float]:
        return [row.get(name, np.nan) for row in rows]

    names = [*(model.name for model in models), _YARDSTICKS[result.test.name]]
    columns = [Column("Candidate", names, "text")]
    if "accuracy" in result.test.errors:
        columns += [Column(h, values(name), "percent", decimals=1) for name, h in _SHARES.items()]
        columns += [Column(h, values(name), decimals=3) for name, h in _SCORES.items()]
    else:
        if any(model.standing.candidate.is_aside for model in models):
            taus = [m.standing.candidate.estimator.quantile for m in (*models, result.chosen) if m]
            columns.append(Column("τ", [f"{tau:g}" if tau else "" for tau in taus], "text"))
        each = [Column(heading, values(name)) for name, heading in _ERRORS.items()]
        each.append(Column("Right level", values("share_right"), "percent", decimals=1))
        each.append(Column("Log loss", values("log_loss"), decimals=3))
        columns += [column for column in each if np.isfinite(column.values).any()]
    place = next(i for i, model in enumerate(models) if model is result.chosen)
    return Table("test_errors", columns, {"headings": [c.heading for c in columns]}, place)


def _confusion(result: StudyResult, model: ModelResult) -> Table:
    assert model.test is not None
    (no, yes), counts = result.plan.target.levels or ("No", "Yes"), model.test
    cells = {no: ("true_negatives", "false_positives"), yes: ("false_negatives", "true_positives")}
    columns = [Column("Predicted", [no, yes], "text")]
    for level, keys in cells.items():
        columns.append(Column(level, [counts[key] for key in keys], "count", group="Observed"))
    return Table("confusion", columns, {"event": yes})


def _roc(result: StudyResult, fit: Fit) -> Figure | None:
    y, weights, mean, _ = predicted(fit, result.dataset)
    _, yes, no = by_score(y, mean, weights)
    if not (yes.any() and no.any()):
        return None
    hits, alarms = (np.r_[0, own[::-1].cumsum()] / own.sum() for own in (yes, no))
    shown = np.unique(np.linspace(0, len(hits) - 1, MOST_POINTS).round().astype(int))
    layers = [
        Line([0, 1], [0, 1], colour="grey", dashed=True),
        Line(alarms[shown], hits[shown], colour=0),
    ]
    panel = Panel(layers, Axis("1 − specificity"), Axis("Sensitivity"))
    return Figure("roc", Chart([panel], width=0.5, aspect=0.95))


def _forecast(result: StudyResult, fit: Fit) -> Figure:
    """Draw the end of the series with both forecasts: as means over any groups."""
    dataset, splitting = result.dataset, result.plan.selection.splitting
    naive, every = naive_forecast(fit, dataset, splitting), dataset.complete
    assert dataset.test
    assert splitting.time
    assert naive

    def series(rows: Sample, values: Array) -> tuple[Array, Array]:
        assert splitting.time
        times, place = np.unique(rows.evaluate(splitting.time).values, return_inverse=True)
        return times, np.bincount(place, values) / np.bincount(place)

    _, _, mean, median = predicted(fit, dataset)
    forecast = series(dataset.test, np.where(np.isnan(mean), median, mean))
    actual = series(every, every.evaluate(fit.model.response.target.expression).values)
    shown = slice(-max(4 * len(forecast[0]), 30), None)
    layers: tuple[Layer, ...] = (
        Line(actual[0][shown], actual[1][shown], "Actual", "ink"),
        Line(*series(dataset.test, naive[1]), "Naive forecast", "grey", dashed=True),
        Line(*forecast, "Forecast", 1),
        *([Points(*forecast, colour=1)] if len(forecast[0]) <= 30 else []),
    )
    is_date = every.probe(splitting.time).kind == "date"
    x = Axis(label(result, splitting.spec.time or ""), "date" if is_date else "linear")
    panel = Panel(layers, x, Axis(with_unit(result, result.plan.target.label)))
    return Figure("forecast", Chart([panel], aspect=0.42))


def _against_predicted(result: StudyResult, fit: Fit) -> Figure:
    y, _, mean, median = predicted(fit, result.dataset)
    x, name = np.where(np.isnan(mean), median, mean), with_unit(result, result.plan.target.label)
    ends = [np.nanmin([x, y]), np.nanmax([x, y])]
    layers = (Line(ends, ends, colour="grey", dashed=True), Points(x, y))
    panel = Panel(layers, Axis("Predicted"), Axis(name))
    return Figure("test_predictions", Chart([panel], width=0.55, aspect=0.85))
