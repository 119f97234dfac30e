"""A least-squares problem that approximates a likelihood, for searches that it can guide."""

from collections.abc import Callable

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.models import (
    Fit,
    FitsSubsets,
    Model,
    Nestable,
    SharedQR,
    WeightedQR,
    fit_all,
    pass_work,
)
from regpipe.models.linear_algebra import merge, norms, triangle
from regpipe.sample.blocks import Block
from regpipe.selection.search.concordance import least_rise
from regpipe.selection.search.space import Problem
from regpipe.table import Array, Indices

MOST_PRODUCTS = 4e9  # Multiplications that the tighter floor is worth.
MOST_PAIRS = 1_000
AT_PEAK = 1e-9  # Of the score statistic.


def term_columns(scope: Model) -> tuple[Indices, tuple[Indices, ...]]:
    """Return the columns that are in every model, and those of each term."""
    assign, terms = np.array(scope.design.assign), len(scope.design.formula.terms)
    base, *columns = (np.flatnonzero(assign == term) for term in range(-1, terms))
    return base, tuple(columns)


def guide(
    scope: Model, leader: Callable[[], Fit], qr: SharedQR, by: CriterionName
) -> tuple[Problem, Callable[[Array, Array], Array], bool]:
    """Return a problem whose scores are floors under the true ones, a closer guess at them, and
    whether the floors rise as terms are dropped.

    The likelihood is expanded about the largest model. If that has no fit it is expanded about
    `leader()`, and the floors say nothing.
    """
    (largest,) = fit_all([scope], qr)
    bounded = isinstance(largest, WeightedQR) and not largest.flaw
    fit = largest if bounded and isinstance(largest, WeightedQR) else leader()
    assert isinstance(fit, WeightedQR)
    assert fit.likelihood is not None
    factor, at_fit = _working(fit, scope, qr)
    n, likelihood, others = qr.sample.n, fit.likelihood.value, fit.k - fit.rank
    estimator = scope.estimator
    steady = bounded and isinstance(estimator, FitsSubsets) and estimator.is_concordant(scope)
    steady &= at_fit - n < AT_PEAK  # Under separation the estimates need not be at the peak.
    reach = _reach(fit, qr) if steady else np.inf

    def score(rise: Array, rank: Array) -> Array:
        return np.asarray(CRITERIA[by].of(likelihood - rise / 2, rank + others, n))

    def floor(rss: Array, rank: Array) -> Array:
        distance = np.sqrt(np.maximum(rss - at_fit, 0))
        return score(least_rise(distance, 0.0, reach) - (0 if bounded else 1e6), rank)

    def guess(rss: Array, rank: Array) -> Array:
        if not fit.family.is_discrete and isinstance(fit, Nestable):
            return score(n * np.log(np.maximum(1 + (rss - at_fit) / fit.deviance, 1e-3)), rank)
        return score((rss - at_fit) / fit.family.c_hat, rank)

    return Problem(factor, *term_columns(scope), n, floor), guess, steady


def _working(fit: WeightedQR, scope: Model, qr: SharedQR) -> tuple[Array, float]:
    """Factorise the scope's columns and the working response. Give the rss of `fit` there too."""
    columns = scope.design.columns
    scope.estimator.reduced(scope, qr).expect([columns])

    def reduce(block: Block) -> Array:
        own = block.matrix(fit.columns)
        weights, residuals = fit.working(fit.eta(block, own), block)
        every = fit.within(block, block.matrix(list(columns)), columns)
        matrix = np.column_stack([every, fit.within(block, own) @ fit.estimates, residuals])
        return triangle(matrix * np.sqrt(weights)[:, None])

    width = len(columns)
    factor = qr.sample.reduce(reduce, merge, 2 * width)[:width]
    qr.work += 2 * pass_work(qr.sample.rows, width)
    residuals = factor[:, -1]
    # The residual beyond the scope is the same for all models. A plain one keeps the sums precise.
    rest = np.append(np.zeros(width), np.sqrt(qr.sample.n))
    matrix = np.vstack([np.column_stack([factor[:, :width], factor[:, -2] + residuals]), rest])
    return matrix, float(residuals @ residuals + qr.sample.n)


def _reach(fit: WeightedQR, qr: SharedQR) -> float:
    """Bound the root of Σ w (z'u)⁴ over unit vectors u, where z are the orthonormal rows.

    As Σ w (z'u)² is 1, it is at most the largest eigenvalue of Σ w |z|² zz'. It is also 1 / Σ w
    plus a quadratic form in the products of u's entries, which is tighter but costs more.
    """
    rank, rows = fit.rank, qr.sample.rows
    first, second = np.triu_indices(rank)
    in_pairs = rows * len(first) ** 2 <= MOST_PRODUCTS and len(first) <= MOST_PAIRS
    doubled, unit = np.where(first == second, 1, np.sqrt(2)), (first == second) * 1.0

    def moments(block: Block) -> tuple[float, Array]:
        matrix = block.matrix(fit.columns)
        weights, z = fit.working(fit.eta(block, matrix), block)[0], fit.orthonormal(matrix)
        products = z[:, first] * z[:, second] * doubled if in_pairs else z * norms(z.T)[:, None]
        products *= np.sqrt(weights)[:, None]
        return float(weights.sum()), products.T @ products

    width = len(first) if in_pairs else rank
    weights, parts = zip(*qr.sample.map(moments, 2 * width), strict=True)
    qr.work += rows * width * (0.005 + width * 2e-5) + width**3 * 2e-4
    least = 1 / sum(weights) if in_pairs else 0.0
    form = sum(parts) - (least * np.outer(unit, unit) if in_pairs else 0)
    return float(np.sqrt(least + np.linalg.eigvalsh(form).max(initial=0)))
