"""The moves of a stepwise search by a likelihood, less those that a larger model rules out."""

from collections.abc import Sequence

import numpy as np

from regpipe.selection.search.moves import Moves
from regpipe.selection.search.space import SCORER_WORK, Likelihoods, Subset, members_of, tied_with
from regpipe.table import Array


class NestedMoves:
    """Gives the score of every move that could help, and a floor for each of the others.

    No model has a higher likelihood than one that contains it.
    """

    def __init__(self, likelihoods: Likelihoods) -> None:
        self.likelihoods = likelihoods
        self.known: dict[Subset, tuple[float, float]] = {}  # The log-likelihood and k, or NaN.

    def __call__(self, model: Sequence[int], drop: list[int], add: list[int]) -> Moves:
        here, before = frozenset(model), len(self.known)
        models = [here, *(here ^ {term} for term in drop + add)]
        bar = tied_with(self._scores([here])[0][0])
        score, k = np.array([self._floor(terms) for terms in models]).T
        chance = np.flatnonzero(score <= bar).tolist()
        score[chance], k[chance] = self._scores([models[i] for i in chance])
        return Moves(score, k, None, SCORER_WORK * (len(self.known) - before))

    def _scores(self, models: list[Subset]) -> tuple[Array, Array]:
        """Return each model's score and k, fitting those that are new."""
        if new := [terms for terms in models if terms not in self.known]:
            found = self.likelihoods.fit(members_of(new, len(self.likelihoods.columns)), None)
            self.known.update(zip(new, zip(*found, strict=True), strict=True))
        likelihood, k = np.array([self.known[terms] for terms in models]).T
        return self.likelihoods.criterion(likelihood, k), np.nan_to_num(k)

    def _floor(self, model: Subset) -> tuple[float, float]:
        """Return the least score that the larger models allow, with the k that gives it."""
        columns = self.likelihoods.columns
        limits = [
            (likelihood, k - sum(len(columns[term]) for term in larger - model))
            for larger, (likelihood, k) in self.known.items()
            if model < larger and np.isfinite(likelihood)
        ]
        if model in self.known or not limits:
            return -np.inf, np.nan
        likelihood, k = np.array(limits).T
        floors = self.likelihoods.criterion(likelihood, k)
        return floors.max(), k[floors.argmax()]
