"""A least-squares problem in the form that both searches compute with."""

from collections.abc import Callable, Iterable

import numpy as np

from regpipe.frozen import frozen
from regpipe.models.linear_algebra import ALIASED, independent, perfect_rss, triangle
from regpipe.selection.search.space import Problem
from regpipe.table import Array


@frozen
class Scaled:
    """Columns of norm one, so that `ALIASED` applies as it stands. Empty ones are left out."""

    matrix: Array  # (m, p + 1), with the response last and in its own units.
    base: list[int]
    columns: list[list[int]]
    n: int
    perfect: float  # A model with no more rss than this fits perfectly.
    criterion: Callable[[Array, Array], Array]

    def columns_of(self, terms: Iterable[int]) -> list[int]:
        return [column for term in terms for column in self.columns[term]]

    def score(self, rss: Array, rank: Array) -> Array:
        """Score models, with inf for those that are saturated or perfect."""
        return np.where(rss > self.perfect, self.bound(rss, rank), np.inf)

    def bound(self, rss: Array, rank: Array) -> Array:
        """Return the best score open to a model with at least this rss and rank."""
        with np.errstate(all="ignore"):
            score = self.criterion(np.maximum(rss, 2 * self.perfect), rank)
        return np.where((rank < self.n) & ~np.isnan(score), score, np.inf)


def scale(problem: Problem) -> Scaled:
    matrix = problem.factor
    if len(matrix) > matrix.shape[1]:
        matrix = triangle(matrix)
    norms = np.sqrt(squares(matrix))
    filled, size = (norms > 0).tolist(), float(norms[-1])
    norms[norms == 0] = norms[-1] = 1
    matrix = np.asfortranarray(matrix / norms)
    base, *columns = (
        [column for column in group.tolist() if filled[column]]
        for group in (problem.base, *problem.columns)
    )
    kept, factor = reduce(matrix, base, [])
    perfect = perfect_rss(size, float(squares(factor[len(kept) :, -1])))
    return Scaled(matrix, base, columns, problem.n, perfect, problem.score)


def reduce(matrix: Array, model: list[int], others: list[int]) -> tuple[list[int], Array]:
    """Return the model's columns that are not aliased, and R of those, `others` and the response.

    The rows after the first `len(kept)` hold what the model leaves unexplained.
    """
    factor = triangle(matrix[:, [*model, *others, -1]])
    if (np.abs(factor.diagonal()[: len(model)]) > ALIASED).sum() == len(model):
        return model, factor
    kept = [model[place] for place in independent(matrix[:, model])[0]]
    return kept, triangle(matrix[:, [*kept, *others, -1]])


def squares(array: Array) -> Array:
    """Sum the squares along the first axis."""
    total: Array = np.einsum("i...,i...->...", array, array)
    return total
