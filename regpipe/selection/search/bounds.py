"""Lower bounds on the scores of all models below a node.

Dropping the columns D from a fit raises its rss by b'V⁻¹b, where b holds their coefficients and V
is their block of the inverse cross-product. A node's V is never larger than the root's. So given
a block-diagonal matrix that is no smaller than the root's V, each term has a loss such that
dropping any set of terms costs at least the sum of their losses. The best that a model of a given
size can do is then to drop the terms of least loss.

The usual bound charges only for the dearest term dropped, and prunes far less.
"""

import numpy as np
from scipy.linalg import solve_triangular

from regpipe.fitting.factorisation import ALIASED, triangle
from regpipe.selection.search.nodes import Nodes
from regpipe.selection.search.scaled import Scaled, squares
from regpipe.selection.search.tree import Tree
from regpipe.table import Array

MARGIN = 0.995  # Losses are understated by this much, which covers rounding.
REFRESH = 0.9  # Weights hold at all later levels; tighter ones are found when this share is left.


class Bounds:
    def __init__(self, tree: Tree, problem: Scaled) -> None:
        self.tree, self.problem = tree, problem
        factor = tree.root.factor[:, 1:, 0]
        levels = np.arange(len(tree.order))
        self.owns = (tree.owner == levels[:, None]).astype(float)  # (levels, columns)
        # A column that is not aliased with all those decided before it always adds to the rank.
        sure = np.abs(triangle(factor[:, ::-1]).diagonal()[::-1]) > 2 * ALIASED
        self.df = np.bincount(tree.owner[sure], minlength=len(levels))

        inverse = solve_triangular(factor, np.eye(len(factor)))
        self.whiten = np.diag(1 / np.sqrt(squares(inverse.T)))  # Gives each term's V the identity.
        for level in levels[tree.widths > 1]:
            own = slice(tree.undecided[level + 1], tree.undecided[level])
            spanned, block = np.linalg.qr(inverse[own].T)
            self.whiten[own, own] = solve_triangular(block, np.eye(len(block))).T
            inverse[own] = spanned.T
        inverse /= np.sqrt(squares(inverse.T))[:, None]
        correlation = inverse @ inverse.T

        self.weights: list[Array] = []
        self.work = 200 + len(factor) ** 3 / 3000
        for columns in tree.undecided:
            if self.weights and columns > REFRESH * len(self.weights[-1]):
                self.weights.append(self.weights[-1])
            else:
                self.weights.append(_weights(correlation[:columns, :columns]))
                self.work += 30 + columns**2 / 10

    def overall(self, nodes: Nodes, level: int) -> Array:
        """Bound the score below each node. Each column takes an equal share of its term's loss."""
        rss, losses = self._losses(nodes, level)
        df = self.df[level:]
        shares = np.repeat(losses / np.maximum(df, 1)[:, None], df, axis=0)
        gained = np.arange(len(shares) + 1)[:, None]
        score = self.problem.bound(rss + _least_lost(shares), nodes.rank + gained)
        most = np.append(0, np.sort(df)[::-1].cumsum())[self.tree.room(nodes, level)]
        best: Array = score.min(0, where=gained <= most, initial=np.inf)
        return best

    def by_size(self, nodes: Nodes, level: int) -> Array:
        """Bound the score for each number of further terms: (undecided terms + 1, nodes)."""
        rss, losses = self._losses(nodes, level)
        gained = np.append(0, np.sort(self.df[level:]).cumsum())[:, None]
        score = self.problem.bound(rss + _least_lost(losses), nodes.rank + gained)
        return np.where(
            np.arange(len(score))[:, None] <= self.tree.room(nodes, level), score, np.inf
        )

    def _losses(self, nodes: Nodes, level: int) -> tuple[Array, Array]:
        """Return the least rss below each node, and the loss of each term that is still open."""
        f = self.tree.undecided[level]
        whitened = self.whiten[:f, :f] @ nodes.coefficients()
        losses = self.owns[level:, :f] @ (whitened**2 * self.weights[level][:f, None])
        if not any(self.tree.has_margins[level:]):
            return nodes.rss, losses
        certain = losses * self.tree.barred(nodes, level)
        return nodes.rss + certain.sum(0), losses - certain


def _least_lost(losses: Array) -> Array:
    """Sum all the losses, then all but the largest, and so on down to none."""
    total = np.zeros((len(losses) + 1, losses.shape[1]))
    np.cumsum(np.sort(losses, axis=0), axis=0, out=total[1:])
    return total[::-1]


def _weights(correlation: Array) -> Array:
    """Find large w such that diag(1 / w) - correlation is positive semidefinite."""
    if not correlation.size:
        return np.empty(0)
    # Starting low where columns are entangled keeps a few of them from weakening all the rest.
    weights = 1 / squares(correlation)
    root = np.sqrt(weights)
    largest: float = np.linalg.eigvalsh(correlation * root * root[:, None])[-1]
    return weights * MARGIN / largest
