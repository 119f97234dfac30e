"""Running a study's search on some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import InputError, Unfittable
from regpipe.models import Fit, MinimisesSquares, Model, SharedQR, fit, fit_all
from regpipe.models.linear_algebra import solve
from regpipe.models.response.boxcox import boxcox
from regpipe.selection.approximation import term_columns
from regpipe.selection.candidates import Candidate, Search, Splitting
from regpipe.selection.cross_validation import repeats
from regpipe.selection.refitting import coded_alike
from regpipe.selection.scoring import Scores
from regpipe.selection.search.space import SCORER_WORK, Problem, Scorer, Subset
from regpipe.selection.search.stepwise import Walk, stepwise
from regpipe.selection.search.subsets import BUDGET, Best, best_subsets
from regpipe.study.model_keys import Stepwise
from regpipe.table import Array


@dataclass(frozen=True, eq=False)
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
    estimator = search.scope.estimator
    squares = estimator if isinstance(estimator, MinimisesSquares) else None
    try:
        model = _scope(search, qr)
        if not squares:  # Separation, say, leaves nowhere to start from.
            fit(search.candidate(search.start).model or model, qr)
    except Unfittable as error:
        return [
            replace(search.scope, model=None, obstacle=f"the search cannot start: {error}")
        ], None
    by_sums = CRITERIA[search.by].penalty or search.by == "adj_r2"
    quick = squares if by_sums and coded_alike(model.design) else None
    judge = (
        squares_problem(model, quick, qr, search.by)
        if quick
        else _scorer(search, model, qr, splitting)
    )
    trace: Walk | Best
    try:
        if isinstance(search.spec, Stepwise):
            trace = stepwise(search.space, judge, search.start, search.spec.direction)
            winners = [trace.terms]
        else:
            budget = BUDGET if quick else BUDGET * SCORER_WORK / _cost(search, model, qr, splitting)
            trace = best_subsets(search.space, judge, search.spec.top, budget, thorough)
            winners = [found.terms for found in trace.models]
    except (InputError, Unfittable) as error:
        # A resample that is too small for the start must be passed over, not won by a rival.
        if thorough and isinstance(error, Unfittable):
            return [replace(search.scope, model=None, obstacle=str(error))], None
        raise InputError(f"{search.where}: in '{search.scope.name}', {error}") from None
    qr.work += trace.work if quick else 0  # A scorer counts its own fits.
    stem = search.scope.stem
    candidates = [
        replace(search.candidate(terms), stem=f"{stem}-{place}" if place > 1 else stem)
        for place, terms in enumerate(winners or [search.space.keep], 1)
    ]
    return candidates, Searched(search, trace, model)


def _cost(search: Search, scope: Model, qr: SharedQR, splitting: Splitting) -> float:
    """Estimate the work of scoring one model by fitting it."""
    fits = splitting.spec.folds * repeats(splitting) if search.by == "cv" else 1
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


def squares_problem(
    model: Model, estimator: MinimisesSquares, qr: SharedQR, by: CriterionName
) -> Problem:
    matrix, n = qr.of(model.columns), qr.sample.n
    (base, columns), criterion = term_columns(model), CRITERIA[by]
    at_unit_rss = estimator.log_likelihood(1.0, qr) + model.response.log_jacobian(qr)
    variance = solve(matrix[:, [*base, -1]])[3] / max(n - len(base), 1)

    def judge(rss: Array, rank: Array) -> Array:
        with np.errstate(all="ignore"):
            if criterion.penalty:
                likelihood = at_unit_rss - n / 2 * np.log(rss)
                values = criterion.of(likelihood, rank + 1 + model.estimated, n)
            else:
                values = rss / np.maximum(n - rank, 0) / variance - 1
        return np.where(np.isnan(values), np.inf, values)

    return Problem(matrix, base, columns, n, judge)


def _scorer(search: Search, scope: Model, qr: SharedQR, splitting: Splitting) -> Scorer:
    def judge(subsets: Sequence[Subset]) -> tuple[Array, Array]:
        designs = [(search.candidate(terms).model or scope).design for terms in subsets]
        fits = enumerate(fit_all([replace(scope, design=design) for design in designs], qr))
        usable = {i: made for i, made in fits if isinstance(made, Fit) and not made.flaw}
        values = np.full(len(subsets), np.inf)
        ranks = np.array([len(design.columns) for design in designs], dtype=float)
        scores = Scores(list(usable.values()), qr, splitting).of(search.by)
        for (i, made), score in zip(usable.items(), scores, strict=True):
            values[i] = np.inf if isinstance(score, str) else CRITERIA[search.by].sign * score
            ranks[i] = made.rank
        return values, ranks

    return judge
