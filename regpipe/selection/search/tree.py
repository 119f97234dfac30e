"""The tree of all allowed subsets, for one order of deciding the terms."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from regpipe.models.linear_algebra import ALIASED, triangle
from regpipe.selection.search.nodes import Nodes
from regpipe.selection.search.scaled import Scaled, reduce, squares
from regpipe.selection.search.space import Space, Subset
from regpipe.table import Array, Indices, Mask

# A ridge of this share of each column's norm keeps every triangle invertible, whatever is aliased.
# It is far above rounding, which the bounds rely on, and far below `ALIASED`, so no fit notices.
RIDGE = 1e-12


class Tree:
    """Level i decides `order[i]`, which must come after its margins. Kept terms are in already."""

    def __init__(self, space: Space, problem: Scaled, order: list[int]) -> None:
        self.order, self.keep, self.limit = order, space.keep, space.limit - len(space.keep)
        level_of = {term: level for level, term in enumerate(order)}
        self.needs = np.zeros((len(order), len(order)))  # 1 where the row needs the column.
        for level, term in enumerate(order):
            for margin in space.margins[term] - space.keep:
                self.needs[level, level_of[margin]] = 1
        self.has_margins = [bool(count) for count in self.needs.sum(1)]
        self.is_margin = [bool(count) for count in self.needs.sum(0)]

        fixed = problem.base + problem.columns_of(sorted(space.keep))
        kept, factor = reduce(problem.matrix, fixed, problem.columns_of(order)[::-1])
        residuals = factor[len(kept) :, len(kept) :]
        norms = np.sqrt(squares(residuals))
        alive = norms[:-1] > ALIASED
        owner = np.repeat(np.arange(len(order)), [len(problem.columns[t]) for t in order])[::-1]
        self.owner: Indices = owner[alive]  # The level of each column. The first level's are last.
        self.widths: Indices = np.bincount(self.owner, minlength=len(order))
        # How many columns are undecided on reaching each level.
        self.undecided = list(accumulate(self.widths[::-1].tolist(), initial=0))[::-1]
        wanted = np.append(alive, True)
        self.root = _root(residuals[:, wanted], norms[wanted], len(kept), len(order))

    def room(self, nodes: Nodes, level: int) -> Indices:
        """Count the terms that each node could still take."""
        room: Indices = np.minimum(self.limit - nodes.member.sum(0), len(self.order) - level)
        return room

    def barred(self, nodes: Nodes, level: int) -> Mask:
        """Mark, as (undecided terms, nodes), the terms that have lost a margin."""
        return self.needs[level:, :level] @ ~nodes.member[:level] > 0

    def unready(self, nodes: Nodes, level: int) -> Mask:
        """Mark the terms that lack a margin so far, as `barred` does."""
        return self.needs[level:] @ ~nodes.member > 0

    def able(self, nodes: Nodes, level: int) -> Mask:
        """Mark the nodes that have all the margins of this level's term."""
        return np.asarray(nodes.member[self.needs[level] > 0].all(0))

    def children(self, nodes: Nodes, level: int) -> Nodes:
        """Return each node without this level's term, and then each that is able to, with it."""
        width = int(self.widths[level])
        able = nodes.where(self.able(nodes, level)) if self.has_margins[level] else nodes
        return nodes.exclude(width).join(able.include(level, width, self.is_margin[level]))

    def last_terms(self, nodes: Nodes, level: int) -> Iterator[tuple[Indices, Array, Array]]:
        """Add each undecided term alone. Yield levels, rss and rank for the terms of each width."""
        for width in np.unique(self.widths[level:]):
            levels = level + (self.widths[level:] == width).nonzero()[0]
            columns = np.array(self.undecided)[levels] - np.arange(width)[:, None]
            yield levels, *nodes.with_one_more(columns)

    def terms(self, member: Mask) -> Subset:
        return self.keep.union(self.order[level] for level in member.nonzero()[0])


def _root(residuals: Array, norms: Array, rank: int, levels: int) -> Nodes:
    ridge = np.diag(RIDGE * norms)
    ridge[-1] = 0
    factor = triangle(np.vstack([residuals, ridge]))
    return Nodes(
        factor=np.hstack([factor[:-1, -1:], factor[:-1, :-1]])[:, :, None],
        rss=factor[-1:, -1] ** 2,
        rank=np.array([float(rank)]),
        member=np.zeros((levels, 1), dtype=bool),
        idle=np.zeros(1, dtype=np.intp),
    )
