"""Cross-validation: folds, and errors on the rows held out."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from regpipe import progress
from regpipe.forks import shared
from regpipe.formula.groups import lies_within
from regpipe.frozen import frozen
from regpipe.models import Fit, Model, SharedQR, fit_all, smeared
from regpipe.models.losses import LOSSES, Loss, total_losses
from regpipe.sample.blocks import Sample
from regpipe.sample.filling import relearned
from regpipe.selection.candidates import Splitting
from regpipe.table import Array, Indices, Mask

MOST_FORKED = 200_000  # Rows. More keep the cores busy with their blocks.
LEAST_FORKED = 40_000  # The work that pays for a second process.
MOST_PARTS = 500  # Enough to estimate the variance of a total.


@frozen
class Error:
    """A root mean squared error in original units."""

    rmse: float
    se: float


@frozen(eq=False)
class HeldOutLoss:
    value: float
    se: float
    parts: Array  # The loss of independent sets of rows, the same sets for every model.


@frozen(eq=False)
class _Repeat:
    """What one split into folds adds to each loss."""

    parts: dict[str, Array]  # (models, independent sets of rows).
    folds: dict[str, list[Array]]  # For each fold, each model's total and then the weight.
    tested: Mask  # The sets that had a row in some test fold.
    work: float


def units(sample: Sample, splitting: Splitting) -> Indices:
    """Return each row's sampling unit, numbered from 0: its group, its time, or the row itself."""
    key = splitting.time or splitting.group
    if key is None:
        return sample.positions()
    return sample.codes(key)


def why_no_folds(model: Model, sample: Sample, splitting: Splitting) -> str | None:
    """End a sentence on why the model cannot predict held-out rows, if their levels are all new."""
    if model.design.absorbed and (splitting.time or splitting.group):
        unit, key = units(sample, splitting), "time" if splitting.time else "group"
        for grouping in model.design.absorbed:
            if lies_within(sample.codes(grouping.expression), unit):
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


def fold_numbers(sample: Sample, splitting: Splitting, folds: int, repeat: int) -> Indices:
    """Number each row's fold from 0. By time there is one more, as the first is never tested."""
    unit = units(sample, splitting)
    count = int(unit.max()) + 1
    if splitting.time:
        first = min(max(round(splitting.first * count), 1), count - 1)
        later = 1 + (unit - first) * min(folds, count - first) // (count - first)
        return np.where(unit < first, 0, later)
    seed = [splitting.seed, repeat]
    order = sample.made_beside(lambda: np.random.default_rng(seed).permutation(count), count)
    return order[unit] % min(folds, count)


def splits(qr: SharedQR, splitting: Splitting, repeat: int) -> Iterator[tuple[SharedQR, Sample]]:
    """Yield the training and test rows of each fold. Each row is factorised only once."""
    return _splits(qr, splitting, fold_numbers(qr.sample, splitting, splitting.spec.folds, repeat))


def _splits(qr: SharedQR, splitting: Splitting, fold: Indices) -> Iterator[tuple[SharedQR, Sample]]:
    sample, pieces = qr.sample, int(fold.max()) + 1
    parts = [SharedQR(sample.take(np.flatnonzero(fold == i))) for i in range(pieces)]
    for i in range(1 if splitting.time else 0, pieces):
        others = parts[:i] if splitting.time else parts[:i] + parts[i + 1 :]
        rows, test = sample.where(fold < i if splitting.time else fold != i), parts[i].sample
        if sample.medians:  # A row's columns then differ from fold to fold.
            (rows, test), others = relearned(rows, test), []
        training = SharedQR(rows, others)
        yield training, test
        qr.work += training.work
    qr.work += sum(part.work for part in parts)


def held_out(
    fits: Sequence[Fit | Exception],
    training: SharedQR,
    test: Sample,
    loss: Loss = LOSSES["rmse"],
    part: Indices | None = None,
) -> Array:
    """Return each fit's `total_losses` on the test rows. NaN where it cannot predict."""
    usable = [i for i, fit in enumerate(fits) if isinstance(fit, Fit) and not fit.flaw]
    ready = smeared([fit for i in usable if isinstance(fit := fits[i], Fit)], training.sample)
    found = total_losses(ready, test, loss, part)
    errors = np.full((len(fits), *found.shape[1:]), np.nan)
    errors[usable] = found
    training.work += sum(80 + 0.01 * training.sample.rows * (fit.rank + 5) for fit in ready)
    return errors


def total_weight(sample: Sample) -> float:
    return float(sum(sample.map(lambda block: block.weights.sum())))


def fold_se(sums: Array, weights: Array, repeated: int) -> float:
    """Return the standard error of a mean over folds. Repeats of the rows add no precision."""
    if len(sums) < 2:
        return np.nan
    with np.errstate(all="ignore"):  # A wild prediction makes a fold's loss infinite.
        return float(np.std(sums / weights, ddof=1) / np.sqrt(len(sums) / repeated))


def summarise(sums: Array, weights: Array, repeated: int) -> Error:
    with np.errstate(all="ignore"):
        rmse = np.sqrt(sums.sum() / weights.sum())
        return Error(float(rmse), float(fold_se(sums, weights, repeated) / (2 * rmse)))


def cross_validate(
    models: Sequence[Model], qr: SharedQR, splitting: Splitting, losses: Collection[str]
) -> dict[str, list[HeldOutLoss]]:
    """Refit each model, with its terms fixed, on the same folds. Return each loss of each."""
    if not models:
        return {name: [] for name in losses}
    sample, repeated, y = qr.sample, repeats(splitting), models[0].response.target.expression
    part = clusters(sample, splitting) % MOST_PARTS
    count, first = int(part.max()) + 1, 1 if splitting.time else 0

    # Whole repeats are shared among the cores, since the folds of one share their sums.
    def run(repeat: int) -> _Repeat:
        rows, tested = SharedQR(sample.apart()), np.zeros(count, bool)
        parts = {name: np.zeros((len(models), count)) for name in losses}
        folds = {name: list[Array]() for name in losses}
        title = f"Cross-validating, {repeat + 1} of {repeated}"
        with progress.track(title, splitting.spec.folds) as advance:
            fold = fold_numbers(sample, splitting, splitting.spec.folds, repeat)
            for i, (training, test) in enumerate(_splits(rows, splitting, fold), first):
                fits, weight = fit_all(models, training), total_weight(test)
                own = part[fold == i]
                tested[np.bincount(own, minlength=count) > 0] = True
                for name in losses:
                    loss = LOSSES[name]
                    # A fold with no yes, or no no, has no pairs to order.
                    if not loss.is_pairwise or loss.applies(test.whole.values(y)):
                        found = held_out(fits, training, test, loss, own)
                        parts[name][:, : found.shape[1]] += found / repeated
                        folds[name].append(np.append(found.sum(axis=1), weight))
                advance(1)
        return _Repeat(parts, folds, tested, rows.work)

    work = splitting.spec.folds * sum(m.estimator.cost(m, sample.rows) for m in models)
    pays = sample.rows <= MOST_FORKED and work > LEAST_FORKED
    done = shared(run, range(repeated), lambda _: None, pays)
    qr.work += sum(one.work for one in done)
    tested = np.any([one.tested for one in done], axis=0)

    def each(name: str) -> Iterator[HeldOutLoss]:
        folds = [fold for one in done for fold in one.folds[name]]
        parts = np.sum([one.parts[name] for one in done], axis=0)
        *sums, weights = np.reshape(folds, (-1, len(models) + 1)).T
        for by_fold, by_part in zip(sums, parts[:, tested], strict=True):
            se = fold_se(by_fold, weights, repeated)
            yield _reported(LOSSES[name], by_part, weights.sum() / repeated, se)

    return {name: list(each(name)) for name in losses}


def on_test_rows(
    fits: Sequence[Fit], splitting: Splitting, test: Sample, loss: Loss
) -> list[HeldOutLoss]:
    """Return each smeared fit's loss on rows that were held back."""
    part, weight = clusters(test, splitting) % MOST_PARTS, total_weight(test)
    shares = np.bincount(part, np.concatenate(list(test.map(lambda b: b.weights)))) / weight
    return [
        _reported(loss, own, weight, np.linalg.norm(own - shares * own.sum()) / weight)
        for own in total_losses(fits, test, loss, part)
    ]


def _reported(loss: Loss, parts: Array, weight: float, se: float | np.floating) -> HeldOutLoss:
    """Take a mean loss and its standard error to the scale that is reported."""
    with np.errstate(all="ignore"):
        mean = parts.sum() / weight
        value = loss.value(mean)
        slope = abs(loss.value(mean * (1 + 1e-7)) - value) / np.abs(1e-7 * mean)
        return HeldOutLoss(float(value), float(se * slope), parts)
