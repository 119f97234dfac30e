"""The models that the data cannot tell from the best.

Each rival gets Vuong's paired test against the best, on scores of rows that are left out of the fit
by formula. One nested in the best also gets a noncentral F test, which has more power there.
Where there is no such formula, or the ranking is by another loss than squared error, the test is on
the ranking's own held-out losses. Nothing depends on a budget.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.special import ncfdtri

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.forks import shared
from regpipe.formula.groups import ranks
from regpipe.frozen import frozen
from regpipe.models import Fit, GroupEffects, SharedQR, WeightedQR, fit_all, smeared
from regpipe.models.covariance import Clusters
from regpipe.models.linear_algebra import leverage
from regpipe.models.losses import total_losses
from regpipe.models.prediction_error import has_loocv
from regpipe.sample.blocks import CELLS, Block, Sample
from regpipe.selection import cross_validation as cv
from regpipe.selection.candidates import Candidate, Search, Splitting
from regpipe.selection.comparison import Comparison
from regpipe.selection.log_score import log_scores, margin, spread_of
from regpipe.selection.ranking import RankedModel
from regpipe.table import Array, Indices, Mask

LEVEL = 0.975  # Two-sided at 5%, since either model could have come first.
MOST_ROWS = 20_000  # So many independent rows are enough to estimate a standard error.
ENOUGH_CLUSTERS = 10_000
MANY_RIVALS = 100  # Fewer take less time than sharing them among processes would save.
STEPS = 3  # Towards the fit without a group. Each gains a factor of the group's leverage.
MANY_GROUPS = 20  # For each coefficient. That leverage is then so small that one step will do.


@frozen
class ConfidenceSet:
    names: tuple[str, ...]  # The best candidate, and those that are not ruled out.
    neighbour: str | None  # A model one step from a search's winner that is not ruled out either.


def confidence_set(comparison: Comparison, qr: SharedQR, found: Clusters | None) -> ConfidenceSet:
    """Test each rival against the best. `found` is a dependence that the study did not declare."""
    ranked = [s for s in comparison.standings if s.rank]
    distinct = {s.name: s.fit for s in ranked if s.fit and not s.same_as}
    if len(distinct) < 2 and not (ranked and comparison.searches):
        return ConfidenceSet(tuple(s.name for s in ranked), None)
    if comparison.completions:
        return _in_any_completion(comparison, found)
    selection, (best, *rivals) = comparison.repeatable, distinct
    by_likelihood = bool(CRITERIA[selection.criteria[0]].penalty)
    cluster = _clusters(qr.sample, selection.splitting, found)
    test = PairedTest(distinct[best], qr.sample, cluster, by_likelihood)
    first, by_name = selection.criteria[0], {s.name: s for s in ranked}

    def is_ruled_out(name: str) -> bool:
        if first not in ranked[0].held_out or (first == "cv" and test.can_judge(distinct[name])):
            return test.rules_out(distinct[name])
        if not _loses_on_held_out_rows(by_name[best], by_name[name], first):
            return False
        if not selection.splitting.time:
            return True
        # One stretch of a series can favour a model throughout by luck, so the rest must agree.
        if test.can_judge(distinct[name]):
            return test.rules_out(distinct[name])
        return not selection.ranks_on_test_rows

    pays = cluster is None and len(rivals) >= MANY_RIVALS
    verdicts = zip(rivals, shared(is_ruled_out, rivals, lambda _: None, pays), strict=True)
    kept = {best, *(name for name, is_out in verdicts if not is_out)}
    near = (
        candidate.text
        for standing in ranked
        if (standing.same_as or standing.name) == best
        for searched in comparison.searches
        if searched.search.scope.name == standing.name
        for candidate, fit in _neighbours(searched.search, standing, qr)
        if not test.rules_out(fit)
    )
    names = tuple(s.name for s in ranked if (s.same_as or s.name) in kept)
    return ConfidenceSet(names, next(near, None))


def _in_any_completion(comparison: Comparison, found: Clusters | None) -> ConfidenceSet:
    """One completed data set overstates the evidence, so a rival must be ruled out in them all."""
    ranked = [s.name for s in comparison.standings if s.rank]
    kept, neighbour = set[str](), None
    for number, (qr, _) in enumerate(comparison.completions):
        own = confidence_set(comparison.on_completion(number), qr, found)
        kept, neighbour = kept.union(own.names), neighbour or own.neighbour
        if len(kept) == len(ranked) and (neighbour or not comparison.searches):
            break
    return ConfidenceSet(tuple(name for name in ranked if name in kept), neighbour)


def _loses_on_held_out_rows(best: RankedModel, rival: RankedModel, by: CriterionName) -> bool:
    """Make the paired test on the ranking's own losses, with the floor of `rules_out`."""
    assert best.fit is not None
    assert rival.fit is not None
    own, other = best.held_out[by].parts, rival.held_out[by].parts
    df = max(
        len({*best.fit.model.columns} ^ {*rival.fit.model.columns}),
        abs(best.fit.k - rival.fit.k),
        1,
    )
    floor = df * (2 * own.sum() / best.fit.n) ** 2 / 2
    return bool(np.sum(other - own) > margin(other - own, LEVEL, floor))


def _clusters(sample: Sample, splitting: Splitting, found: Clusters | None) -> Indices | None:
    """Number each row's cluster, or return None if the rows are independent."""
    if splitting.group or splitting.time:
        return cv.clusters(sample, splitting)
    if found is None:
        return None
    key = found.expression
    unit = sample.codes(key) if key else sample.positions()
    return cv.periods(unit) if found.runs else unit


def _enough_clusters(cluster: Indices) -> Mask:
    """Mark the rows of evenly spread clusters, or of all if a few large ones could be missed."""
    sizes = np.bincount(cluster)
    stride = len(sizes) // ENOUGH_CLUSTERS if sizes.max() <= 10 * sizes.mean() else 1
    kept: Mask = cluster % max(stride, 1) == 0
    return kept


def _neighbours(
    search: Search, winner: RankedModel, qr: SharedQR
) -> Iterator[tuple[Candidate, Fit]]:
    """Fit, as they are asked for, the models with one term added, dropped or exchanged."""
    assert winner.fit is not None
    space, own = search.space, winner.candidate.formula.terms
    here = frozenset(t for t, term in enumerate(search.scope.formula.terms) if term in own)
    smaller = [here - {term} for term in space.deletions(here)]
    larger = (terms | {term} for terms in [here, *smaller] for term in space.additions(terms))
    for terms in chain(larger, smaller):
        candidate = search.candidate(terms)
        if terms == here or candidate.model is None:
            continue
        model = replace(winner.fit.model, design=candidate.model.design)
        [fit] = fit_all([model], qr)
        # A term that is aliased adds nothing, and makes no other model.
        idle = isinstance(fit, Fit) and fit.rank == winner.fit.rank and len(terms) != len(here)
        if isinstance(fit, Fit) and not fit.flaw and not idle:
            yield replace(candidate, model=model), fit


@frozen
class Losses:
    fitted: float  # In total, on the rows fitted.
    optimism: float  # What leaving the rows out adds to that total.
    left_out: Array  # For each independent cluster of rows, scaled to give the total's variance.


class PairedTest:
    """Compares fits with the best: by log score, or else by squared error in original units."""

    def __init__(
        self, best: Fit, sample: Sample, cluster: Indices | None, by_likelihood: bool
    ) -> None:
        self.best, self.sample, self.by_likelihood = best, sample, by_likelihood
        self.grouped = cluster is not None
        if cluster is None:
            self.rows = sample.thinned(MOST_ROWS)
            self.cluster = np.arange(self.rows.rows)
        else:
            kept = _enough_clusters(cluster)
            self.rows, self.cluster = sample.where(kept), ranks(cluster[kept])
        self.own = self._losses(best)

    def can_judge(self, rival: Fit) -> bool:
        """Tell whether rows can be left out of both fits by formula."""
        return all(has_loocv(fit) for fit in (self.best, rival))

    def rules_out(self, rival: Fit) -> bool:
        """Tell whether the rival's loss exceeds the best's by more than its margin of error."""
        own, other = self.own, self._losses(rival)
        # Only a likelihood is charged for absorbed levels.
        if not (
            own and other and (self.by_likelihood or rival.absorbed_df == self.best.absorbed_df)
        ):
            return False
        optimism = other.optimism - own.optimism
        # Where nested fits nearly coincide, the rows understate the variance of the difference.
        # It is then that of half a chi-squared on the columns not shared, times any dispersion.
        df = max(len({*self.best.model.design.columns} ^ {*rival.model.design.columns}), 1)
        unit = 1.0 if self.by_likelihood else 2 * own.fitted / self.sample.rows
        floor = max(df * unit**2, optimism**2 / df) / 2
        with np.errstate(invalid="ignore"):
            gap, paired = other.fitted - own.fitted, other.left_out - own.left_out
        if gap + optimism > margin(paired, LEVEL, floor):
            return True
        if not self._is_nested(rival):
            return False
        if self.best.model.design.random:  # Its variances cost as coefficients do.
            df = round(self.best.k - rival.k)
            return _exceeds_cost(gap + df - (self.best.rank - rival.rank), df, paired, df)
        return _exceeds_cost(gap, -optimism, paired, df)

    def _is_nested(self, rival: Fit) -> bool:
        """Tell whether the rival is the best less some terms, under the loss that fitted it."""
        small, large = rival.model, self.best.model
        return (
            {*small.columns} <= {*large.columns}
            and small.family == large.family
            and (small.estimator == large.estimator or bool(large.design.random))
            and [p.columns for p in small.design.linear_parts[1:]]
            == [p.columns for p in large.design.linear_parts[1:]]
            and small.design.absorbed == large.design.absorbed
            and large.design.has_random_terms_of(small.design)
            and rival.k < self.best.k
            and (self.by_likelihood or large.response.shape == "linear")
        )

    def _losses(self, given: Fit) -> Losses | None:
        fit = given if self.by_likelihood else smeared([given], self.sample)[0]
        if not isinstance(fit, WeightedQR) or fit.model.estimator.quantile:
            return None
        if isinstance(fit, GroupEffects):
            return self._marginal(fit) if self.by_likelihood else None
        shifts = _group_shifts(fit, self.rows, self.cluster) if self.grouped else None
        count = int(self.cluster.max()) + 1

        def losses(block: Block) -> Array:
            matrix = block.matrix(fit.columns)
            eta, basis = fit.eta(block, matrix), fit.orthonormal(fit.within(block, matrix))
            if shifts is None:
                weights, residuals = fit.working(eta, block)
                hat = leverage(basis, weights)
                shift = np.nan_to_num(hat / np.maximum(1 - hat, 0.01) * residuals)
            else:
                shift = _along(basis, shifts, self.cluster, block)
            both, own = (
                (self._loss(fit, at, block) for at in (eta, eta - shift)),
                block.own(self.cluster),
            )
            return np.array([np.bincount(own, each, count) for each in both])

        with np.errstate(all="ignore"):
            if self.rows.rows * fit.rank <= CELLS:  # Then the rivals share their columns.
                inside, outside = losses(self.rows.whole)
            else:
                inside, outside = self.rows.total(losses, 2 * fit.rank)
            scale = self.sample.rows / self.rows.rows
            optimism = scale * float(np.sum(outside - inside))
        if self.by_likelihood and fit.likelihood:  # A variance or a power costs one, as in AIC.
            fitted = fit.k - fit.rank - fit.likelihood.value
        elif self.by_likelihood:
            fitted = scale * float(inside.sum())
        else:
            fitted = float(total_losses([fit], self.sample)[0])
        return Losses(fitted, optimism, np.sqrt(scale) * outside)

    def _marginal(self, fit: GroupEffects) -> Losses:
        """Share out the likelihood among the clusters, and take AIC's word for the optimism."""

        def losses(block: Block) -> Array:
            return self._loss(fit, fit.eta(block), block) + fit.penalties(block)

        sums = np.bincount(self.cluster, np.concatenate(list(self.rows.map(losses, fit.rank))))
        scale = np.sqrt(self.sample.rows / self.rows.rows)
        assert fit.likelihood is not None
        return Losses(fit.k - fit.rank - fit.likelihood.value, fit.rank, scale * sums)

    def _loss(self, fit: WeightedQR, eta: Array, block: Block) -> Array:
        if self.by_likelihood:
            return -log_scores(fit, eta, block, spread_of(fit))
        y = block.values(fit.model.response.target.expression)
        return np.asarray(block.weights * np.square(y - fit.mean(eta, block)))


def _exceeds_cost(gain: float, cost: float, paired: Array, df: int) -> bool:
    """Test whether `df` further columns gain more in fit than it costs to estimate them.

    The two are level where the noncentrality equals `df`. The dispersion is the larger of what
    the clusters' variance and the cost imply.
    """
    if not (gain > max(cost, 0) and len(paired) > 1 and np.isfinite(paired).all()):
        return False
    dispersion = max(len(paired) * np.var(paired, ddof=1) / (2 * gain), cost / df)
    return bool(2 * gain > dispersion * df * ncfdtri(df, len(paired) - 1, df, LEVEL))


def _group_shifts(fit: WeightedQR, sample: Sample, cluster: Indices) -> Array:
    """Return how far each group moves the estimates, in the orthonormal basis.

    The shift d solves d = Q'W(r + Q d) over the group's rows, which is iterated from zero.
    """
    shifts = np.zeros((int(cluster.max()) + 1, fit.rank))

    def pulls(block: Block) -> Array:
        matrix = block.matrix(fit.columns)
        basis = fit.orthonormal(fit.within(block, matrix))
        weights, residuals = fit.working(fit.eta(block, matrix), block)
        pull = np.nan_to_num(weights * (residuals + _along(basis, shifts, cluster, block)))
        own, columns = block.own(cluster), basis.T * pull
        return np.reshape([np.bincount(own, c, len(shifts)) for c in columns], shifts.shape[::-1])

    for _ in range(STEPS if len(shifts) < MANY_GROUPS * fit.rank else 1):
        shifts = sample.total(pulls, 3 * fit.rank).T
    return shifts


def _along(basis: Array, shifts: Array, cluster: Indices, block: Block) -> Array:
    """Return how far each row's own group moves its linear predictor."""
    own = shifts[block.own(cluster)]
    return np.asarray(np.einsum("ij,ij->i", basis, own))
