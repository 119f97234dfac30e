"""The selection under multiple imputation, by the criteria's means over the completed sets."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from regpipe import progress
from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import Unfittable
from regpipe.models import SharedQR
from regpipe.models.pooling import added_parameters, averaged, pool
from regpipe.selection.candidates import Candidate, Search, Selection
from regpipe.selection.comparison import Comparison, compare, with_power
from regpipe.selection.ranking import RankedModel, rank
from regpipe.selection.searching import Searched, run_search


def compare_pooled(
    selection: Selection, qrs: Sequence[SharedQR], also: Collection[CriterionName]
) -> Comparison:
    """Fit every candidate to each completed data set, pool its fits, and rank."""
    candidates, searches = list[Candidate](), list[Searched]()
    for entrant in selection.entrants:
        winners, searched = (
            _search(entrant, selection, qrs) if isinstance(entrant, Search) else ([entrant], None)
        )
        candidates += winners
        searches += [searched] if searched else []
    each = _standings(candidates, selection, qrs, also)
    standings = rank([*map(_pooled, each)], selection.criteria[0])
    by_set = ({s.name: s for s in own} for own in zip(*each, strict=True))
    completions = tuple(zip(qrs, by_set, strict=True))
    return Comparison(tuple(standings), tuple(searches), 0.0, selection, completions)


def _search(
    search: Search, selection: Selection, qrs: Sequence[SharedQR]
) -> tuple[list[Candidate], Searched | None]:
    """Search each data set, and keep the search whose winner does best over all of them."""
    folds = replace(selection.splitting, test=None)
    runs: dict[object, tuple[list[Candidate], Searched | None]] = {}
    with progress.track("Searching each completed data set", len(qrs)) as advance:
        for qr in qrs:
            winners, searched = run_search(search, qr, folds, True)
            runs.setdefault(winners[0].identity, (winners, searched))
            advance(1)
    found = {str(number): run for number, run in enumerate(runs.values())}
    rivals = [replace(winners[0], stem=stem) for stem, (winners, _) in found.items()]
    each = _standings(rivals, Selection((), (search.by,), folds), qrs, ())
    return found[rank([*map(_pooled, each)], search.by)[0].candidate.stem]


def _standings(
    candidates: Sequence[Candidate],
    selection: Selection,
    qrs: Sequence[SharedQR],
    also: Collection[CriterionName],
) -> list[list[RankedModel]]:
    """Return, for each candidate, its fit and criteria in each data set."""
    # Estimates on different scales cannot be pooled, so the first set fixes a Box-Cox power.
    drafts = [with_power(candidate, qrs[0]) for candidate in candidates]
    fixed = (replace(d.candidate, stem=str(j), scale="identity") for j, d in enumerate(drafts))
    selection = replace(selection, entrants=tuple(fixed))
    each = [list[RankedModel]() for _ in drafts]
    with progress.track("Fitting each completed data set", len(qrs)) as advance:
        for qr in qrs:
            for standing in compare(selection, qr, also).standings:
                draft = drafts[j := int(standing.name)]
                each[j].append(replace(standing, candidate=draft.candidate, profile=draft.profile))
            advance(1)
    return each


def _pooled(standings: Sequence[RankedModel]) -> RankedModel:
    """Pool one candidate's standings. If it fails in any data set, it has no fit."""
    first = standings[0]
    if failed := next((s for s in standings if not s.fit or s.fit.flaw), None):
        return RankedModel(first.candidate, reason=failed.reason)
    try:
        fit = pool([standing.fit for standing in standings if standing.fit])
    except Unfittable as error:
        return RankedModel(first.candidate, reason=str(error))
    values = {name: float(np.mean([s.values[name] for s in standings])) for name in first.values}
    added = added_parameters(fit)
    for name in values:
        # Cavanaugh and Shumway's: take the likelihood at the pooled estimates, and charge more.
        if penalty := CRITERIA[name].penalty:
            each = penalty(fit.k, fit.n) / max(fit.k, 1)
            values[name] += float(added * (1 + each))
    return RankedModel(
        first.candidate,
        fit,
        values=values,
        undefined={name: why for s in standings for name, why in s.undefined.items()},
        rmse=float(np.mean([s.rmse for s in standings])),
        held_out={
            name: averaged([s.held_out[name] for s in standings], ["parts"])
            for name in first.held_out
            if all(name in s.held_out for s in standings)
        },
        profile=first.profile,
    )
