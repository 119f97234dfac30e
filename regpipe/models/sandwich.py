"""Sandwich estimators: the middle factor M of a covariance R⁻¹ M'M R⁻ᵀ, from a fit's residuals.

All work in the coordinates where the weighted design Q is orthonormal.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, combinations
from typing import TYPE_CHECKING

import numpy as np

from regpipe.data.remote.array import FEW
from regpipe.formula.groups import crossed, ranks
from regpipe.models.covariance import Clusters, Covariance, ErrorSpec
from regpipe.models.linear_algebra import leverage, merge, positive_root, triangle
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Indices

if TYPE_CHECKING:
    from regpipe.models.capabilities import WeightedQR

# Only the rows or clusters of greatest leverage are adjusted one by one, and lower the df.
MOST_UNITS = 200
MOST_CELLS = 20_000_000
NEGLIGIBLE = 1e-14  # Of an eigenvalue of Q'Q, which is at most 1.
MOST_SUMS = 1 << 18  # Up to this many, each block gives a sum for every cluster, even one it lacks.


def sandwich(fit: "WeightedQR", sample: Sample, spec: ErrorSpec) -> Covariance:
    base = replace(fit.classical(), spec=spec, sensitivity=None)

    def sums(codes: Indices) -> Array:
        return _sums(fit, sample, codes)[0]

    if spec.kind == "cluster":
        return clustered(sums, sample, base)
    if spec.kind == "hac":
        return replace(base, middle=newey_west(sums, sample, spec))
    if spec.kind == "cr2":
        return reduced_bias(partial(_reduced_bias, fit, sample), sample, base, fit.classical())
    middle, rows = _by_row(fit, sample, spec.kind)
    if spec.kind == "hc2" and spec.small_sample:
        return replace(base, df=fit.df_resid, middle=middle, units=rows[:, None, :])
    return replace(base, middle=middle)


def codes_of(by: Clusters, sample: Sample) -> Indices:
    """Number each row's cluster from 0, in order of value. Gaps are one cluster."""
    codes = sample.codes(by.expression) if by.expression else sample.positions()
    count = int(codes.max()) + 1
    return codes * min(by.runs, count) // count if by.runs else codes


def _by_row(fit: "WeightedQR", sample: Sample, kind: str) -> tuple[Array, Array]:
    """Return M for hc0 to hc3, as sandwich::vcovHC(), and the longest rows of Q."""

    def longest(rows: Array) -> Array:
        return rows[np.argsort(-np.einsum("ij,ij->i", rows, rows), kind="stable")[:MOST_UNITS]]

    def part(block: Block) -> tuple[Array, Array]:
        basis, _, residuals = fit.estimating_equations(block)
        hat = leverage(basis, np.ones(block.rows), fit.absorbed_leverage(block, block.weights))
        variances = residuals**2 / (1 - hat) ** {"hc2": 1, "hc3": 2}.get(kind, 0)
        variances *= fit.n / fit.df_resid if kind == "hc1" else 1
        # A row of leverage 1 has no residual. R gives NaN; we use the pooled variance there.
        variances = np.where(np.isnan(variances), fit.dispersion, variances)
        return triangle(basis * np.sqrt(variances)[:, None]), longest(basis[~np.isnan(hat)])

    def combine(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        factors, rows = zip(*parts, strict=True)
        return merge(factors), longest(np.vstack(rows))

    return sample.reduce(part, combine, 2 * fit.rank)


def _sums(fit: "WeightedQR", sample: Sample, codes: Indices) -> tuple[Array, Array]:
    """Return each cluster's sum of scores, and of leverages."""
    fit = fit.for_clusters(codes, sample)

    def part(block: Block) -> tuple[Indices, Array]:
        basis, design, residuals = fit.estimating_equations(block)
        clusters = block.own(codes)
        own = ranks(clusters)
        present = np.empty(own.max() + 1, np.intp)
        present[own] = clusters
        columns = [*(basis.T * residuals), np.einsum("ij,ij->i", basis, design)]
        return present, np.column_stack([np.bincount(own, column) for column in columns])

    def totals(parts: Iterable[tuple[Indices, Array]]) -> Array:
        sums = np.zeros((count, fit.rank + 1))
        for present, own in parts:
            sums[present] = sums.take(present, axis=0) + own  # Quicker than `+=` by index.
        return sums

    if (count := int(codes.max()) + 1) * fit.rank <= MOST_SUMS:
        sums = sample.total(lambda block: totals([part(block)]), 2 * fit.rank)
    else:
        sums = totals(sample.map(part, 2 * fit.rank))
    return sums[:, :-1], sums[:, -1]


def clustered(sums: Callable[[Indices], Array], sample: Sample, base: Covariance) -> Covariance:
    """Match sandwich::vcovCL(). Several columns add up by inclusion and exclusion.

    `sums` adds up the scores of the rows that have each code.
    """
    fit = base.fit

    each, meat = [codes_of(by, sample) for by in base.spec.by], np.zeros(base.inverse_factor.shape)
    for size in range(1, len(each) + 1):
        for chosen in combinations(each, size):
            scores = sums(reduce(crossed, chosen))
            meat -= (-1) ** size * scores.T @ scores * len(scores) / max(len(scores) - 1, 1)
    meat *= (fit.n - 1) / fit.df_resid if fit.residual_type == "raw" else 1
    df = max(min(int(codes.max()) for codes in each), 1)
    return replace(base, df=df, middle=positive_root(meat))  # A difference can be negative.


def newey_west(sums: Callable[[Indices], Array], sample: Sample, spec: ErrorSpec) -> Array:
    """Match sandwich::NeweyWest(prewhite = FALSE). Rows of one time are summed first."""
    scores = sums(codes_of(spec.by[0], sample))
    width = min(spec.lags, len(scores)) + 1
    # Bartlett's weights are the cross-product of moving sums.
    running = np.cumsum(np.pad(scores, ((width, width - 1), (0, 0))), axis=0)
    return triangle((running[width:] - running[:-width]) / np.sqrt(width))


def reduced_bias(
    factors: Callable[[Clusters, Indices], tuple[Array, Array]],
    sample: Sample,
    base: Covariance,
    classical: Covariance,
) -> Covariance:
    """Return Bell and McCaffrey's CR2. Of several clusterings, each contrast takes the widest.

    `factors` gives M for one clustering, and a root of Q'Q for each of its largest clusters.
    """
    parts = []
    for by in base.spec.by:
        middle, units = factors(by, codes := codes_of(by, sample))
        parts.append(replace(base, df=max(int(codes.max()), 1), middle=middle, units=units))
    return parts[0] if len(parts) == 1 else classical.at_least(base.spec, parts)


def largest_clusters(hats: Array, width: int) -> Indices:
    return np.argsort(-hats, kind="stable")[: min(MOST_UNITS, MOST_CELLS // width**2)]


def adjusted_scores(
    by: Clusters, scores: Array, mean_hats: Array, largest: Indices, axes: Array, left: Array
) -> Array:
    """Return the clusters' scores, stretched by what the fit took from them.

    The `largest` have `left`, 1 less the leverage, along each of their own `axes`. Runs of
    neighbours take the jackknife, CR3, which makes up for the dependence between runs.
    """
    power = -1 if by.runs else -0.5
    adjusted: Array = scores * ((1 - mean_hats).clip(0.5) ** power)[:, None]
    stretched = np.einsum("gji,gi->gj", axes, scores[largest]) * left**power
    adjusted[largest] = np.einsum("gji,gj->gi", axes, stretched)
    return adjusted


def _reduced_bias(
    fit: "WeightedQR", sample: Sample, by: Clusters, codes: Indices
) -> tuple[Array, Array]:
    scores, hats = _sums(fit, sample, codes)
    largest = largest_clusters(hats, fit.rank)
    values, vectors = np.linalg.eigh(_grams(fit, sample, codes, largest))
    # Where a cluster alone decides a direction, it has no residual there: take the others'.
    own, axes = values > 1 - 1e-8, vectors.transpose(0, 2, 1)
    left = np.where(own, np.inf, 1 - values)
    adjusted = adjusted_scores(by, scores, hats / fit.rank, largest, axes, left)
    spread = _pooled(fit, sample, by, codes, axes[own]) if own.any() else np.zeros(0)
    middle = triangle(np.vstack([adjusted, spread[:, None] * axes[own]]))
    # A cluster spans no more directions than it has rows. The rest would slow every later test.
    shares = np.where(own, 0, values.clip(0))
    spanned = (shares > NEGLIGIBLE).any(axis=0)
    return middle, axes[:, spanned] * np.sqrt(shares[:, spanned, None])


def _pooled(fit: "WeightedQR", sample: Sample, by: Clusters, codes: Indices, axes: Array) -> Array:
    """Return the sd of the errors along some axes, with the variance that a cluster's rows share.

    If no cluster is left to estimate that from, it is all the variance between clusters, so that
    nothing is found. A model that names the clusters, though, is about these very clusters.
    """

    def part(block: Block) -> Array:
        basis, _, residuals = fit.estimating_equations(block)
        weights = fit.working(fit.eta(block), block)[0]
        own, root = block.own(codes), np.sqrt(weights)
        columns = (root, residuals, *basis.T)
        return np.array([np.bincount(own, root * c, count) for c in columns])

    count = int(codes.max()) + 1
    totals = sample.total(part, 2 * fit.rank)
    sizes, errors, sums = totals[0].clip(1e-300), totals[1], totals[2:]
    free = (1 - np.square(sums).sum(axis=0) / sizes).clip(0)
    inputs = {name for column in fit.model.design.inputs for name in column.columns}
    if free.sum() > 0.5:
        shared = (errors**2 / sizes - fit.dispersion * free).sum() / (free @ sizes)
    elif by.expression is None or inputs.issuperset(by.expression.columns):
        shared = 0.0
    else:
        shared = np.var(fit.factor @ fit.estimates @ sums / sizes, ddof=1)
    return np.asarray(np.sqrt(fit.dispersion + max(shared, 0) * np.square(axes @ sums).sum(axis=1)))


def _grams(fit: "WeightedQR", sample: Sample, codes: Indices, wanted: Indices) -> Array:
    """Return Q'Q for each of the `wanted` clusters."""
    places = np.full(codes.max() + 1, -1)
    places[wanted] = np.arange(len(wanted))
    is_wanted = sample.mask(lambda block: places[block.own(codes)] >= 0)
    some, own = sample.where(is_wanted), codes[is_wanted]

    def part(own: Indices, block: Block) -> list[tuple[int, Array]]:
        order = np.argsort(clusters := places[block.own(own)].astype(np.int16), kind="stable")
        present, starts = np.unique(clusters[order], return_index=True)
        pieces = (np.split(m[order], starts[1:]) for m in fit.estimating_equations(block)[:2])
        return [(int(p), (a.T @ b + b.T @ a) / 2) for p, a, b in zip(present, *pieces, strict=True)]

    def totals(parts: Iterable[tuple[int, Array]]) -> Array:
        grams = np.zeros((len(wanted), fit.rank, fit.rank))
        for place, gram in parts:
            grams[place] += gram
        return grams

    if some.rows > FEW and len(wanted) * fit.rank**2 <= MOST_SUMS:
        return some.total(lambda block: totals(part(own, block)), 2 * fit.rank)
    by_cluster = np.argsort(places[own], kind="stable")  # So that a block has few of them.
    parts = some.take(by_cluster).map(partial(part, own[by_cluster]), 2 * fit.rank)
    return totals(chain.from_iterable(parts))
