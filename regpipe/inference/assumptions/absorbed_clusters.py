"""Which absorbed factor to cluster by. A mean for each firm does not make its years independent."""

import numpy as np
from scipy.special import chdtrc, ndtr

from regpipe.formula import Grouping
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.covariates import group_codes
from regpipe.models import AbsorbedFactors, Clusters, ErrorSpec

ALPHA = 0.025  # For each of the two tests.
MOST_ROWS = 20_000
MOST_SLOPES = 200


def absorbed_clusters(context: CheckContext, fewest: int) -> list[tuple[Clusters, int]]:
    """Return at most one factor of at least `fewest` levels, with their number.

    It is the one within which rows most clearly depend on each other, or else that of most levels.
    """
    fit = context.fit
    if not isinstance(fit, AbsorbedFactors) or fit.flaw:
        return []
    counts = fit.levels()
    options = [own for own in fit.model.design.absorbed if counts[own.label] >= fewest]

    def evidence(own: Grouping) -> tuple[float, int, str]:
        p = min(_serial_p(context, own), _wider_p(context, own)) if options[1:] else 1.0
        return p if p < ALPHA else 1.0, -counts[own.label], own.label

    chosen = sorted(options, key=evidence)[:1]
    return [(Clusters(own.label, own.expression), counts[own.label]) for own in chosen]


def _wider_p(context: CheckContext, grouping: Grouping) -> float:
    """Test whether some slope's clustered error exceeds its classical one."""
    fit, by = context.fit, Clusters(grouping.label, grouping.expression)
    if not len(slopes := np.eye(fit.rank)[1:MOST_SLOPES]):
        return 1.0
    robust = fit.covariance(ErrorSpec("cr2", (by,)), context.sample)
    ratios, df = np.square(robust.se(slopes) / fit.classical().se(slopes)), robust.degrees(slopes)
    return float(chdtrc(df, df * ratios).min()) * len(slopes)


def _serial_p(context: CheckContext, grouping: Grouping) -> float:
    """Test whether a level's residuals are alike between neighbours in the other factors."""
    sample, design = context.sample, context.fit.model.design
    codes = group_codes(sample.evaluate(grouping.expression).values)
    rows = np.flatnonzero(codes % (sample.rows // MOST_ROWS or 1) == 0)[: 2 * MOST_ROWS]
    block, others = sample.take(rows).whole, sorted(design.absorbed, key=lambda g: g.label)
    order = np.lexsort([*(block.values(g.expression) for g in others), codes[rows]])
    own, residuals = codes[rows][order], context.pearson(rows)[1][order]
    sizes, is_pair = np.bincount(own)[own], own[1:] == own[:-1]
    # In any order, the products of residuals that sum to 0 have this mean.
    chance = -np.bincount(own, residuals**2)[own] / (sizes * (sizes - 1)).clip(1)
    excess = (residuals[1:] * residuals[:-1] - chance[1:])[is_pair]
    return float(ndtr(-excess.sum() / max(np.linalg.norm(excess), 1e-300)))
