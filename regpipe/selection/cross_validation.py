"""Cross-validation: folds, and errors on the rows held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe import progress
from regpipe.formula.groups import lies_within, ranks
from regpipe.models import Fit, Model, SharedQR, fit_all, smeared
from regpipe.models.prediction_error import squared_errors
from regpipe.sample.blocks import Sample
from regpipe.selection.candidates import Splitting
from regpipe.table import Array, Indices


@dataclass(frozen=True, slots=True)
class Error:
    """A root mean squared error in original units."""

    rmse: float
    se: float


def units(sample: Sample, splitting: Splitting) -> Indices:
    """Return each row's sampling unit, numbered from 0: its group, its time, or the row itself."""
    key = splitting.time or splitting.group
    if key is None:
        return np.arange(sample.rows)
    return ranks(sample.evaluate(key).values)


def why_no_folds(model: Model, sample: Sample, splitting: Splitting) -> str | None:
    """End a sentence on why the model cannot predict held-out rows, if their levels are all new."""
    if model.design.absorbed and (splitting.time or splitting.group):
        unit, key = units(sample, splitting), "time" if splitting.time else "group"
        for grouping in model.design.absorbed:
            if lies_within(ranks(sample.evaluate(grouping.expression).values), unit):
                return (
                    f"folds by {key} hold out whole levels of {grouping.label}, and an absorbed "
                    "factor has no effect for a new level."
                )
    return None


def clusters(sample: Sample, splitting: Splitting) -> Indices:
    """Number the sets of rows that count as independent: groups, periods, or single rows."""
    if splitting.group or not splitting.time:
        return units(sample, replace(splitting, time=None))
    return periods(units(sample, splitting))


def periods(time: Indices) -> Indices:
    """Cut times that are numbered from 0 into runs, long enough to be nearly independent."""
    count = int(time.max()) + 1
    return time * min(count, max(10, round(count**0.5))) // count


def repeats(splitting: Splitting) -> int:
    return 1 if splitting.time else splitting.spec.repeats


def splits(qr: SharedQR, splitting: Splitting, repeat: int) -> Iterator[tuple[SharedQR, Sample]]:
    """Yield the training and test rows of each fold. Each row is factorised only once."""
    sample, unit = qr.sample, units(qr.sample, splitting)
    count = int(unit.max()) + 1
    if splitting.time:
        pieces = min(splitting.spec.folds + 1, count)
        fold = unit * pieces // count
    else:
        pieces = min(splitting.spec.folds, count)
        fold = np.random.default_rng([splitting.seed, repeat]).permutation(count)[unit] % pieces
    parts = [SharedQR(sample.take(np.flatnonzero(fold == i))) for i in range(pieces)]
    for i in range(1 if splitting.time else 0, pieces):
        others = parts[:i] if splitting.time else parts[:i] + parts[i + 1 :]
        training = SharedQR(sample.where(fold < i if splitting.time else fold != i), others)
        yield training, parts[i].sample
        qr.work += training.work
    qr.work += sum(part.work for part in parts)


def held_out(fits: Sequence[Fit | Exception], training: SharedQR, test: Sample) -> Array:
    """Return each fit's sum of squared errors on the test rows. NaN where it cannot predict."""
    usable = [i for i, fit in enumerate(fits) if isinstance(fit, Fit) and not fit.flaw]
    ready = smeared([fit for i in usable if isinstance(fit := fits[i], Fit)], training.sample)
    errors = np.full(len(fits), np.nan)
    errors[usable] = squared_errors(ready, test)
    training.work += sum(80 + 0.01 * training.sample.rows * (fit.rank + 5) for fit in ready)
    return errors


def total_weight(sample: Sample) -> float:
    return float(sum(sample.map(lambda block: block.weights.sum())))


def fold_se(sums: Array, weights: Array, repeated: int) -> float:
    """Return the standard error of a mean over folds. Repeats of the rows add no precision."""
    if len(sums) < 2:
        return np.nan
    return float(np.std(sums / weights, ddof=1) / np.sqrt(len(sums) / repeated))


def summarise(sums: Array, weights: Array, repeated: int) -> Error:
    with np.errstate(all="ignore"):
        rmse = np.sqrt(sums.sum() / weights.sum())
        return Error(float(rmse), float(fold_se(sums, weights, repeated) / (2 * rmse)))


def cross_validate(models: Sequence[Model], qr: SharedQR, splitting: Splitting) -> list[Error]:
    """Refit each model, with its terms fixed, on the same folds."""
    sums, weights, repeated = [], [], repeats(splitting)
    with progress.track("Cross-validating", repeated * splitting.spec.folds) as advance:
        for repeat in range(repeated):
            for training, test in splits(qr, splitting, repeat):
                sums.append(held_out(fit_all(models, training), training, test))
                weights.append(total_weight(test))
                advance(1)
    return [summarise(column, np.array(weights), repeated) for column in np.array(sums).T]
