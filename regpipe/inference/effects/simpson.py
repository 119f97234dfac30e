"""Simpson's paradox: a slope with one sign over all rows, and the other within groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from regpipe.errors import Unfittable
from regpipe.formula import ONE, Expression, Indicator, Levels, present
from regpipe.frozen import frozen
from regpipe.inference.effects.comparisons import Comparison, Effect, slope_rows, step_length
from regpipe.inference.effects.predictors import Predictor
from regpipe.inference.effects.surface import Surface
from regpipe.models import Covariance, SharedQR
from regpipe.sample.blocks import Sample
from regpipe.sample.dataset import Dataset
from regpipe.table import Array

MOST_GROUPINGS = 6  # Each costs a fit or two.
MOST_LEVELS = 30


@frozen
class Reversal:
    effect: Effect
    group: str
    in_model: bool
    rises_within: bool
    pooled: Comparison | None  # For the effect's step, where it has one.
    within: Comparison | None  # With one slope common to the groups.


@frozen
class _Grouping:
    name: str
    expression: Expression
    levels: tuple[str, ...]
    predictor: Predictor | None = None


def reversals(
    surface: Surface, effects: Sequence[Effect], dataset: Dataset, sample: Sample
) -> list[Reversal]:
    """Refit on `sample` without each grouping, and with an intercept for each of its groups.

    Both slopes must be significant, with Bonferroni's correction for the pairs tried.
    """
    straight = [effect for effect in effects if effect.form in ("linear", "log") and effect.known]
    trials = [
        (group, tried)
        for group in (_groupings(surface, dataset, sample) if straight else ())
        if (tried := [e for e in straight if set(e.moderators) <= {group.predictor}])
    ][:MOST_GROUPINGS]
    alpha = (1 - surface.covariance.level) / max(sum(len(tried) for _, tried in trials), 1)
    qr, found = SharedQR(sample), []
    direction = surface.predicted(surface.typical)[2][0]
    for group, tried in trials:
        own = set(surface.columns[group.predictor]) if group.predictor else set()
        rest = [e for j, e in enumerate(surface.expressions[:-1]) if j not in own]
        codes = group.expression
        if not isinstance(codes.operation, Levels) or codes.operation.labels != group.levels:
            codes = Expression(Levels(group.levels, group.levels), codes)
        dummies = [Expression(Indicator(level), codes) for level in range(1, len(group.levels))]
        try:
            fits = [_refit(surface, [*more, *rest], qr) for more in ([], dummies)]
        except Unfittable:
            continue
        for effect in tried:
            (pooled, a, p), (within, b, q) = (_slope(surface, effect, fit) for fit in fits)
            clear = p < alpha and q < alpha
            if clear and pooled * within < 0 and abs(direction) > 0:
                found.append(
                    Reversal(
                        effect,
                        group.name,
                        group.predictor is not None,
                        bool(within * direction > 0),
                        _comparison(effect, pooled, a),
                        _comparison(effect, within, b),
                    )
                )
    return found


def _groupings(surface: Surface, dataset: Dataset, sample: Sample) -> Iterator[_Grouping]:
    """Yield the model's factors, then unrelated factors that have no missing values."""
    model = surface.fit.model
    for p in surface.predictors:
        if p.is_categorical and 1 < len(p.marks) <= MOST_LEVELS:
            yield _Grouping(p.name, p.expression, present(sample, p.expression), p)
    used = {*model.design.sources, *model.response.expression.columns}
    used |= {name for grouping in model.design.groupings for name in grouping.columns}
    for name, expression in dataset.originals.items():
        sources = set(expression.columns)
        if sources & used or not sources.isdisjoint(dataset.table.faults):
            continue
        if sample.probe(expression).kind in ("factor", "logical"):
            levels = present(sample, expression)
            if (
                1 < len(levels) <= MOST_LEVELS
                and not np.isnan(sample.whole.values(expression)).any()
            ):
                yield _Grouping(name, expression, levels)


def _refit(surface: Surface, columns: Sequence[Expression], qr: SharedQR) -> Covariance:
    model, columns = surface.fit.model, tuple(dict.fromkeys([ONE, *columns]))
    if set(columns) == set(model.design.columns) and qr.sample.n == surface.fit.n:
        return surface.covariance
    assign = (-1,) * len(columns)
    design = replace(model.design, columns=columns, names=("",) * len(columns), assign=assign)
    covariance = surface.covariance.refit(design, qr)
    if covariance is None or covariance.fit.rank < len(columns):
        raise Unfittable("the groups cannot be told from the other terms.")
    return covariance


def _slope(surface: Surface, effect: Effect, covariance: Covariance) -> tuple[float, float, float]:
    """Return the slope of eta in another fit, its margin of error and its p-value."""
    columns = [surface.expressions[j] for j in surface.columns[effect.predictor]]
    row = slope_rows(surface, effect.predictor, effect.form, {})[0]
    changes = dict(zip(columns, row, strict=True))
    contrast: Array = np.array([[changes.get(column, 0.0) for column in covariance.fit.columns]])
    slope = contrast[0] @ covariance.fit.estimates + changes.get(surface.expressions[-1], 0.0)
    return (
        float(slope),
        float(covariance.margin(contrast)[0]),
        float(covariance.p_values(contrast, slope)[0]),
    )


def _comparison(effect: Effect, slope: float, margin: float) -> Comparison | None:
    if effect.step is None:
        return None
    change = step_length(effect.form, effect.step) * np.array([slope, margin])
    estimate, low, high = map(float, effect.scale.express(change[0], change[1]))
    return replace(effect.comparisons[0], at=None, estimate=estimate, low=low, high=high)
