"""Random search problems, and an independent way to fit each of their models."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import pytest

from regpipe.selection.search.space import Problem, Space


def criteria(n):
    def aicc(rss, rank):
        spare = n - rank - 2
        return np.where(spare > 0, n * np.log(rss) + 2 * (rank + 1) * n / spare, np.inf)

    return {
        "aic": lambda rss, rank: n * np.log(rss) + 2 * rank,
        "bic": lambda rss, rank: n * np.log(rss) + np.log(n) * rank,
        "aicc": aicc,
        "adj_r2": lambda rss, rank: rss / (n - rank),
    }


@dataclass(eq=False)
class Case:
    """`blocks` are the terms' columns. The searches get them in wild units, and fits do not."""

    blocks: list
    y: np.ndarray
    space: Space | None = None
    by: str = "bic"
    intercept: bool = True

    def __post_init__(self):
        self.n = n = len(self.y)
        self.blocks = [np.reshape(block, (n, -1)) for block in self.blocks]
        self.space = self.space or Space((frozenset(),) * len(self.blocks), frozenset())
        self.base = np.ones((n, int(self.intercept)))
        x = np.hstack([self.base, *self.blocks])
        x *= 10.0 ** np.random.default_rng(0).integers(-9, 9, x.shape[1])
        ends = np.cumsum([block.shape[1] for block in [self.base, *self.blocks]])
        base, *columns = np.split(np.arange(x.shape[1]), ends[:-1])
        factor = np.linalg.qr(np.column_stack([x, self.y]), mode="r")
        self.problem = Problem(factor, base, tuple(columns), n, criteria(n)[self.by])
        self.fit = cache(self._fit)

    def _fit(self, model):
        """Return the score, rank and rss, from the rows and by singular values."""
        x = np.hstack([self.base, *(self.blocks[term] for term in sorted(model))])
        beta, _, rank, _ = np.linalg.lstsq(x, self.y, rcond=1e-11)
        rss = np.sum((self.y - x @ beta) ** 2)
        if rank >= self.n or rss < 1e-18:
            return np.inf, rank, rss
        with np.errstate(divide="ignore"):
            return float(self.problem.score(rss, np.float64(rank))), rank, rss

    def scorer(self, models):
        return np.array([self.fit(model)[:2] for model in models]).T

    def models(self):
        space = self.space
        free = sorted(set(range(len(self.blocks))) - space.keep)
        for size in range(space.limit - len(space.keep) + 1):
            for terms in combinations(free, size):
                model = space.keep.union(terms)
                if all(space.margins[term] <= model for term in model):
                    yield model


def random_case(seed, terms=9):
    """Mix numbers, factors with empty cells, copies, sums, constants and interactions."""
    rng = np.random.default_rng(seed)
    n, shared = int(rng.choice([9, 16, 40, 120])), rng.choice([0, 1, 5])
    common, blocks = rng.normal(size=(n, 1)), []
    for _ in range(rng.integers(4, terms + 1)):
        kind = rng.choice(
            ["number", "factor", "copy", "sum", "flat"], p=[0.5, 0.3, 0.07, 0.07, 0.06]
        )
        if kind == "factor":
            levels = rng.integers(2, 5)
            codes = rng.choice(levels, n, p=rng.dirichlet(np.ones(levels)))
            blocks.append(np.eye(levels)[codes, 1:])
        elif kind == "flat":
            blocks.append(np.full((n, 1), float(rng.integers(2))))
        elif kind == "number" or len(blocks) < 2:
            blocks.append(rng.normal(size=(n, 1)) + shared * common)
        else:
            blocks.append(blocks[-1][:, :1] + (kind == "sum") * blocks[-2][:, :1])
    margins = [frozenset()] * len(blocks)
    pairs = list(combinations(range(len(blocks)), 2))
    for i in sorted(rng.permutation(len(pairs))[: terms - len(blocks)]):
        a, b = pairs[i]
        blocks.append((blocks[a][:, :, None] * blocks[b][:, None]).reshape(n, -1))
        margins.append(frozenset({a, b}))
    effects = [block @ rng.normal(size=block.shape[1]) * (rng.random() < 0.4) for block in blocks]
    y = sum(effects) + rng.normal(size=n) * rng.choice([0, 0.1, 1, 3], p=[0.05, 0.15, 0.4, 0.4])
    kept = int(rng.integers(len(blocks)))
    keep = margins[kept] | {kept} if rng.random() < 0.3 else frozenset()
    max_terms = len(keep) + int(rng.integers(6)) if rng.random() < 0.3 else None
    by = str(rng.choice(list(criteria(n))))
    return Case(blocks, y, Space(tuple(margins), keep, max_terms), by, rng.random() < 0.85)


@pytest.fixture(name="Case")
def case_class():
    return Case


@pytest.fixture(name="random_case")
def random_case_maker():
    return random_case
