"""The best models that a subset search has met so far."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from regpipe.frozen import frozen
from regpipe.selection.search.space import Subset, tied_with
from regpipe.table import Array, Indices


@frozen
class Found:
    terms: Subset
    score: float
    rank: int


class Leaders:
    """Holds the `top` best models, and the best score for each number of terms."""

    def __init__(self, top: int, most_terms: int) -> None:
        self.top = top
        self.models: list[Found] = []
        self.cut = np.inf  # No model that scores above this can join.
        self.by_size = np.full(most_terms + 1, np.inf)

    def offer(
        self, score: Array, rank: Array, size: Indices, terms: Callable[[int], Subset]
    ) -> int:
        """Consider a batch of models. Return how many were close enough to ask for their terms."""
        np.fmin.at(self.by_size, size, score)
        close = ((score <= self.cut) & (score < np.inf)).nonzero()[0]
        if len(close) > self.top:
            last = np.partition(score[close], self.top - 1)[self.top - 1]
            close = close[score[close] <= tied_with(last)]
        if not close.size:
            return 0
        new = [Found(terms(i), float(score[i]), int(rank[i])) for i in close.tolist()]
        distinct = {model.terms: model for model in new + self.models}
        self.models = list(_in_order(distinct.values()))[: self.top]
        if len(self.models) == self.top:
            self.cut = tied_with(max(model.score for model in self.models))
        return len(distinct)


def _in_order(models: Iterable[Found]) -> Iterator[Found]:
    """Sort by score. Ties go to fewer coefficients, then to fewer terms, then to earlier terms."""
    groups: list[list[Found]] = []
    for model in sorted(models, key=lambda model: model.score):
        if not groups or model.score > tied_with(groups[-1][0].score):
            groups.append([])
        groups[-1].append(model)
    for group in groups:
        yield from sorted(group, key=lambda m: (m.rank, len(m.terms), sorted(m.terms)))
