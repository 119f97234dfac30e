"""The chosen model: its equation, its coefficients and its analysis of variance."""

from dataclasses import asdict

import numpy as np

from regpipe.criteria import CRITERIA
from regpipe.inference.nested import Test
from regpipe.inference.residuals import Diagnostics
from regpipe.models import AbsorbedFactors, GroupEffects, LinearPredictor, Nestable
from regpipe.report import author_texts, naming
from regpipe.report.content import Data
from regpipe.report.context import gaps
from regpipe.report.context.kinds import random_effects
from regpipe.report.phrases.equation import equation
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.tables.anova_table import anova_table, importance_figure
from regpipe.report.tables.coefficient_table import coefficient_table
from regpipe.result import ModelResult, StudyResult


def section(result: StudyResult) -> Data | None:
    chosen, effects = result.chosen, result.effects
    if chosen is None or chosen.fit is None:
        return None
    fit = chosen.fit
    phrasing, mixed = Phrasing(result, fit), random_effects.mixed(fit)
    has = {
        "likelihood": fit.likelihood,
        "equation": isinstance(fit, LinearPredictor),
        "covariance": chosen.covariance,
        "anova": isinstance(fit, Nestable | GroupEffects),
    }
    return {
        "chosen": summary(result, chosen),
        "equation": equation(phrasing, fit) if isinstance(fit, LinearPredictor) else None,
        "errors": naming.errors_used(result),
        "lacks": [name for name, found in has.items() if not found],
        "complete_cases": gaps.against_complete_cases(result, chosen),
        "anova": anova_table(phrasing, chosen),
        "random": mixed and random_effects.subsection(phrasing, mixed),
        "importance": importance_figure(phrasing, effects) if effects else None,
    }


def identity(model: ModelResult) -> Data:
    """Give what a candidate is, and where it came."""
    standing, candidate = model.standing, model.standing.candidate
    return {
        "name": model.name,
        "named": not naming.is_its_formula(candidate),
        "formula": candidate.text,
        "kind": candidate.estimator.name,
        "fitted_by": candidate.fitted_by,
        "is_default": candidate.estimator.is_default,
        "searched": candidate.was_searched,
        "rank": standing.rank,
        "reason": naming.inline(standing.reason or ""),
    }


def summary(result: StudyResult, model: ModelResult) -> Data:
    """Give a fitted candidate's `identity`, its author's note, and what R's summary() prints."""
    fit, spec = model.fit, result.study.spec
    assert fit is not None
    phrasing, mixed = Phrasing(result, fit), random_effects.mixed(fit)
    likelihood = None if fit.flaw or fit.family.is_quasi else fit.likelihood
    entry = model.standing.candidate.entry
    return identity(model) | {
        "note": author_texts.rendered(result.study, "models", entry, "note"),
        "scale": phrasing.eta_scale,
        "weights": spec.weights,
        "n": fit.n,
        "df_resid": fit.df_resid,
        "intercept": fit.model.design.formula.intercept,
        "has_dispersion": fit.family.has_dispersion,
        "saturated": not fit.df_resid and fit.family.has_dispersion,
        "coefficients": coefficient_table(phrasing, model) if model.coefficients else None,
        "statistics": fit.statistics(),
        "levels": fit.levels() if isinstance(fit, AbsorbedFactors) else {},
        "absorbed_df": fit.absorbed_df,
        "components": mixed and random_effects.components(mixed),
        "residuals": model.detail and _residuals(model.detail.diagnostics),
        "overall": _test(model.overall),
        "robust_overall": _test(model.robust_overall),
        "aic": likelihood and CRITERIA["aic"].of(likelihood.value, fit.k, fit.n),
        "aic_in_r": likelihood and fit.as_r_prints("aic"),
    }


def _residuals(diagnostics: Diagnostics) -> Data:
    residuals = diagnostics.rows.residual
    inner = np.quantile(residuals[diagnostics.rows.typical], [0.25, 0.5, 0.75])
    return {"quartiles": [residuals.min(), *inner, residuals.max()], "sampled": diagnostics.sampled}


def _test(test: Test | None) -> Data | None:
    return asdict(test) if test and np.isfinite(test.statistic) else None
