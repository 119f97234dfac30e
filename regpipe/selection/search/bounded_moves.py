"""The moves of a stepwise search by a likelihood. Only those that can win are fitted."""

import weakref
from collections.abc import Callable, Sequence

import numpy as np

from regpipe.models import Expansion
from regpipe.selection.search.concordance import least_rise
from regpipe.selection.search.moves import Moves, ScorerMoves
from regpipe.selection.search.space import Likelihoods, Subset, tied_with
from regpipe.table import Array, Indices, Mask

SPANNED = 1e-7  # A term with less than this share of its information left may be aliased.


class BoundedMoves:
    """Gives the score of every move that could be the best, and a floor for each of the others.

    `expand` fits some columns, starting from another expansion. It gives None for a fit that is in
    any way awkward, and every move from there is then scored in full.
    """

    def __init__(
        self,
        likelihoods: Likelihoods,
        expand: Callable[[Mask, Expansion | None], Expansion | None],
    ) -> None:
        self.likelihoods, self._expand = likelihoods, expand
        self.near: Expansion | None = None
        own = weakref.proxy(self)  # A cycle would keep each fold's design until a collection.
        self.exact = ScorerMoves(lambda subsets: likelihoods.scores(subsets, own.near))
        self._latest: tuple[Subset, Expansion | None] | None = None

    def expansion(self, model: Subset) -> Expansion | None:
        if not (self._latest and self._latest[0] == model):
            self._latest = model, self._expand(self._columns(model), self.near)
        return self._latest[1]

    def __call__(self, model: Sequence[int], drop: list[int], add: list[int]) -> Moves:
        here, terms = frozenset(model), drop + add
        self.near = about = self.expansion(here)
        if about is None or about.reach == np.inf or not terms:
            return self.exact(model, drop, add)
        self.likelihoods.charge(500 + len(about.score) ** 3 / 3000)
        own, columns = self._columns(here), self.likelihoods.columns
        gain, changes = _quadratic(about, own, [columns[term] for term in terms])
        dropping = np.arange(len(terms)) < len(drop)
        k = own.sum() + np.where(dropping, -1, 1) * [len(columns[term]) for term in terms]
        distance = np.where(dropping, np.maximum(np.sqrt(changes) - np.sqrt(gain), 0), 0)
        slope = np.sqrt(gain + np.where(dropping, 0, changes))
        criterion, height = self.likelihoods.criterion, about.log_likelihood
        floors = criterion(height - least_rise(distance, slope, about.reach) / 2, k)
        guesses = criterion(height - np.where(dropping, changes, -changes) / 2, k)
        current = self._record(here, about)

        # The likeliest move is fitted first, as the next step will need it, and sets the bar.
        first = int(np.where(np.isfinite(changes), guesses, np.inf).argmin())
        likeliest, bar = here ^ {terms[first]}, current[0]
        if floors[first] <= tied_with(bar) and (found := self.expansion(likeliest)):
            bar = min(bar, self._record(likeliest, found)[0])
        chance = np.flatnonzero(floors <= tied_with(bar)).tolist()
        fitted = self.exact(model, [terms[i] for i in chance], [])
        score, rank = np.append(current[0], floors), np.append(current[1], k)
        places = [0, *(i + 1 for i in chance)]
        score[places], rank[places] = fitted.score, fitted.rank
        return Moves(score, rank, None, fitted.work)

    def _columns(self, model: Subset) -> Mask:
        base, columns = self.likelihoods.base, self.likelihoods.columns
        marked = np.zeros(len(base) + sum(map(len, columns)), dtype=bool)
        marked[np.concatenate([base, *(columns[term] for term in model)])] = True
        return marked

    def _record(self, model: Subset, about: Expansion) -> tuple[float, float]:
        """Note the score and rank of a model, with what one more Newton step would gain."""
        if model not in self.exact.known:
            own = self._columns(model)
            slope, k = about.score[own], own.sum()
            gain = slope @ np.linalg.solve(about.information[own][:, own], slope)
            height = about.log_likelihood + gain / 2
            score = self.likelihoods.criterion(np.array([height]), np.array([k]))
            self.exact.known[model] = float(score[0]), float(k)
        return self.exact.known[model]


def _quadratic(about: Expansion, own: Mask, terms: list[Indices]) -> tuple[float, Array]:
    """Return the score statistic of the model's own columns, and a statistic for each term.

    That is Wald's for a term in the model, and Rao's for one outside it: inf if it may be aliased.
    """
    information, inverse = about.information, np.zeros_like(about.information)
    inverse[np.ix_(own, own)] = np.linalg.inv(information[own][:, own])
    step = inverse @ about.score
    gain, statistics = max(float(step @ about.score), 0.0), np.full(len(terms), np.inf)
    # Inside the model these are the estimates and their covariance. Outside it they are the score
    # and the information that the model leaves.
    vector = np.where(own, about.estimates + step, about.score - information @ step)
    matrix = np.where(own, inverse, information - information @ inverse @ information)
    sizes = np.sqrt(np.where(own, inverse.diagonal(), information.diagonal()))
    sizes[sizes == 0] = np.inf
    vector, matrix = vector / sizes, matrix / sizes / sizes[:, None]
    widths = np.array([len(columns) for columns in terms])
    for width in np.unique(widths):
        alike = np.flatnonzero(widths == width)
        at = np.array([terms[i] for i in alike])
        values, vectors = np.linalg.eigh(matrix[at[:, :, None], at[:, None, :]])
        sure = own[at[:, 0]] | (values[:, 0] > SPANNED)
        parts = np.einsum("tij,ti->tj", vectors[sure], vector[at[sure]])
        statistics[alike[sure]] = (parts**2 / values[sure]).sum(1)
    return gain, statistics
