"""Score every model that is one term away from a given one."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dtrtri

from regpipe.frozen import frozen
from regpipe.models.linear_algebra import ALIASED, triangle
from regpipe.selection.search.scaled import Scaled, reduce, squares
from regpipe.selection.search.space import SCORER_WORK, Scorer, Subset
from regpipe.table import Array


@frozen
class Moves:
    """One entry for the model itself, then one per deletion, then one per addition."""

    score: Array
    rank: Array
    rss: Array | None
    work: float


class ScorerMoves:
    """Scores moves by calling a scorer, with each model's result cached."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.known: dict[Subset, tuple[float, float]] = {}

    def __call__(self, model: Sequence[int], drop: list[int], add: list[int]) -> Moves:
        here = frozenset(model)
        models = [here, *(here ^ {term} for term in drop + add)]
        if new := [terms for terms in models if terms not in self.known]:
            self.known.update(zip(new, zip(*self.scorer(new), strict=True), strict=True))
        score, rank = np.array([self.known[terms] for terms in models], dtype=float).T
        return Moves(score, rank, None, SCORER_WORK * len(new))


class LeastSquaresMoves:
    """Reads all moves off one QR decomposition. Each call starts afresh, so errors never add up."""

    def __init__(self, problem: Scaled) -> None:
        self.problem = problem
        self.work = 0.0

    def __call__(self, model: Sequence[int], drop: list[int], add: list[int]) -> Moves:
        problem, self.work = self.problem, 90.0 + len(model) + len(add)
        columns = problem.base + problem.columns_of(model)
        kept, factor = self._reduce(columns, problem.columns_of(add))
        residuals = factor[len(kept) :, len(kept) :]
        rss = np.full(1 + len(drop) + len(add), squares(residuals[:, -1]))
        rank = np.full(len(rss), float(len(kept)))
        if drop:
            lost, df = self._deletions(columns, kept, factor, drop)
            rss[1 : 1 + len(drop)] += lost
            rank[1 : 1 + len(drop)] -= df
        if add:
            rss[-len(add) :], df = self._additions(residuals, add)
            rank[-len(add) :] += df
        return Moves(problem.score(rss, rank), rank, rss, self.work)

    def _reduce(self, model: list[int], others: list[int]) -> tuple[list[int], Array]:
        kept, factor = reduce(self.problem.matrix, model, others)
        passes = 1 if kept == model else 6
        self.work += passes * _qr_work(len(self.problem.matrix), factor.shape[1])
        return kept, factor

    def _additions(self, residuals: Array, add: list[int]) -> tuple[Array, Array]:
        """Regress the model's residual on what it leaves of each term. Return rss and df."""
        widths = np.array([len(self.problem.columns[term]) for term in add])
        starts, y = widths.cumsum() - widths, residuals[:, -1:]
        rss, df = np.full(len(add), squares(y)), np.zeros(len(add))

        single = (widths == 1) & (squares(residuals)[starts] > ALIASED**2)
        x = residuals[:, starts[single]]
        rss[single], df[single] = squares(y - x * (y.T @ x / squares(x))), 1

        for i in (widths > 1).nonzero()[0]:
            block = np.hstack([residuals[:, starts[i] : starts[i] + widths[i]], y])
            # An extra row and column restore the norms of one by which aliasing is judged.
            whole = np.zeros((len(block) + 1, widths[i] + 2))
            whole[1:, 1:], whole[0, :-1] = block, 1
            whole[0, 1:-1] = np.sqrt(np.abs(1 - squares(block[:, :-1])))
            kept, factor = reduce(whole, list(range(widths[i] + 1)), [])
            rss[i], df[i] = squares(factor[len(kept) :, -1]), len(kept) - 1
            self.work += 50 + _qr_work(*whole.shape)
        return rss, df

    def _deletions(
        self, columns: list[int], kept: list[int], factor: Array, drop: list[int]
    ) -> tuple[Array, Array]:
        """Return the rss and the df that each term accounts for, given all the others.

        A column's row of the inverse of R is the direction that it alone spans.
        """
        lost, df, rank = np.zeros(len(drop)), np.zeros(len(drop)), len(kept)
        if not rank:
            return lost, df
        self.work += 20 + 2 * len(drop) + _qr_work(rank, rank) / 2
        own = dtrtri(factor[:rank, :rank])[0]
        own /= np.sqrt(squares(own.T))[:, None]
        effects, place = factor[:rank, -1], {column: i for i, column in enumerate(kept)}
        alone = (own @ effects) ** 2
        aliased = [column for column in columns if column not in place]
        spare = self._reduce(kept, aliased)[1][:rank, rank:-1] if aliased else factor[:rank, :0]
        self.work += len(drop) * len(aliased)

        for i, term in enumerate(drop):
            mine = self.problem.columns[term]
            rows = [place[column] for column in mine if column in place]
            others = [j for j, column in enumerate(aliased) if column not in mine]
            if others and (np.abs(own[rows] @ spare[:, others]) > ALIASED / 100).any():
                # Another term's aliased column may stand in for this one: only a refit can tell.
                left, refit = self._reduce([c for c in columns if c not in mine], [])
                df[i] = rank - len(left)
                lost[i] = squares(refit[len(left) :, -1]) - squares(factor[rank:, -1])
            elif len(rows) == 1:
                lost[i], df[i] = alone[rows[0]], 1
            elif rows:
                spanned = triangle(np.vstack([own[rows], effects]).T)[: len(rows), -1]
                lost[i], df[i] = squares(spanned), len(rows)
                self.work += 10 + _qr_work(rank, len(rows))
        return np.where(df > 0, np.maximum(lost, 0), 0), df


def _qr_work(rows: int, columns: int) -> float:
    return 25 + rows * columns * (0.012 + min(rows, columns) * 5e-5)
