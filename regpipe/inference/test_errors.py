"""How well fits predict the rows that were held back, beside a prediction that needs no model."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from regpipe.frozen import frozen
from regpipe.inference.naive_forecast import naive_forecast
from regpipe.models import Fit, OrderedLevels, smeared
from regpipe.models.losses import LOSSES, level_losses, predictor
from regpipe.sample.blocks import Block, Sample
from regpipe.sample.dataset import Dataset
from regpipe.selection import cross_validation as cv
from regpipe.selection.candidates import Selection, Splitting
from regpipe.selection.log_score import margin
from regpipe.table import Array, Indices

LEVEL = 0.975  # Two-sided at 5%.
ROUNDING = 0.005  # Of a share that is written with two decimals.


@frozen
class Yardstick:
    """A prediction that needs no model, and how the chosen one compares with it."""

    name: Literal["mean", "naive", "quantile"]
    lag: int  # Of a naive forecast, or 0 if it is the last value that was fitted.
    errors: dict[str, float]
    verdict: Literal["better", "worse", "cannot tell"]  # By squared error, or by wrong answers.


def of_each(
    fits: Sequence[Fit | None], dataset: Dataset, selection: Selection
) -> list[dict[str, float] | None]:
    """Return each fit's errors on the test rows, by their names in results.json."""
    usable = [fit for fit in fits if fit and not fit.flaw]
    is_yes_or_no = _is_yes_or_no(dataset, selection)
    found = {}
    for fit, ready in zip(usable, smeared(usable, dataset.sample), strict=True):
        y, weights, mean, median = predicted(ready, dataset)
        found[fit] = _errors(y, weights, mean, median, is_yes_or_no)
        found[fit] |= _of_quantile(fit, y, weights, median) | _of_levels(fit, dataset)
    return [found.get(fit) if fit else None for fit in fits]


def predicted(
    fit: Fit, dataset: Dataset, rows: Sample | None = None
) -> tuple[Array, Array, Array, Array]:
    """Return the responses, weights, means and medians of `rows`: by default, the test rows."""
    rows = rows or dataset.test
    assert rows is not None
    [fit] = smeared([fit], dataset.sample)
    (means, width), (medians, _) = predictor([fit]), predictor([fit], at_median=True)

    def columns(block: Block) -> Array:
        y = block.values(fit.model.response.target.expression)
        with np.errstate(all="ignore"):
            return np.array([y, block.weights, *means(block), *medians(block)])

    y, weights, mean, median = np.hstack(list(rows.map(columns, width)))
    return y, weights, mean, median


def yardstick(fit: Fit, dataset: Dataset, selection: Selection) -> Yardstick:
    assert dataset.test is not None
    y, weights, mean, median = predicted(fit, dataset)
    is_yes_or_no, splitting = _is_yes_or_no(dataset, selection), selection.splitting
    tau = fit.model.estimator.quantile
    naive = None if is_yes_or_no or tau else naive_forecast(fit, dataset, splitting)
    lag, simple = naive or (0, np.full(len(y), _constant(fit, dataset.sample)))
    loss = _mistakes if is_yes_or_no else LOSSES["rmse"].of
    if tau:
        loss = partial(LOSSES["check_loss"].of_fit, fit)
    gains = loss(y, simple, weights) - loss(y, np.where(np.isnan(mean), median, mean), weights)
    sums = np.asarray(np.bincount(_independent_sets(fit, dataset, splitting), gains), float)
    is_clear = abs(sums.sum()) > margin(sums, LEVEL) > 0
    errors = _errors(y, weights, simple, simple, is_yes_or_no)
    errors |= _of_quantile(fit, y, weights, simple) | _of_levels(fit, dataset, by_shares=True)
    return Yardstick(
        "naive" if naive else "quantile" if tau else "mean",
        lag,
        errors,
        "cannot tell" if not is_clear else "better" if sums.sum() > 0 else "worse",
    )


def _is_yes_or_no(dataset: Dataset, selection: Selection) -> bool:
    """Tell whether the response counts successes. A measured share has no right answers."""
    models = (model for model in selection.models if model.family.outcome == "proportion")
    if (model := next(models, None)) is None:
        return False
    target = model.response.target

    def is_counted(block: Block) -> bool:
        y = block.values(target.expression)
        successes = np.where(y == 1, 0, y * block.weights)
        return bool((np.abs(successes - successes.round()) <= ROUNDING * block.weights).all())

    return target.trials is not None or all(dataset.complete.map(is_counted))


def _independent_sets(fit: Fit, dataset: Dataset, splitting: Splitting) -> Indices:
    """Number the sets of test rows whose errors count as independent.

    With a time, they are runs of periods, over all groups, which may share their luck. Residuals
    that correlate by r from one period to the next need runs of (1 + r) / (1 - r).
    """
    assert dataset.test is not None
    if not splitting.time:
        return cv.clusters(dataset.test, splitting)
    y, weights, mean, median = predicted(fit, dataset, dataset.sample)
    time, later = (cv.units(rows, splitting) for rows in (dataset.sample, dataset.test))
    residuals = weights * (y - np.where(np.isnan(mean), median, mean))
    series = np.bincount(time, residuals) / np.bincount(time, weights)
    series -= series.mean()
    r = float(series[1:] @ series[:-1]) / max(float(series @ series), 1e-300)
    r = float(np.clip(np.nan_to_num(r + (1 + 3 * r) / len(series)), 0, 1))  # Less its bias.
    count, usual = int(later.max()) + 1, int(cv.periods(later).max()) + 1
    return np.asarray(later * min(round(count * (1 - r) / (1 + r)), usual) // count)


def _of_quantile(fit: Fit, y: Array, weights: Array, fitted: Array) -> dict[str, float]:
    """Return a quantile's own errors. Away from the median, they replace the usual ones."""
    if (tau := fit.model.estimator.quantile) is None:
        return {}
    losses, total = LOSSES["check_loss"].of_fit(fit, y, fitted, weights), weights.sum()
    own = {"check_loss": losses.sum() / total, "share_below": weights @ (y < fitted) / total}
    usual = () if tau == 0.5 else ("rmse", "mae", "mape")
    return dict.fromkeys(usual, np.nan) | {name: float(value) for name, value in own.items()}


def _of_levels(fit: Fit, dataset: Dataset, by_shares: bool = False) -> dict[str, float]:
    """Return the errors of ordered levels' probabilities: the fit's, or their plain shares."""
    if not isinstance(fit, OrderedLevels):
        return {}
    assert dataset.test is not None
    block, y = dataset.test.whole, fit.model.response.expression
    chances = fit.probabilities(fit.eta(block))
    if by_shares:
        fitted = dataset.sample.whole
        totals = np.bincount(np.searchsorted(fit.values, fitted.values(y)), fitted.weights)
        chances[:] = totals / totals.sum()
    likeliest, total = fit.values[chances.argmax(axis=1)], block.weights.sum()
    return {
        "mape": np.nan,  # Levels have no true zero.
        "log_loss": float(level_losses(fit, block, chances).sum() / total),
        "share_right": float(block.weights @ (likeliest == block.values(y)) / total),
    }


def _constant(fit: Fit, sample: Sample) -> float:
    """Return the response's mean, or the quantile that the fit is of."""
    y = fit.model.response.target.expression
    if tau := fit.model.estimator.quantile:
        values, weights = sample.whole.values(y), sample.whole.weights
        return float(np.quantile(values, tau, method="inverted_cdf", weights=weights))
    return float(sum(sample.map(lambda b: b.weights @ b.values(y))) / cv.total_weight(sample))


def _mistakes(y: Array, p: Array, weights: Array) -> Array:
    return weights * np.where(p > 0.5, 1 - y, y)


def _errors(
    y: Array, weights: Array, mean: Array, median: Array, is_yes_or_no: bool
) -> dict[str, float]:
    errors: dict[str, float] = {"rows": len(y)}
    with np.errstate(all="ignore"):
        for name in ("rmse", "mae", *(("log_loss", "auc") if is_yes_or_no else ("mape",))):
            loss = LOSSES[name]
            each = loss.of(y, median if loss.is_least_at_median else mean, weights)
            errors[name] = (
                float(loss.value(each.sum() / weights.sum())) if loss.applies(y) else np.nan
            )
        if is_yes_or_no:
            yes, no, says_yes = weights * y, weights * (1 - y), mean > 0.5
            counts = {
                "true_positives": yes @ says_yes,
                "false_positives": no @ says_yes,
                "true_negatives": no @ ~says_yes,
                "false_negatives": yes @ ~says_yes,
            }
            errors |= {name: _whole(float(count)) for name, count in counts.items()}
            errors["accuracy"] = float(1 - _mistakes(y, mean, weights).sum() / weights.sum())
            errors["sensitivity"] = float(yes @ says_yes / yes.sum())
            errors["specificity"] = float(no @ ~says_yes / no.sum())
    return errors


def _whole(count: float) -> float:
    return round(count) if abs(count - round(count)) < 1e-6 else count
