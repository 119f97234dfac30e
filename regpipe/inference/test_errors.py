"""How well fits predict the rows that were held back, beside a prediction that needs no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from regpipe.inference.naive_forecast import naive_forecast
from regpipe.models import Fit, smeared
from regpipe.models.losses import LOSSES, predictor
from regpipe.sample.blocks import Block, Sample
from regpipe.sample.dataset import Dataset
from regpipe.selection import cross_validation as cv
from regpipe.selection.candidates import Splitting
from regpipe.selection.log_score import margin
from regpipe.table import Array

LEVEL = 0.975  # Two-sided at 5%.


@dataclass(frozen=True, slots=True)
class Yardstick:
    """A prediction that needs no model, and how the chosen one compares with it."""

    name: Literal["mean", "naive", "quantile"]
    lag: int  # Of a naive forecast, or 0 if it is the last value that was fitted.
    errors: dict[str, float]
    verdict: Literal["better", "worse", "cannot tell"]  # By squared error, or by wrong answers.


def of_each(fits: Sequence[Fit | None], dataset: Dataset) -> list[dict[str, float] | None]:
    """Return each fit's errors on the test rows, by their names in results.json."""
    usable = [fit for fit in fits if fit and not fit.flaw]
    is_yes_or_no = any(fit.family.outcome == "proportion" for fit in usable)
    found = {}
    for fit, ready in zip(usable, smeared(usable, dataset.sample), strict=True):
        y, weights, mean, median = predicted(ready, dataset)
        found[fit] = _errors(y, weights, mean, median, is_yes_or_no) | _of_quantile(
            fit, y, weights, median
        )
    return [found.get(fit) if fit else None for fit in fits]


def predicted(fit: Fit, dataset: Dataset) -> tuple[Array, Array, Array, Array]:
    """Return the test rows' responses and weights, and the fit's means and medians for them."""
    assert dataset.test is not None
    [fit] = smeared([fit], dataset.sample)
    (means, width), (medians, _) = predictor([fit]), predictor([fit], at_median=True)

    def columns(block: Block) -> Array:
        y = block.values(fit.model.response.target.expression)
        with np.errstate(all="ignore"):
            return np.array([y, block.weights, *means(block), *medians(block)])

    y, weights, mean, median = np.hstack(list(dataset.test.map(columns, width)))
    return y, weights, mean, median


def yardstick(fit: Fit, dataset: Dataset, splitting: Splitting) -> Yardstick:
    assert dataset.test is not None
    y, weights, mean, median = predicted(fit, dataset)
    is_yes_or_no = fit.family.outcome == "proportion"
    tau = fit.model.estimator.quantile
    naive = None if is_yes_or_no or tau else naive_forecast(fit, dataset, splitting)
    lag, simple = naive or (0, np.full(len(y), _constant(fit, dataset.sample)))
    loss = _mistakes if is_yes_or_no else LOSSES["rmse"].of
    if tau:
        loss = partial(LOSSES["check_loss"].of_fit, fit)
    gains = loss(y, simple, weights) - loss(y, np.where(np.isnan(mean), median, mean), weights)
    sums = np.asarray(np.bincount(cv.clusters(dataset.test, splitting), gains), float)
    is_clear = abs(sums.sum()) > margin(sums, LEVEL) > 0
    return Yardstick(
        "naive" if naive else "quantile" if tau else "mean",
        lag,
        _errors(y, weights, simple, simple, is_yes_or_no) | _of_quantile(fit, y, weights, simple),
        "cannot tell" if not is_clear else "better" if sums.sum() > 0 else "worse",
    )


def _of_quantile(fit: Fit, y: Array, weights: Array, fitted: Array) -> dict[str, float]:
    """Return a quantile's own errors. Away from the median, they replace the usual ones."""
    if (tau := fit.model.estimator.quantile) is None:
        return {}
    losses, total = LOSSES["check_loss"].of_fit(fit, y, fitted, weights), weights.sum()
    own = {"check_loss": losses.sum() / total, "share_below": weights @ (y < fitted) / total}
    usual = () if tau == 0.5 else ("rmse", "mae", "mape")
    return dict.fromkeys(usual, np.nan) | {name: float(value) for name, value in own.items()}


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
