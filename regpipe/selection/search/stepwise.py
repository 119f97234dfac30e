"""Stepwise search, as `MASS::stepAIC`."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Literal, TypeAlias

import numpy as np

from regpipe.errors import Unfittable
from regpipe.frozen import frozen
from regpipe.progress import track
from regpipe.selection.search.bounded_moves import BoundedMoves
from regpipe.selection.search.held_out_moves import HeldOutMoves
from regpipe.selection.search.moves import LeastSquaresMoves, Moves, ScorerMoves
from regpipe.selection.search.nested_moves import NestedMoves
from regpipe.selection.search.scaled import scale
from regpipe.selection.search.space import Problem, Scorer, Space, Subset, tied_with

Shortcut: TypeAlias = BoundedMoves | HeldOutMoves | NestedMoves  # Sooner than fitting every move.


@frozen
class Step:
    """A move, and the model that it leads to."""

    term: int | None  # None for the start.
    added: bool
    df: int  # The coefficients gained or lost; never negative.
    rank: int
    rss: float | None  # Known for least squares only.
    score: float  # inf for a model that is saturated, perfect or cannot be fitted.


@frozen
class Walk:
    terms: Subset
    steps: tuple[Step, ...]  # The start, then each move.
    neighbours: tuple[Step, ...]  # From the final model: R's `dropterm`, then `addterm`.
    work: float  # Roughly microseconds, but counted and not timed.


def stepwise(
    space: Space,
    judge: Problem | Scorer | Shortcut,
    start: Subset,
    direction: Literal["both", "backward", "forward"],
    neighbours: bool = True,
) -> Walk:
    """Add or drop the term that helps most, until none helps. Kept terms join the start."""
    around: LeastSquaresMoves | ScorerMoves | Shortcut
    if isinstance(judge, Shortcut):
        around = judge
    else:
        around = (
            LeastSquaresMoves(scale(judge)) if isinstance(judge, Problem) else ScorerMoves(judge)
        )
    degree = _degrees(space)
    model = sorted(start | space.keep)  # As R holds it: by degree, then in order of entry.
    here, steps, visited, work = frozenset(model), list[Step](), set[Subset](), 100.0

    with track("Stepwise search", None) as advance:
        while True:
            visited.add(here)
            drop = [] if direction == "forward" else sorted(space.deletions(here), key=model.index)
            add = [] if direction == "backward" else space.additions(here)
            moves, terms = around(model, drop, add), [None, *drop, *add]
            work += moves.work + 25
            if not steps:
                _check_start(moves, judge)
                steps += _steps(moves, here, terms, [0])
            choice = _choose(moves, len(drop))
            term = terms[choice]
            # Only a column on the very edge of aliasing could lead back to an earlier model.
            if term is None or here ^ {term} in visited:
                break
            steps += _steps(moves, here, terms, [choice])
            here ^= {term}
            model = sorted((t for t in [*model, term] if t in here), key=degree.__getitem__)
            advance(1)

    if not neighbours:
        return Walk(here, tuple(steps), (), work)
    drop, add = space.deletions(here), space.additions(here)
    in_full = around.exact if isinstance(around, BoundedMoves) else around
    moves, terms = in_full(model, drop, add), [None, *drop, *add]
    near = tuple(_steps(moves, here, terms, list(range(1, len(terms)))))
    return Walk(here, tuple(steps), near, work + moves.work + 2 * len(terms))


def _choose(moves: Moves, deletions: int) -> int:
    """Pick the entry that stepAIC would, where 0 means to stop."""
    usable, same_rank = np.isfinite(moves.score), moves.rank == moves.rank[0]
    idle = (usable & same_rank)[1 : 1 + deletions].nonzero()[0]
    if idle.size:  # A term that adds no coefficient goes first, the last such term before others.
        return 1 + int(idle[-1])
    score = np.where(usable & ~same_rank, moves.score, np.inf)
    best = score.argmin()
    if not score[best] < moves.score[0]:
        return 0
    # Moves to the same fit differ by rounding alone, so the first of them is taken.
    equal = (score <= tied_with(score[best])) & (score < moves.score[0])
    return int((equal & (moves.rank == moves.rank[best])).argmax())


def _steps(
    moves: Moves, model: Subset, terms: list[int | None], wanted: list[int]
) -> Iterator[Step]:
    for i in wanted:
        yield Step(
            term=terms[i],
            added=i > 0 and terms[i] not in model,
            df=int(abs(moves.rank[i] - moves.rank[0])),
            rank=int(moves.rank[i]),
            rss=None if moves.rss is None else float(moves.rss[i]),
            score=float(moves.score[i]),
        )


def _degrees(space: Space) -> list[int]:
    """Infer each term's order of interaction from its margins and its place in the scope."""
    depth: list[int] = []
    for margins in space.margins:
        depth.append(1 + max((depth[margin] for margin in margins), default=0))
    return list(accumulate(depth, max))


def _check_start(moves: Moves, judge: object) -> None:
    if np.isfinite(moves.score[0]):
        return
    rank = int(moves.rank[0])
    if not isinstance(judge, Problem):
        found = "cannot be fitted or scored"
    elif rank >= judge.n - 2:
        found = f"has {rank:,} coefficients for {judge.n:,} rows, which leaves too little to judge"
    else:
        found = "fits the response perfectly"
    raise Unfittable(
        f"the search cannot begin, because its starting model {found}. "
        "Give a smaller 'start', or use 'direction: forward' with few terms in 'keep'."
    )
