"""Models of different quantiles answer different questions, so only one quantile is ranked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.criteria import CRITERIA
from regpipe.errors import InputError
from regpipe.formatting import percentile
from regpipe.selection.candidates import Candidate, Selection
from regpipe.selection.ranking import RankedModel, in_order

CHECK_LOSS = "check_loss"


def at_one_quantile(selection: Selection, chosen: Candidate | None, is_named: bool) -> Selection:
    """Set aside all but the chosen model's quantile, or else the one nearest to the median.

    Models of the mean count with the median. `is_named` tells whether the study has `criteria`.
    """
    usable = selection.usable
    if not any(c.estimator.quantile for c in usable):
        return selection
    taus = sorted({_tau(c) for c in usable}, reverse=True)
    ranked = _tau(chosen) if chosen else min(taus, key=lambda tau: round(abs(tau - 0.5), 12))
    selection = selection.with_each(lambda c: _aside(c) if c in usable and _tau(c) != ranked else c)
    criteria = selection.criteria
    if all(c.estimator.quantile for c in usable if _tau(c) == ranked):
        asked = (CHECK_LOSS if name == "cv" else name for name in criteria)
        criteria = tuple(dict.fromkeys(asked)) if is_named else (CHECK_LOSS,)
        unfit = [n for n in criteria if n != CHECK_LOSS and (ranked != 0.5 or not CRITERIA[n].loss)]
        if unfit:
            raise InputError(
                f"{CRITERIA[unfit[0]].label} cannot judge a model of the {percentile(ranked)}. "
                f"Write `criteria: [{CHECK_LOSS}]`, or remove `criteria`."
            )
    return replace(selection, criteria=criteria)


def by_quantile(standings: Sequence[RankedModel]) -> dict[float, list[RankedModel]]:
    """Return the fits of each quantile, from the lowest quantile up, and the best fit first.

    It is empty unless some candidate was set aside.
    """
    if not any(s.candidate.is_aside and s.fit for s in standings):
        return {}
    found: dict[float, list[RankedModel]] = {}
    for standing in standings:
        tau = standing.candidate.estimator.quantile
        if tau and standing.fit and (standing.rank or standing.candidate.is_aside):
            found.setdefault(tau, []).append(standing)
    for tau, own in found.items():
        scored = [s for s in own if np.isfinite(s.values[CHECK_LOSS])]
        found[tau] = [*in_order(scored, CHECK_LOSS), *(s for s in own if s not in scored)]
    return dict(sorted(found.items()))


def _tau(candidate: Candidate) -> float:
    return candidate.estimator.quantile or 0.5


def _aside(candidate: Candidate) -> Candidate:
    tau = candidate.estimator.quantile
    statistic = percentile(tau) if tau else "mean"
    reason = f"it describes the {statistic}, so it is no rival of the ranked candidates."
    return replace(candidate, disqualified=reason, is_aside=True)
