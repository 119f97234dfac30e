"""Analysis of variance, or of deviance: sequential as R's anova(), marginal as car::Anova()."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from regpipe.errors import Unfittable
from regpipe.fitting.factors import Factors
from regpipe.fitting.fit import Fit
from regpipe.fitting.fitter import fit as fit_model
from regpipe.fitting.least_squares import LeastSquaresFit
from regpipe.inference.coefficients import Uncertainty, uncertainty
from regpipe.inference.nested import Test, judge_fall, nested_test


@dataclass(frozen=True, slots=True)
class AnovaRow:
    term: str
    test: Test


def overall(fit: Fit) -> Test:
    """Test all terms at once: for least squares, the F test of R's summary()."""
    df = fit.rank - fit.model.design.formula.intercept
    return judge_fall(fit.null_deviance - fit.deviance, df, fit)


def robust_overall(errors: Uncertainty, factors: Factors) -> Test | None:
    try:
        return nested_test(_with_terms(errors.fit, (), factors), errors, factors)
    except Unfittable:  # With no intercept and an inverse link, no terms give no mean.
        return None


def sequential(fit: Fit, factors: Factors) -> tuple[AnovaRow, ...]:
    """Test each term after those before it. As in R, a wholly aliased term has no row."""
    design = fit.model.design
    assign, rows, before = np.array(design.assign, dtype=int)[fit.kept], [], fit.null_deviance
    for t, label in enumerate(design.formula.labels):
        if not (df := int((assign == t).sum())):
            continue
        if isinstance(fit, LeastSquaresFit):
            fall = float(np.square(fit.effects[assign == t]).sum())
        else:
            try:
                after = _with_terms(fit, range(t + 1), factors).deviance
            except Unfittable:
                return ()
            fall, before = before - after, after
        rows.append(AnovaRow(label, judge_fall(fall, df, fit)))
    return tuple(rows)


def marginal(fit: Fit, factors: Factors, standard_errors: str) -> tuple[AnovaRow, ...]:
    """Test each term after all the others, except the interactions that contain it (type II)."""
    formula, rows = fit.model.design.formula, []
    for t, term in enumerate(formula.terms):
        others = {i for i, other in enumerate(formula.terms) if not term <= other}
        try:
            without, within = (_with_terms(fit, terms, factors) for terms in (others, {t, *others}))
        except Unfittable:
            return ()
        errors = uncertainty(within, factors.sample, standard_errors)
        rows.append(AnovaRow(formula.label(term), nested_test(without, errors, factors, fit)))
    return tuple(rows)


def _with_terms(fit: Fit, terms: Collection[int], factors: Factors) -> Fit:
    """Refit on the columns of some terms, coded as they are in the whole model."""
    design = fit.model.design
    kept = [j for j, t in enumerate(design.assign) if t < 0 or t in terms]
    if len(kept) == len(design.assign):
        return fit
    smaller = replace(
        design,
        columns=tuple(design.columns[j] for j in kept),
        names=tuple(design.names[j] for j in kept),
        assign=tuple(design.assign[j] for j in kept),
    )
    return fit_model(replace(fit.model, design=smaller, theta=fit.theta), factors)
