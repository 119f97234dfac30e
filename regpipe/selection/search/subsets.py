"""The exact best models of a space."""

from dataclasses import dataclass

import numpy as np

from regpipe.errors import InputError
from regpipe.selection.search.plain import judged
from regpipe.selection.search.space import Problem, Scorer, Space, Subset

BUDGET = 60e6  # Units of work: about a minute.


@dataclass(frozen=True, slots=True)
class Found:
    terms: Subset
    score: float
    rank: int


@dataclass(frozen=True, slots=True)
class Size:
    """The best score found among the models with one number of terms."""

    terms: int  # Counts the kept terms too.
    score: float
    exact: bool  # Whether the search proved that no model of this size does better.


@dataclass(frozen=True, slots=True)
class Best:
    models: tuple[Found, ...]  # Best first. Fewer than asked for if no more can be fitted.
    by_size: tuple[Size, ...]
    work: float  # Roughly microseconds, but counted and not timed.


def best_subsets(space: Space, judge: Problem | Scorer, top: int, budget: float = BUDGET) -> Best:
    """Find the `top` best models."""
    models = [space.keep]
    for term, needs in enumerate(space.margins):
        if term not in space.keep:
            models += [m | {term} for m in models if needs <= m and len(m) < space.limit]
        if 100 * len(models) > budget:
            raise InputError("too many subsets. Use 'stepwise', 'max_terms' or 'keep'.")
    score, rank, _ = judged(judge, models)
    found = [
        Found(m, float(s), int(k))
        for m, s, k in zip(models, score, rank, strict=True)
        if np.isfinite(s)
    ]
    found.sort(key=lambda f: (f.score, f.rank, sorted(f.terms)))
    sizes = {len(f.terms): f.score for f in reversed(found)}
    by_size = tuple(Size(size, sizes[size], True) for size in sorted(sizes))
    return Best(tuple(found[:top]), by_size, 100.0 * len(models))
