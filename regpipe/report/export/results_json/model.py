"""One candidate in results.json."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from regpipe.criteria import CRITERIA
from regpipe.inference.anova import AnovaRow
from regpipe.inference.coefficients import unbounded
from regpipe.inference.downweighted import downweighted
from regpipe.inference.predictions import Bands, Predictions
from regpipe.models import AbsorbedFactors, Downweighting, Fit, GroupEffects, Penalised
from regpipe.report.export.results_json import penalty
from regpipe.report.export.results_json.values import fields_of_test, strict
from regpipe.result import Detail, ModelResult, StudyResult
from regpipe.workers import one_blas_thread

MOST_DOWNWEIGHTED = 1_000


@one_blas_thread()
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
            row["penalty"] = penalty.tuning(model.fit, result.qr)
    if isinstance(model.fit, Downweighting):
        row["downweighted"] = _downweighted(model.fit, result)
    return dict(strict(row))


def anova_rows(rows: Sequence[AnovaRow]) -> list[dict[str, Any]]:
    return [{"term": row.term, **fields_of_test(row.test)} for row in rows]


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
        row["robust_overall"] = fields_of_test(model.robust_overall)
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
    if detail.predictions:
        row["predictions"] = _prediction_rows(detail.predictions)
    return row


def _prediction_rows(predictions: Predictions) -> list[dict[str, Any]]:
    columns = {f.name: getattr(predictions, f.name).tolist() for f in fields(Bands)}
    columns |= {f"{name}_as_fitted": ends.tolist() for name, ends in predictions.as_fitted.items()}
    if levels := predictions.probabilities:
        each = np.array([*levels.values()]).T.tolist()
        columns["probabilities"] = [dict(zip(levels, row, strict=True)) for row in each]
    columns |= {"extrapolation": predictions.extrapolations, "reason": predictions.reasons}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
