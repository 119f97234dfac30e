"""How a search scores the models that it meets, by the quickest way that its criterion allows."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import Unfittable
from regpipe.models import (
    AdditiveErrors,
    Expansion,
    Fit,
    FitsSubsets,
    JointFit,
    LinearPredictor,
    MinimisesSquares,
    Model,
    SharedQR,
    SubsetFits,
    fit,
    fit_all,
)
from regpipe.models.linear_algebra import solve
from regpipe.selection.approximation import guide, term_columns
from regpipe.selection.candidates import Search, Splitting
from regpipe.selection.held_out import HeldOut, has_simple_means
from regpipe.selection.refitting import coded_alike, refit
from regpipe.selection.scoring import Scores
from regpipe.selection.search.bounded_moves import BoundedMoves
from regpipe.selection.search.held_out_moves import HeldOutMoves
from regpipe.selection.search.nested_moves import NestedMoves
from regpipe.selection.search.space import Guided, Likelihoods, Problem, Scorer, Subset, members_of
from regpipe.selection.search.stepwise import Shortcut
from regpipe.table import Array, Mask


def stepwise_judge(
    search: Search, scope: Model, qr: SharedQR, splitting: Splitting, thorough: bool
) -> Problem | Scorer | Shortcut:
    """Raise `Unfittable` if there is nowhere to start from."""
    estimator, alike = scope.estimator, coded_alike(scope.design)
    if isinstance(estimator, MinimisesSquares):
        if alike and search.by == "cv" and has_simple_means(scope):
            folds = HeldOut(scope, qr, splitting, None)
            scorer = _held_out_scorer(search, folds, _scorer(search, scope, qr, splitting))
            return HeldOutMoves(folds.factors[0], folds.errors, term_columns(scope), scorer)
    elif alike and CRITERIA[search.by].penalty and isinstance(estimator, FitsSubsets):
        moves = BoundedMoves(_likelihoods(search, scope, qr), partial(estimator.expand, scope, qr))
        if moves.expansion(search.start | search.space.keep) is None:
            _start(search, scope, qr)
        return moves
    elif alike and CRITERIA[search.by].penalty and not thorough:
        if _is_bounded_by_nesting(_start(search, scope, qr)):
            return NestedMoves(_likelihoods(search, scope, qr))
        return _scorer(search, scope, qr, splitting)
    return _judge(search, scope, qr, splitting)


def subsets_judge(
    search: Search, scope: Model, qr: SharedQR, splitting: Splitting, thorough: bool
) -> Problem | Scorer | Guided:
    """Raise `Unfittable` if there is nowhere to start from."""
    estimator = scope.estimator
    iterates = isinstance(estimator, FitsSubsets) and not isinstance(estimator, MinimisesSquares)
    can_bound = CRITERIA[search.by].penalty and coded_alike(scope.design)
    if can_bound and not (thorough or isinstance(estimator, FitsSubsets)):
        iterates = _is_bounded_by_nesting(_start(search, scope, qr))
    if iterates and can_bound:
        approximation = guide(scope, lambda: _sound(_start(search, scope, qr)), qr, search.by)
        return Guided(_likelihoods(search, scope, qr), *approximation)
    return _judge(search, scope, qr, splitting)


def _is_bounded_by_nesting(start: Fit) -> bool:
    """Tell whether a resample, which needs only winners, may skip what a larger model rules out."""
    return isinstance(start, JointFit) and not start.flaw


def _judge(search: Search, scope: Model, qr: SharedQR, splitting: Splitting) -> Problem | Scorer:
    estimator = scope.estimator
    by_sums = CRITERIA[search.by].penalty or search.by in ("adj_r2", "cp")
    alike, like = coded_alike(scope.design), None
    if not isinstance(estimator, MinimisesSquares):
        start = _start(search, scope, qr)
        if isinstance(start, LinearPredictor) and not isinstance(start, AdditiveErrors):
            like = start
    elif by_sums and alike:
        return squares_problem(scope, estimator, qr, search.by)
    scorer = _scorer(search, scope, qr, splitting)
    if (
        search.by == "cv"
        and alike
        and isinstance(estimator, FitsSubsets)
        and has_simple_means(scope)
    ):
        return _held_out_scorer(search, HeldOut(scope, qr, splitting, like), scorer)
    return scorer


def _start(search: Search, scope: Model, qr: SharedQR) -> Fit:
    return fit(search.model(search.start, scope), qr)


def _sound(start: Fit) -> Fit:
    if start.flaw:
        raise Unfittable(start.flaw)
    return start


def _likelihoods(search: Search, scope: Model, qr: SharedQR) -> Likelihoods:
    def fit_each(member: Mask, near: Expansion | None) -> tuple[Array, Array]:
        fits = refit(search, scope, qr, member, near, errors=False).fits
        return fits.log_likelihood, fits.k

    def criterion(likelihood: Array, k: Array) -> Array:
        values = CRITERIA[search.by].of(likelihood, k, qr.sample.n)
        return np.where(np.isnan(values), np.inf, values)

    def charge(work: float) -> None:
        qr.work += work

    cost = scope.estimator.cost(scope, qr.sample.rows)
    return Likelihoods(fit_each, criterion, *term_columns(scope), cost, charge)


def _held_out_scorer(search: Search, folds: HeldOut, one_by_one: Scorer) -> Scorer:
    """Score by `cv`, with one batch of fits for each fold."""
    scope, terms = folds.scope, len(search.space.margins)
    largest: dict[int, Expansion | None] = {}  # Each fold's fit of the scope starts all its others.

    def fit_in(fold: int, qr: SharedQR, member: Mask) -> SubsetFits:
        if fold not in largest:
            assert isinstance(scope.estimator, FitsSubsets)
            every = np.ones(len(scope.design.columns), dtype=bool)
            largest[fold] = scope.estimator.expand(scope, qr, every, None)
        return refit(search, scope, qr, member, largest[fold], errors=False).fits

    def judge(subsets: Sequence[Subset]) -> tuple[Array, Array]:
        member = members_of(subsets, terms)
        rows = chain([folds.qr], folds.training())
        whole, *parts = (fit_in(fold, qr, member) for fold, qr in enumerate(rows))
        if any(fits.estimates.shape[1] != len(scope.design.columns) for fits in (whole, *parts)):
            return one_by_one(subsets)
        errors = folds.errors(np.nan_to_num([fits.estimates for fits in parts]))
        usable = np.isfinite([errors, *(fits.k for fits in (whole, *parts))]).all(0)
        return np.where(usable, errors, np.inf), np.isfinite(whole.estimates).sum(1).astype(float)

    return judge


def squares_problem(
    model: Model, estimator: MinimisesSquares, qr: SharedQR, by: CriterionName
) -> Problem:
    matrix, n = estimator.reduced(model, qr).of(model.columns), qr.sample.n
    absorbed = estimator.absorbed_df(model, qr)
    (base, columns), criterion = term_columns(model), CRITERIA[by]
    at_unit_rss = estimator.log_likelihood(1.0, qr) + model.response.log_jacobian(qr)
    variance = solve(matrix[:, [*base, -1]])[3] / max(n - absorbed - len(base), 1)

    def judge(rss: Array, rank: Array) -> Array:
        with np.errstate(all="ignore"):
            if criterion.penalty:
                likelihood = at_unit_rss - n / 2 * np.log(rss)
                values = criterion.of(likelihood, rank + absorbed + 1 + model.estimated, n)
            elif by == "cp":
                values = rss / model.cp_variance - n + 2 * (rank + absorbed)
            else:
                values = rss / np.maximum(n - absorbed - rank, 0) / variance - 1
        return np.where(np.isnan(values), np.inf, values)

    return Problem(matrix, base, columns, n - absorbed, judge)


def _scorer(search: Search, scope: Model, qr: SharedQR, splitting: Splitting) -> Scorer:
    def judge(subsets: Sequence[Subset]) -> tuple[Array, Array]:
        models = [search.model(terms, scope) for terms in subsets]
        fits = enumerate(fit_all(models, qr))
        usable = {i: made for i, made in fits if isinstance(made, Fit) and not made.flaw}
        values = np.full(len(subsets), np.inf)
        ranks = np.array([len(model.design.columns) for model in models], dtype=float)
        scores = Scores(list(usable.values()), qr, splitting).of(search.by)
        for (i, made), score in zip(usable.items(), scores, strict=True):
            values[i] = np.inf if isinstance(score, str) else CRITERIA[search.by].sign * score
            ranks[i] = made.rank
        return values, ranks

    return judge
