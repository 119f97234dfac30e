"""results.json: every number of a run, as strict JSON that the same inputs reproduce exactly."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from regpipe.criteria import CRITERIA
from regpipe.inference.anova import AnovaRow
from regpipe.inference.coefficients import coefficients, listed, unbounded
from regpipe.inference.downweighted import downweighted
from regpipe.inference.nested import Test
from regpipe.inference.predictions import Bands, Predictions
from regpipe.models import AbsorbedFactors, Downweighting, Fit, GroupEffects, Penalised
from regpipe.report.context.two_parts import part_effects
from regpipe.report.export import penalty_json
from regpipe.report.export.gaps_json import gaps_json, imputation_json
from regpipe.report.export.group_json import group_json
from regpipe.report.export.questions_json import questions_data
from regpipe.report.naming import errors_used
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import Detail, ModelResult, StudyResult
from regpipe.selection.ranking_warnings import disagreement
from regpipe.selection.search.stepwise import Step, Walk
from regpipe.selection.searching import Searched
from regpipe.text import plain
from regpipe.versions import versions

FORMAT = 1
MOST_DOWNWEIGHTED = 1_000
MOST_FINDINGS = 100  # For one predictor.


def as_json(result: StudyResult) -> bytes:
    text = json.dumps(as_data(result), indent=1, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode()


def as_data(result: StudyResult) -> dict[str, Any]:
    spec, criteria = result.study.spec, result.plan.selection.criteria
    stability = asdict(result.stability)
    for check in ("bootstrap", "validation"):
        if isinstance(stability[check], str):
            stability[check] = {"skipped": stability[check]}
    is_unrivalled = bool(result.quantiles) and len(result.ranked) == 1
    data: dict[str, Any] = _strict(
        {
            "format": FORMAT,
            "study": result.study.name,
            "title": spec.title,
            "response": result.plan.target.label,
            "criteria": criteria,
            "standard_errors": "auto"
            if spec.standard_errors == "auto"
            else result.plan.errors.name,
            "level": spec.level,
            "seed": spec.seed,
            "best": None if is_unrivalled else result.best and result.best.name,
            "quantiles": _quantiles(result),
            "chosen": result.chosen and result.chosen.name,
            "disagreement": disagreement([model.standing for model in result.models], criteria),
            "warnings": [asdict(warning) for warning in result.warnings],
            "assumptions": [
                {"name": c.name, "level": c.level, "reason": c.reason, "remedy": c.remedy}
                | dict(c.measures)
                for c in result.assumptions
            ],
            "findings": findings(result),
            "findings_errors": _findings_errors(result),
            **questions_data(result),
            "data": _data(result),
            **group_json(result),
            "imputation": imputation_json(result),
            "models": [model_data(model, result) for model in result.models],
            "nested_tests": [
                {"name": test.name, **_test(test.test), "reason": test.reason}
                for test in result.nested_tests
            ],
            "searches": [_search(searched, result) for searched in result.searches],
            "term_weights": result.term_weights,
            "averaged_coefficients": [asdict(row) for row in result.averaged_coefficients],
            "averaged_predictions": result.averaged,
            "stability": stability,
            "test": result.test and asdict(result.test),
            "versions": versions(),
        }
    )
    return data


def findings(result: StudyResult) -> list[dict[str, Any]]:
    """List each comparison that the report makes for the chosen model."""
    if (summary := result.effects) is None:
        return penalty_json.findings(result)
    phrasing, table = Phrasing(result, summary.surface.fit), result.dataset.table
    name = summary.surface.covariance.spec.name
    overall = [(phrasing, effect) for effect in summary.effects]
    return [
        {
            "predictor": effect.predictor.column_in(table.columns),
            "text": plain(sentences.one_comparison(own, effect, found)),
            "scale": effect.scale.kind,
            "estimate": found.estimate,
            "ci_low": found.low,
            "ci_high": found.high,
            "p": found.p,
            "errors": name if effect.level == result.study.spec.level else f"{name}+bonferroni",
            "clear": effect.is_finding(found),
        }
        | ({"part": getattr(own, "part", "overall")} if summary.parts else {})
        for own, effect in [*overall, *part_effects(result)]
        for found in effect.known[:MOST_FINDINGS]
    ]


def _quantiles(result: StudyResult) -> list[dict[str, Any]]:
    return [{"tau": tau, "models": [s.name for s in own]} for tau, own in result.quantiles.items()]


def _findings_errors(result: StudyResult) -> dict[str, Any] | None:
    """Say which errors the findings use and why, with the coefficients under those errors."""
    if (summary := result.effects) is None:
        return None
    covariance = summary.surface.covariance
    chosen = result.chosen
    stated = chosen.coefficients if chosen and covariance is chosen.covariance else ()
    rows = stated or listed(covariance.fit, coefficients(covariance.fit, covariance))
    return {**errors_used(result), "coefficients": [asdict(row) for row in rows]}


def anova_rows(rows: Sequence[AnovaRow]) -> list[dict[str, Any]]:
    return [{"term": row.term, **_test(row.test)} for row in rows]


def prediction_rows(predictions: Predictions) -> list[dict[str, Any]]:
    columns = {f.name: getattr(predictions, f.name).tolist() for f in fields(Bands)}
    columns |= {f"{name}_as_fitted": ends.tolist() for name, ends in predictions.as_fitted.items()}
    if levels := predictions.probabilities:
        each = np.array([*levels.values()]).T.tolist()
        columns["probabilities"] = [dict(zip(levels, row, strict=True)) for row in each]
    columns |= {"extrapolation": predictions.extrapolations, "reason": predictions.reasons}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _strict(value: Any) -> Any:
    """Turn NumPy's values into Python's, and NaN and infinities into None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    return [_strict(item) for item in value] if isinstance(value, list | tuple) else value


def _data(result: StudyResult) -> dict[str, Any]:
    dataset = result.dataset
    return {
        "source": dataset.table.name,
        "sha256": dataset.table.sha256,
        "rows_read": dataset.table.rows,
        "rows_used": dataset.sample.rows,
        "rows_filtered_out": dataset.filtered_out,
        "rows_incomplete": dataset.incomplete,
        "rows_of_weight_zero": dataset.weightless,
        "rows_held_back": dataset.held_back,
        "gaps": [asdict(gaps) for gaps in dataset.gaps],
        **gaps_json(result),
        "centring": {name: asdict(moved) for name, moved in dataset.centring.items()},
        "reading": dataset.table.notes,
    }


def model_data(model: ModelResult, result: StudyResult) -> dict[str, Any]:
    standing, candidate = model.standing, model.standing.candidate
    row = {
        "name": model.name,
        "formula": candidate.text,
        "terms": candidate.formula.labels,
        "family": candidate.family.name,
        "link": candidate.family.link,
        "method": candidate.estimator.name,
        "fitted_by": candidate.fitted_by,
        "searched": candidate.was_searched,
        "status": "ranked" if standing.rank else "unranked",
        "reason": standing.reason,
        "rank": standing.rank,
        "delta": standing.delta,
        "weight": standing.weight,
        "same_as": standing.same_as,
        "about_as_good": standing.about_as_good,
    }
    if zero := candidate.formula.zero:
        row["zero_inflation"] = f"~ {zero.right}"
    if model.fit:
        row |= _fit(model, model.fit)
    if model.detail:
        row |= _detail(model.detail, result)
        row["anova_type2"], row["anova_type3"] = map(anova_rows, result.anova_by_type(model))
        if isinstance(model.fit, Penalised):
            row["penalty"] = penalty_json.penalty(model.fit, result.qr)
    if isinstance(model.fit, Downweighting):
        row["downweighted"] = _downweighted(model.fit, result)
    return dict(_strict(row))


def _fit(model: ModelResult, fit: Fit) -> dict[str, Any]:
    standing, likelihood = model.standing, fit.likelihood
    row: dict[str, Any] = {
        "n": fit.n,
        "k": fit.k,
        "df_resid": fit.df_resid,
        "sigma": None,
        "log_likelihood": likelihood.value if likelihood and not fit.family.is_quasi else None,
        **{CRITERIA[name].key: value for name, value in standing.values.items()},
        "aic_as_fitted": fit.as_r_prints("aic"),
        "bic_as_fitted": fit.as_r_prints("bic"),
        "r2": None,
        "adj_r2": None,
        "rmse": standing.rmse,
        "f": model.overall and model.overall.f,
        "f_p": model.overall.p if model.overall and fit.model.family.has_dispersion else None,
        **dict.fromkeys(("deviance", "null_deviance", "dispersion")),
        **fit.statistics(),
        "undefined": {CRITERIA[name].key: why for name, why in standing.undefined.items()},
        "coefficients": [
            {f.name: getattr(row, f.name) for f in fields(row)} for row in model.coefficients
        ],
    }
    if (formula := fit.model.design.formula).groupings:
        row["group_terms"] = [t.text for t in formula.random] + [g.right for g in formula.absorbed]
    if firth := unbounded(fit):
        row["firth_estimates"] = firth
    if isinstance(fit, GroupEffects):
        row["random_effects"] = [{"name": part.name, **asdict(part)} for part in fit.components()]
    if isinstance(fit, AbsorbedFactors):
        row["absorbed"] = {"levels": fit.levels(), "df": fit.absorbed_df, "terms": fit.absorbed}
    row |= {f"{name}_se": standing.se(name) for name in standing.values if CRITERIA[name].loss}
    if model.test:
        row["test"] = model.test
    if profile := standing.profile:
        row["boxcox"] = {"lambda": profile.power, "ci_low": profile.low, "ci_high": profile.high}
    if model.robust_overall:
        row["robust_overall"] = _test(model.robust_overall)
    return row


def _downweighted(fit: Downweighting, result: StudyResult) -> dict[str, Any]:
    found, sample = downweighted(fit, result.dataset.sample), result.dataset.sample
    rows = [
        {"row": sample.label(position)} | {key: own[i] for key, own in found.columns().items()}
        for i, position in enumerate(found.positions[:MOST_DOWNWEIGHTED].tolist())
    ]
    return {"count": len(found.positions), "under_half": found.heavily, "rows": rows}


def _detail(detail: Detail, result: StudyResult) -> dict[str, Any]:
    found, rows = detail.diagnostics, detail.diagnostics.rows
    worst = int(np.nan_to_num(rows.cooks, nan=-1).argmax())
    label = result.dataset.sample.label(int(rows.positions[worst]))
    row = {
        "loocv_rmse": found.loocv_rmse,
        "anova": anova_rows(detail.anova),
        "diagnostics": {
            "shapiro_p": found.shapiro_p,
            "breusch_pagan_p": found.breusch_pagan_p,
            "reset_p": found.reset_p,
            "durbin_watson": found.durbin_watson,
            "max_cooks_distance": rows.cooks[worst],
            "max_cooks_row": label if np.isfinite(rows.cooks).any() else None,
            "max_abs_studentized": np.fmax.reduce(np.abs(rows.studentized)),
            "max_leverage": rows.leverage.max(),
            "vif": [asdict(inflation) for inflation in detail.vif],
        },
    }
    return row | (
        {"predictions": prediction_rows(detail.predictions)} if detail.predictions else {}
    )


def _test(test: Test | None) -> dict[str, Any]:
    if test is None:
        return dict.fromkeys(("df", "ss", "f", "p", "test", "statistic"))
    return {
        "df": test.df,
        "ss": test.ss,
        "f": test.f,
        "p": test.p,
        "test": test.kind,
        "statistic": test.statistic,
    }


def _search(searched: Searched, result: StudyResult) -> dict[str, Any]:
    search, trace = searched.search, searched.trace
    labels, sign = search.scope.formula.labels, CRITERIA[search.by].sign

    def move(step: Step) -> dict[str, Any]:
        term = None if step.term is None else labels[step.term]
        kind = "start" if term is None else "add" if step.added else "drop"
        return {
            "move": kind,
            "term": term,
            "df": step.df,
            "rss": step.rss,
            "value": sign * step.score,
        }

    row = {"name": search.scope.name, "kind": search.scope.kind, "by": search.by}
    if isinstance(trace, Walk):
        return {
            **row,
            "steps": [*map(move, trace.steps)],
            "neighbours": [*map(move, trace.neighbours)],
        }
    sizes = [{"terms": s.terms, "value": sign * s.score, "exact": s.exact} for s in trace.by_size]
    weights = next((w for w in result.subset_weights if w.searched is searched), None)
    summed = weights and {
        "summed": weights.subsets,
        "left_out": weights.left_out_estimate,
        "left_out_at_most": weights.left_out,
    }
    return {**row, "by_size": sizes, "weights": summed}
