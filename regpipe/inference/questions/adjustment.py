"""Refits of the chosen model with fewer or more terms, each with the errors that hold for it.

A search drops a confounder that is closely tied to the exposure just when the exposure has taken up
its effect, so the chosen model's interval for the exposure is too narrow and in the wrong place.
Questions that were asked beforehand are therefore answered with every predictor on offer put back.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from regpipe.errors import InputError, Unfittable
from regpipe.formula import Compiler, Design, Designer, Expression, Formula, Term
from regpipe.frozen import frozen
from regpipe.inference.effects.predictors import terms_of
from regpipe.inference.effects.survival import has_room
from regpipe.inference.safeguards import Safeguards
from regpipe.models import Covariance, ErrorSpec, SharedQR, WeightedQR, estimator_for, fitting
from regpipe.models.pooling import pool, pooled_covariance
from regpipe.sample.blocks import Sample
from regpipe.sample.dataset import Dataset
from regpipe.selection.candidates import Candidate, Search, Selection


def joined(formula: Formula, terms: Iterable[Term], sources: Sequence[Formula]) -> Formula:
    """Return the formula with these terms in place of its own. `sources` have their variables."""
    variables = dict(formula.variables)
    for source in sources:
        variables |= source.variables
    return replace(formula, variables=variables).keeping(terms)


@frozen(eq=False)
class Fitted:
    candidate: Candidate
    covariance: Covariance  # The one that holds.

    @property
    def is_refit(self) -> bool:
        return self.candidate.kind == "refit"


@frozen(eq=False)
class Adjuster:
    """Refits one candidate, the chosen one."""

    candidate: Candidate
    stated: Covariance
    safeguards: Safeguards | None
    selection: Selection
    is_named: bool  # Whether the author chose it.
    dataset: Dataset
    errors: ErrorSpec
    qr: SharedQR
    completed: Sequence[Sample]  # Any imputed data sets. The first is that of `qr`.

    @cached_property
    def chosen(self) -> Fitted:
        return Fitted(
            self.candidate, self.safeguards.covariance if self.safeguards else self.stated
        )

    @property
    def search(self) -> Search | None:
        """The search that made the chosen model, if one did."""
        searches = (e for e in self.selection.entrants if isinstance(e, Search) and e.scope.model)
        return next((s for s in searches if s.scope.entry == self.candidate.entry), None)

    @cached_property
    def designer(self) -> Designer:
        return Designer(Compiler(self.dataset.names, self.qr.sample))

    @cached_property
    def offered(self) -> list[Design]:
        """The models that the data cut down to the chosen one, whatever their order in the file."""
        chosen = self.candidate

        def is_offered(rival: Candidate) -> bool:
            if self.is_named:
                return chosen.was_searched and rival.entry == chosen.entry
            return {*chosen.formula.terms} <= {*rival.formula.terms}

        rivals = (c for c in self.selection.largest if is_offered(c) and not c.disqualified)
        found = [rival.model.design for rival in rivals if rival.model]
        return sorted(found, key=lambda design: (-len(design.columns), design.formula.right))

    def widened(self, formula: Formula, fixed: Collection[Expression] = ()) -> Fitted | None:
        """Add each main effect on offer, unless it is of a `fixed` predictor. None if too wide."""
        compiler, offered = self.designer.compiler, [design.formula for design in self.offered]
        barred = {t for f in offered for x in fixed for t in terms_of(x, f, compiler)}
        barred |= {group.terms[0] for group in formula.groupings}
        mains = [t for f in offered for t in f.terms if len(t) == 1 and t not in barred]
        if {*mains} <= {*formula.terms}:
            return self.fitted(formula)
        wider = joined(formula, [*formula.terms, *mains], offered)
        found, like = self.fitted(wider), self.stated.fit
        return found if found and has_room(like, found.covariance.fit.rank) else None

    def fitted(self, formula: Formula) -> Fitted | None:
        """Fit these terms to the same rows in the chosen model's way. None if that fails."""
        chosen, model = self.candidate, self.stated.fit.model
        same_groups = formula.absorbed == chosen.formula.absorbed
        same_zeros = formula.zero is chosen.formula.zero
        if same_groups and same_zeros and {*formula.terms} == {*chosen.formula.terms}:
            return self.chosen
        estimator = model.estimator if same_groups else estimator_for(None, model.family, formula)
        try:
            model = replace(model, design=self.designer.design(formula), estimator=estimator)
            if self.dataset.filled_in(model.design.inputs):
                return None  # A filled predictor is not really held fixed.
            qrs = [self.qr, *map(SharedQR, self.completed[1:])]
            fit, *others = fits = [fitting.fit(model, qr) for qr in qrs]
            if any(own.flaw for own in fits):
                return None
            stated = fit.covariance(self.errors, self.qr.sample)
            pooled = pooled_covariance(pool(fits), self.errors, self.completed) if others else None
        except (InputError, Unfittable):
            return None
        if stated is None:
            return None
        candidate = replace(chosen, kind="refit", formula=formula, right=formula.right)
        candidate = replace(candidate, estimator=estimator, model=model)
        if not (self.safeguards and isinstance(fit, WeightedQR)):
            return Fitted(candidate, pooled or stated)
        context = self.safeguards.context.for_fit(candidate, fit, stated)
        return Fitted(candidate, Safeguards(context, stated, pooled).covariance)
