"""Summing over the subsets of a search. For least squares, that need not wait for the search."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeAlias

from regpipe.criteria import CriterionName
from regpipe.forks import Fork
from regpipe.models import MinimisesSquares, Model, SharedQR
from regpipe.sample.blocks import SMALL
from regpipe.selection.candidates import Search, Selection
from regpipe.selection.comparison import factorise
from regpipe.selection.judges import squares_problem
from regpipe.selection.refitting import coded_alike
from regpipe.selection.search.branch import forward_order
from regpipe.selection.search.scaled import scale
from regpipe.selection.search.space import Problem
from regpipe.selection.search.summing import Summed, sum_subsets
from regpipe.study.model_keys import Subsets
from regpipe.table import Array

Ahead: TypeAlias = Mapping[Search, Fork[Summed | None]]

LEAST_AHEAD = 20  # Terms. A search of fewer is over before another process would help.


def sum_in_forward_order(
    search: Search, problem: Problem, guess: Callable[[Array, Array], Array]
) -> Summed:
    """Return subsets that stand for all of the search's, each scored by `guess`."""
    scaled = scale(problem)
    return sum_subsets(search.space, scaled, forward_order(search.space, scaled, guess), guess)


def exact_sum(search: Search, scope: Model, by: CriterionName, qr: SharedQR) -> Summed | None:
    """Return subsets that stand for all, with their true scores. None if those need fits."""
    if not (isinstance(scope.estimator, MinimisesSquares) and coded_alike(scope.design)):
        return None
    problem = squares_problem(scope, scope.estimator, qr, by)
    return sum_in_forward_order(search, problem, problem.score)


@contextmanager
def summed_ahead(selection: Selection, by: CriterionName, qr: SharedQR) -> Iterator[Ahead]:
    """Start the `exact_sum` of the first wide search on another core."""

    def total(search: Search, scope: Model) -> Summed | None:
        factorise(selection, qr)  # As the comparison does, for the same last digits.
        return exact_sum(search, scope, by, qr)

    wide = [
        (entrant, entrant.scope.model)
        for entrant in selection.entrants
        if isinstance(entrant, Search) and isinstance(entrant.spec, Subsets) and entrant.scope.model
        if len(entrant.space.margins) >= LEAST_AHEAD and entrant.scope.scale != "boxcox"
        if isinstance(entrant.scope.model.estimator, MinimisesSquares)
        if qr.sample.rows <= SMALL and not entrant.scope.formula.groupings
    ]
    with ExitStack() as stack:
        yield {
            search: stack.enter_context(Fork(partial(total, search, scope)))
            for search, scope in wide[:1]
        }
