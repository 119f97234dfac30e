"""Branch and bound for the best subsets by a likelihood that is not least squares'.

Where a quadratic gives floors under all the scores, the least-squares search runs on those floors,
and only the models that they leave open are fitted. Where it gives none, or poor ones, the bound is
that no model has a higher likelihood than one with further terms.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from regpipe.selection.search.branch import Search, forward_order
from regpipe.selection.search.leaders import Leaders
from regpipe.selection.search.scaled import scale
from regpipe.selection.search.space import Guided, Space, Subset, members_of, subsets_of
from regpipe.table import Array, Indices

MOST_SHORTLISTED = 3_000
SEEDED = 12  # With more terms, it pays to fit the best guesses before anything else.
AT_ONCE = 4  # At first. Batches then double.


class _PoorFloorsError(Exception):
    pass


class _Fitted:
    """Fits each model once, and offers it to the leaders."""

    def __init__(self, guided: Guided, leaders: Leaders, spend: Callable[[float], None]) -> None:
        self.likelihoods, self.leaders, self.spend = guided.likelihoods, leaders, spend
        self.known: dict[Subset, tuple[float, float]] = {}

    def __call__(self, models: Sequence[Subset]) -> Array:
        """Return the log-likelihoods and the numbers of parameters, as two rows."""
        if new := [model for model in dict.fromkeys(models) if model not in self.known]:
            self.spend(self.likelihoods.cost * len(new))
            height, k = self.likelihoods.fit(members_of(new, len(self.likelihoods.columns)), None)
            self.known.update(zip(new, zip(height.tolist(), k.tolist(), strict=True), strict=True))
            size, most = np.array([len(model) for model in new]), len(self.leaders.by_size) - 1
            score = np.where(size <= most, self.likelihoods.criterion(height, k), np.inf)
            self.leaders.offer(score, k, np.minimum(size, most), new.__getitem__)
        return np.array([self.known[model] for model in models]).reshape(-1, 2).T


class _Shortlist(Leaders):
    """Is offered floors, and fits the models that these leave a chance."""

    def __init__(self, fitted: _Fitted) -> None:
        super().__init__(fitted.leaders.top, len(fitted.leaders.by_size) - 1)
        self.fitted, self.cut = fitted, fitted.leaders.cut

    def offer(
        self, score: Array, rank: Array, size: Indices, terms: Callable[[int], Subset]
    ) -> int:
        close = ((score <= self.cut) & (score < np.inf)).nonzero()[0]
        close, count = close[score[close].argsort(kind="stable")], 0
        while close.size:
            if len(self.fitted.known) > MOST_SHORTLISTED:
                raise _PoorFloorsError
            batch = close[: max(AT_ONCE, self.top, count)]
            self.fitted([terms(i) for i in batch.tolist()])
            self.cut = self.fitted.leaders.cut
            close = close[len(batch) :]
            count = count + len(batch)
            close = close[score[close] <= self.cut]
        return count


def search(
    space: Space, guided: Guided, leaders: Leaders, spend: Callable[[float], None], every_size: bool
) -> None:
    """Pass `leaders` every model that could be among the best. `every_size` adds one of each."""
    fitted, floors = _Fitted(guided, leaders, spend), scale(guided.floors)

    def count(work: float) -> None:
        guided.likelihoods.charge(work)
        spend(work)

    if every_size:
        _forward_path(space, forward_order(space, floors, guided.guess), fitted)
    if len(space.margins) - len(space.keep) > SEEDED:
        likely = Leaders(leaders.top, space.limit)
        Search(space, replace(floors, criterion=guided.guess), likely, count).run(False)
        fitted([model.terms for model in likely.models])
    if guided.has_floors:
        with suppress(_PoorFloorsError):
            Search(space, floors, _Shortlist(fitted), count).run(False)
            return
    _by_nesting(space, forward_order(space, floors, guided.guess), fitted)


def _forward_path(space: Space, order: list[int], fitted: _Fitted) -> None:
    fitted([space.keep.union(order[:k]) for k in range(space.limit - len(space.keep) + 1)])


def _by_nesting(space: Space, order: list[int], fitted: _Fitted) -> None:
    """Decide a term at each level. A node is bounded by its model with all undecided terms in."""
    terms, criterion = len(space.margins), fitted.likelihoods.criterion
    widths = np.array([len(columns) for columns in fitted.likelihoods.columns])
    _climb(space, order, fitted)
    chosen, widest = members_of([space.keep], terms), np.ones((1, terms), dtype=bool)
    height, k = np.array([np.inf]), np.zeros(1)  # At most and at least, below each node.
    for term in [*order, None]:
        full = chosen.sum(1) >= space.limit
        widest[full] = chosen[full]
        own, parameters = fitted(subsets_of(widest))
        height = np.fmin(height, own)  # A model with no fit leaves its parent's bound standing.
        k = np.fmax(k, parameters - (widest & ~chosen) @ widths)
        hopeful = (criterion(height, k) <= fitted.leaders.cut) & (widest != chosen).any(1)
        if term is None or not hopeful.any():
            return
        chosen, widest, height, k = (part[hopeful] for part in (chosen, widest, height, k))
        able, without = widest[:, term], widest.copy()
        without[:, [t for t in range(terms) if t == term or term in space.margins[t]]] = False
        added = chosen[able] | (np.arange(terms) == term)
        # The widest model is the same with the term in, so that side needs no new fit.
        chosen, widest = np.vstack([chosen, added]), np.vstack([without, widest[able]])
        height, k = np.append(height, height[able]), np.append(k, k[able])


def _climb(space: Space, order: list[int], fitted: _Fitted) -> None:
    """Find good models to beat: the forward path, then the neighbours of the best."""
    _forward_path(space, order, fitted)
    done = set[Subset]()
    while (models := fitted.leaders.models) and (best := models[0].terms) not in done:
        fitted([best ^ {term} for term in space.deletions(best) + space.additions(best)])
        done.add(best)
