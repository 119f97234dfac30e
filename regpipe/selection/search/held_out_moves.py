"""The cross-validated error of every least-squares model that is one term away from a given one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.models.linear_algebra import ALIASED
from regpipe.selection.search.moves import Moves, ScorerMoves
from regpipe.selection.search.space import Scorer
from regpipe.table import Array, Indices


class HeldOutMoves:
    """Reads all moves off one QR decomposition for each fold. Aliased ones go to the scorer.

    `training` and `test` are (folds, rows, columns): factors of the design, with the response last.
    `weight` is the total of all test rows.
    """

    def __init__(
        self,
        training: Array,
        test: Array,
        weight: float,
        terms: tuple[Indices, tuple[Indices, ...]],
        scorer: Scorer,
    ) -> None:
        self.training, self.test, self.weight = training, test, weight
        self.base, self.columns = terms
        self.limits = 2 * ALIASED * np.sqrt(np.square(training).sum(1))
        self.exact = ScorerMoves(scorer)

    def __call__(self, model: Sequence[int], drop: list[int], add: list[int]) -> Moves:
        own, offered = self._of(model, self.base), self._of(add, self.base[:0])
        order, rank = np.concatenate([own, offered, [-1]]), len(own)
        factor = np.asarray(np.linalg.qr(self.training[:, :, order], mode="r"))
        test, limits = self.test[:, :, order], self.limits[:, order]
        if not _independent(factor[:, :, [*range(rank), -1]], limits[:, [*range(rank), -1]], rank):
            return replace(self.exact(model, drop, add), work=0.0)  # Fits count their own.
        inverse = np.linalg.inv(factor[:, :rank, :rank])
        whitened = test[:, :, :rank] @ inverse
        # What the model's predictions miss of each other column, the response last.
        missed = test[:, :, rank:] - whitened @ factor[:, :rank, rank:]
        errors, terms = missed[:, None, :, -1:], drop + add
        widths = np.array([len(self.columns[term]) for term in terms], dtype=np.intp)
        adding, squares = np.arange(len(terms)) >= len(drop), np.full(len(terms), np.nan)
        place = np.zeros(self.training.shape[2], dtype=np.intp)
        place[order] = np.arange(len(order))
        for added, width in sorted(set(zip(adding.tolist(), widths.tolist(), strict=True))):
            alike = np.flatnonzero((adding == added) & (widths == width))
            at = place[np.array([self.columns[terms[i]] for i in alike])]  # (terms, width).
            if added:
                change = _additions(factor[:, rank:], missed, at, rank, limits)
            else:  # A term's rows of the inverse are the directions that it alone spans.
                alone = np.linalg.qr(inverse[:, at].transpose(0, 1, 3, 2)).Q
                lost = alone @ (alone.transpose(0, 1, 3, 2) @ factor[:, None, :rank, -1:])
                change = (whitened @ lost[..., 0].transpose(0, 2, 1)).transpose(0, 2, 1)[..., None]
            squares[alike] = np.square(errors + change).sum((0, 2, 3))

        score = np.sqrt(np.append(np.square(errors).sum(), squares) / self.weight)
        ranks = np.append(rank, rank + np.where(adding, widths, -widths)).astype(float)
        if (unsure := np.flatnonzero(np.isnan(squares))).size:
            found = self.exact(model, [terms[i] for i in unsure], [])
            score[unsure + 1], ranks[unsure + 1] = found.score[1:], found.rank[1:]
        return Moves(score, ranks, None, 300 + factor.size * (0.05 + 0.001 * len(order)))

    def _of(self, terms: Sequence[int], first: Indices) -> Indices:
        return np.concatenate([first, *(self.columns[term] for term in terms)])


def _independent(factor: Array, limits: Array, rank: int) -> bool:
    """Tell whether, in every fold, no column is aliased and some of the response is left."""
    if factor.shape[1] <= rank:
        return False
    left = np.sqrt(np.square(factor[:, rank:, -1:]).sum(1))
    return bool((np.hstack([np.abs(factor.diagonal(0, 1, 2)[:, :rank]), left]) > limits).all())


def _additions(left: Array, missed: Array, at: Indices, rank: int, limits: Array) -> Array:
    """Return how each term changes the test errors: (folds, terms, rows, 1). NaN if in doubt."""
    width, with_response = at.shape[1], np.hstack([at, np.full((len(at), 1), -1)])
    if left.shape[1] <= width:
        return np.full((1, len(at), 1, 1), np.nan)
    factor = np.asarray(np.linalg.qr(left[:, :, with_response].transpose(0, 2, 1, 3), mode="r"))
    sound = (np.abs(factor.diagonal(0, 2, 3)) > limits[:, with_response]).all(2)[..., None, None]
    slopes = np.linalg.solve(
        np.where(sound, factor[..., :-1, :-1], np.eye(width)), factor[..., :-1, -1:]
    )
    return np.where(sound, -missed[:, :, at - rank].transpose(0, 2, 1, 3) @ slopes, np.nan)
