"""How firm the choice is: its rivals, and the whole selection repeated on resamples."""

from collections import Counter
from dataclasses import replace

import numpy as np

from regpipe import progress
from regpipe.forks import shared
from regpipe.formula import Formula
from regpipe.frozen import frozen
from regpipe.models import SharedQR, pass_work
from regpipe.models.covariance import Clusters
from regpipe.sample.blocks import Sample
from regpipe.selection import cross_validation as cv
from regpipe.selection.candidates import Candidate, Splitting
from regpipe.selection.comparison import Comparison, winner_on
from regpipe.selection.confidence_set import confidence_set
from regpipe.selection.quantiles import CHECK_LOSS
from regpipe.selection.ranking import RankedModel, failed_rivals
from regpipe.selection.validation import Validation, validate
from regpipe.study.schema import Stability as Settings
from regpipe.table import Indices

# Work is counted from the size of each step, in rough microseconds, and never read from a clock.
BOOTSTRAP_BUDGET = 600_000
VALIDATION_BUDGET = 400_000
HELD_OUT_BUDGET = 2_000_000
MIN_RESAMPLES = 30
MIN_UNITS = 10
MOST_DRAWN = 5_000_000  # Counts of rows or groups held at once, over a batch of resamples.


@frozen(eq=False)
class _Winner:
    """What is kept of the candidate that won in a resample."""

    identity: tuple[object, ...]
    text: str
    formula: Formula

    @staticmethod
    def of(candidate: Candidate) -> "_Winner":
        return _Winner(candidate.identity, candidate.text, candidate.formula)


@frozen
class Win:
    name: str | None  # None for a model that a search found only in resamples.
    formula: str
    share: float


@frozen
class Bootstrap:
    resamples: int
    wins: tuple[Win, ...]  # Most frequent first.
    terms: dict[str, float]  # How often each term is in the winner.

    def share(self, standing: RankedModel) -> float:
        name = standing.same_as or standing.name
        return next((win.share for win in self.wins if win.name == name), 0.0)


@frozen
class Stability:
    """A string in place of a check ends a sentence on why it was skipped."""

    bootstrap: Bootstrap | str
    validation: Validation | str
    firm: bool  # Whether the chosen model had rivals, and all are ruled out.
    confidence_set: tuple[str, ...]  # The best candidate, and those that cannot be told from it.
    neighbour: str | None  # A model one step from a search's winner that cannot be either.
    held_out: cv.Error | None  # The chosen model's error on later rows, or else on new groups.
    group: str | None  # The columns that folds and resamples followed, declared or found.
    time: str | None


def stability(
    comparison: Comparison,
    chosen: RankedModel | None,
    qr: SharedQR,
    settings: Settings,
    dependence: Clusters | None,
    earlier: Stability | None = None,
) -> Stability:
    """Return how firm the choice is, allowing for any `dependence` that the checks found.

    `earlier` is for another chosen model. Its resamples serve again if they split the rows alike.
    """
    standings, found = comparison.standings, confidence_set(comparison, qr, dependence)
    distinct = [s.name for s in standings if s.rank and not s.same_as]
    had_choice = bool(distinct) and (len(distinct) > 1 or bool(comparison.searches))
    left = [name for name in distinct if name in found.names]
    is_alone = chosen is not None and left == [chosen.same_as or chosen.name]
    is_open = found.neighbour or failed_rivals(standings)
    declared = comparison.repeatable.splitting
    splitting = _following(declared, dependence)
    comparison = replace(comparison, repeatable=replace(comparison.repeatable, splitting=splitting))
    if chosen and splitting is not declared:  # Its error was for folds of single rows.
        chosen = replace(chosen, values={})
    if earlier and (earlier.group, earlier.time) == (splitting.spec.group, splitting.spec.time):
        resampled = earlier.bootstrap, earlier.validation
    else:
        resampled = _resampled(comparison, qr.sample, settings)
    return Stability(
        *resampled,
        firm=had_choice and is_alone and not is_open,
        confidence_set=found.names,
        neighbour=found.neighbour,
        held_out=_held_out(comparison, chosen, qr, settings),
        group=splitting.spec.group,
        time=splitting.spec.time,
    )


def _following(splitting: Splitting, found: Clusters | None) -> Splitting:
    """Split by a column that the checks found, if the study declares none."""
    if splitting.group or splitting.time or not (found and found.expression):
        return splitting
    spec = splitting.spec.model_copy(update={"time" if found.runs else "group": found.name})
    if found.runs:
        return replace(splitting, spec=spec, time=found.expression)
    return replace(splitting, spec=spec, group=found.expression)


def _held_out(
    comparison: Comparison, chosen: RankedModel | None, qr: SharedQR, settings: Settings
) -> cv.Error | None:
    splitting = comparison.repeatable.splitting
    if not (chosen and chosen.fit and (splitting.group or splitting.time)):
        return None
    if comparison.repeatable.criteria[0] == CHECK_LOSS:
        return None
    if "cv" in chosen.values:
        return cv.Error(chosen.values["cv"], chosen.se("cv"))
    model = chosen.fit.model
    if cv.why_no_folds(model, qr.sample, splitting):
        return cv.Error(np.nan, np.nan)
    if "repeats" not in splitting.spec.model_fields_set:
        splitting = replace(splitting, spec=splitting.spec.model_copy(update={"repeats": 1}))
    work = splitting.spec.folds * model.estimator.cost(model, qr.sample.rows)
    if work > HELD_OUT_BUDGET * max(settings.budget, 1) or not cv.units(qr.sample, splitting).any():
        return cv.Error(np.nan, np.nan)
    [found] = cv.cross_validate([model], qr, splitting, ["rmse"])["rmse"]
    return cv.Error(found.value, found.se)


def _resampled(
    comparison: Comparison, sample: Sample, settings: Settings
) -> tuple[Bootstrap | str, Validation | str]:
    winner, splitting = comparison.winner, comparison.repeatable.splitting
    if not settings.budget:
        return ("the study switches it off.",) * 2
    if winner is None or not (
        comparison.searches or sum(bool(s.rank) for s in comparison.standings) > 1
    ):
        return ("there was no choice to make.",) * 2
    if comparison.completions:
        return ("each resample would need imputations of its own.",) * 2
    if comparison.repeatable.ranks_on_test_rows:
        return ("the test rows chose the winner, and there is only one set of them.",) * 2
    too_few = f"it needs at least {MIN_UNITS} independent rows or groups."
    if sample.rows < MIN_UNITS or cv.units(sample, splitting).max() < 1:
        return too_few, too_few
    unit = cv.clusters(sample, splitting)
    drawn = (
        _bootstrap(comparison, sample, unit, settings) if unit.max() + 1 >= MIN_UNITS else too_few
    )
    if comparison.repeatable.criteria[0] == CHECK_LOSS:
        return drawn, "it measures squared error, which does not judge a quantile."
    formula = winner.candidate.formula
    if formula.random and not (formula.terms or comparison.searches):
        return drawn, "the winner has no fixed terms to test."
    models = (s.fit.model for s in comparison.standings if s.rank and s.fit)
    for model in {model.design.absorbed: model for model in models}.values():
        if why := cv.why_no_folds(model, sample, splitting):
            return drawn, why
    work = splitting.spec.folds * (comparison.work + pass_work(sample.rows, 8))
    if work > VALIDATION_BUDGET * settings.budget and not comparison.searches:
        return drawn, _over_budget(work / VALIDATION_BUDGET)
    return drawn, validate(comparison, winner, sample)


def _over_budget(needed: float) -> str:
    enough = float(f"{1.25 * needed + 0.5:.2g}")
    return f"it is over the work budget. To run it, write `stability: {{budget: {enough:.0f}}}`."


def _bootstrap(
    comparison: Comparison, sample: Sample, unit: Indices, settings: Settings
) -> Bootstrap | str:
    fewest, budget = min(MIN_RESAMPLES, settings.resamples), BOOTSTRAP_BUDGET * settings.budget
    if not fewest:
        return "the study switches it off."
    if fewest * comparison.work > budget:
        return _over_budget(fewest * comparison.work / BOOTSTRAP_BUDGET)
    splitting = comparison.repeatable.splitting
    count, rng = int(unit.max()) + 1, np.random.default_rng([splitting.seed, 1 << 20])

    def repeat_on(times: Indices) -> tuple[_Winner | None, float]:
        counts = times[unit]
        qr = SharedQR(sample.take(np.flatnonzero(counts), counts[counts > 0].astype(float)).apart())
        winner = winner_on(comparison, qr)
        return _Winner.of(winner.candidate) if winner else None, qr.work

    found, spent, size = list[_Winner | None](), 0.0, fewest
    with progress.track("Repeating the selection", settings.resamples) as advance:
        while size := min(size, settings.resamples - len(found), max(MOST_DRAWN // count, 1)):
            draws = [
                np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(size)
            ]
            pays = sample.rows <= cv.MOST_FORKED and size * comparison.work > cv.LEAST_FORKED
            for winner, work in shared(repeat_on, draws, advance, pays):
                if len(found) < fewest or spent <= budget:
                    found.append(winner)
                    spent += work
            affordable = 0 if spent > budget else 1 + int((budget - spent) * len(found) / spent)
            size = max(fewest - len(found), affordable)
    winners = [winner for winner in found if winner]
    if 2 * len(winners) < len(found):
        return "most resamples had too few different rows to repeat the selection."
    return _tally(winners, comparison)


def _tally(winners: list[_Winner], comparison: Comparison) -> Bootstrap:
    ranked = [s for s in comparison.standings if s.rank]
    by_name = {s.name: s.candidate for s in ranked}
    own = {s.candidate.identity: by_name[s.same_as or s.name] for s in reversed(ranked)}
    others = {winner.identity: winner for winner in winners}
    tally = Counter(own.get(w.identity, others[w.identity]) for w in winners)
    wins = tuple(
        Win(c.name if isinstance(c, Candidate) else None, c.text, count / len(winners))
        for c, count in tally.most_common()
    )
    formulas = [*(c.formula for c in by_name.values()), *(w.formula for w in others.values())]
    labels = {term: f.label(term) for f in reversed(formulas) for term in f.terms}
    kept = Counter(dict.fromkeys((term for f in formulas for term in f.terms), 0))
    kept.update(term for winner in winners for term in winner.formula.terms)
    terms = {labels[term]: count / len(winners) for term, count in kept.most_common()}
    return Bootstrap(len(winners), wins, terms)
