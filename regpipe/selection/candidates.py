"""A study's fixed candidates, and the searches that produce further ones."""

from collections.abc import Callable
from dataclasses import field, replace

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.formula import Designer, Expression, Formula
from regpipe.formula.syntax import deparse
from regpipe.frozen import frozen
from regpipe.models import Estimator, Family, Model
from regpipe.sample.blocks import Sample
from regpipe.selection.search.space import Space, Subset
from regpipe.study.model_keys import Scale, Stepwise, Subsets
from regpipe.study.schema import Folds


@frozen(eq=False)
class Candidate:
    """A model to be ranked. It has either a `model` or an `obstacle`."""

    stem: str  # The name without its response scale.
    entry: str  # The key under `models` that it came from.
    kind: str  # That entry's kind: formula, ladder, polynomial, transform, stepwise or subsets.
    # A model that is only fitted for the study's `focus` or `hypotheses` has the kind "refit".
    formula: Formula
    right: str  # The right side as shown: as written, where the user wrote it.
    family: Family
    estimator: Estimator
    scale: Scale = "identity"
    model: Model | None = None
    obstacle: str | None = None  # Why it cannot be fitted.
    disqualified: str | None = None  # Why it can be fitted but not ranked.
    is_aside: bool = False  # Whether that is only because it fits another quantile than the rest.
    has_ties: bool = False  # Whether repeated values of the response distort its density.

    @property
    def name(self) -> str:
        return self.stem if self.scale == "identity" else f"{self.stem} [{self.scale}]"

    @property
    def text(self) -> str:
        left = self.model.response.label if self.model else deparse(self.formula.left)
        return f"{left} ~ {self.right}"

    @property
    def fitted_by(self) -> str:
        label, zero = self.estimator.label(self.family), self.formula.zero
        return f"{label}, zeros ~ {zero.right}" if zero else label

    @property
    def was_searched(self) -> bool:
        return self.kind in ("stepwise", "subsets")

    @property
    def density(self) -> tuple[object, ...]:
        """A key that is equal where densities have one shape, which ties then distort alike."""
        left = self.model and self.model.response
        bend = left.expression if left and left.shape != "linear" else None
        return self.family.name, self.name if self.scale == "boxcox" else bend

    @property
    def identity(self) -> tuple[object, ...]:
        """A key that identifies the candidate in a resample, where λ and names may differ."""
        formula = self.formula
        left = self.scale if self.scale == "boxcox" else deparse(formula.left)
        offsets = tuple(map(deparse, formula.offsets))
        return (
            left,
            frozenset(formula.terms),
            formula.intercept,
            offsets,
            frozenset(
                [*(term.text for term in formula.random), *(g.right for g in formula.absorbed)]
            ),
            formula.zero and frozenset(formula.zero.right.split(" + ")),
            self.family,
            self.estimator,
        )


@frozen(eq=False)
class Search:
    """A search on one response scale. Terms are numbered as in the scope's formula."""

    scope: Candidate  # The largest model. Each term is coded as it is beside its margins.
    spec: Stepwise | Subsets
    by: CriterionName
    space: Space
    start: Subset
    designer: Designer
    where: str
    _made: dict[Subset, Candidate] = field(default_factory=dict)

    def candidate(self, terms: Subset) -> Candidate:
        """Make the candidate that has these terms, coded as R would code them."""
        if terms not in self._made:
            scope = self.scope
            assert scope.model is not None
            formula = scope.formula.keeping(scope.formula.terms[t] for t in sorted(terms))
            model = replace(scope.model, design=self.designer.design(formula))
            self._made[terms] = replace(scope, formula=formula, right=formula.right, model=model)
        return self._made[terms]

    def model(self, terms: Subset, scope: Model) -> Model:
        """Cut `scope`, whose response may have had its power fixed, down to these terms."""
        return replace(scope, design=(self.candidate(terms).model or scope).design)


@frozen(eq=False)
class Splitting:
    """How rows may be split into folds and drawn into resamples."""

    spec: Folds
    seed: int
    group: Expression | None = None
    time: Expression | None = None
    first: float = 0.5  # The share of the times that the first forward fold is fitted to.
    test: Sample | None = None  # Where given, losses other than `cv` are measured on these rows.


@frozen(eq=False)
class Selection:
    """The whole selection, ready to be run on the study's rows or on a resample of them."""

    entrants: tuple[Candidate | Search, ...]  # In the order that breaks ties.
    criteria: tuple[CriterionName, ...]  # The first one ranks.
    splitting: Splitting

    @property
    def ranks_on_test_rows(self) -> bool:
        first = CRITERIA[self.criteria[0]]
        return bool(self.splitting.test and first.loss and not first.always_by_folds)

    @property
    def largest(self) -> list[Candidate]:
        """The candidates, with each search's largest model in its place."""
        return [e.scope if isinstance(e, Search) else e for e in self.entrants]

    @property
    def models(self) -> list[Model]:
        """The models of those of the `largest` that can be fitted."""
        return [candidate.model for candidate in self.largest if candidate.model]

    @property
    def usable(self) -> list[Candidate]:
        """Those of the `largest` that can be fitted and ranked."""
        return [c for c in self.largest if c.model and not c.disqualified]

    def with_each(self, change: Callable[[Candidate], Candidate]) -> "Selection":
        """Return it with each of the `largest` changed."""
        entrants = (
            replace(e, scope=change(e.scope), _made={}) if isinstance(e, Search) else change(e)
            for e in self.entrants
        )
        return replace(self, entrants=tuple(entrants))
