"""The exact best models of a space."""

from collections.abc import Callable

import numpy as np

from regpipe.errors import InputError
from regpipe.frozen import frozen
from regpipe.progress import track
from regpipe.selection.search import likelihood_branch
from regpipe.selection.search.branch import Search
from regpipe.selection.search.leaders import Found, Leaders
from regpipe.selection.search.scaled import scale
from regpipe.selection.search.space import SCORER_WORK, Guided, Problem, Scorer, Space, Subset

__all__ = ["BUDGET", "Best", "Found", "Size", "best_subsets"]

BUDGET = 60e6  # Units of work: about a minute, or 60,000 models for a `Scorer`.
SCORED_AT_ONCE = 64
ALTERNATIVES = "Use 'stepwise', or narrow the search with 'max_terms', 'keep' or fewer terms."


@frozen
class Size:
    """The best score found among the models with one number of terms."""

    terms: int  # Counts the kept terms too.
    score: float
    exact: bool  # Whether the search proved that no model of this size does better.


@frozen
class Best:
    models: tuple[Found, ...]  # Best first. Fewer than asked for if no more can be fitted.
    by_size: tuple[Size, ...]
    gap: float  # From the best score to the next, if `top` or `every_size` asked for it, else inf.
    work: float  # Roughly microseconds, but counted and not timed.


def best_subsets(
    space: Space,
    judge: Problem | Scorer | Guided,
    top: int,
    budget: float = BUDGET,
    every_size: bool = True,
    each: float = SCORER_WORK,
) -> Best:
    """Find exactly the `top` best models, or raise `InputError` once the work passes `budget`.

    `every_size` spends a little more on the sizes that no leading model has. It is for the plot of
    `by_size`, and does not change `models`. `each` is the work of a `Scorer` on one model.
    """
    if len(space.keep) > space.limit:
        raise InputError(
            f"'max_terms' is {space.max_terms}, but every model must have {len(space.keep)}: the "
            "terms of any 'focus' or 'keep', with their margins. Raise 'max_terms'."
        )
    leaders, work = Leaders(max(top, 2) if every_size else top, space.limit), 0.0
    with track("Best subsets", None) as advance:

        def spend(amount: float) -> None:
            nonlocal work
            work += amount
            advance(amount)
            if work > budget:
                raise InputError(
                    f"the exact best subsets of {len(space.margins):,} terms were not settled "
                    f"within the search's budget, about {budget / 1e6:.2g} seconds of work. "
                    + ALTERNATIVES
                )

        if isinstance(judge, Problem):
            proved = Search(space, scale(judge), leaders, spend).run(every_size)
        elif isinstance(judge, Guided) and not _all_models(space, _few(space, judge, every_size)):
            likelihood_branch.search(space, judge, leaders, spend, every_size)
            proved = leaders.by_size <= leaders.cut
        else:
            if not (models := _all_models(space, most := int(budget / each))):
                raise InputError(
                    f"this search must fit every subset in turn, and its {len(space.margins):,} "
                    f"terms give more than the limit of {most:,}. {ALTERNATIVES}"
                )
            scorer = judge.likelihoods.scores if isinstance(judge, Guided) else judge
            _score_all(models, scorer, leaders, lambda count: spend(each * count))
            proved = np.ones(space.limit + 1, dtype=bool)
    by_size = tuple(
        Size(terms, score, bool(proved[terms]))
        for terms, score in enumerate(leaders.by_size.tolist())
        if score < np.inf
    )
    best = leaders.models
    gap = max(best[1].score - best[0].score, 0.0) if best[1:] else np.inf
    return Best(tuple(best[:top]), by_size, gap, float(work))


def _few(space: Space, guided: Guided, every_size: bool) -> int:
    """Return the number of models up to which it is best to fit them all."""
    if space.limit < len(space.margins) and not guided.has_floors:
        return min(5_000, int(BUDGET / 10 / guided.likelihoods.cost))  # Bounds need large models.
    return 256 if every_size else 16


def _all_models(space: Space, most: int) -> list[Subset]:
    """List the models, or none if there are more than `most`."""
    models, limit = [space.keep], space.limit
    for term, needs in enumerate(space.margins):
        if term not in space.keep:
            models += [model | {term} for model in models if len(model) < limit and needs <= model]
        if len(models) > most:
            return []
    return models


def _score_all(
    models: list[Subset], scorer: Scorer, leaders: Leaders, spend: Callable[[float], None]
) -> None:
    for first in range(0, len(models), SCORED_AT_ONCE):
        batch = models[first : first + SCORED_AT_ONCE]
        leaders.offer(*scorer(batch), np.array([len(m) for m in batch]), batch.__getitem__)
        spend(len(batch))
