"""How much each term and each predictor accounts for: ANOVA and standardised effects."""

from dataclasses import replace

import numpy as np

from regpipe.charts.spec import Axis, Chart, Intervals, Layer, Panel, Rule
from regpipe.inference.anova import AnovaRow
from regpipe.inference.effects.summary import EffectSummary
from regpipe.models import CLASSICAL, AdditiveErrors, Fit, Nestable
from regpipe.report.content import Column, Figure, Table
from regpipe.report.figures.plot_parts import sampled
from regpipe.report.naming import errors_used
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import ModelResult, StudyResult
from regpipe.text import em

MOST_TERMS = 40
MOST_PREDICTORS = 15


def anova_table(phrasing: Phrasing, model: ModelResult) -> Table | None:
    if model.detail is None or not model.detail.anova:
        return None
    fit, result, sequential = phrasing.fit, phrasing.result, model.detail.anova
    marginal = result.marginal_anova if len(fit.model.design.formula.terms) > 1 else ()
    terms = [row.term for row in sequential[:MOST_TERMS]]
    is_wald = _is_wald(fit)  # With no deviance, there is no row of residuals.
    columns = [Column("Term", terms if is_wald else [*terms, "Residuals"], "code")]
    first = _tests(fit, terms, sequential, "Sequential")
    second = _tests(fit, terms, marginal, "Marginal") if marginal else []
    if second and second[0].values == first[0].values:
        columns.append(Column(first[0].heading, first[0].values, "count"))
        first, second = first[1:], second[1:]
    if second:
        first = [replace(column, minor=True) for column in first]
    about = {
        "squares": isinstance(fit, AdditiveErrors),
        "wald": is_wald,
        "marginal": bool(marginal),
        "too_costly": not result.marginal_anova,
        "robust": bool(model.covariance and model.covariance.spec != CLASSICAL),
        "left_out": len(sequential) - len(terms),
    }
    return Table("anova", [*columns, *first, *second], about)


def type2_table(result: StudyResult) -> Table | None:
    return _of_type(result, "anova_type2", result.marginal_anova)


def type3_table(result: StudyResult) -> Table | None:
    rows = result.anova_by_type(result.chosen)[1] if result.chosen else ()
    return _of_type(result, "anova_type3", rows)


def _of_type(result: StudyResult, key: str, rows: tuple[AnovaRow, ...]) -> Table | None:
    if not (rows and result.chosen and (fit := result.chosen.fit)):
        return None
    terms = [row.term for row in rows]
    names = Column("Term", terms if _is_wald(fit) else [*terms, "Residuals"], "code")
    about = {
        "errors": errors_used(result),
        "searched": result.chosen.standing.candidate.was_searched,
        "interactions": any(len(term) > 1 for term in fit.model.design.formula.terms),
    }
    return Table(key, [names, *_tests(fit, terms, rows, "")], about)


def _is_wald(fit: Fit) -> bool:
    return bool(fit.completions) or not isinstance(fit, Nestable)


def _tests(fit: Fit, terms: list[str], rows: tuple[AnovaRow, ...], group: str) -> list[Column]:
    by_term = {row.term: row.test for row in rows}
    tests = [by_term[term] for term in terms]
    kind = next((test.kind for test in tests if test.df), tests[0].kind)
    if _is_wald(fit) or not isinstance(fit, Nestable):
        return [
            Column("df", [test.df for test in tests], "count", group=group),
            Column(kind, [test.statistic for test in tests], decimals=2, group=group),
            Column(em("p"), [test.p for test in tests], "p", group=group),
        ]
    fall = "Sum of sq." if isinstance(fit, AdditiveErrors) else "Deviance"
    columns = [
        Column("df", [*(test.df for test in tests), fit.df_resid], "count", group=group),
        Column(fall, [*(test.ss for test in tests), fit.deviance], digits=4, group=group),
        Column(kind, [*(test.statistic for test in tests), ""], decimals=2, group=group),
        Column(em("p"), [*(test.p for test in tests), ""], "p", group=group),
    ]
    return [c for c in columns if c.heading != "χ²"]  # That statistic is the deviance itself.


def importance_figure(phrasing: Phrasing, summary: EffectSummary) -> Figure | None:
    known = [size for size in summary.importances if not np.isnan(size.value)]
    if len(known) < 2:
        return None
    shown, squares = known[:MOST_PREDICTORS], isinstance(phrasing.fit, AdditiveErrors)
    value, low, high = np.array([(size.value, size.low, size.high) for size in shown]).T
    signed, at = ~np.isnan(low), np.arange(len(shown))
    layers: list[Layer] = [Rule(x=0)]
    if signed.any():
        name = "" if signed.all() else f"With {phrasing.interval_name()}"
        layers.append(Intervals(value[signed], low[signed], high[signed], name, at=at[signed]))
    if not signed.all():
        name = "Size only: a curve or several levels"
        layers.append(Intervals(value[~signed], name=name, colour=1, at=at[~signed]))
    left = phrasing.fit.model.response.label
    scale = phrasing.eta_scale or f"scale of {left}"
    unit = f"Standard deviations of {left}" if squares else f"On the {scale}"
    labels = [phrasing.label(size.predictor) for size in shown]
    about = {
        "largest": labels[0],
        "shown": len(shown),
        "intervals": bool(signed.any()),
        "predictors": len(summary.importances),
        "interactions": any(effect.moderators for effect in summary.effects),
        "sampled": sampled(phrasing.result),
    }
    return Figure("importance", Chart([Panel(layers, Axis(unit), Axis(categories=labels))]), about)
