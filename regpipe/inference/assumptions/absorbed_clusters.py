"""Which absorbed factor to cluster by. A mean for each firm does not make its years independent."""

import numpy as np
from scipy.special import chdtrc, ndtr

from regpipe.formula import Grouping
from regpipe.formula.groups import ranks
from regpipe.inference.assumptions.context import CheckContext
from regpipe.models import AbsorbedFactors, Clusters, ErrorSpec

ALPHA = 0.025  # For each of the two tests.
MOST_ROWS = 20_000
MOST_SLOPES = 200
MANY_GROUPS = 30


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
        p = min(serial_within(context, own)[1], _wider_p(context, own)) if options[1:] else 1.0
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


def serial_within(context: CheckContext, grouping: Grouping) -> tuple[float, float]:
    """Return the correlation of neighbouring residuals within levels, and a one-sided p.

    Rows are in order of `time`, then of the other factors, then of the file.
    """
    sample, design = context.sample, context.fit.model.design
    codes = sample.codes(grouping.expression)
    rows = np.flatnonzero(codes % (sample.rows // MOST_ROWS or 1) == 0)[: 2 * MOST_ROWS]
    block, others = sample.take(rows).whole, sorted(design.absorbed, key=lambda g: g.label)
    time = context.spec.folds.time
    keys = [*(g.expression for g in others), *([context.dataset.originals[time]] if time else [])]
    order = np.lexsort([*map(block.values, keys), codes[rows]])
    own, residuals = ranks(codes[rows][order]), context.pearson(rows)[1][order]
    sizes, is_pair = np.bincount(own)[own], own[1:] == own[:-1]
    # In any order, the products of residuals that sum to 0 have this mean.
    residuals -= np.bincount(own, residuals)[own] / sizes
    chance = -np.bincount(own, residuals**2)[own] / (sizes * (sizes - 1)).clip(1)
    excess = (residuals[1:] * residuals[:-1] - chance[1:])[is_pair]
    correlation = excess.sum() / max(np.square(residuals[1:][is_pair]).sum(), 1e-300)
    # Groups are independent, but a group's pairs are not. With few groups, the pairs must do.
    parts = np.bincount(own[1:][is_pair], excess) if own[-1] >= MANY_GROUPS else excess
    return float(correlation), float(ndtr(-parts.sum() / max(np.linalg.norm(parts), 1e-300)))
