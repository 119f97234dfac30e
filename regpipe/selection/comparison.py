"""The whole selection on one sample: search, fit, score and rank."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import isnan

from regpipe.criteria import CriterionName
from regpipe.errors import Unfittable
from regpipe.models import Fit, SharedQR, fit_all
from regpipe.models.response.boxcox import Profile, boxcox, profile_columns
from regpipe.selection.candidates import Candidate, Search, Selection
from regpipe.selection.ranking import RankedModel, rank
from regpipe.selection.scoring import score
from regpipe.selection.searching import Searched, run_search


@dataclass(frozen=True, eq=False)
class Comparison:
    standings: tuple[RankedModel, ...]  # The ranked, best first, then the unranked.
    searches: tuple[Searched, ...]
    work: float  # Of choosing a winner, in rough microseconds.
    repeatable: Selection  # For resamples: a search that could not start here is not tried there.

    @property
    def winner(self) -> RankedModel | None:
        return self.standings[0] if self.standings[0].rank else None


def compare(selection: Selection, qr: SharedQR, also: Collection[CriterionName] = ()) -> Comparison:
    """Fit and rank by the first criterion. `also` names further criteria to compute."""
    before = qr.work
    largest = [e.scope if isinstance(e, Search) else e for e in selection.entrants]
    qr.expect(
        profile_columns(c.model, qr) if c.scale == "boxcox" else c.model.columns
        for c in largest
        if c.model
    )
    candidates, searches = list[Candidate](), list[Searched]()
    entrants = list(selection.entrants)
    for place, entrant in enumerate(selection.entrants):
        if isinstance(entrant, Search):
            winners, searched = run_search(entrant, qr, selection.splitting, bool(also))
            candidates += winners
            searches += [searched] if searched else []
            entrants[place] = entrant if searched else winners[0]
        else:
            candidates.append(entrant)
    standings = _fit([_with_power(candidate, qr) for candidate in candidates], qr)
    standings = _score(standings, selection.criteria[:1], selection, qr)
    qr.work += 25 * len(standings)
    work = qr.work - before
    standings = _score(standings, [c for c in also if c != selection.criteria[0]], selection, qr)
    ranked = tuple(rank(standings, selection.criteria[0]))
    return Comparison(ranked, tuple(searches), work, replace(selection, entrants=tuple(entrants)))


def _with_power(candidate: Candidate, qr: SharedQR) -> tuple[Candidate, Profile | None]:
    if candidate.scale != "boxcox" or candidate.model is None:
        return candidate, None
    try:
        model, profile = boxcox(candidate.model, qr)
    except Unfittable as error:
        return replace(candidate, model=None, obstacle=str(error)), None
    return replace(candidate, model=model, formula=model.design.formula), profile


def _fit(candidates: list[tuple[Candidate, Profile | None]], qr: SharedQR) -> list[RankedModel]:
    fits = iter(fit_all([c.model for c, _ in candidates if c.model], qr))
    standings = []
    for candidate, profile in candidates:
        fit = next(fits) if candidate.model else candidate.obstacle
        standings.append(
            RankedModel(candidate, fit, profile=profile)
            if isinstance(fit, Fit)
            else RankedModel(candidate, reason=str(fit))
        )
    return standings


def _score(
    standings: list[RankedModel],
    wanted: Collection[CriterionName],
    selection: Selection,
    qr: SharedQR,
) -> list[RankedModel]:
    if not wanted:
        return standings
    scores = iter(score([s.fit for s in standings if s.fit], wanted, qr, selection.splitting))
    scored = []
    for standing in standings:
        if standing.fit:
            new = next(scores)
            standing = replace(
                standing,
                fit=new.fit,
                values=standing.values | new.values,
                undefined=standing.undefined | new.undefined,
                rmse=standing.rmse if isnan(new.rmse) else new.rmse,
                cv_se=standing.cv_se if isnan(new.cv_se) else new.cv_se,
            )
        scored.append(standing)
    return scored
