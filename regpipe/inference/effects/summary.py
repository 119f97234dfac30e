"""The effects, importance and reversed slopes of one fit."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.effects.comparisons import Effect, effect_of
from regpipe.inference.effects.group_lines import Feature, GroupLines, group_lines, regrouped
from regpipe.inference.effects.importance import Importance, importance
from regpipe.inference.effects.predictors import ROWS, Predictor, at_a_real_row, find_predictors
from regpipe.inference.effects.simpson import Reversal, reversals
from regpipe.inference.effects.stored_functions import merge_functions
from regpipe.inference.effects.surface import Surface
from regpipe.inference.effects.survival import Survivors
from regpipe.inference.prediction_limits import Limits
from regpipe.models import Covariance, JointFit, SharedQR
from regpipe.sample.dataset import Dataset

MOST_EFFECTS = 30

Slopes: TypeAlias = dict[Effect, list[tuple[float, tuple[Feature, ...]]]]  # See `regrouped`.


@frozen(eq=False)
class EffectSummary:
    surface: Surface
    real_row: bool  # Whether typical values are one row's, as the medians cannot occur together.
    importances: tuple[Importance, ...]  # Of every predictor in the terms, largest first.
    effects: tuple[Effect, ...]  # Of the first `MOST_EFFECTS` of those.
    slopes: Slopes
    lines: GroupLines | None
    dataset: Dataset
    survivors: Survivors | None  # If a search chose the model.
    # For a fit with a zero part: the effects, in each part, of the predictors that are in that one.
    parts: dict[str, tuple[Surface, list[Effect]]]

    @cached_property
    def reversals(self) -> tuple[Reversal, ...]:
        """Slopes that reverse within groups. Each grouping costs a refit."""
        sample = self.dataset.sample.thinned(ROWS)
        with np.errstate(all="ignore"):
            return tuple(reversals(self.surface.trend(), self.effects, self.dataset, sample))


def summarise_effects(
    covariance: Covariance,
    dataset: Dataset,
    qr: SharedQR,
    described: Collection[str],
    limits: Callable[[], Limits | None],
    survivors: Survivors | None,
) -> EffectSummary:
    """Find the effects of a fit that has no flaw. The study labels the `described` columns."""
    surface, real_row = surface_of(covariance, dataset, qr, described, limits)
    with np.errstate(all="ignore"):
        sizes = [importance(surface, p) for p in surface.predictors if p.in_terms]
        sizes.sort(key=lambda size: -np.nan_to_num(abs(size.value), nan=-1))
        trend = surface.trend()
        effects = [_effect(trend, size.predictor, survivors) for size in sizes[:MOST_EFFECTS]]
        numeric = [effect for effect in effects if effect.form != "levels"]
        lines = None
        if len(numeric) == 1 and not surface.seasons:
            centring = dataset.centring.get(numeric[0].predictor.name)
            lines = group_lines(surface, numeric[0], centring.centre if centring else None)
        parts, fit = {}, covariance.fit
        for name, own in (fit.parts(covariance) if isinstance(fit, JointFit) else {}).items():
            part = Surface(own, qr, surface.predictors, surface.rows).trend()
            within = (e.predictor for e in effects if e.predictor in surface.elsewhere)
            parts[name] = part, [_effect(part, p, survivors) for p in within if part.columns[p]]
        return EffectSummary(
            parts=parts,
            surface=surface,
            real_row=real_row,
            importances=tuple(sizes),
            effects=tuple(effects),
            slopes=slopes_of(trend, effects),
            lines=lines,
            dataset=dataset,
            survivors=survivors,
        )


def surface_of(
    covariance: Covariance,
    dataset: Dataset,
    qr: SharedQR,
    described: Collection[str],
    limits: Callable[[], Limits | None] = lambda: None,
) -> tuple[Surface, bool]:
    """Return a fit's surface, and whether its typical values had to be those of a real row."""
    sample = dataset.sample.thinned(ROWS)
    # A made-up row may lie where a term is undefined. That gives NaN, which is reported as such.
    with np.errstate(all="ignore"):
        predictors = find_predictors([covariance.fit.model], dataset, sample.whole, described)
        predictors = merge_functions(predictors)
        surface = Surface(covariance, qr, predictors, sample.whole, limits)
        real_row = not surface.estimable(surface.typical.matrix(surface.expressions))[0]
        real_row = real_row or not surface.joint_range.has_typical_row
        if real_row:
            predictors = at_a_real_row(predictors)
            surface = Surface(covariance, qr, predictors, sample.whole, limits)
    return surface, real_row


def slopes_of(trend: Surface, effects: Iterable[Effect]) -> Slopes:
    with np.errstate(all="ignore"):
        return {effect: regrouped(trend, effect) for effect in effects if effect.form != "levels"}


def _effect(surface: Surface, predictor: Predictor, survivors: Survivors | None) -> Effect:
    own = predictor.sources
    if survivors is None or survivors.kept.issuperset(own):
        return effect_of(surface, predictor)
    effect = effect_of(surface.at_level(survivors.level), predictor)
    return replace(
        effect,
        comparisons=tuple(replace(c, adjusted=survivors.offered > 1) for c in effect.comparisons),
        survives=survivors.include(own),
        interaction_survives=survivors.include(own, *(m.sources for m in effect.moderators[:1])),
    )
