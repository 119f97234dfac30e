"""Fitting many subsets of a search's terms, in one batch where the estimator can."""

import numpy as np

from regpipe.formula import Design, Expression
from regpipe.frozen import frozen
from regpipe.models import Expansion, FitsSubsets, Model, SharedQR, SubsetFits, WeightedQR, fit_all
from regpipe.selection.candidates import Search
from regpipe.selection.search.space import subsets_of
from regpipe.table import Mask


@frozen(eq=False)
class Refitted:
    fits: SubsetFits  # The likelihood is NaN for a subset that cannot be ranked.
    names: dict[Expression, str]  # The columns that the estimates belong to.


def coded_alike(scope: Design) -> bool:
    """Tell whether each term spans the same space in every model, so its columns can be reused.

    After a:b, R codes a:f by contrasts as if `a` were there, though a numeric b does not span it.
    """
    terms = scope.formula.terms
    factors = {label for label, variable in scope.variables.items() if variable.levels}
    sure = {*terms, frozenset()}
    return not any(
        rest < earlier and not earlier - rest <= factors
        for t, term in enumerate(terms)
        for rest in {term - {factor} for factor in term & factors} - sure
        for earlier in terms[:t]
    )


def columns_of(scope: Design, member: Mask) -> Mask:
    """Turn (subsets, terms) into (subsets, columns). The intercept is in all."""
    return np.hstack([member, np.ones((len(member), 1), dtype=bool)])[:, list(scope.assign)]


def refit(
    search: Search,
    scope: Model,
    qr: SharedQR,
    member: Mask,
    near: Expansion | None = None,
    errors: bool = True,
) -> Refitted:
    """Fit each row of `member`, which marks terms of the scope. See `fit_subsets`."""
    design, estimator = scope.design, scope.estimator
    names = dict(zip(design.columns, design.names, strict=True))
    fits = SubsetFits.unknown(len(member), len(names))
    batched = len(names) == len(design.columns) and coded_alike(design)
    if batched and isinstance(estimator, FitsSubsets):
        fits = estimator.fit_subsets(scope, qr, columns_of(design, member), near, errors)
    left = np.isnan(fits.k).nonzero()[0]
    models = [search.model(terms, scope) for terms in subsets_of(member[left])]
    for model in models:  # R may code a term otherwise than the scope does.
        names |= zip(model.design.columns, model.design.names, strict=True)
    place = {column: j for j, column in enumerate(names)}
    extra = np.full((len(member), len(names) - fits.estimates.shape[1]), np.nan)
    estimates, variances = (np.hstack([a, extra]) for a in (fits.estimates, fits.variances))
    for row, fit in zip(left, fit_all(models, qr), strict=True):
        if isinstance(fit, WeightedQR) and not fit.flaw:
            own = [place[column] for column in fit.columns]
            fits.log_likelihood[row] = fit.likelihood.value if fit.likelihood else np.nan
            fits.k[row], estimates[row, own] = fit.k, fit.estimates
            if errors:
                variances[row, own] = fit.classical().se(np.eye(fit.rank)) ** 2
    return Refitted(SubsetFits(fits.log_likelihood, fits.k, estimates, variances), names)
