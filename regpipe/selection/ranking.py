"""Putting scored candidates in order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import field, replace

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.frozen import frozen
from regpipe.models import Fit, WeightedQR
from regpipe.models.response.boxcox import Profile
from regpipe.sample.blocks import Sample
from regpipe.selection.candidates import Candidate
from regpipe.selection.cross_validation import HeldOutLoss
from regpipe.selection.search.space import TIED

ABOUT_AS_GOOD = 2.0  # In AIC, AICc or BIC.


@frozen(eq=False)
class RankedModel:
    """A candidate with its fit and criteria, and either a `rank` or a `reason` for having none."""

    candidate: Candidate
    fit: Fit | None = None
    values: dict[CriterionName, float] = field(default_factory=dict)  # NaN where undefined.
    undefined: dict[CriterionName, str] = field(default_factory=dict)  # Why each NaN is one.
    rmse: float = np.nan  # In original units, on the rows fitted.
    held_out: dict[CriterionName, HeldOutLoss] = field(default_factory=dict)
    profile: Profile | None = None  # For a Box-Cox response.
    rank: int | None = None
    reason: str | None = None
    delta: float = np.nan  # How far behind the best it is, by the ranking criterion.
    weight: float = np.nan  # Its Akaike weight. Copies of one model share theirs equally.
    same_as: str | None = None  # A better-placed candidate that is the same model.
    about_as_good: bool = False  # As the best, which it is not a copy of.

    @property
    def name(self) -> str:
        return self.candidate.name

    def se(self, criterion: CriterionName) -> float:
        """Return the standard error of a loss on held-out rows, or NaN for another criterion."""
        return self.held_out[criterion].se if criterion in self.held_out else np.nan

    @property
    def measure(self) -> object:
        """A key that is equal where likelihoods can be compared. None where there is none."""
        if not (self.fit and self.fit.likelihood):
            return None
        return self.candidate.density if self.candidate.has_ties else self.fit.likelihood.measure


def rank(standings: Sequence[RankedModel], criterion: CriterionName) -> list[RankedModel]:
    """Put the ranked first, best to worst, and then the unranked in their given order."""
    judged = [(s, _reason(s, criterion)) for s in standings]
    ranked = in_order([s for s, reason in judged if reason is None], criterion)
    for place, standing in enumerate(ranked):
        value, best = standing.values[criterion], ranked[0].values[criterion]
        delta = 0.0 if _tied(value, best, criterion) else abs(value - best)
        ranked[place] = replace(standing, rank=place + 1, reason=None, delta=delta)
    return ranked + [replace(s, reason=reason) for s, reason in judged if reason is not None]


def failed_rivals(standings: Sequence[RankedModel]) -> list[RankedModel]:
    """Return the candidates that are unranked for a reason that says nothing against them."""
    stems = {s.candidate.stem for s in standings if s.rank}

    def might_have_won(standing: RankedModel) -> bool:
        candidate, fit = standing.candidate, standing.fit
        too_large = fit and fit.df_resid <= 2  # Saturated, or beyond AICc.
        # Its terms are ranked on another scale, so some row's response lies outside this one.
        impossible = candidate.model is None and candidate.stem in stems
        return not (standing.rank or candidate.disqualified or too_large or impossible)

    return [*filter(might_have_won, standings)] if stems else []


def in_order(standings: Sequence[RankedModel], criterion: CriterionName) -> list[RankedModel]:
    """Sort by a criterion. Ties go to fewer parameters, then to the given order.

    A needed dispersion is no charge, and a search comes before its copy, to be safeguarded.
    """
    values = [CRITERIA[criterion].sign * s.values[criterion] for s in standings]
    keys, leader = {}, None
    for i in sorted(range(len(values)), key=values.__getitem__):
        if leader is None or not _tied(values[i], leader, criterion):
            leader = values[i]
        fit = standings[i].fit
        is_needed = isinstance(fit, WeightedQR) and fit.family.is_quasi and fit.dispersion > 1.3
        keys[i] = (
            leader,
            fit.k - 2 * is_needed if fit else 0,
            not standings[i].candidate.was_searched,
            i,
        )
    return [standings[i] for i in sorted(keys, key=keys.__getitem__)]


def weighing_criterion(criteria: Sequence[CriterionName]) -> CriterionName:
    """Name the criterion behind the Akaike weights: the first that is a likelihood."""
    return next((name for name in criteria if CRITERIA[name].penalty), "aic")


def comparable(ranked: Sequence[RankedModel], criterion: CriterionName) -> list[RankedModel]:
    """Return the ranked candidates that another criterion can compare with the best."""
    measure = next((s.measure for s in ranked if s.measure), None)
    return [
        s
        for s in ranked
        if np.isfinite(s.values.get(criterion, np.nan))
        and not (CRITERIA[criterion].penalty and s.measure != measure)
    ]


def weigh(
    standings: Sequence[RankedModel], criteria: Sequence[CriterionName], sample: Sample
) -> list[RankedModel]:
    """Add Akaike weights, find copies of one model, and mark those about as good as the best."""
    ranked, by = [s for s in standings if s.rank], weighing_criterion(criteria)
    originals = _originals(ranked, sample.thinned(500))
    # Weights that left out a candidate whose likelihood does not compare would overstate the rest.
    measures = {s.measure for s in ranked}
    weighed = comparable(ranked, by) if len(measures) == 1 and all(measures) else []
    values = np.array([s.values[by] for s in weighed])
    copies = Counter(originals.values())
    shares = np.exp((values.min(initial=np.inf) - values) / 2)
    shares /= [copies[originals[s]] for s in weighed]
    weights = dict(zip(weighed, shares / shares.sum(), strict=True))
    return [
        replace(
            s,
            weight=float(weights.get(s, np.nan)),
            same_as=None if originals[s] is s else originals[s].name,
            about_as_good=originals[s] is s
            and s is not ranked[0]
            and _near(s, ranked[0], criteria[0]),
        )
        if s.rank
        else s
        for s in standings
    ]


def _reason(standing: RankedModel, criterion: CriterionName) -> str | None:
    fit = standing.fit
    if fit is None:
        return standing.reason
    if fit.flaw or standing.candidate.disqualified:
        return standing.candidate.disqualified or fit.flaw
    if np.isnan(standing.values[criterion]):
        return standing.undefined[criterion]
    return None


def _tied(a: float, b: float, criterion: CriterionName) -> bool:
    # An error has units, so it has no floor. The others can be zero but for rounding.
    floor = 0.0 if CRITERIA[criterion].decimals is None else 1e-2
    return abs(a - b) <= TIED * max(abs(a), abs(b), floor)


def _near(standing: RankedModel, best: RankedModel, criterion: CriterionName) -> bool:
    if CRITERIA[criterion].penalty:
        return standing.delta <= ABOUT_AS_GOOD
    return standing.delta <= (best.se(criterion) if CRITERIA[criterion].loss else 0.0)


def _originals(ranked: Sequence[RankedModel], rows: Sample) -> dict[RankedModel, RankedModel]:
    """Give, for each candidate, the best-placed one that is the same model."""
    likelihoods = (s.fit and s.fit.likelihood for s in ranked)
    heights = np.array([likelihood.value if likelihood else 0.0 for likelihood in likelihoods])
    originals: dict[RankedModel, RankedModel] = {}
    for place, (standing, height) in enumerate(zip(ranked, heights, strict=True)):
        level = np.abs(heights[:place] - height) <= TIED * max(abs(height), rows.rows)
        rivals = dict.fromkeys(originals[ranked[i]] for i in np.flatnonzero(level).tolist())
        originals[standing] = next((s for s in rivals if _same(s, standing, rows)), standing)
    return originals


def _same(a: RankedModel, b: RankedModel, rows: Sample) -> bool:
    """Tell whether two candidates are one model. Equal likelihoods alone may be coincidence."""
    one, other, block = a.fit, b.fit, rows.whole
    if not (
        one and other and one.k == other.k and one.model.family.name == other.model.family.name
    ):
        return False
    first, second = (fit.predict(block).centre for fit in (one, other))
    spread = np.ptp(block.values(one.model.response.target.expression))
    return bool(np.allclose(first, second, rtol=1e-9, atol=1e-6 * spread))
