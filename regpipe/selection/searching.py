"""Running a study's search on some rows."""

from dataclasses import replace

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import InputError, Unfittable
from regpipe.frozen import frozen
from regpipe.models import MinimisesSquares, Model, SharedQR
from regpipe.models.response.boxcox import boxcox
from regpipe.selection.candidates import Candidate, Search, Splitting
from regpipe.selection.cross_validation import repeats, why_no_folds
from regpipe.selection.judges import stepwise_judge, subsets_judge
from regpipe.selection.search.held_out_moves import HeldOutMoves
from regpipe.selection.search.space import SCORER_WORK, Problem
from regpipe.selection.search.stepwise import Walk, stepwise
from regpipe.selection.search.subsets import BUDGET, Best, best_subsets
from regpipe.study.model_keys import Stepwise


@frozen(eq=False)
class Searched:
    """The record of a search. Each score is its criterion, negated where higher is better.

    Scores are on the original scale, except least squares' adjusted R², which is as fitted.
    """

    search: Search
    trace: Walk | Best
    scope: Model  # The largest model, with any Box-Cox power as the search held it.

    @property
    def gap(self) -> float:
        """How far the nearest rival is behind the winner, by the search's criterion.

        A stepwise winner's rivals are its neighbours. The gap is inf where there is no rival.
        """
        if isinstance(self.trace, Best):
            return self.trace.gap
        rivals = (step.score for step in self.trace.neighbours if step.df)
        return min(rivals, default=np.inf) - self.trace.steps[-1].score


def run_search(
    search: Search, qr: SharedQR, splitting: Splitting, thorough: bool
) -> tuple[list[Candidate], Searched | None]:
    """Return the search's candidates. `thorough` adds what only the report needs."""
    try:
        model = _scope(search, qr)
        if CRITERIA[search.by].loss and (why := why_no_folds(model, qr.sample, splitting)):
            raise Unfittable(f"{why} Search with `by: aic`.")
        if isinstance(search.spec, Stepwise):
            around = stepwise_judge(search, model, qr, splitting, thorough)
        else:
            judge = subsets_judge(search, model, qr, splitting, thorough)
    except Unfittable as error:
        obstacle = f"the search cannot start: {error}"
        return [replace(search.scope, model=None, obstacle=obstacle)], None
    trace: Walk | Best
    try:
        if isinstance(search.spec, Stepwise):
            trace = stepwise(search.space, around, search.start, search.spec.direction, thorough)
            winners, counted = [trace.terms], isinstance(around, Problem | HeldOutMoves)
        else:
            each = _cost(search, model, qr, splitting)
            trace = best_subsets(search.space, judge, search.spec.top, BUDGET, thorough, each)
            winners, counted = [found.terms for found in trace.models], isinstance(judge, Problem)
    except (InputError, Unfittable) as error:
        # A resample that is too small for the start must be passed over, not won by a rival.
        if thorough and isinstance(error, Unfittable):
            return [replace(search.scope, model=None, obstacle=str(error))], None
        raise InputError(f"{search.where}: in '{search.scope.name}', {error}") from None
    qr.work += trace.work if counted else 0  # Fits count their own work.
    stem = search.scope.stem
    candidates = [
        replace(search.candidate(terms), stem=f"{stem}-{place}" if place > 1 else stem)
        for place, terms in enumerate(winners or [search.space.keep], 1)
    ]
    return candidates, Searched(search, trace, model)


def without_runners_up(search: Search, ranking: CriterionName) -> Search:
    """Return a search for the best subset alone, which prunes more, if no other can rank first.

    Another can if it has a Box-Cox power of its own, or if an iterative fit of the best one fails.
    """
    scope = search.scope
    is_exact = scope.model and isinstance(scope.model.estimator, MinimisesSquares)
    is_same_order = search.by == ranking and CRITERIA[ranking].penalty and scope.scale != "boxcox"
    if isinstance(search.spec, Stepwise) or not (is_exact and is_same_order):
        return search
    return replace(search, spec=search.spec.model_copy(update={"top": 1}))


def _cost(search: Search, scope: Model, qr: SharedQR, splitting: Splitting) -> float:
    """Estimate the work of scoring one model by fitting it."""
    fits = splitting.spec.folds * repeats(splitting) if CRITERIA[search.by].loss else 1
    each = 230 + scope.estimator.cost(scope, qr.sample.rows)
    return max(SCORER_WORK, fits * each)


def _scope(search: Search, qr: SharedQR) -> Model:
    """Return the largest model, with any Box-Cox power held fixed for the search."""
    model = search.scope.model
    assert model is not None
    if search.scope.scale != "boxcox":
        return model
    guide = model
    if 2 * len(model.design.columns) > qr.sample.rows:  # Too wide to say much about λ.
        mains = {t for t, margins in enumerate(search.space.margins) if not margins}
        fits = 2 * len(mains) < qr.sample.rows
        guide = search.candidate(frozenset(mains) if fits else search.space.keep).model or model
    return replace(model, response=boxcox(guide, qr)[0].response, estimated=1)
