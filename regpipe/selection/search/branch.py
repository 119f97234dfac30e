"""Branch and bound for the best least-squares subsets.

A small tree is simply walked in full. For a large one, forward selection puts the terms that matter
first, where they prune most, and a local search finds good models to beat. One sweep then visits
every node whose bound could still match them. A second, narrow sweep looks for the best model of
each other size, and proves it where it can.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from regpipe.errors import InputError
from regpipe.selection.search.bounds import Bounds
from regpipe.selection.search.leaders import Leaders
from regpipe.selection.search.moves import LeastSquaresMoves
from regpipe.selection.search.nodes import Nodes
from regpipe.selection.search.scaled import Scaled
from regpipe.selection.search.space import TIED, Space, Subset
from regpipe.selection.search.tree import Tree
from regpipe.table import Array, Indices, Mask

# These four count numbers, of eight bytes each.
SMALL = 2_000_000  # A tree that takes no more than this to walk is not worth pruning.
NARROW = 1 << 15  # Per level of the narrow sweep.
BATCH = 1 << 19  # Per level of the full sweep.
MEMORY = 40_000_000  # Over all levels.

POLISHED = 5  # The local search tries the neighbours of this many leaders.


class Search:
    """Passes `leaders` every model that could be among the best, and reports work to `spend`."""

    def __init__(
        self, space: Space, problem: Scaled, leaders: Leaders, spend: Callable[[float], None]
    ) -> None:
        self.space, self.problem, self.leaders, self.spend = space, problem, leaders, spend

    def run(self, every_size: bool) -> Mask:
        """Search, and mark the numbers of terms whose best score is proved."""
        terms = [term for term in range(len(self.space.margins)) if term not in self.space.keep]
        widths = np.array([len(self.problem.columns[term]) for term in terms], dtype=float)
        numbers = (1 + widths[::-1].cumsum()[::-1]) ** 2  # In one node of each level.
        if numbers.sum() > MEMORY:
            raise InputError(
                f"{len(terms):,} terms with {widths.sum():,.0f} columns are too many for an exact "
                "search of subsets. Name fewer terms, or use 'stepwise' with 'direction: forward'."
            )
        small = len(terms) <= 16 and 2 ** np.arange(len(terms)) @ (numbers * (1 + widths)) < SMALL
        tree = Tree(self.space, self.problem, terms if small else self.forward(terms))
        self.spend(350 + widths.sum() ** 3 / 3000)
        proved = np.ones(len(self.leaders.by_size), dtype=bool)
        if small:
            self._sweep(tree, None, SMALL, None)
            return proved

        bounds = Bounds(tree, self.problem)
        self.spend(bounds.work)
        self._polish()
        batch = min(BATCH, MEMORY // (2 * len(terms) + 1))
        self._sweep(tree, partial(self._overall_gap, bounds), batch, None)

        def give_up(nodes: Nodes, level: int) -> None:
            gaps, sizes = self._size_gaps(bounds, nodes, level)
            proved[sizes[gaps < 0]] = False

        if every_size:
            self._sweep(tree, lambda *at: self._size_gaps(bounds, *at)[0].min(0), NARROW, give_up)
        # Whatever the search for the leaders pruned scores above them all.
        return (proved & every_size) | (self.leaders.by_size <= self.leaders.cut)

    def forward(self, terms: list[int]) -> list[int]:
        """Order the terms by forward selection, offering the models that it meets."""
        around, order = LeastSquaresMoves(self.problem), list[int]()
        unlimited, model = Space(self.space.margins, self.space.keep), self.space.keep
        while add := sorted(set(unlimited.additions(model)).difference(order)):
            moves = around(sorted(model), [], add)
            self.spend(moves.work + 40)
            score, rank = moves.score[1:], moves.rank[1:]
            if len(model) < self.space.limit:
                self._offer_moves(score, rank, model, add)
            assert moves.rss is not None
            merit = np.where(rank > moves.rank[0], self.problem.bound(moves.rss[1:], rank), np.inf)
            best = merit.argmin()
            if merit[best] == np.inf:
                break
            order.append(add[best])
            # A term that makes the fit perfect is decided early too, but would hide all the rest.
            if score[best] < np.inf:
                model |= {add[best]}
        return order + [term for term in terms if term not in order]

    def _sweep(
        self,
        tree: Tree,
        gap: Callable[[Nodes, int], Array] | None,
        numbers: int,
        abandon: Callable[[Nodes, int], None] | None,
    ) -> None:
        """Go down the tree a level at a time, dropping the nodes whose gap is positive.

        The best nodes that fit in `numbers` go on. The rest are abandoned, or else wait their turn.
        """
        waiting = [(tree.root, 0)]
        while waiting:
            nodes, level = waiting.pop()
            last = tree.room(nodes, level) <= 1
            if last.any():
                self._finish(tree, nodes.where(last), level)
                nodes = nodes.where(~last)
            if not len(nodes):
                continue
            nodes = tree.children(nodes, level)
            f, width, level = tree.undecided[level + 1], int(tree.widths[level]), level + 1
            self.spend(40 + width * (30 + f + len(nodes) * (f + width / 2 + 3) ** 2 / 700))
            if gap is None:
                waiting.append((nodes, level))
                continue

            gaps = gap(nodes, level)
            self.spend(150 + 5 * f + len(nodes) * (f + 15) ** 2 / 370)
            hopeful = ((gaps <= 0) & (nodes.rss_so_far() > self.problem.perfect)).nonzero()[0]
            fit = max(1, numbers // (f * f + f + len(tree.order) // 8 + 8))
            if len(hopeful) > fit:
                hopeful = hopeful[gaps[hopeful].argsort(kind="stable")]
                if abandon:
                    abandon(nodes.take(hopeful[fit:]), level)
                else:  # Halves, so that no batch is left too small to be worth its overhead.
                    fit = (len(hopeful) + 1) // 2
                    waiting.append((nodes.take(hopeful[fit:]), level))
            waiting.append((nodes.take(hopeful[:fit]), level))

    def _overall_gap(self, bounds: Bounds, nodes: Nodes, level: int) -> Array:
        """Return each node's lower bound less the score needed to be among the best."""
        bound = bounds.overall(nodes, level)
        # With i idle terms, a model ties with, and loses to, the 2^i - 1 that have fewer of them.
        bound[nodes.idle >= self.leaders.top.bit_length()] = np.inf
        return bound - min(self.leaders.cut, _highest(bound))

    def _size_gaps(self, bounds: Bounds, nodes: Nodes, level: int) -> tuple[Array, Indices]:
        """Return each node's lower bounds less the best score of each size, and those sizes."""
        bound = bounds.by_size(nodes, level)
        sizes = len(self.space.keep) + nodes.member.sum(0) + np.arange(len(bound))[:, None]
        best = np.minimum(self.leaders.by_size.take(sizes, mode="clip"), _highest(bound) + 1)
        self.spend(30 + bound.size / 50)
        return bound - best + TIED * np.abs(best), sizes

    def _finish(self, tree: Tree, nodes: Nodes, level: int) -> None:
        """Offer all the models below nodes that have room for one more term at most."""
        size = len(tree.keep) + nodes.member.sum(0)
        score = self.problem.score(nodes.rss_so_far(), nodes.rank)
        self._offer(score, nodes.rank, size, lambda i: tree.terms(nodes.member[:, i]))
        if not tree.limit:
            return
        unready = tree.unready(nodes, level)
        for levels, rss, rank in tree.last_terms(nodes, level):
            score = np.where(unready[levels - level], np.inf, self.problem.score(rss, rank))

            def terms(i: int, levels: Indices = levels) -> Subset:
                row, node = divmod(i, len(nodes))
                return tree.terms(nodes.member[:, node]) | {tree.order[levels[row]]}

            self._offer(score.ravel(), rank.ravel(), np.tile(size + 1, len(levels)), terms)
            width = int(tree.widths[levels[0]])
            self.spend(40 + width * (20 + score.size * width * len(nodes.factor) / 200))

    def _offer_moves(self, score: Array, rank: Array, model: Subset, terms: list[int]) -> None:
        size = len(model) + np.array([-1 if term in model else 1 for term in terms], dtype=np.intp)
        self._offer(score, rank, size, lambda i: model ^ {terms[i]})

    def _polish(self) -> None:
        """Offer the neighbours of the first few leaders, until those leaders stop changing."""
        around, done = LeastSquaresMoves(self.problem), set[Subset]()
        while fresh := [m.terms for m in self.leaders.models[:POLISHED] if m.terms not in done]:
            model = fresh[0]
            drop, add = self.space.deletions(model), self.space.additions(model)
            moves = around(sorted(model), drop, add)
            self.spend(moves.work + 40)
            self._offer_moves(moves.score[1:], moves.rank[1:], model, drop + add)
            done.add(model)

    def _offer(
        self, score: Array, rank: Array, size: Indices, terms: Callable[[int], Subset]
    ) -> None:
        self.spend(20 + len(score) / 40 + 4 * self.leaders.offer(score, rank, size, terms))


def forward_order(
    space: Space, problem: Scaled, guess: Callable[[Array, Array], Array]
) -> list[int]:
    """Order the terms that are not kept by forward selection, with `guess` as the criterion."""
    terms = [term for term in range(len(space.margins)) if term not in space.keep]
    guided = replace(problem, criterion=guess)
    return Search(space, guided, Leaders(1, space.limit), lambda _: None).forward(terms)


def _highest(bound: Array) -> float:
    """Return a finite ceiling to use while there is no score to beat."""
    return float(bound.max(where=bound < np.inf, initial=0))
