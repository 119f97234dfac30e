"""A least-squares problem that approximates a likelihood, for searches that it can guide."""

from collections.abc import Callable

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.models import FitsSubsets, Model, Nestable, SharedQR, WeightedQR, fit_all, pass_work
from regpipe.models.linear_algebra import merge, norms, triangle
from regpipe.sample.blocks import Block
from regpipe.selection.search.concordance import least_rise
from regpipe.selection.search.space import Problem
from regpipe.table import Array, Indices


def term_columns(scope: Model) -> tuple[Indices, tuple[Indices, ...]]:
    """Return the columns that are in every model, and those of each term."""
    assign, terms = np.array(scope.design.assign), len(scope.design.formula.terms)
    base, *columns = (np.flatnonzero(assign == term) for term in range(-1, terms))
    return base, tuple(columns)


def guide(
    scope: Model, leader: WeightedQR, qr: SharedQR, by: CriterionName
) -> tuple[Problem, Callable[[Array, Array], Array]]:
    """Return a problem whose scores are floors under the true ones, and a closer guess at them.

    The likelihood is expanded about the largest model. If that has no fit it is expanded about
    `leader`, and the floors say nothing.
    """
    (largest,) = fit_all([scope], qr)
    bounded = isinstance(largest, WeightedQR) and not largest.flaw
    fit = largest if bounded and isinstance(largest, WeightedQR) else leader
    assert fit.likelihood is not None
    factor, at_fit = _working(fit, scope, qr)
    n, likelihood, others = qr.sample.n, fit.likelihood.value, fit.k - fit.rank
    estimator = scope.estimator
    steady = bounded and isinstance(estimator, FitsSubsets) and estimator.is_concordant(scope)
    reach = _reach(fit, qr) if steady else np.inf

    def score(rise: Array, rank: Array) -> Array:
        return np.asarray(CRITERIA[by].of(likelihood - rise / 2, rank + others, n))

    def floor(rss: Array, rank: Array) -> Array:
        distance = np.sqrt(np.maximum(rss - at_fit, 0))
        return score(least_rise(distance, 0.0, reach) - (0 if bounded else 1e6), rank)

    def guess(rss: Array, rank: Array) -> Array:
        if fit.family.has_dispersion and isinstance(fit, Nestable):
            return score(n * np.log(np.maximum(1 + (rss - at_fit) / fit.deviance, 1e-3)), rank)
        return score(rss - at_fit, rank)

    return Problem(factor, *term_columns(scope), n, floor), guess


def _working(fit: WeightedQR, scope: Model, qr: SharedQR) -> tuple[Array, float]:
    """Factorise the scope's columns and the working response. Give the rss of `fit` there too."""
    columns = scope.design.columns

    def reduce(block: Block) -> Array:
        own = block.matrix(fit.columns)
        weights, residuals = fit.working(fit.eta(block, own), block)
        matrix = np.column_stack([block.matrix(list(columns)), own @ fit.estimates, residuals])
        return triangle(matrix * np.sqrt(weights)[:, None])

    width = len(columns)
    factor = merge(qr.sample.map(reduce, 2 * width))[:width]
    qr.work += 2 * pass_work(qr.sample.rows, width)
    residuals = factor[:, -1]
    # The residual beyond the scope is the same for all models. A plain one keeps the sums precise.
    rest = np.append(np.zeros(width), np.sqrt(qr.sample.n))
    matrix = np.vstack([np.column_stack([factor[:, :width], factor[:, -2] + residuals]), rest])
    return matrix, float(residuals @ residuals + qr.sample.n)


def _reach(fit: WeightedQR, qr: SharedQR) -> float:
    """Return the largest standard error of any row's linear predictor."""

    def largest(block: Block) -> float:
        return float(norms(fit.orthonormal(block.matrix(fit.columns)).T).max(initial=0))

    return max(qr.sample.map(largest, 2 * fit.rank))
