"""A factor's estimated marginal means and Tukey's comparisons of them, as emmeans."""

from collections import defaultdict
from math import prod

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.effects.effect_scale import Scale
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.surface import Surface
from regpipe.inference.questions import studentized_range
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Indices

MOST_LEVELS = 50
MOST_CELLS = 5_000_000  # Of the grid for the columns that share some factors.


@frozen(eq=False)
class Contrasts:
    """Linear combinations on the scale of the coefficients. NaN where one is not estimable."""

    estimate: Array
    se: Array
    df: Array
    margin: Array  # Half the width of the interval.


@frozen(eq=False)
class MarginalMeans:
    predictor: Predictor
    scale: Scale  # Of a difference between two of them.
    weights: Array  # (levels, design columns and then the offset).
    means: Contrasts
    response: Array  # Three rows in original units: the means, and the ends of their intervals.
    pairs: tuple[Indices, Indices]  # Each difference is the first level less the second.
    differences: Contrasts  # Their intervals hold together.
    p: Array  # Tukey's.
    averaged_over: tuple[Predictor, ...]
    at_means: tuple[Predictor, ...]


def marginal_means(surface: Surface, factor: Predictor, sample: Sample) -> MarginalMeans | None:
    """Hold numbers at their means, and weigh other factors' levels equally. None for a number."""
    count = len(factor.marks)
    if not (factor.is_categorical and 1 < count <= MOST_LEVELS):
        return None
    if surface.fit.model.design.zero:  # Its mean is no function of one linear predictor.
        return None
    others = [p for p in surface.predictors if p.is_categorical and p is not factor]
    numbers = [p for p in surface.predictors if not p.is_categorical]
    centres = {p: float(np.nanmean(sample.evaluate(p.expression).values)) for p in numbers}
    base = surface.typical.at(centres)
    # A column is averaged over only the factors in it, as the whole grid can be vast.
    sharing = defaultdict[tuple[Predictor, ...], list[int]](list)
    for j in range(len(surface.expressions)):
        sharing[factor, *(p for p in others if j in surface.columns[p])].append(j)
    weights = np.empty((count, len(surface.expressions)))
    with np.errstate(all="ignore"):
        for factors, columns in sharing.items():
            if prod(len(p.marks) for p in factors) * len(columns) > MOST_CELLS:
                return None
            grid = np.meshgrid(*(p.marks for p in factors), indexing="ij")
            cells = base.at({p: axis.ravel() for p, axis in zip(factors, grid, strict=True)})
            part = surface.part(columns, cells)
            weights[:, columns] = part.reshape(count, -1, len(columns)).mean(axis=1)
        means, rows = _contrasts(surface, weights), base.at({factor: np.array(factor.marks)})
        # In original units, other parameters may count too, such as an ordinal fit's thresholds.
        errors = surface.fit.uncertainty(rows, np.nan_to_num(weights[:, surface.fit.kept]))
        margin = surface.covariance.margin(errors.contrasts)
        ends = surface.fit.interval(means.estimate, margin, rows)
        response = np.array([surface.fit.centre(means.estimate, rows), *ends])
        first, second = np.triu_indices(count, 1)
        found = _contrasts(surface, weights[first] - weights[second])
        # As in emmeans, a level that has no mean does not count.
        known = ~np.isnan(found.estimate)
        k, p = max(len({*first[known], *second[known]}), 2), np.full(len(first), np.nan)
        q, df = np.sqrt(2) * np.abs(found.estimate / found.se), np.nan_to_num(found.df, nan=1)
        p[known] = studentized_range.upper_tail(q[known], k, df[known])
        reach = studentized_range.quantile(surface.covariance.level, k, df) / np.sqrt(2)
    return MarginalMeans(
        predictor=factor,
        scale=surface.scale,
        weights=weights,
        means=means,
        response=response,
        pairs=(first, second),
        differences=Contrasts(found.estimate, found.se, found.df, reach * found.se),
        p=p,
        averaged_over=tuple(others),
        at_means=tuple(numbers),
    )


def _contrasts(surface: Surface, rows: Array) -> Contrasts:
    (estimate, margin), own = surface.estimate(rows), np.nan_to_num(rows[:, surface.fit.kept])
    known, covariance = np.where(np.isnan(estimate), np.nan, 1.0), surface.covariance
    return Contrasts(estimate, known * covariance.se(own), known * covariance.degrees(own), margin)
