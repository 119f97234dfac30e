"""What a penalised fit predicts as each predictor moves. There are no intervals and no tests."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.effects.effect_scale import Scale, scale_of
from regpipe.inference.effects.predictors import ROWS, Predictor, find_predictors, typical_row
from regpipe.models import Penalised, PenaltyPath
from regpipe.sample.dataset import Dataset

MOST_EFFECTS = 30


@frozen
class Change:
    """The prediction at `end` against that at `start`: a difference, or a ratio."""

    start: float
    end: float
    estimate: float
    before: float  # The two predictions, with the other predictors at typical values.
    after: float


@frozen(eq=False)
class ShrunkenEffect:
    predictor: Predictor
    scale: Scale
    changes: tuple[Change, ...]
    is_conditional: bool  # Whether it holds only at the other predictors' typical values.
    kept_share: float  # Of the folds whose fit keeps any of its columns. NaN without folds.
    exposures: tuple[Predictor, ...]  # Those that only an offset or the left side uses.


def shrunken_effects(
    fit: Penalised, path: PenaltyPath | None, dataset: Dataset, described: list[str]
) -> list[ShrunkenEffect]:
    """Return the effects of the kept predictors that move the prediction most, largest first."""
    design, rows = fit.model.design, dataset.sample.thinned(ROWS).whole
    kept = fit.kept[fit.is_penalised[fit.kept]].tolist()
    if not kept:
        return []
    used = {label for j in kept for label in design.formula.terms[design.assign[j]]}
    variables = {label: own for label, own in design.variables.items() if label in used}
    model = replace(fit.model, design=replace(design, variables=variables))
    columns_of = dict[str, list[int]]()
    for j, column in enumerate(design.columns):
        for name in column.columns:
            columns_of.setdefault(name, []).append(j)
    sizes, effects = np.abs(fit.all_estimates) * fit.spreads, []
    with np.errstate(all="ignore"):
        predictors = find_predictors([model], dataset, rows, described)
        typical, scale = typical_row(predictors), scale_of(fit, rows)
        exposures = tuple(p for p in predictors if not p.in_terms)
        own = {
            p: sorted({j for name in p.sources for j in columns_of.get(name, ())})
            for p in predictors
            if p.in_terms
        }
        for p in sorted(own, key=lambda p: -np.linalg.norm(sizes[own[p]]))[:MOST_EFFECTS]:
            active = [design.columns[j] for j in own[p] if sizes[j]]
            at = typical.at({p: np.array(p.marks)})
            eta = fit.eta(at)
            centres = fit.centre(eta, at)
            values = centres if scale.kind == "predicted" else scale.unit * eta
            changes = []
            for i, j in _pairs(p, is_curved=len(active) > 1):
                if np.isfinite(step := values[j] - values[i]) and step:
                    estimate = np.exp(step) if scale.is_ratio else step
                    found = map(float, (estimate, centres[i], centres[j]))
                    changes.append(Change(p.marks[i], p.marks[j], *found))
            interacts = any(not {*column.columns} <= {*p.sources} for column in active)
            share = float(path.kept[:, own[p]].any(axis=1).mean()) if path else np.nan
            is_conditional = interacts or (scale.kind == "predicted" and len(predictors) > 1)
            if changes:
                effect = ShrunkenEffect(p, scale, tuple(changes), is_conditional, share, exposures)
                effects.append(effect)
    return effects


def _pairs(predictor: Predictor, is_curved: bool) -> list[tuple[int, int]]:
    """List the marks to compare: each level with the baseline, or a high value with a low one."""
    count = len(predictor.marks)
    if predictor.is_categorical:
        return [(0, j) for j in range(1, count)]
    return list(pairwise(range(count))) if is_curved else [(0, count - 1)]
