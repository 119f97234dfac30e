"""The cross-validated error of every least-squares model that is one term away from a given one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from regpipe.models.linear_algebra import ALIASED
from regpipe.selection.search.moves import Moves, ScorerMoves
from regpipe.selection.search.space import Scorer
from regpipe.table import Array, Indices


class HeldOutMoves:
    """Reads all moves off one QR decomposition for each fold. Aliased ones go to the scorer.

    `training` is (folds, rows, columns): factors of the design, with the response last. `errors`
    scores estimates that are (folds, models, the design's columns).
    """

    def __init__(
        self,
        training: Array,
        errors: Callable[[Array], Array],
        terms: tuple[Indices, tuple[Indices, ...]],
        scorer: Scorer,
    ) -> None:
        self.training, self.errors, self.exact = training, errors, ScorerMoves(scorer)
        self.base, self.columns = terms
        self.limits = 2 * ALIASED * np.sqrt(np.square(training).sum(1))

    def __call__(self, model: Sequence[int], drop: list[int], add: list[int]) -> Moves:
        own, terms = self._of(model, self.base), drop + add
        order, rank = np.append(self._of(add, own), -1), len(own)
        factor = np.asarray(np.linalg.qr(self.training[:, :, order], mode="r"))
        limits = self.limits[:, order]
        if not _independent(factor, limits[:, [*range(rank), -1]], rank):
            return replace(self.exact(model, drop, add), work=0.0)  # Fits count their own.
        inverse = np.linalg.inv(factor[:, :rank, :rank])
        slopes = inverse @ factor[:, :rank, rank:]  # Of each other column, the response last.
        estimates = np.zeros((len(factor), 1 + len(terms), self.training.shape[2] - 1))
        estimates[:, :, own] = slopes[:, None, :, -1]
        widths = np.array([len(self.columns[term]) for term in terms], dtype=np.intp)
        adding, place = np.arange(len(terms)) >= len(drop), np.zeros(estimates.shape[2], np.intp)
        place[order[:-1]] = np.arange(len(order) - 1)
        for added, width in sorted(set(zip(adding.tolist(), widths.tolist(), strict=True))):
            alike = np.flatnonzero((adding == added) & (widths == width))[:, None]
            columns = np.array([self.columns[terms[i]] for i in alike[:, 0]])  # (terms, width).
            at = place[columns]
            if added:
                new = _additions(factor[:, rank:], at, limits)
                estimates[:, 1 + alike, columns] = new
                estimates[:, 1 + alike, own] -= np.einsum(
                    "fitw,ftw->fti", slopes[..., at - rank], new
                )
            else:  # A term's rows of the inverse are the directions that it alone spans.
                alone = np.linalg.qr(inverse[:, at].swapaxes(2, 3)).Q
                lost = alone @ (alone.swapaxes(2, 3) @ factor[:, None, :rank, -1:])
                estimates[:, 1 + alike, own] -= lost[..., 0] @ inverse.swapaxes(1, 2)
                estimates[:, 1 + alike, columns] = 0

        score = self.errors(estimates)
        ranks = np.append(rank, rank + np.where(adding, widths, -widths)).astype(float)
        if (unsure := np.flatnonzero(~np.isfinite(score[1:]))).size or not np.isfinite(score[0]):
            found = self.exact(model, [terms[i] for i in unsure], [])
            places = np.append(0, unsure + 1)
            score[places], ranks[places] = found.score, found.rank
        return Moves(score, ranks, None, 300 + factor.size * (0.05 + 0.001 * len(order)))

    def _of(self, terms: Sequence[int], first: Indices) -> Indices:
        return np.concatenate([first, *(self.columns[term] for term in terms)])


def _independent(factor: Array, limits: Array, rank: int) -> bool:
    """Tell whether, in every fold, no column is aliased and some of the response is left."""
    if factor.shape[1] <= rank:
        return False
    left = np.sqrt(np.square(factor[:, rank:, -1:]).sum(1))
    return bool((np.hstack([np.abs(factor.diagonal(0, 1, 2)[:, :rank]), left]) > limits).all())


def _additions(left: Array, at: Indices, limits: Array) -> Array:
    """Regress what the model leaves of the response on what it leaves of each term.

    Return the estimates as (folds, terms, width), with NaN where a term may be aliased.
    """
    width, with_response = at.shape[1], np.hstack([at, np.full((len(at), 1), -1)])
    if left.shape[1] <= width:
        return np.full((len(left), *at.shape), np.nan)
    factor = np.asarray(np.linalg.qr(left[:, :, with_response].swapaxes(1, 2), mode="r"))
    sound = (np.abs(factor.diagonal(0, 2, 3)) > limits[:, with_response]).all(2)[..., None, None]
    square = np.where(sound, factor[..., :-1, :-1], np.eye(width))
    return np.where(sound, np.linalg.solve(square, factor[..., :-1, -1:]), np.nan)[..., 0]
