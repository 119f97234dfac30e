"""Sandwich estimators over all the parameters of a likelihood, from each row's score.

They work in the coordinates where the observed information is the identity.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regpipe.models.covariance import Clusters, Covariance, ErrorSpec
from regpipe.models.linear_algebra import leverage, norms, triangle
from regpipe.models.sandwich import (
    adjusted_scores,
    clustered,
    largest_clusters,
    newey_west,
    reduced_bias,
)
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Indices

if TYPE_CHECKING:
    from regpipe.models.joint import JointFit

ALONE = 0.98  # With this share of the information, a cluster alone decides a direction.


def score_sandwich(fit: "JointFit", sample: Sample, spec: ErrorSpec) -> Covariance:
    block, base = sample.whole, replace(fit.classical(), spec=spec)
    likelihood = fit.row_likelihood(block)
    scores = likelihood.scores(likelihood.at(fit.all_estimates), len(fit.root)) @ fit.root
    matrix = block.matrix(fit.columns)
    weights = fit.working(fit.eta(block, matrix), block)[0]
    hat = np.nan_to_num(leverage(fit.orthonormal(matrix), weights), nan=ALONE).clip(max=ALONE)

    def sums(codes: Indices) -> Array:
        return np.array([np.bincount(codes, column) for column in scores.T], float).T

    def factors(by: Clusters, codes: Indices) -> tuple[Array, Array]:
        hats = np.bincount(codes, hat).astype(float)
        return _reduced_bias(fit, sample, by, codes, sums(codes), hats)

    if spec.kind == "cluster":
        found = clustered(sums, sample, base)
    elif spec.kind == "hac":
        found = replace(base, middle=newey_west(sums, sample, spec))
    elif spec.kind == "cr2":
        found = reduced_bias(factors, sample, base, fit.classical())
    else:
        stretch = (1 - hat) ** -{"hc2": 0.5, "hc3": 1.0}.get(spec.kind, 0.0)
        stretch *= np.sqrt(fit.n / fit.df_resid) if spec.kind == "hc1" else 1
        df = fit.df_resid if spec.small_sample else np.inf
        found = replace(base, df=df, middle=triangle(scores * stretch[:, None]))
    # The scores vanish where an estimate runs off to infinity, so its variance stays the model's.
    flat = fit.root[list(fit.diverged)]
    return replace(found, middle=np.vstack([found.middle, flat / norms(flat.T)[:, None]]))


def _reduced_bias(
    fit: "JointFit", sample: Sample, by: Clusters, codes: Indices, sums: Array, hats: Array
) -> tuple[Array, Array]:
    """Return the factors of CR2. A cluster's information is its leverage."""
    largest = largest_clusters(hats, size := len(fit.root))

    def information(cluster: int) -> Array:
        own = fit.row_likelihood(sample.take(np.flatnonzero(codes == cluster)).whole)
        return own.rotated(fit.root).expansion(own.at(fit.all_estimates), size)[1]

    values, vectors = np.linalg.eigh([*map(information, largest)])
    axes, alone = vectors.transpose(0, 2, 1), values > ALONE
    values = values.clip(0, ALONE)
    adjusted = adjusted_scores(by, sums, hats / max(fit.rank, 1), largest, axes, 1 - values)
    # Such a cluster has no residual, so the variance is the model's. Unless the model names the
    # clusters, and so is about these very ones, it also leaves no degrees of freedom.
    if by.expression is None or {*by.expression.columns} <= {*fit.model.design.sources}:
        values[alone] = 0
    return triangle(np.vstack([adjusted, axes[alone]])), axes * np.sqrt(values)[:, :, None]
