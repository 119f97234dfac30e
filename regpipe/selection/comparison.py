"""The whole selection on one sample: search, fit, score and rank."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from regpipe.errors import Unfittable
from regpipe.fitting.boxcox import Profile, boxcox, profile_columns
from regpipe.fitting.factors import Factors
from regpipe.fitting.fit import Fit
from regpipe.fitting.fitter import fit_all
from regpipe.selection.candidates import Candidate, Contest, Search
from regpipe.selection.ranking import Standing, rank
from regpipe.selection.scoring import score
from regpipe.selection.searching import Searched, run_search
from regpipe.study.models import CriterionName


@dataclass(frozen=True, eq=False)
class Comparison:
    standings: tuple[Standing, ...]  # The ranked, best first, then the unranked.
    searches: tuple[Searched, ...]
    work: float  # Of choosing a winner, in rough microseconds.
    repeatable: Contest  # For resamples: a search that could not start here is not tried there.

    @property
    def winner(self) -> Standing | None:
        return self.standings[0] if self.standings[0].rank else None


def compare(contest: Contest, factors: Factors, also: Collection[CriterionName] = ()) -> Comparison:
    """Rank by the contest's first criterion. `also` is for the report; resamples leave it out."""
    before = factors.work
    largest = [e.scope if isinstance(e, Search) else e for e in contest.entrants]
    factors.expect(
        profile_columns(c.model, factors) if c.scale == "boxcox" else c.model.columns
        for c in largest
        if c.model
    )
    candidates, searches = list[Candidate](), list[Searched]()
    entrants = list(contest.entrants)
    for place, entrant in enumerate(contest.entrants):
        if isinstance(entrant, Search):
            winners, searched = run_search(entrant, factors, contest.splitting, bool(also))
            candidates += winners
            searches += [searched] if searched else []
            entrants[place] = entrant if searched else winners[0]
        else:
            candidates.append(entrant)
    standings = _fit([_with_power(candidate, factors) for candidate in candidates], factors)
    standings = _score(standings, contest.criteria[:1], contest, factors)
    factors.work += 25 * len(standings)
    work = factors.work - before
    standings = _score(standings, [c for c in also if c != contest.criteria[0]], contest, factors)
    ranked = tuple(rank(standings, contest.criteria[0]))
    return Comparison(ranked, tuple(searches), work, replace(contest, entrants=tuple(entrants)))


def _with_power(candidate: Candidate, factors: Factors) -> tuple[Candidate, Profile | None]:
    if candidate.scale != "boxcox" or candidate.model is None:
        return candidate, None
    try:
        model, profile = boxcox(candidate.model, factors)
    except Unfittable as error:
        return replace(candidate, model=None, obstacle=str(error)), None
    return replace(candidate, model=model, formula=model.design.formula), profile


def _fit(candidates: list[tuple[Candidate, Profile | None]], factors: Factors) -> list[Standing]:
    fits = iter(fit_all([c.model for c, _ in candidates if c.model], factors))
    standings = []
    for candidate, profile in candidates:
        fit = next(fits) if candidate.model else candidate.obstacle
        standings.append(
            Standing(candidate, fit, profile=profile)
            if isinstance(fit, Fit)
            else Standing(candidate, reason=str(fit))
        )
    return standings


def _score(
    standings: list[Standing], wanted: Collection[CriterionName], contest: Contest, factors: Factors
) -> list[Standing]:
    if not wanted:
        return standings
    scores = iter(score([s.fit for s in standings if s.fit], wanted, factors, contest.splitting))
    scored = []
    for standing in standings:
        if standing.fit:
            new = next(scores)
            standing = replace(
                standing,
                fit=new.fit,
                values=standing.values | new.values,
                rmse=new.rmse if "adj_r2" in wanted else standing.rmse,
                cv_se=new.cv_se if "cv" in wanted else standing.cv_se,
            )
        scored.append(standing)
    return scored
