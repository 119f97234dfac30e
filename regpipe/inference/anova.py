"""Analysis of variance, or of deviance: overall and sequential, as R's summary() and anova()."""

from collections.abc import Collection

import numpy as np

from regpipe.errors import Unfittable
from regpipe.frozen import frozen
from regpipe.inference.nested import Test, deviance_test, nested_test, wald_test
from regpipe.models import Covariance, Nestable, SharedQR
from regpipe.models.linear_algebra import triangle

MOST_TERMS = 40  # Beyond this, there are no marginal tests.


@frozen
class AnovaRow:
    term: str
    test: Test


def overall(fit: Nestable) -> Test:
    """Test all terms at once: for least squares, the F test of R's summary()."""
    df = fit.rank - fit.model.design.formula.intercept
    return deviance_test(fit.null_deviance - fit.deviance, df, fit)


def robust_overall(fit: Nestable, covariance: Covariance, qr: SharedQR) -> Test | None:
    try:
        return nested_test(with_terms(fit, (), qr), fit, covariance, qr)
    except Unfittable:  # With no intercept and an inverse link, no terms give no mean.
        return None


def sequential(fit: Nestable, qr: SharedQR) -> tuple[AnovaRow, ...]:
    """Test each term after those before it. As in R, a wholly aliased term has no row."""
    design = fit.model.design
    assign, rows, before = fit.assign, [], fit.null_deviance
    for t, label in enumerate(design.formula.labels):
        if not (df := int((assign == t).sum())):
            continue
        if (falls := fit.sequential()) is not None:
            fall = float(falls[assign == t].sum())
        else:
            try:
                after = with_terms(fit, range(t + 1), qr).deviance
            except Unfittable:
                return ()
            fall, before = before - after, after
        rows.append(AnovaRow(label, deviance_test(fall, df, fit)))
    return tuple(rows)


def by_wald(covariance: Covariance, is_marginal: bool) -> tuple[AnovaRow, ...]:
    """Give either table for a fit with no deviance, by Wald tests of the same hypotheses."""
    fit, rows = covariance.fit, []
    formula, assign = fit.model.design.formula, fit.assign
    factor = np.linalg.inv(triangle(covariance.inverse_factor[: fit.rank].T).T)
    for t, term in enumerate(formula.terms[: 0 if len(formula.terms) > MOST_TERMS else None]):
        earlier = [i for i, other in enumerate(formula.terms) if not term <= other]
        before = np.isin(assign, [-1, *(earlier if is_marginal else range(t))])
        axes = np.linalg.qr(np.hstack([factor[:, before], factor[:, assign == t]]))[0]
        if len(contrasts := axes[:, before.sum() :].T @ factor):
            test = wald_test(covariance, contrasts, contrasts @ fit.estimates)
            rows.append(AnovaRow(formula.label(term), test))
    return tuple(rows)


def with_terms(fit: Nestable, terms: Collection[int], qr: SharedQR) -> Nestable:
    """Refit on the columns of some terms, coded as they are in the whole model."""
    design = fit.model.design
    kept = [j for j, t in enumerate(design.assign) if t < 0 or t in terms]
    if len(kept) == len(design.assign):
        return fit
    return fit.refit(design.keeping(kept), qr)
