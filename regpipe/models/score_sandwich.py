"""Sandwich estimators over all the parameters of a likelihood, from each row's score.

They work in the coordinates where the observed information is the identity.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from regpipe.models.covariance import Clusters, Covariance, ErrorSpec
from regpipe.models.linear_algebra import leverage, norms, triangle
from regpipe.models.sandwich import MOST_CELLS, MOST_UNITS, clustered, codes_of, newey_west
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

    def reduced_bias(by: Clusters) -> Covariance:
        codes = codes_of(by, sample)
        return _reduced_bias(
            fit, sample, by, sums(codes), np.bincount(codes, hat).astype(float), base
        )

    if spec.kind == "cluster":
        found = clustered(sums, sample, base)
    elif spec.kind == "hac":
        found = replace(base, middle=newey_west(sums, sample, spec))
    elif spec.kind == "cr2":
        parts = [*map(reduced_bias, spec.by)]
        found = parts[0] if len(parts) == 1 else fit.classical().at_least(spec, parts)
    else:
        stretch = (1 - hat) ** -{"hc2": 0.5, "hc3": 1.0}.get(spec.kind, 0.0)
        stretch *= np.sqrt(fit.n / fit.df_resid) if spec.kind == "hc1" else 1
        df = fit.df_resid if spec.small_sample else np.inf
        found = replace(base, df=df, middle=triangle(scores * stretch[:, None]))
    # The scores vanish where an estimate runs off to infinity, so its variance stays the model's.
    flat = fit.root[list(fit.diverged)]
    return replace(found, middle=np.vstack([found.middle, flat / norms(flat.T)[:, None]]))


def _reduced_bias(
    fit: "JointFit", sample: Sample, by: Clusters, sums: Array, hats: Array, base: Covariance
) -> Covariance:
    """Return CR2 or, for runs of neighbours, CR3. A cluster's information is its leverage."""
    codes, power, size = codes_of(by, sample), -1 if by.runs else -0.5, len(fit.root)
    largest = np.argsort(-hats, kind="stable")[: min(MOST_UNITS, MOST_CELLS // size**2)]

    def information(cluster: int) -> Array:
        own = fit.row_likelihood(sample.take(np.flatnonzero(codes == cluster)).whole)
        return own.rotated(fit.root).expansion(own.at(fit.all_estimates), size)[1]

    values, vectors = np.linalg.eigh([*map(information, largest)])
    axes, alone = vectors.transpose(0, 2, 1), values > ALONE
    values = values.clip(0, ALONE)
    adjusted = sums * ((1 - hats / max(fit.rank, 1)).clip(0.5) ** power)[:, None]
    stretched = np.einsum("gji,gi->gj", axes, sums[largest]) * (1 - values) ** power
    adjusted[largest] = np.einsum("gji,gj->gi", axes, stretched)
    # Such a cluster has no residual, so the variance is the model's. Unless the model names the
    # clusters, and so is about these very ones, it also leaves no degrees of freedom.
    if by.expression is None or {*by.expression.columns} <= {*fit.model.design.sources}:
        values[alone] = 0
    middle = triangle(np.vstack([adjusted, axes[alone]]))
    units = axes * np.sqrt(values)[:, :, None]
    return replace(base, df=max(int(codes.max()), 1), middle=middle, units=units)
