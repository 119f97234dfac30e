"""Cross-validation of the whole selection, searches included, against the null model."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from regpipe import progress
from regpipe.errors import RegpipeError
from regpipe.forks import shared
from regpipe.formula import INTERCEPT, ONE, Design
from regpipe.frozen import frozen
from regpipe.models import Fit, LinearPredictor, Model, SharedQR, WeightedQR, fit_all
from regpipe.models.prediction_error import total_squares
from regpipe.sample.blocks import Block, Sample
from regpipe.selection import cross_validation as cv
from regpipe.selection.candidates import Search
from regpipe.selection.comparison import Comparison, factorise, winner_on
from regpipe.selection.log_score import log_scores, margin, spread_of
from regpipe.selection.ranking import RankedModel
from regpipe.selection.searching import without_runners_up
from regpipe.table import Array

Verdict: TypeAlias = Literal["better", "no better", "cannot tell"]

LEVEL = 0.95  # One-sided.
ROUNDING = 1e-9  # In log score for each row.


@frozen
class Validation:
    """What comes of choosing on some rows and predicting the others."""

    folds: int
    repeats: int
    honest: cv.Error  # In original units, like the next two.
    apparent: float  # The winner's error on the rows that it was chosen and fitted on.
    null: cv.Error
    null_is: str  # What the null model predicts from: the mean, an offset or the groups.
    gain: float  # In mean log score, over the null model on the winner's scale.
    gain_margin: float
    verdict: Verdict
    beats_null: bool


def validate(comparison: Comparison, winner: RankedModel, sample: Sample) -> Validation | str:
    """Repeat the selection in each fold. A string ends a sentence on why that failed."""
    assert winner.fit is not None
    comparison = _for_winner(comparison)
    splitting, model, errors = comparison.repeatable.splitting, winner.fit.model, []
    # The number of repeats is never left to the budget, or the verdict would depend on it.
    repeated = cv.repeats(splitting) if "repeats" in splitting.spec.model_fields_set else 1
    gains, tested = np.zeros(sample.table.rows), np.zeros(sample.table.rows, dtype=bool)

    def repeat_in(fold: tuple[SharedQR, Sample]) -> tuple[Array, Array] | None:
        training, test = SharedQR(fold[0].sample.apart(), fold[0].parts), fold[1]
        chosen = winner_on(comparison, training)
        if chosen is None or chosen.fit is None:
            return None
        error = cv.held_out([chosen.fit], training, test)[0]
        sums = np.array([error, _null_error(model, training, test), cv.total_weight(test)])
        return sums, _gains(chosen.fit, training, test)

    with progress.track("Validating the selection", repeated * splitting.spec.folds) as advance:
        for repeat in range(repeated):
            folds = cv.splits(SharedQR(sample), splitting, repeat)
            is_small = sample.rows <= cv.MOST_FORKED  # Many rows are held one fold at a time.
            for batch in [[*folds]] if is_small else ([fold] for fold in folds):
                if is_small and (first := batch[0][0]).parts:
                    with suppress(RegpipeError):  # Once for all, and not in each process.
                        factorise(comparison.repeatable, first)
                pays = len(batch) * comparison.work > cv.LEAST_FORKED
                results = shared(repeat_in, batch, advance, pays)
                for (_, test), found in zip(batch, results, strict=True):
                    if found is None:
                        return "some folds had too few rows to repeat the selection."
                    errors.append(found[0])
                    gains[test.index] += found[1] / repeated
                    tested[test.index] = True
    honest, null, weights = np.array(errors).T
    if np.isnan(null).any():
        return "the null model could not be fitted in some folds."
    rows = sample.table_rows(np.arange(sample.rows))
    cluster = np.unique(cv.clusters(sample, splitting)[tested[rows]], return_inverse=True)[1]
    sums = np.bincount(cluster, gains[tested]) / len(cluster)
    gain, within = float(sums.sum()), margin(sums, LEVEL)
    verdict = _verdict(gain - within, gain + within)
    return Validation(
        folds=len(errors) // repeated,
        repeats=repeated,
        honest=cv.summarise(honest, weights, repeated),
        apparent=winner.rmse,
        null=cv.summarise(null, weights, repeated),
        null_is=_null_name(model),
        gain=gain,
        gain_margin=within,
        verdict=verdict,
        beats_null=verdict == "better",
    )


def _for_winner(comparison: Comparison) -> Comparison:
    selection = comparison.repeatable
    entrants = tuple(
        without_runners_up(entrant, selection.criteria[0])
        if isinstance(entrant, Search)
        else entrant
        for entrant in selection.entrants
    )
    return replace(comparison, repeatable=replace(selection, entrants=entrants))


def _null_name(model: Model) -> str:
    if model.design.absorbed:
        return "the absorbed part"
    if model.design.random:
        return "the random part"
    return "the mean" if model.design.offset is None else "the offset"


def _verdict(low: float, high: float) -> Verdict:
    if low > ROUNDING:
        return "better"
    return "no better" if high <= ROUNDING else "cannot tell"


def _null_model(model: Model) -> Model:
    """Keep the family, the left side and any offset, which predicts with no help from terms."""
    return replace(model, design=_without_terms(model.design))


def _without_terms(design: Design) -> Design:
    return replace(
        design,
        formula=replace(design.formula.keeping(()), intercept=True),
        columns=(ONE,),
        names=(INTERCEPT,),
        assign=(-1,),
        zero=design.zero and _without_terms(design.zero),
    )


def _gains(fit: Fit, training: SharedQR, test: Sample) -> Array:
    """Return each test row's log score less the null model's.

    Both take the null model's spread, so that only the predictions are judged. A kind with no
    such spread is scored as if its errors were normal, in original units.
    """
    [null] = fit_all([_null_model(fit.model)], training)
    if not (isinstance(fit, LinearPredictor) and isinstance(null, WeightedQR)):
        own, other = cv.held_out([fit, null], training, test, part=np.arange(test.rows))
        y, rows = fit.model.response.target.expression, training.sample
        return np.asarray((other - own) * rows.n / (2 * total_squares(y, rows, rows) or np.nan))

    def gain(block: Block) -> Array:
        own, other = (log_scores(f, f.eta(block), block, spread_of(null)) for f in (fit, null))
        with np.errstate(invalid="ignore"):
            return own - other

    return np.concatenate(list(test.map(gain, fit.rank)))


def _null_error(winner: Model, training: SharedQR, test: Sample) -> float:
    """Return the null model's squared error on the test rows, in original units."""
    if winner.design.offset is not None or winner.design.groupings:
        return float(cv.held_out(fit_all([_null_model(winner)], training), training, test)[0])
    return total_squares(winner.response.target.expression, test, about=training.sample)
