"""Nodes of the subset tree, in batches.

Each level of the tree puts one term in or leaves it out. All nodes of a level have the same
undecided columns, so they stack into arrays, with the nodes along the last axis.
"""

import numpy as np

from regpipe.frozen import frozen
from regpipe.models.linear_algebra import ALIASED
from regpipe.selection.search.scaled import squares
from regpipe.table import Array, Indices, Mask


@frozen
class Nodes:
    """Partly decided models. Their terms are projected out of y and the f undecided columns."""

    factor: Array  # (f, 1 + f, nodes): y, then a triangle whose last column is decided next.
    rss: Array  # With every undecided column in, so no model below the node has less.
    rank: Array  # Of what is in so far.
    member: Mask  # (levels, nodes): the terms that are in so far.
    idle: Indices  # How many of those add nothing and are nobody's margin.

    def __len__(self) -> int:
        return len(self.rss)

    def take(self, which: Indices) -> "Nodes":
        factor, member = self.factor.take(which, -1), self.member.take(which, -1)
        return Nodes(factor, self.rss[which], self.rank[which], member, self.idle[which])

    def where(self, wanted: Mask) -> "Nodes":
        return self if wanted.all() else self.take(wanted.nonzero()[0])

    def join(self, other: "Nodes") -> "Nodes":
        return Nodes(
            np.concatenate([self.factor, other.factor], -1),
            np.concatenate([self.rss, other.rss]),
            np.concatenate([self.rank, other.rank]),
            np.concatenate([self.member, other.member], -1),
            np.concatenate([self.idle, other.idle]),
        )

    def exclude(self, width: int) -> "Nodes":
        """Leave out the next `width` columns. What they explained returns to the residual."""
        left = len(self.factor) - width
        rss = self.rss + squares(self.factor[left:, 0])
        return Nodes(self.factor[:left, : left + 1], rss, self.rank, self.member, self.idle)

    def include(self, level: int, width: int, is_margin: bool) -> "Nodes":
        """Put in this level's term, which has the next `width` columns."""
        factor, rss, rank, member = self.factor, self.rss, self.rank, self.member.copy()
        member[level] = True
        for _ in range(width):
            column = factor[:, -1]
            aliased = squares(column) < ALIASED**2
            if aliased.any():  # Pointing along the last row alone, it is simply left out.
                column = np.where(aliased, np.eye(len(column))[:, -1:], column)
                rss = rss + aliased * factor[-1, 0] ** 2
            factor, rank = project_out(column, factor[:, :-1]), rank + ~aliased
        idle = self.idle if is_margin else self.idle + (rank == self.rank)
        return Nodes(factor, rss, rank, member, idle)

    def rss_so_far(self) -> Array:
        """Return the rss with every undecided column left out."""
        return self.rss + squares(self.factor[:, 0])

    def with_one_more(self, columns: Indices) -> tuple[Array, Array]:
        """Return the rss and rank, (terms, nodes), if one more term came in and no other.

        `columns` is (width, terms), and holds places along the second axis of `factor`.
        """
        block, residual = self.factor[:, columns], self.factor[:, :1]
        rank = np.tile(self.rank, (columns.shape[1], 1))
        for _ in columns:  # Modified Gram-Schmidt.
            column, block = block[:, 0], block[:, 1:]
            length = squares(column)
            counts = length >= ALIASED**2
            dual = column * (counts / length)
            residual = residual - column * np.einsum("itn,itn->tn", dual, residual)
            block -= column[:, None] * np.einsum("itn,iwtn->wtn", dual, block)
            rank += counts
        return np.broadcast_to(self.rss + squares(residual), rank.shape), rank

    def coefficients(self) -> Array:
        """Solve for the undecided columns' coefficients, with all of them in."""
        beta = self.factor[:, 0].copy()
        for j in reversed(range(len(beta))):
            row, entry = self.factor[j], beta[j]
            entry -= np.einsum("in,in->n", row[j + 2 :], beta[j + 1 :])
            entry /= row[j + 1]
        return beta


def project_out(column: Array, matrix: Array) -> Array:
    """Rotate `column` into one row, and return the other rows of `matrix` after that rotation.

    This is a chain of Givens rotations from the bottom up, written with running sums. Each row
    mixes only with those below it, so a triangle stays a triangle.
    """
    sums = matrix[1:] * column[1:, None]
    for i in reversed(range(1, len(sums))):  # On large batches, far quicker than cumsum.
        sums[i - 1] += sums[i]
    tails = np.sqrt((column[::-1] ** 2).cumsum(0)[::-1])
    sums *= (-column[:-1] / (tails[:-1] * tails[1:]))[:, None]
    sums += matrix[:-1] * (tails[1:] / tails[:-1])[:, None]
    return sums
