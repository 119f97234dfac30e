"""Term weights and averaged coefficients, as MuMIn's sw() and model.avg()."""

from collections import defaultdict
from collections.abc import Sequence
from math import isnan

import numpy as np
from scipy.special import ndtri, stdtrit

from regpipe.formula import INTERCEPT, Expression, Term
from regpipe.frozen import frozen
from regpipe.models import Model, WeightedQR
from regpipe.selection.ranking import RankedModel
from regpipe.selection.subset_weights import SubsetWeights
from regpipe.table import Array


@frozen
class AveragedCoefficient:
    name: str
    estimate: float  # The full average, in which a model that lacks it counts as 0.
    se: float  # Of that, with the spread between models: MuMIn's adjusted standard error.
    conditional: float  # The average over the models that have it.


def term_weights(
    ranked: Sequence[RankedModel], subsets: Sequence[SubsetWeights]
) -> dict[str, float]:
    """Add up, for each term, the Akaike weights of the candidates and subsets that have it."""
    weights, labels = defaultdict[Term, float](float), dict[Term, str]()
    parts = [
        (s.candidate.formula, dict.fromkeys(s.candidate.formula.terms, s.weight)) for s in ranked
    ]
    parts += [(others.searched.search.scope.formula, others.terms) for others in subsets]
    for formula, own in parts:
        for term, weight in own.items():
            weights[term] += 0.0 if isnan(weight) else float(weight)
            labels.setdefault(term, formula.label(term))
    weighed = any(np.isfinite(s.weight) for s in ranked)
    return {labels[term]: min(w, 1.0) if weighed else np.nan for term, w in weights.items()}


def averaged_coefficients(
    ranked: Sequence[RankedModel], subsets: Sequence[SubsetWeights]
) -> tuple[AveragedCoefficient, ...]:
    """Average over the candidates and subsets that share the best one's scale and family."""
    fits = [(s.weight, s.fit) for s in ranked if s.weight >= 0 and isinstance(s.fit, WeightedQR)]
    # Each Box-Cox candidate has a power, and so a scale, of its own.
    if not fits or (best := fits[0][1]).model.estimated:
        return ()
    scale, total, names = _scale(best.model), 0.0, dict[Expression, str]()
    parts = []  # Columns, then weights (models), and estimates and variances (models, columns).
    for weight, fit in fits:
        if _scale(fit.model) == scale:
            own = {fit.model.design.columns[j]: fit.model.design.names[j] for j in fit.kept}
            variances = fit.classical().se(np.eye(fit.rank)) ** 2
            parts.append((own, np.array([weight]), fit.estimates[None], variances[None]))
    for others in subsets:
        if others.weight and _scale(others.searched.scope) == scale:
            refitted, shares = others.fitted
            batch = refitted.fits
            parts.append((refitted.names, others.weight * shares, batch.estimates, batch.variances))

    for own, weights, _, _ in parts:
        names |= {column: name for column, name in own.items() if column not in names}
        total += weights.sum()
    if not total:  # Ranked by another criterion, the best one's scale can have no weight at all.
        return ()
    place = {column: j for j, column in enumerate(names)}
    having, sums, spread = np.zeros((3, len(names)))
    for own, weights, estimates, _ in parts:
        at = [place[column] for column in own]
        having[at] += weights @ ~np.isnan(estimates)
        sums[at] += weights @ np.nan_to_num(estimates)
    mean = sums / total
    for own, weights, estimates, variances in parts:
        at, around = [place[column] for column in own], weights.sum() * mean**2
        df = best.n - best.absorbed_df - np.isfinite(estimates).sum(1)
        within = np.nan_to_num(variances * _allowance(df)[:, None])
        around[at] = weights @ (within + (np.nan_to_num(estimates) - mean[at]) ** 2)
        spread += around
    return tuple(
        AveragedCoefficient(name, mean[j], np.sqrt(spread[j] / total), sums[j] / having[j])
        for j, name in enumerate(names.values())
        if having[j] and not (name == INTERCEPT and best.model.hides_intercept)
    )


def _allowance(df: Array) -> Array:
    """Return the factor that lets a variance on `df` be used with normal quantiles."""
    distinct, which = np.unique(df, return_inverse=True)
    level = 0.975  # MuMIn's, so that a standard error does not depend on the study's `level`.
    return np.asarray((stdtrit(distinct, level) / ndtri(level))[which] ** 2)


def _scale(model: Model) -> object:
    design = model.design
    return (
        model.response.expression,
        design.offset,
        model.family,
        model.estimator,
        {*design.absorbed},
        design.zero and {*design.zero.columns},
    )
