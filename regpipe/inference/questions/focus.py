"""The predictors that a study is about, each alone (crude) and beside the others (adjusted)."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from regpipe.formula import Expression, Formula, Term
from regpipe.frozen import frozen
from regpipe.inference.effects.comparisons import Comparison, Effect, effect_of, form_of
from regpipe.inference.effects.predictors import Predictor, terms_of
from regpipe.inference.effects.summary import EffectSummary, slopes_of, surface_of
from regpipe.inference.effects.surface import Surface
from regpipe.inference.questions.adjustment import Adjuster, Fitted, joined
from regpipe.inference.questions.marginal_means import MarginalMeans, marginal_means
from regpipe.models import Fit
from regpipe.sample.dataset import Dataset

Movement: TypeAlias = Literal["little", "stronger", "weaker", "reversed", "mixed"]

# A move is little if it is under this share of the crude estimate or of the interval's width.
LITTLE = 0.1


@frozen(eq=False)
class Estimate:
    fitted: Fitted
    surface: Surface
    effect: Effect


@frozen(eq=False)
class Focus:
    name: str
    in_chosen: bool = False
    adjusted: Estimate | None = None  # None if there is no estimate.
    crude: Estimate | None = None  # None too if there is nothing to adjust for.
    adjusted_for: tuple[str, ...] = ()
    put_back: tuple[str, ...] = ()  # Those of them that the chosen model lacks.
    holds: bool = True  # False if the rows are too few to put back all that was on offer.
    means: MarginalMeans | None = None

    def crude_for(self, found: Comparison) -> Comparison | None:
        """Return the crude comparison of the same values."""
        if (
            not (self.crude and self.adjusted)
            or self.crude.effect.form != self.adjusted.effect.form
        ):
            return None
        same = (c for c in self.crude.effect.known if (c.start, c.end) == (found.start, found.end))
        return next(same, None)

    @property
    def movement(self) -> Movement | None:
        """Say what adjustment does, unless it gives several answers where the crude has one."""
        if not self.adjusted or self.adjusted.effect.moderators:
            return None
        effect, moves = self.adjusted.effect, set[Movement]()
        for found in effect.known:
            if (crude := self.crude_for(found)) is None:
                return None
            values = np.array([crude.estimate, found.estimate, found.low, found.high])
            with np.errstate(all="ignore"):
                before, after, low, high = np.log(values) if effect.scale.is_ratio else values
            if np.isinf(high - low):  # The data gives such an effect no size.
                return None
            if abs(after - before) >= LITTLE * max(abs(before), high - low):
                grows: Movement = "stronger" if abs(after) > abs(before) else "weaker"
                moves.add("reversed" if after * before < 0 else grows)
        if not effect.known:
            return None
        return "mixed" if len(moves) > 1 else moves.pop() if moves else "little"


def examine(names: Sequence[str], adjuster: Adjuster, described: Collection[str]) -> list[Focus]:
    dataset, compiler = adjuster.dataset, adjuster.designer.compiler
    columns = {name: dataset.names[name] for name in names}
    base = _with_focus(columns.values(), adjuster)
    inputs = adjuster.stated.fit.model.design.inputs
    widened = adjuster.widened(base, columns.values())
    fitted = widened or adjuster.fitted(base)
    surface = fitted and surface_of(fitted.covariance, dataset, adjuster.qr, described)[0]
    found = []
    for focus in without_estimates(names, adjuster.stated.fit, dataset):
        column = columns[focus.name]
        if not (fitted and surface and (own := _predictor_for(column, surface))):
            found.append(focus)
            continue
        with np.errstate(all="ignore"):
            effect = replace(effect_of(surface.trend(), own), survives=widened is not None)
        formula = fitted.candidate.formula
        others = [p for p in surface.predictors if p.in_terms and p is not own]
        adjusted_for = [*(p.name for p in others), *(group.right for group in formula.absorbed)]
        alone = formula.keeping(terms_of(column, formula, compiler))
        if zero := formula.zero:
            alone = replace(alone, zero=zero.keeping(terms_of(column, zero, compiler)))
        crude = adjusted_for and adjuster.fitted(replace(alone, intercept=True, absorbed=()))
        focus = replace(
            focus,
            adjusted=Estimate(fitted, surface, effect),
            crude=_crude(crude, effect, adjuster, described) if crude else None,
            adjusted_for=tuple(adjusted_for),
            put_back=tuple(p.name for p in others if not any(p.expression in e for e in inputs)),
            holds=widened is not None,
            means=marginal_means(surface, own, dataset.sample),
        )
        found.append(focus)
    return found


def without_estimates(names: Sequence[str], fit: Fit, dataset: Dataset) -> list[Focus]:
    inputs = fit.model.design.inputs
    return [Focus(name, any(dataset.names[name] in e for e in inputs)) for name in names]


def _predictor_for(column: Expression, surface: Surface) -> Predictor | None:
    """Return the predictor that is this column, or a factor made from it."""
    own = (p for p in surface.predictors if p.in_terms)
    return next((p for p in own if p.expression.columns == column.columns), None)


def leading(summary: EffectSummary, focus: Sequence[Focus]) -> EffectSummary:
    """Put the focus first among the chosen model's effects, with its adjusted estimates."""
    own = {p.expression: p for p in summary.surface.predictors}
    effects, first = {effect.predictor: effect for effect in summary.effects}, []
    for effect in (found.adjusted.effect for found in focus if found.adjusted):
        predictor = own.get(effect.predictor.expression)
        if predictor is None or predictor not in effects:
            continue
        chosen = effects.pop(predictor)
        moderators = tuple(own.get(m.expression, m) for m in effect.moderators)
        # An interaction that a search picked keeps the allowance for the search.
        is_same = {*moderators} == {*chosen.moderators} and effect.form == chosen.form
        first.append(
            replace(effect, predictor=predictor, moderators=moderators) if is_same else chosen
        )
    ordered = (*first, *effects.values())
    return replace(summary, effects=ordered, slopes=slopes_of(summary.surface.trend(), ordered))


def _with_focus(columns: Collection[Expression], adjuster: Adjuster) -> Formula:
    """Return the chosen formula with each focus in it, less its interactions that were searched."""
    chosen, compiler = adjuster.candidate, adjuster.designer.compiler
    rivals = sorted(
        (c.formula for c in adjuster.selection.largest if c.model), key=lambda f: f.right
    )
    sources, own = [chosen.formula, *(d.formula for d in adjuster.offered), *rivals], list[Term]()
    for column in columns:
        own += next(filter(None, (terms_of(column, f, compiler) for f in sources)), [])

    terms = list(chosen.formula.terms)
    if search := adjuster.search:
        kept = {search.scope.formula.terms[t] for t in search.space.keep}
        terms = [term for term in terms if term in kept or not any(main < term for main in own)]
    return joined(chosen.formula, [*terms, *own], sources)


def _crude(
    fitted: Fitted, like: Effect, adjuster: Adjuster, described: Collection[str]
) -> Estimate | None:
    """Make the adjusted effect's comparisons in the model of that predictor alone."""
    surface = surface_of(fitted.covariance, adjuster.dataset, adjuster.qr, described)[0]
    own = next((p for p in surface.predictors if p.expression == like.predictor.expression), None)
    if own is None or not like.comparisons:
        return None
    start = like.comparisons[0].start
    with np.errstate(all="ignore"):
        marks = own.marks
        if like.step is None and form_of(surface, own) != "levels":
            marks = tuple(sorted({start, *(found.end for found in like.comparisons)}))
        aligned = replace(own, marks=marks, typical=start)
        predictors = [aligned if p is own else p for p in surface.predictors]
        surface = Surface(fitted.covariance, adjuster.qr, predictors, surface.rows)
        return Estimate(fitted, surface, effect_of(surface.trend(), aligned))
