"""Type II and type III tests of each term, as car::Anova(), for any fit with a covariance."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from regpipe.errors import Unfittable
from regpipe.formula import Design
from regpipe.formula.design import with_sum_contrasts
from regpipe.inference.anova import MOST_TERMS, AnovaRow, by_wald, with_terms
from regpipe.inference.nested import Test, deviance_test, nested_test, wald_test
from regpipe.models import Covariance, Nestable, SharedQR
from regpipe.models.linear_algebra import independent, triangle

# A table is left out if its refits would pass over more cells of the design than this.
MOST_WORK = 2e7
MOST_WORK_UNASKED = 2e5  # For a candidate that is not the chosen one.


def type2(covariance: Covariance, qr: SharedQR, most_work: float) -> tuple[AnovaRow, ...]:
    """Test each term after all the others, except the interactions that contain it."""
    fit, design = covariance.fit, covariance.fit.model.design
    formula, terms = design.formula, design.formula.terms
    if design.random or fit.completions:
        return by_wald(covariance, is_marginal=True)
    if not isinstance(fit, Nestable) or len(terms) > MOST_TERMS:
        return ()
    is_quick = fit.sequential() is not None and covariance.is_classical
    if not is_quick and len(terms) * fit.n * fit.rank > most_work:
        return ()
    rows = []
    for t, term in enumerate(terms):
        above = [i for i, other in enumerate(terms) if term < other]
        try:
            if is_quick and fit.rank == len(design.columns):
                test = _without_refits(fit, t, above)
            else:
                test = _by_refits(fit, covariance, t, above, qr)
        except Unfittable:
            return ()
        rows.append(AnovaRow(formula.label(term), test))
    return tuple(rows)


def type3(
    covariance: Covariance, second: tuple[AnovaRow, ...], qr: SharedQR, most_work: float
) -> tuple[AnovaRow, ...]:
    """Test each term after all others, under sum contrasts. `second` is the type II table.

    The two differ only for terms inside an interaction. As in R, aliased columns then allow none.
    """
    fit, design = covariance.fit, covariance.fit.model.design
    terms, labels = design.formula.terms, design.formula.labels
    inner = [t for t, term in enumerate(terms) if any(term < other for other in terms)]
    if not (inner and second):
        return second
    if fit.rank < len(design.columns) or fit.n * fit.rank > most_work:
        return ()
    coded = with_sum_contrasts(design)
    few = SharedQR(qr.sample.thinned(20 * fit.rank))
    is_linear = isinstance(fit, Nestable) and fit.sequential() is not None and not design.absorbed
    if is_linear and len(independent(few.of([*fit.columns]))[0]) == fit.rank:
        qr = few  # Any rows of full rank show how one coding is made of the other.
    qr.expect([[*fit.model.columns, *coded.columns]])
    try:
        tests = {labels[t]: _last(covariance, coded, t, qr, is_linear) for t in inner}
    except Unfittable:
        return ()
    return tuple(replace(row, test=tests.get(row.term, row.test)) for row in second)


def _without_refits(fit: Nestable, term: int, above: list[int]) -> Test:
    """Find a term's sum of squares from the whole fit, once the terms `above` it have gone."""
    assign = np.array(fit.model.design.assign)
    own = np.flatnonzero(assign == term)
    dropped = np.concatenate([np.flatnonzero(np.isin(assign, above)), own])
    root = triangle(fit.inverse_factor[dropped].T)
    effects = solve_triangular(root, fit.estimates[dropped], trans="T")[-len(own) :]
    return deviance_test(float(effects @ effects), len(own), fit)


def _by_refits(
    fit: Nestable, covariance: Covariance, term: int, above: list[int], qr: SharedQR
) -> Test:
    kept = {*range(len(fit.model.design.formula.terms))} - {*above}
    without, within = with_terms(fit, kept - {term}, qr), with_terms(fit, kept, qr)
    if within is fit:
        return nested_test(without, fit, covariance, qr)
    if not covariance.is_classical and (test := _by_robust_wald(covariance, term, above)):
        return replace(test, ss=without.deviance - within.deviance)
    return nested_test(without, within, within.covariance(covariance.spec, qr.sample), qr, fit)


def _by_robust_wald(covariance: Covariance, term: int, above: list[int]) -> Test | None:
    """Test the part of a term's estimates that is uncorrelated with those of the terms `above`.

    This is car's test. It is None if columns are aliased, or the clusters too few for them all.
    """
    fit, assign = covariance.fit, np.array(covariance.fit.model.design.assign)
    if fit.rank < len(assign):
        return None
    own, higher = np.eye(fit.rank)[assign == term], np.eye(fit.rank)[np.isin(assign, above)]
    both = np.vstack([higher, own])
    with np.errstate(all="ignore"):
        both /= covariance.se(both)[:, None]  # So that the rank does not depend on the units.
    if covariance.wald(both, both @ fit.estimates)[1] < len(both):
        return None
    uncorrelated = solve_triangular(triangle(covariance.root(both)), both, trans="T")[len(higher) :]
    return wald_test(covariance, uncorrelated, uncorrelated @ fit.estimates)


def _last(covariance: Covariance, coded: Design, term: int, qr: SharedQR, is_linear: bool) -> Test:
    """Test the columns of one term of `coded`, which spans the same space as the fit's design."""
    fit, is_own = covariance.fit, np.equal(coded.assign, term)
    if isinstance(fit, Nestable) and not (fit.completions or is_linear):
        without = fit.refit(coded.keeping(np.flatnonzero(~is_own).tolist()), qr)
        return nested_test(without, fit, covariance, qr)
    both = triangle(qr.of([*coded.columns, *fit.columns]))[: fit.rank]
    contrasts = solve_triangular(both[:, : fit.rank], both[:, fit.rank :])[is_own]
    if not (is_linear and isinstance(fit, Nestable)) or fit.completions:
        return wald_test(covariance, contrasts, contrasts @ fit.estimates)
    root = triangle((contrasts @ fit.inverse_factor).T)
    squares = float(np.square(solve_triangular(root, contrasts @ fit.estimates, trans="T")).sum())
    if covariance.is_classical:
        return deviance_test(squares, len(contrasts), fit)
    return replace(wald_test(covariance, contrasts, contrasts @ fit.estimates), ss=squares)
