"""Stepwise search, as `MASS::stepAIC`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from regpipe.errors import InputError
from regpipe.selection.search.plain import judged
from regpipe.selection.search.space import Problem, Scorer, Space, Subset


@dataclass(frozen=True, slots=True)
class Step:
    """A move, and the model that it leads to."""

    term: int | None  # None for the start.
    added: bool
    df: int  # The coefficients gained or lost; never negative.
    rank: int
    rss: float | None  # Known for least squares only.
    score: float  # inf for a model that is saturated, perfect or cannot be fitted.


@dataclass(frozen=True, slots=True)
class Walk:
    terms: Subset
    steps: tuple[Step, ...]  # The start, then each move.
    neighbours: tuple[Step, ...]  # From the final model: R's `dropterm`, then `addterm`.
    work: float  # Roughly microseconds, but counted and not timed.


def stepwise(
    space: Space,
    judge: Problem | Scorer,
    start: Subset,
    direction: Literal["both", "backward", "forward"],
) -> Walk:
    """Add or drop the term that helps most, until none helps."""
    model, steps, work = start, list[Step](), 0.0
    while True:
        terms = [None, *space.deletions(model), *space.additions(model)]
        score, rank, rss = judged(judge, [model if t is None else model ^ {t} for t in terms])
        work += 100 * len(terms)
        here, *moves = (
            Step(t, t is not None and t not in model, int(abs(k - rank[0])), int(k),
                 None if np.isnan(r) else float(r), float(s))
            for t, s, k, r in zip(terms, score, rank, rss, strict=True)
        )  # fmt: skip
        if not np.isfinite(here.score):
            raise InputError("the starting model fits perfectly. Use 'direction: forward'.")
        steps = steps or [here]
        legal = [m for m in moves if direction != ("backward" if m.added else "forward")]
        idle = [m for m in legal if not m.added and not m.df]
        best = idle[-1] if idle else min([here, *(m for m in legal if m.df)], key=lambda m: m.score)
        if best.term is None:
            return Walk(model, tuple(steps), tuple(moves), work)
        steps.append(best)
        model ^= {best.term}
