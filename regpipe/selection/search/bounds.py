"""Lower bounds on the scores of all models below a node.

Let G be the cross-product of a node's undecided columns, b their coefficients, and D a diagonal
matrix for which G - D is positive semidefinite. Other coefficients c raise the rss by
(c - b)'G(c - b). The part of that due to G - D is convex, so it lies above its tangent at any
point, and what remains is a sum over columns. At the point (1 - a)b this gives

    rss(model) >= start - the sum, over the model's columns, of gain
    start = rss(all in) + (1 - (1 - a)²) b'Gb + (1 - a)² b'Db
    gain = ((1 - a) Db + a Gb)² / D

so a model of a given size can do no better than to take the largest gains. The blend a = 0 suits
models that keep most columns and a = 1 those that keep few. Several are tried, and the best holds.

Projecting out fewer columns only enlarges G, so one D serves every node of a level. A term of
several columns is first whitened, so that its coding does not matter.
"""

import numpy as np
from scipy.linalg import solve_triangular

from regpipe.models.linear_algebra import ALIASED, ROUNDING, triangle
from regpipe.selection.search.nodes import Nodes
from regpipe.selection.search.scaled import Scaled, squares
from regpipe.selection.search.tree import Tree
from regpipe.table import Array

BLENDS = np.linspace(0, 1, 5)[:, None]
MARGIN = 0.995  # D is shrunk by this much, which covers rounding.
REFRESH = 0.9  # A D holds at all later levels, but a larger one is found when this share is left.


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
        self.unwhiten = np.diag(np.sqrt(squares(inverse.T)))  # For Gb, as `whiten` is for b.
        self.whiten = np.diag(1 / self.unwhiten.diagonal())
        whitened = self.whiten @ inverse
        for level in levels[tree.widths > 1]:
            own = slice(tree.undecided[level + 1], tree.undecided[level])
            whitened.T[:, own], self.unwhiten[own, own] = np.linalg.qr(inverse[own].T)
            self.whiten[own, own] = solve_triangular(
                self.unwhiten[own, own], np.eye(tree.widths[level])
            ).T
        correlation = whitened @ whitened.T  # The inverse of the least G.

        self.weights: list[Array] = []  # The diagonal of D, by level.
        self.work = 200 + len(factor) ** 3 / 3000
        for columns in tree.undecided:
            if self.weights and columns > REFRESH * len(self.weights[-1]):
                self.weights.append(self.weights[-1])
            else:
                self.weights.append(_weights(correlation[:columns, :columns]))
                self.work += 30 + columns**2 / 10

    def overall(self, nodes: Nodes, level: int) -> Array:
        """Bound the score below each node. Each column takes an equal share of its term's gain."""
        start, gains = self._gains(nodes, level)
        df = self.df[level:]
        shares = np.repeat(gains / np.maximum(df, 1)[:, None, None], df, axis=0)
        rss = _least_rss(nodes, start - gains[df == 0].sum(0), shares)
        gained = np.arange(len(rss))[:, None]
        most = np.append(0, np.sort(df)[::-1].cumsum())[self.tree.room(nodes, level)]
        score = self.problem.bound(rss, nodes.rank + gained)
        best: Array = score.min(0, where=gained <= most, initial=np.inf)
        return best

    def by_size(self, nodes: Nodes, level: int) -> Array:
        """Bound the score for each number of further terms: (undecided terms + 1, nodes)."""
        rss = _least_rss(nodes, *self._gains(nodes, level))
        gained = np.append(0, np.sort(self.df[level:]).cumsum())[:, None]
        fits = np.arange(len(rss))[:, None] <= self.tree.room(nodes, level)
        return np.where(fits, self.problem.bound(rss, nodes.rank + gained), np.inf)

    def log_weight(self, nodes: Nodes, level: int) -> Array:
        """Bound the log of the sum of exp(-score / 2) over the models below each node.

        A score that is concave in the rss lies above its chord, and one that is convex in the rank
        above its first step. It is then a sum over terms, and the sum over models is a product.
        """
        start, gains = self._gains(nodes, level)
        start, bound = np.maximum(start, nodes.rss), self.problem.bound
        low, high = bound(nodes.rss, nodes.rank), bound(start, nodes.rank)
        with np.errstate(all="ignore"):
            step = np.minimum(bound(nodes.rss, nodes.rank + 1) - low, 1e300)
            slope = np.where(start > nodes.rss, (high - low) / (start - nodes.rss), 0)
            odds = (slope * gains - step * self.df[level:, None, None]) / 2
            logs = (np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))).sum(0) - high / 2
        return np.where(np.isfinite(low), logs.min(0), -np.inf)

    def _gains(self, nodes: Nodes, level: int) -> tuple[Array, Array]:
        """Return the start (blends, nodes) and the gains (undecided terms, blends, nodes)."""
        f, y = self.tree.undecided[level], nodes.factor[:, 0]
        root = np.sqrt(self.weights[level][:f, None])
        beta = self.whiten[:f, :f] @ nodes.coefficients() * root
        slope = self.unwhiten[:f, :f] @ np.einsum("ijn,in->jn", nodes.factor[:, 1:], y) / root
        rest = (1 - BLENDS) ** 2
        start = nodes.rss + (1 - rest) * squares(y) + rest * squares(beta)
        blended = (1 - BLENDS) * beta[:, None] + BLENDS * slope[:, None]
        gains = (self.owns[level:, :f] @ blended.transpose(1, 0, 2) ** 2).transpose(1, 0, 2)
        if any(self.tree.has_margins[level:]):
            gains *= ~self.tree.barred(nodes, level)[:, None]
        return start * (1 - ROUNDING), gains


def _least_rss(nodes: Nodes, start: Array, gains: Array) -> Array:
    """Return lower bounds on the rss after adding 0, 1, 2, … terms, largest gain first."""
    rss = np.concatenate([start[None], np.sort(-gains, axis=0)]).cumsum(0)
    least: Array = np.fmax(rss.max(1), nodes.rss)
    return least


def _weights(correlation: Array) -> Array:
    """Find large w such that diag(1 / w) - correlation is positive semidefinite."""
    if not correlation.size:
        return np.empty(0)
    # Starting low where columns are entangled keeps a few of them from weakening all the rest.
    weights = 1 / squares(correlation)
    root = np.sqrt(weights)
    largest: float = np.linalg.eigvalsh(correlation * root * root[:, None])[-1]
    return weights * MARGIN / largest
