"""The comparison: the ranking, and how to read it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe import formatting
from regpipe.charts.spec import Axis, Chart, Intervals, Layer, Line, Panel, Rule
from regpipe.criteria import CRITERIA, CriterionName
from regpipe.models.response.boxcox import POWERS
from regpipe.report.content import Column, Data, Figure, Table
from regpipe.report.context import differences, selection_stability
from regpipe.report.context.kinds import quantiles
from regpipe.report.figures.curves import candidate_curves
from regpipe.report.naming import inline, label
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.quantiles import CHECK_LOSS
from regpipe.selection.ranking import ABOUT_AS_GOOD, weighing_criterion
from regpipe.selection.ranking_warnings import disagreement
from regpipe.selection.scoring import why_no_loocv

MOST_ROWS = 40  # The rest are in the appendix.
MOST_DRAWN = 12
FAR_BEHIND = 100  # Drawing such a candidate would squeeze the leaders together.


def section(result: StudyResult) -> Data:
    names, ranked = result.plan.selection.criteria, len(result.ranked)
    criteria, standings = [CRITERIA[name] for name in names], [m.standing for m in result.models]
    beside = [standing for own in result.quantiles.values() for standing in own]
    return {
        "ranked": ranked,
        "response": label(result, result.plan.target.label),
        "criteria": [criterion.label for criterion in criteria],
        "criterion": criteria[0].label,
        "penalised": bool(criteria[0].penalty),
        "lower_is_better": criteria[0].sign > 0,
        "about_as_good": ABOUT_AS_GOOD,
        "random": _has_random(result.ranked),
        "transformed": _is_transformed(result),
        "disagreement": disagreement(standings, names) if ranked else None,
        "emphases": [criterion.emphasis for criterion in criteria if criterion.emphasis],
        "table": table(result, MOST_ROWS, "ranking") if ranked else None,
        "unranked": [(s.name, inline(s.reason)) for s in standings if s.reason and s not in beside],
        "quantiles": quantiles.subsection(result),
        "plot": _plot(result) if ranked > 1 else None,
        "curves": candidate_curves(result),
        "boxcox": _boxcox(result),
        "differences": differences.subsection(result),
        "stability": selection_stability.subsection(result),
    }


def _all_subsets(result: StudyResult) -> Data | None:
    """Say how many subsets share the weights, and bound the weight of any that were not summed."""
    searches = [weights for weights in result.subset_weights if weights.weight]
    if not searches:
        return None
    return {
        "summed": sum(weights.subsets for weights in searches),
        "left_out": max(weights.left_out for weights in searches),
        "estimate": max(weights.left_out_estimate for weights in searches),
    }


def _has_random(models: Sequence[ModelResult]) -> bool:
    return any(model.standing.candidate.formula.random for model in models)


def _is_transformed(result: StudyResult) -> bool:
    fits = (model.fit for model in result.ranked if model.fit)
    return any(fit.likelihood.has_jacobian for fit in fits if fit.likelihood)


def table(result: StudyResult, most: int, key: str) -> Table:
    """Rank the best `most` candidates, and the chosen one."""
    models = [m for place, m in enumerate(result.ranked) if place < most or m is result.chosen]
    criteria, standings = list(result.plan.selection.criteria), [model.standing for model in models]
    fits = [model.fit for model in models if model.fit]
    names = [(s.name, f" (= {s.same_as})" if s.same_as else "") for s in standings]
    columns = [
        Column("Rank", [s.rank for s in standings], "count"),
        Column("Candidate", names, "text"),
        Column("k", [fit.k for fit in fits], "count", minor=True),
    ]
    extra: list[CriterionName] = ["cv"] if result.plan.wants_cv else []
    for name in dict.fromkeys([*criteria, *extra, *_leave_one_out(result)]):
        values = [_value(model, name) for model in models]
        decimals = CRITERIA[name].decimals
        if np.isfinite(values).any() or name in criteria:
            heading, higher = CRITERIA[name].heading, CRITERIA[name].sign < 0
            column = Column(heading, values, decimals=decimals, higher_is_better=higher)
            columns.append(replace(column, minor=name != criteria[0]))
        if name == criteria[0]:
            columns.append(Column("Δ", [s.delta for s in standings], digits=2, decimals=decimals))
        if CRITERIA[name].always_by_folds:
            columns.append(Column("CV SE", [s.se(name) for s in standings], digits=2, minor=True))
    weights = [standing.weight for standing in standings]
    if is_weighed := bool(np.isfinite(weights).any()):
        columns.append(Column("Weight", weights, decimals=2, higher_is_better=True))
    if _is_transformed(result):
        as_in_r = [fit.as_r_prints("aic") for fit in fits]
        columns.append(Column("AIC in R", as_in_r, decimals=1, minor=True))
    highlight = models.index(result.chosen) if result.chosen in models else None
    about = {"best": most, "weighed": is_weighed} | _about(result, models)
    return Table(key, columns, about, highlight, sortable=True, targets=anchors(result, models))


def anchors(result: StudyResult, models: Sequence[ModelResult]) -> list[str]:
    """Return the id that each candidate's summary has on the page."""
    places = {model: place for place, model in enumerate(result.models, 1)}
    return ["model" if m is result.chosen else f"candidate-{places[m]}" for m in models]


def _leave_one_out(result: StudyResult) -> list[CriterionName]:
    """Add that error unasked only where rows are independent, since it is too low elsewhere."""
    if CHECK_LOSS in result.plan.selection.criteria:
        return []
    return [] if result.stability.group or result.stability.time else ["loocv"]


def _value(model: ModelResult, name: CriterionName) -> float:
    if name == "loocv" and model.detail:
        return model.detail.diagnostics.loocv_rmse
    return model.standing.values.get(name, np.nan)


def _about(result: StudyResult, models: Sequence[ModelResult]) -> Data:
    criteria, standings = result.plan.selection.criteria, [model.standing for model in models]
    gaps = {
        model.standing.undefined.get(name)
        or f"{CRITERIA[name].label} {why_no_loocv(model.fit)}": None
        for model in models
        for name in (*criteria, *_leave_one_out(result))
        if model.fit and np.isnan(_value(model, name)) and (model.detail or name in criteria)
    }
    return {
        "ranked": len(result.ranked),
        "weighed_by": CRITERIA[weighing_criterion(criteria)].label,
        "loocv": "loocv" in (*criteria, *_leave_one_out(result)),
        "loocv_for_leaders": not (all(model.detail for model in models) or "loocv" in criteria),
        "random": _has_random(models),
        "adj_r2": "adj_r2" in criteria and any(np.isfinite(s.values["adj_r2"]) for s in standings),
        "cv": result.plan.wants_cv,
        "losses": [
            own.label
            for own in map(CRITERIA.__getitem__, criteria)
            if own.loss and not own.always_by_folds
        ],
        "check_loss": CHECK_LOSS in criteria,
        "on_test_rows": result.plan.selection.splitting.test is not None,
        "copies": any(standing.same_as for standing in standings),
        "all_subsets": _all_subsets(result),
        "searched": any(standing.candidate.was_searched for standing in standings),
        "mixed_measures": len({s.measure for s in standings if s.measure}) > 1,
        "no_likelihood": any(model.fit and not model.fit.likelihood for model in result.ranked),
        "dashes": [inline(reason) for reason in gaps],
    }


def _plot(result: StudyResult) -> Figure:
    standings, panels = [model.standing for model in result.ranked[:MOST_DRAWN]], list[Panel]()
    if CRITERIA[result.plan.selection.criteria[0]].penalty:
        standings[3:] = [s for s in standings[3:] if s.delta < FAR_BEHIND]
    for name in result.plan.selection.criteria[:3]:
        criterion = CRITERIA[name]
        values = np.array([s.values[name] for s in standings])
        if not np.isfinite(values).any():
            continue
        names = Axis(categories=[s.name for s in standings])
        if criterion.penalty:
            least = np.nanmin([m.standing.values[name] for m in result.ranked])
            layers: list[Layer] = [Rule(x=ABOUT_AS_GOOD), Intervals(values - least)]
            panels.append(Panel(layers, Axis(f"Δ {criterion.label}"), names))
        else:
            se = np.array([s.se(name) for s in standings])
            layers = [Intervals(values, values - se, values + se)]
            panels.append(Panel(layers, Axis(criterion.heading), names))
    dashed = any(CRITERIA[name].penalty for name in result.plan.selection.criteria[:3])
    about = {"dashed": dashed, "best": standings[0].name}
    return Figure("criteria", Chart(panels, share_y=True), about)


def _boxcox(result: StudyResult) -> Figure | None:
    models = [result.chosen, *result.ranked] if result.chosen else result.ranked
    for model in models:
        if profile := model.standing.profile:
            name = f"{formatting.level(result.study.spec.level)} interval"
            rules = [Rule(x=profile.low, name=name), Rule(x=profile.high)]
            curve = Line(POWERS, profile.log_likelihoods, colour=0)
            panel = Panel([*rules, curve], Axis("Power λ"), Axis("Log-likelihood, less its peak"))
            about = {
                "name": model.name,
                "power": profile.power,
                "low": profile.low,
                "high": profile.high,
            }
            return Figure("boxcox", Chart([panel], width=0.55), about)
    return None
