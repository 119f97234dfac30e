"""The whole selection on one sample: search, fit, score and rank."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import nan

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import InputError, Unfittable
from regpipe.frozen import frozen
from regpipe.models import Fit, SharedQR, fit_all
from regpipe.models.response.boxcox import boxcox, profile_columns
from regpipe.selection.candidates import Candidate, Search, Selection
from regpipe.selection.ranking import RankedModel, rank
from regpipe.selection.scoring import Scores
from regpipe.selection.searching import Searched, run_search


@frozen(eq=False)
class Comparison:
    standings: tuple[RankedModel, ...]  # The ranked, best first, then the unranked.
    searches: tuple[Searched, ...]
    work: float  # Of choosing a winner, in rough microseconds.
    repeatable: Selection  # For resamples: a search that could not start here is not tried there.
    # Under multiple imputation: each completed data set, and the candidates' standings on it alone.
    completions: tuple[tuple[SharedQR, Mapping[str, RankedModel]], ...] = ()

    def on_completion(self, number: int) -> "Comparison":
        """Return the same ranking, with the fits and criteria of one completed data set."""
        own = self.completions[number][1]
        standings = (
            replace(own[s.name], rank=s.rank, same_as=s.same_as) if s.fit else s
            for s in self.standings
        )
        return replace(self, standings=tuple(standings), completions=())

    @property
    def winner(self) -> RankedModel | None:
        return self.standings[0] if self.standings[0].rank else None


def compare(selection: Selection, qr: SharedQR, also: Collection[CriterionName] = ()) -> Comparison:
    """Fit and rank by the first criterion. `also` names further criteria to compute."""
    before = qr.work
    factorise(selection, qr)
    candidates, searches = list[Candidate](), list[Searched]()
    entrants = list(selection.entrants)
    for place, entrant in enumerate(selection.entrants):
        if isinstance(entrant, Search):
            folds = replace(selection.splitting, test=None)  # A search would overfit test rows.
            winners, searched = run_search(entrant, qr, folds, bool(also))
            candidates += winners
            searches += [searched] if searched else []
            entrants[place] = entrant if searched else winners[0]
        else:
            candidates.append(entrant)
    standings = _fit([with_power(candidate, qr) for candidate in candidates], qr)
    scores = Scores([s.fit for s in standings if s.fit], qr, selection.splitting, also)
    first = selection.criteria[0]
    found = {first: scores.of(first)}
    qr.work += 25 * len(standings)
    work = qr.work - before
    found |= {name: scores.of(name) for name in also if name != first}
    for i, place in enumerate([place for place, s in enumerate(standings) if s.fit]):
        standings[place] = _scored(standings[place], scores, found, i)
    ranked = tuple(rank(standings, first))
    rivals = tuple(
        e for e, own in zip(entrants, selection.largest, strict=True) if not own.is_aside
    )
    return Comparison(ranked, tuple(searches), work, replace(selection, entrants=rivals))


def factorise(selection: Selection, qr: SharedQR) -> None:
    """Factorise together the columns that the candidates and searches will ask for."""
    qr.expect(
        profile_columns(c.model, qr) if c.scale == "boxcox" else c.estimator.factorised(c.model)
        for c in selection.largest
        if c.model
    )


def winner_on(comparison: Comparison, qr: SharedQR) -> RankedModel | None:
    """Repeat the selection on other rows."""
    try:
        return compare(comparison.repeatable, qr).winner
    except InputError:  # They can be too few for a search's start.
        return None


def with_power(candidate: Candidate, qr: SharedQR) -> RankedModel:
    """Estimate the candidate's Box-Cox power, if it has one."""
    if candidate.scale != "boxcox" or candidate.model is None:
        return RankedModel(candidate)
    try:
        model, profile = boxcox(candidate.model, qr)
    except Unfittable as error:
        return RankedModel(replace(candidate, model=None, obstacle=str(error)))
    candidate = replace(candidate, model=model, formula=model.design.formula)
    return RankedModel(candidate, profile=profile)


def _fit(standings: list[RankedModel], qr: SharedQR) -> list[RankedModel]:
    fits = iter(fit_all([s.candidate.model for s in standings if s.candidate.model], qr))
    outcomes = (next(fits) if s.candidate.model else s.candidate.obstacle for s in standings)
    return [
        RankedModel(s.candidate, fit, profile=s.profile)
        if isinstance(fit, Fit)
        else RankedModel(s.candidate, reason=str(fit))
        for s, fit in zip(standings, outcomes, strict=True)
    ]


def _scored(
    standing: RankedModel, scores: Scores, found: Mapping[str, Sequence[float | str]], i: int
) -> RankedModel:
    """Give a candidate the `i`th fit of `scores`, and that fit's criteria."""
    fit, own = scores.fits[i], {name: column[i] for name, column in found.items()}
    values = {name: nan if isinstance(value, str) else value for name, value in own.items()}
    undefined = {
        name: fit.flaw or f"{CRITERIA[name].label} {value}"
        for name, value in own.items()
        if isinstance(value, str)
    }
    held_out = {
        name: loss for name, each in scores.losses.items() if not isinstance(loss := each[i], str)
    }
    return RankedModel(
        standing.candidate, fit, values, undefined, scores.rmse[i], held_out, standing.profile
    )
