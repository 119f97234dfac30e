"""The Akaike weights of all the subsets of a search, and not only of the few that it shows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.formula import Term
from regpipe.frozen import frozen
from regpipe.models import (
    AdditiveErrors,
    Fit,
    JointFit,
    LinearPredictor,
    SharedQR,
    WeightedQR,
    smeared,
)
from regpipe.selection.approximation import guide
from regpipe.selection.candidates import Candidate, Search
from regpipe.selection.ranking import RankedModel
from regpipe.selection.refitting import Refitted, refit
from regpipe.selection.search.space import subsets_of
from regpipe.selection.search.subsets import Best
from regpipe.selection.search.summing import (
    Summed,
    log_sum,
    shares,
    systematic_sample,
)
from regpipe.selection.searching import Searched
from regpipe.selection.subset_sums import Ahead, exact_sum, sum_in_forward_order
from regpipe.table import Array, Mask

# Where a fit takes passes over the rows: how many subsets are fitted, and the work that decides it.
ALWAYS_FITTED, MOST_FITTED, FITTING_WORK = 256, 8_192, 6e6
LIGHT_FITTED = 5e-5  # Subsets with less than this share of a term's weight are sampled.
# By least squares. Where the sum was sampled anyway, wide models get fewer.
FEWEST_SOLVED, MOST_SOLVED, SOLVED_CELLS = 1_024, 1 << 15, 1 << 21
LIGHT_SOLVED = 1e-7
MOST_MIXED = 2_048  # Fits that predict each new row, where estimates cannot be averaged instead.


@frozen(eq=False)
class SubsetWeights:
    """The subsets of one search, less those that are candidates or belong to an earlier search."""

    searched: Searched
    leader: WeightedQR  # The fit of the search's best candidate.
    shown: Array  # The values of the criterion for the subsets that are candidates.
    summed: Summed
    qr: SharedQR
    known: Refitted | None  # The fits of `summed`, where its scores took them.
    weight: float = np.nan  # Their share of the study's weight.

    def within(self, distance: float) -> int:
        """Count the subsets, shown or not, whose criterion is at most this far from the best.

        It is an estimate if `left_out` is more than the weight of one such subset.
        """
        score = np.append(self.shown, self.summed.score)
        count = np.append(np.ones(len(self.shown)), self.summed.count)
        return round(float(count[score <= score.min() + distance].sum()))

    @property
    def subsets(self) -> int:
        """How many subsets were summed one by one."""
        return len(self.shown) + len(self.summed.score)

    @property
    def left_out(self) -> float:
        """Bound the share of the search's weight that lies in all the other subsets."""
        seen = log_sum(-np.append(self.shown, self.summed.score) / 2)
        return float(np.exp(-np.logaddexp(0, seen - self.summed.left_out)))

    @property
    def left_out_estimate(self) -> float:
        """Estimate the share that `left_out` bounds."""
        seen = log_sum(-np.append(self.shown, self.summed.score) / 2)
        total = log_sum(np.append(-self.shown / 2, self.summed.log_weights))
        return min(float(-np.expm1(seen - total)), self.left_out)

    @cached_property
    def terms(self) -> dict[Term, float]:
        """The weight of the subsets that have each term."""
        weights = self.weight * shares(self.summed.log_weights) @ self.summed.member
        terms = self.searched.search.scope.formula.terms
        return {terms[t]: float(weights[t]) for t in np.flatnonzero(self.summed.member.any(0))}

    @cached_property
    def fitted(self) -> tuple[Refitted, Array]:
        """The fits of subsets that stand for all, and their shares of `weight`."""
        if self.known:
            return self.known, shares(self.summed.log_weights)
        most = max(FEWEST_SOLVED, SOLVED_CELLS // max(self.summed.member.shape[1], 16) ** 2)
        few = self.summed.thinned(MOST_SOLVED if self.left_out < 1e-3 else most, LIGHT_SOLVED)
        fits = refit(self.searched.search, self.searched.scope, self.qr, few.member)
        return fits, shares(few.log_weights)

    def mixture(self) -> tuple[list[LinearPredictor], Array]:
        """Return fits and shares, whose mean predictions average to those of these subsets."""
        (refitted, weights), scope, leader = self.fitted, self.searched.scope, self.leader
        estimates = np.nan_to_num(refitted.fits.estimates)
        if isinstance(leader, AdditiveErrors) and scope.response.shape == "linear":
            estimates, weights = (weights @ estimates)[None], np.ones(1)
        kept, counts = systematic_sample(weights, MOST_MIXED)
        columns, names = zip(*refitted.names.items(), strict=True)
        model = replace(scope, design=replace(scope.design, columns=columns, names=names))
        like: LinearPredictor = replace(leader, model=model, kept=np.arange(len(columns)))
        if isinstance(like, AdditiveErrors):
            like = replace(like, smearing=None)
        fits: list[Fit] = [replace(like, estimates=row) for row in estimates[kept]]
        if isinstance(like, JointFit):  # Each subset has further parameters of its own.
            subsets = subsets_of(self.summed.member[kept])
            each = (
                leader.refit(self.searched.search.model(s, scope).design, self.qr) for s in subsets
            )
            pairs = zip(each, estimates[kept], strict=True)
            fits = [replace(fit, model=model, kept=like.kept, estimates=row) for fit, row in pairs]
        ready = [fit for fit in smeared(fits, self.qr.sample) if isinstance(fit, LinearPredictor)]
        return ready, weights[kept] * counts / (weights[kept] @ counts)


def weigh_subsets(
    standings: Sequence[RankedModel],
    searches: Sequence[Searched],
    by: CriterionName,
    qr: SharedQR,
    ahead: Ahead,
) -> tuple[list[RankedModel], tuple[SubsetWeights, ...]]:
    """Share the candidates' weights with the subsets that the searches do not show."""
    weighed = [s for s in standings if np.isfinite(s.weight)]
    found: list[SubsetWeights] = []
    for searched in searches:
        scope = searched.search.scope
        own = (s for s in weighed if s.candidate.entry == scope.entry)
        leader = next((s.fit for s in own if s.candidate.scale == scope.scale), None)
        if isinstance(searched.trace, Best) and isinstance(leader, WeightedQR):
            earlier = [weights.searched.search for weights in found]
            fork = ahead.get(search := searched.search)
            exact = fork.result() if fork else exact_sum(search, searched.scope, by, qr)
            found.append(_others(searched, exact, leader, weighed, earlier, by, qr))
    if not found:
        return list(standings), ()
    distinct = np.array([s.values[by] for s in weighed if not s.same_as])
    logs = [log_sum(-distinct / 2), *(log_sum(weights.summed.log_weights) for weights in found)]
    shown, *others = shares(np.array(logs)).tolist()
    return (
        [replace(s, weight=s.weight * shown) for s in standings],
        tuple(replace(weights, weight=w) for weights, w in zip(found, others, strict=True)),
    )


def _others(
    searched: Searched,
    exact: Summed | None,
    leader: WeightedQR,
    weighed: Sequence[RankedModel],
    earlier: Sequence[Search],
    by: CriterionName,
    qr: SharedQR,
) -> SubsetWeights:
    search, scope = searched.search, searched.scope
    if (summed := exact) is None:
        problem, guess, _ = guide(scope, lambda: leader, qr, by)
        summed = sum_in_forward_order(search, problem, guess)

    terms, counted, shown = search.scope.formula.terms, np.zeros(len(summed.score), bool), {}
    for standing in weighed:
        theirs = frozenset(standing.candidate.formula.terms)
        if _alike(standing.candidate, search.scope) and theirs <= set(terms):
            row = np.array([[term in theirs for term in terms]], dtype=bool)
            if _allows(search, terms, row)[0]:
                counted |= (summed.member == row).all(1)
                shown[theirs] = standing.values[by]
    for other in earlier:
        if _alike(other.scope, search.scope):
            counted |= _allows(other, terms, summed.member)
    summed, known = summed.take(~counted), None
    if exact is None:
        summed, known = _rescored(searched, summed, by, qr)
    return SubsetWeights(searched, leader, np.array([*shown.values()]), summed, qr, known)


def _rescored(
    searched: Searched, summed: Summed, by: CriterionName, qr: SharedQR
) -> tuple[Summed, Refitted]:
    """Fit the subsets that matter by their approximate scores, and a sample of the rest."""
    if len(summed.score) > ALWAYS_FITTED:
        scope = searched.scope
        affordable = int(FITTING_WORK / scope.estimator.cost(scope, qr.sample.rows))
        most = min(max(affordable, ALWAYS_FITTED), MOST_FITTED)
        summed = summed.thinned(most, LIGHT_FITTED, power=0.75)
    refitted = refit(searched.search, searched.scope, qr, summed.member)
    score = CRITERIA[by].of(refitted.fits.log_likelihood, refitted.fits.k, qr.sample.n)
    usable = np.isfinite(score)
    fits = refitted.fits.take(usable)
    return replace(summed, score=score, floor=score).take(usable), replace(refitted, fits=fits)


def _alike(one: Candidate, other: Candidate) -> bool:
    """Tell whether two candidates differ in nothing but their terms."""
    bare = [replace(c, formula=c.formula.keeping(())).identity for c in (one, other)]
    return bare[0] == bare[1]


def _allows(search: Search, terms: Sequence[Term], member: Mask) -> Mask:
    """Mark the rows of `member`, whose columns are `terms`, that are subsets of this search."""
    space, own = search.space, search.scope.formula.terms
    padded = np.hstack([member, np.zeros((len(member), 1), dtype=bool)])
    has = padded[:, [terms.index(term) if term in terms else -1 for term in own]]
    allowed = (has.sum(1) == member.sum(1)) & (has.sum(1) <= space.limit)
    for term, margins in enumerate(space.margins):
        allowed &= ~has[:, term] | has[:, sorted(margins)].all(1)
    return np.asarray(allowed & has[:, sorted(space.keep)].all(1))
