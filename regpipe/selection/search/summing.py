"""Sums of exp(-score / 2) over all the subsets of a space.

The tree of subsets is walked a level at a time. Where a level has too many nodes, the heavy ones go
on as they are, and a systematic sample of the light ones stands for the rest (Fearnhead and
Clifford, 2003). The weight below each node that is left out is bounded.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from regpipe.frozen import frozen
from regpipe.selection.search.bounds import Bounds
from regpipe.selection.search.nodes import Nodes
from regpipe.selection.search.scaled import Scaled
from regpipe.selection.search.space import Space
from regpipe.selection.search.tree import Tree
from regpipe.table import Array, Indices, Mask

# In the nodes of one level, times the square of the number of levels. It sums 16 columns in full.
NUMBERS = 1 << 27
FEWEST_NODES = 64
MOST_SUBSETS = 1 << 17
GOLDEN = (5**0.5 - 1) / 2


@frozen
class Summed:
    """Subsets that stand for a whole space."""

    member: Mask  # (subsets, terms).
    score: Array
    floor: Array  # What the score is at least, where it is only approximate.
    count: Array  # How many subsets each stands for: 1, unless it was sampled.
    left_out: float = -np.inf  # The log of a bound on the sum over all other subsets.

    @property
    def log_weights(self) -> Array:
        return np.log(self.count) - self.score / 2

    def take(self, which: Indices | Mask) -> "Summed":
        score, floor, count = (array[which] for array in (self.score, self.floor, self.count))
        return Summed(self.member[which], score, floor, count, self.left_out)

    def thinned(self, most: int, least: float = 0.0, power: float = 1.0) -> "Summed":
        """Keep about `most` subsets, so that each term's own subsets are well represented.

        Those with less than the share `least` are sampled even where there is room. A `power`
        below 1 favours light subsets, in case their scores mislead.
        """
        if not len(self.score):
            return self
        weights = shares(power * self.log_weights)
        of_terms = np.maximum(weights @ self.member, np.finfo(float).tiny)
        rarest = np.where(self.member, of_terms, 1.0).min(1, initial=1.0)
        kept, counts = systematic_sample(weights / rarest, most, least)
        lost = log_sum(-np.delete(self.floor, kept) / 2)
        left_out = float(np.logaddexp(self.left_out, lost))
        return replace(self.take(kept), count=self.count[kept] * counts, left_out=left_out)


def log_sum(logs: Array) -> float:
    top = logs.max(initial=-np.inf)
    return float(top + np.log(np.exp(logs - top).sum())) if np.isfinite(top) else float(top)


def shares(logs: Array) -> Array:
    return np.asarray(np.exp(logs - log_sum(logs)))


def systematic_sample(sizes: Array, most: int, least: float = 0.0) -> tuple[Indices, Array]:
    """Pick about `most` entries, with chances in proportion to size. Give how many each stands for.

    Nothing is random: the start is fixed by the number of entries.
    """
    threshold = least
    if len(sizes) > most:
        ascending = np.sort(sizes)
        levels = ascending.cumsum()[-most:] / np.arange(1, most + 1)
        # With the k largest certain, the rest share most - k places.
        fits = (ascending[-most:] <= levels).nonzero()[0]
        threshold = max(least, levels[fits[-1] if fits.size else 0], np.finfo(float).tiny)
    if not threshold:
        return np.arange(len(sizes)), np.ones(len(sizes))
    chances = np.minimum(sizes, threshold) / threshold
    passed = np.floor(
        np.append(0, np.where(chances < 1, chances, 0).cumsum()) + len(sizes) * GOLDEN
    )
    kept = ((chances == 1) | (np.diff(passed) > 0)).nonzero()[0]
    return kept, 1 / chances[kept]


def sum_subsets(
    space: Space, problem: Scaled, order: list[int], guess: Callable[[Array, Array], Array]
) -> Summed:
    """Return subsets that stand for the space, each scored by `guess` from its rss and rank.

    The problem's own criterion is a floor under the true score. It must be concave in the rss and
    convex in the rank. `order` has the terms that matter first.
    """
    tree, guided = Tree(space, problem, order), replace(problem, criterion=guess)
    bounds = cache(lambda: Bounds(tree, problem))
    places = np.argsort([*order, *sorted(space.keep)])
    nodes, count, lost = tree.root, np.ones(1), [-np.inf]
    found: list[Summed] = []

    def collect(member: Mask, rss: Array, rank: Array, count: Array) -> None:
        member = np.vstack([member, np.ones((len(space.keep), len(rss)), dtype=bool)])[places].T
        new = Summed(member, guided.score(rss, rank), problem.score(rss, rank), count)
        found.append(new.take(np.isfinite(new.score)))
        if sum(len(part.score) for part in found) > 2 * MOST_SUBSETS:
            found[:] = [_joined(found, -np.inf).thinned(MOST_SUBSETS)]

    for level in range(len(order) + 1):
        last = tree.room(nodes, level) <= 1
        if last.any():
            _finish(tree, nodes.where(last), count[last], level, collect)
            nodes, count = nodes.where(~last), count[~last]
        if not len(nodes):
            break
        count = np.append(count, count[tree.able(nodes, level)])
        nodes, f = tree.children(nodes, level), tree.undecided[level + 1]
        most = max(FEWEST_NODES, NUMBERS // max(len(order), 16) ** 2 // (f * f + f + 8))
        if len(nodes) > most:
            logs = np.log(count) - guided.score(nodes.rss_so_far(), nodes.rank) / 2
            kept, counts = systematic_sample(shares(np.fmax(logs, -1e300)), most)
            dropped = nodes.take(np.delete(np.arange(len(nodes)), kept))
            lost.append(log_sum(bounds().log_weight(dropped, level + 1)))
            nodes, count = nodes.take(kept), count[kept] * counts
    return _joined(found, log_sum(np.array(lost)))


def _finish(
    tree: Tree,
    nodes: Nodes,
    count: Array,
    level: int,
    collect: Callable[[Mask, Array, Array, Array], None],
) -> None:
    """Collect all the models below nodes that have room for one more term at most."""
    collect(nodes.member, nodes.rss_so_far(), nodes.rank, count)
    if not tree.limit:
        return
    ready = ~tree.unready(nodes, level)
    for levels, rss, rank in tree.last_terms(nodes, level):
        term, node = ready[levels - level].nonzero()
        member = nodes.member[:, node]
        member[levels[term], np.arange(len(node))] = True
        collect(member, rss[term, node], rank[term, node], count[node])


def _joined(parts: list[Summed], left_out: float) -> Summed:
    fields = zip(
        *((part.member, part.score, part.floor, part.count) for part in parts), strict=True
    )
    member, score, floor, count = map(np.concatenate, fields)
    left_out = log_sum(np.array([left_out, *(part.left_out for part in parts)]))
    return Summed(member, score, floor, count, left_out)
