"""The input to a search: the models allowed, and how they are scored."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from regpipe.frozen import frozen
from regpipe.models import Expansion
from regpipe.table import Array, Indices, Mask

Subset: TypeAlias = frozenset[int]

# Returns the score and the rank of each model. The score is inf if it cannot be fitted.
Scorer: TypeAlias = Callable[[Sequence[Subset]], tuple[Array, Array]]

TIED = 1e-9  # Scores this close, relative to their size, are equal.

# Work is counted, never timed, so that it is the same in every run. A unit is about a microsecond.
SCORER_WORK = 1000.0  # What one model is taken to cost a `Scorer`.


def tied_with(score: float) -> float:
    """Return the highest score that counts as equal to this one."""
    return score + TIED * abs(score)


def subsets_of(member: Mask) -> list[Subset]:
    return [frozenset(row.nonzero()[0].tolist()) for row in member]


def members_of(subsets: Sequence[Subset], terms: int) -> Mask:
    member = np.zeros((len(subsets), terms), dtype=bool)
    for row, subset in zip(member, subsets, strict=True):
        row[list(subset)] = True
    return member


@frozen
class Space:
    """The models that are allowed. Terms are numbered in R's order, so margins come first."""

    margins: tuple[Subset, ...]  # The terms that each term needs: `a` and `b` for `a:b`.
    keep: Subset  # In every model, with their margins.
    max_terms: int | None = None  # Counts the kept terms too.

    @property
    def limit(self) -> int:
        """The most terms that a model can have."""
        terms = len(self.margins)
        return terms if self.max_terms is None else min(terms, self.max_terms)

    def deletions(self, model: Subset) -> list[int]:
        """List the terms that can leave, as R's `drop.scope`."""
        return sorted(model.difference(self.keep, *(self.margins[term] for term in model)))

    def additions(self, model: Subset) -> list[int]:
        """List the terms that can enter, as R's `add.scope`."""
        if len(model) >= self.limit:
            return []
        return [t for t, needs in enumerate(self.margins) if t not in model and needs <= model]


@frozen
class Problem:
    """A least-squares search. Columns may be aliased, empty or in any units."""

    factor: Array  # (m, p + 1): any matrix with the cross-product of [X | y].
    base: Indices  # The columns in every model.
    columns: tuple[Indices, ...]  # Each term's columns.
    n: int
    # From (rss, rank), in arrays of one shape. Lower is better, and it falls with neither.
    score: Callable[[Array, Array], Array]


@frozen
class Likelihoods:
    """A search by an information criterion, in which each model needs a fit of its own."""

    # From (models, terms) and a nearby fit to the log-likelihoods, NaN for no fit, and each k.
    fit: Callable[[Mask, Expansion | None], tuple[Array, Array]]
    criterion: Callable[[Array, Array], Array]  # Of those two.
    base: Indices
    columns: tuple[Indices, ...]
    cost: float  # The work of one fit, for the search's own budget.
    charge: Callable[[float], None]  # Counts work other than the fits, which count their own.

    def scores(
        self, models: Sequence[Subset], near: Expansion | None = None
    ) -> tuple[Array, Array]:
        """Act as a `Scorer`."""
        likelihood, k = self.fit(members_of(models, len(self.columns)), near)
        widths = [len(self.base) + sum(len(self.columns[t]) for t in model) for model in models]
        return self.criterion(likelihood, k), np.where(np.isnan(k), widths, k)


@frozen
class Guided:
    """Likelihoods, with a least-squares problem that approximates them."""

    likelihoods: Likelihoods
    floors: Problem  # No true score is below this problem's.
    guess: Callable[[Array, Array], Array]  # Closer to the true score, from the same rss and rank.
    has_floors: bool  # Whether they are of any use.
