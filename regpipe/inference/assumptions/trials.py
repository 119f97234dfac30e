"""Trying a change to the chosen model on the checks' subsample, before a remedy offers it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from regpipe.errors import InputError, Unfittable
from regpipe.formula import Compiler, Designer, Formula
from regpipe.formula.groups import crossed, ranks
from regpipe.formula.syntax import deparse
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import LEVELS, Finding, Level
from regpipe.models import Family, SharedQR, WeightedQR, estimator_for, response
from regpipe.sample.blocks import Sample
from regpipe.selection.candidates import Candidate
from regpipe.selection.comparability import made_comparable
from regpipe.selection.comparison import compare
from regpipe.selection.ranking import RankedModel
from regpipe.study.model_keys import Scale
from regpipe.table import Indices

FEWEST_GROUPS = 100  # That a trial keeps, if there are so many.


class Fault(NamedTuple):
    """A check, and the verdict that it gave the chosen model."""

    check: Callable[[CheckContext], Finding | None]
    level: Level


class Trial:
    """The chosen model with one change, fitted and ranked beside it on the same rows."""

    def __init__(
        self,
        context: CheckContext,
        formula: Formula | None = None,
        family: Family | None = None,
        scale: Scale | None = None,
    ) -> None:
        chosen = context.candidate
        formula, estimator = formula or chosen.formula, chosen.estimator
        formula = replace(formula, zero=formula.zero or chosen.formula.zero)
        is_inflated_anew = formula.zero is not chosen.formula.zero
        if family or is_inflated_anew or formula.bars != chosen.formula.bars:
            estimator = estimator_for(None, family or chosen.family, formula)
        self.context = context
        self.candidate = replace(
            chosen,
            stem=f"{chosen.stem} changed",
            formula=formula,
            family=family or chosen.family,
            estimator=estimator,
            scale=scale or chosen.scale,
        )
        self.standing: RankedModel | None = None  # None unless it can be fitted.
        self.wins = False
        if not self.in_study:
            with suppress(InputError, Unfittable):
                self._rank(new_left=scale is not None)

    @property
    def in_study(self) -> bool:
        """Whether it is a candidate already, ranked or not, or a search could have found it."""
        comparison, own = self.context.comparison, self.candidate
        terms = set(own.formula.terms)
        scopes = [searched.search.scope for searched in comparison.searches]
        within = [
            replace(scope, formula=scope.formula.keeping(terms))
            for scope in scopes
            if terms.issubset(scope.formula.terms)
        ]
        rivals = [*(standing.candidate for standing in comparison.standings), *within]
        return any(rival.identity == own.identity for rival in rivals)

    def mends(self, fault: Fault) -> bool:
        """Tell whether the check gives the changed model a milder verdict."""
        if not (self.standing and isinstance(fit := self.standing.fit, WeightedQR)):
            return False
        dataset = replace(self.context.dataset, sample=self.rows)
        context = replace(self.context, dataset=dataset, is_trial=True)
        found = fault.check(context.for_fit(self.standing.candidate, fit, fit.classical()))
        return found is None or found.level in LEVELS[: LEVELS.index(fault.level)]

    def _rank(self, new_left: bool) -> None:
        context, changed, model = self.context, self.candidate, self.context.fit.model
        self.rows = _complete_rows(context, changed)
        compiler, left = Compiler(context.dataset.names, self.rows), model.response
        if new_left:
            written = changed.formula.left
            left = response(deparse(written), compiler.compile(written), left.target, self.rows)
        design = model.design
        before = context.candidate.formula
        if (changed.formula.right, changed.formula.zero) == (before.right, before.zero):
            design = replace(design, formula=changed.formula)
        else:
            design = Designer(compiler).design(changed.formula)
        trial = replace(model, design=design, family=changed.family, estimator=changed.estimator)
        if new_left:
            trial = replace(trial, response=left, estimated=0, cp_variance=np.nan)
        # A Box-Cox power that has been found is kept, and not looked for again.
        entrants = (
            replace(context.candidate, model=model, scale="identity"),
            replace(changed, model=trial, scale=changed.scale if new_left else "identity"),
        )
        selection = replace(context.comparison.repeatable, entrants=entrants)
        selection = made_comparable(selection, left.target, self.rows)[0]
        for standing in compare(selection, SharedQR(self.rows)).standings:
            if standing.candidate.stem == changed.stem and standing.fit and not standing.fit.flaw:
                self.standing, self.wins = standing, standing.rank == 1


def _complete_rows(context: CheckContext, candidate: Candidate) -> Sample:
    """Return the subsample's rows, less those with a gap in a column that is new to the study."""
    dataset = context.dataset
    rows = context.sample.take(context.diagnostics.rows.positions[context.subsample_indices])
    if candidate.formula.random and context.sampled:
        rows = _whole_groups(context, candidate.formula)
    keep = np.ones(rows.rows, dtype=bool)
    for name in _columns(context, candidate.formula) - _columns(context, context.candidate.formula):
        keep &= np.isfinite(rows.whole.values(dataset.names[name]))
    return rows.where(keep)


def _columns(context: CheckContext, formula: Formula) -> set[str]:
    return context.dataset.names.keys() & formula.names


def _whole_groups(context: CheckContext, formula: Formula) -> Sample:
    """Take whole groups of the finest grouping, as scattered rows would be alone in theirs."""
    sample, names = context.sample, context.dataset.names

    def codes_of(group: Formula) -> Indices:
        columns = (sample.evaluate(names[name]) for name in sorted(_columns(context, group)))
        return reduce(crossed, (ranks(column.values) for column in columns))

    codes = max(map(codes_of, formula.groupings), key=np.max)
    stride = min(-(-sample.rows // context.most_rows), int(codes.max()) // FEWEST_GROUPS) or 1
    return sample.where(codes % stride == 0).thinned(context.most_rows)
