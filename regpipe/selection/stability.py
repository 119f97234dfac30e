"""Stability of the choice: the whole selection, searches included, repeated on resamples."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from regpipe import progress
from regpipe.errors import InputError
from regpipe.formula import INTERCEPT, ONE
from regpipe.models import Model, SharedQR, fit_all, pass_work
from regpipe.models.prediction_error import total_squares
from regpipe.sample.blocks import Sample
from regpipe.selection import cross_validation as cv
from regpipe.selection.comparison import Comparison, compare
from regpipe.selection.ranking import RankedModel
from regpipe.selection.search.space import TIED
from regpipe.study.schema import Stability as Settings

# Work is counted from the size of each step, in rough microseconds, and never read from a clock.
BOOTSTRAP_BUDGET = 600_000
VALIDATION_BUDGET = 400_000
MIN_RESAMPLES = 30
MIN_UNITS = 10


@dataclass(frozen=True, slots=True)
class Win:
    name: str | None  # None for a model that a search found only in resamples.
    formula: str
    share: float


@dataclass(frozen=True, slots=True)
class Bootstrap:
    resamples: int
    wins: tuple[Win, ...]  # Most frequent first.
    terms: dict[str, float]  # How often each term is in the winner.

    def share(self, standing: RankedModel) -> float:
        name = standing.same_as or standing.name
        return next((win.share for win in self.wins if win.name == name), 0.0)


@dataclass(frozen=True, slots=True)
class Validation:
    """The error of choosing on some rows and predicting the others, in original units."""

    folds: int
    repeats: int
    honest: cv.Error
    apparent: float  # The winner's error on the rows that it was chosen and fitted on.
    null: cv.Error
    null_is: str  # What the null model predicts from: the mean, or the winner's offset.
    beats_null: bool  # After a search, by more than one standard error of the difference.


@dataclass(frozen=True, slots=True)
class Stability:
    """The bootstrap and the validation. A string ends a sentence on why one was skipped."""

    bootstrap: Bootstrap | str
    validation: Validation | str


def stability(comparison: Comparison, sample: Sample, settings: Settings) -> Stability:
    winner, splitting, reason = comparison.winner, comparison.repeatable.splitting, None
    if not settings.budget:
        reason = "the study switches it off."
    elif winner is None or not (
        comparison.searches or sum(bool(s.rank) for s in comparison.standings) > 1
    ):
        reason = "there was no choice to make."
    elif sample.rows < MIN_UNITS or (
        (splitting.group or splitting.time) and cv.units(sample, splitting).max() + 1 < MIN_UNITS
    ):
        reason = f"it needs at least {MIN_UNITS} independent rows or groups."
    if reason or winner is None:
        return Stability(str(reason), str(reason))
    return Stability(
        _bootstrap(comparison, sample, settings), _validate(comparison, winner, sample, settings)
    )


def _over_budget(needed: float) -> str:
    enough = float(f"{1.25 * needed + 0.5:.2g}")
    return f"it is over the work budget. To run it, write `stability: {{budget: {enough:.0f}}}`."


def _winner(comparison: Comparison, qr: SharedQR) -> RankedModel | None:
    try:
        return compare(comparison.repeatable, qr).winner
    except InputError:  # A resample can be too small for a search's start.
        return None


def _bootstrap(comparison: Comparison, sample: Sample, settings: Settings) -> Bootstrap | str:
    fewest, budget = min(MIN_RESAMPLES, settings.resamples), BOOTSTRAP_BUDGET * settings.budget
    if not fewest:
        return "the study switches it off."
    if fewest * comparison.work > budget:
        return _over_budget(fewest * comparison.work / BOOTSTRAP_BUDGET)
    splitting = comparison.repeatable.splitting
    unit = cv.units(sample, splitting)
    if splitting.time:  # Neighbours in time are drawn together, in blocks.
        unit = unit // max(1, round((unit.max() + 1) ** (1 / 3)))
    count, rng = int(unit.max()) + 1, np.random.default_rng([splitting.seed, 1 << 20])
    winners, spent = list[RankedModel](), 0.0
    with progress.track("Repeating the selection", settings.resamples) as advance:
        for drawn in range(settings.resamples):
            if drawn >= fewest and spent > budget:
                break
            counts = np.bincount(rng.integers(count, size=count), minlength=count)[unit]
            qr = SharedQR(sample.take(np.flatnonzero(counts), counts[counts > 0].astype(float)))
            if winner := _winner(comparison, qr):
                winners.append(winner)
            spent += qr.work
            advance(1)
    if 2 * len(winners) <= drawn:
        return "most resamples had too few different rows to repeat the selection."
    return _tally(winners, comparison)


def _tally(winners: list[RankedModel], comparison: Comparison) -> Bootstrap:
    ranked = [s for s in comparison.standings if s.rank]
    by_name = {s.name: s.candidate for s in ranked}
    own = {s.candidate.identity: by_name[s.same_as or s.name] for s in reversed(ranked)}
    others = {w.candidate.identity: w.candidate for w in winners}
    tally = Counter(own.get(key, others[key]) for key in (w.candidate.identity for w in winners))
    wins = tuple(
        Win(c.name if c.identity in own else None, c.text, count / len(winners))
        for c, count in tally.most_common()
    )
    formulas = [c.formula for c in (*by_name.values(), *others.values())]
    labels = {term: f.label(term) for f in reversed(formulas) for term in f.terms}
    kept = Counter(dict.fromkeys((term for f in formulas for term in f.terms), 0))
    kept.update(term for winner in winners for term in winner.candidate.formula.terms)
    terms = {labels[term]: count / len(winners) for term, count in kept.most_common()}
    return Bootstrap(len(winners), wins, terms)


def _validate(
    comparison: Comparison, winner: RankedModel, sample: Sample, settings: Settings
) -> Validation | str:
    assert winner.fit is not None
    splitting, budget = comparison.repeatable.splitting, VALIDATION_BUDGET * settings.budget
    once = splitting.spec.folds * (comparison.work + pass_work(sample.rows, 8))
    if once > budget and not comparison.searches:
        return _over_budget(once / VALIDATION_BUDGET)
    # The number of repeats is never left to the budget, or the verdict would depend on it.
    repeated = cv.repeats(splitting) if "repeats" in splitting.spec.model_fields_set else 1
    model, rows = winner.fit.model, []
    with progress.track("Validating the selection", repeated * splitting.spec.folds) as advance:
        for repeat in range(repeated):
            for training, test in cv.splits(SharedQR(sample), splitting, repeat):
                chosen = _winner(comparison, training)
                if chosen is None or chosen.fit is None:
                    return "some folds had too few rows to repeat the selection."
                error = cv.held_out([chosen.fit], training, test)[0]
                rows.append((error, _null_error(model, training, test), cv.total_weight(test)))
                advance(1)
    honest, null, weights = np.array(rows).T
    if not np.isfinite(honest + null).all():
        return "the winner of some folds has no mean predictions in original units."
    gain = (null * (1 - TIED) - honest).sum() / weights.sum()
    # Models written in advance have valid tests, so a weak but real signal is not called chance.
    margin = cv.fold_se(null - honest, weights, repeated) if comparison.searches else 0.0
    return Validation(
        folds=len(rows) // repeated,
        repeats=repeated,
        honest=cv.summarise(honest, weights, repeated),
        apparent=winner.rmse,
        null=cv.summarise(null, weights, repeated),
        null_is="the mean" if model.design.offset is None else "the offset",
        beats_null=bool(gain > margin),
    )


def _null_error(winner: Model, training: SharedQR, test: Sample) -> float:
    """Return the null model's squared error on the test rows."""
    if winner.design.offset is not None:  # An exposure predicts with no help from the terms.
        formula = replace(winner.design.formula.keeping(()), intercept=True)
        design = replace(
            winner.design, formula=formula, columns=(ONE,), names=(INTERCEPT,), assign=(-1,)
        )
        fits = fit_all([replace(winner, design=design)], training)
        return float(cv.held_out(fits, training, test)[0])
    return total_squares(winner.response.target.expression, test, about=training.sample)
