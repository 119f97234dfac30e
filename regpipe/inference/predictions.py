"""Predictions for new rows, in original units."""

from collections.abc import Sequence
from dataclasses import field, fields, replace
from typing import TYPE_CHECKING

import numpy as np

from regpipe.formula import Expression, Scope
from regpipe.frozen import frozen
from regpipe.inference.domain import Domain, conformed, domain_of
from regpipe.inference.prediction_limits import Limits
from regpipe.models import (
    Covariance,
    Fit,
    GroupEffects,
    LinearPredictor,
    OrderedLevels,
    PredictiveDistribution,
    SharedQR,
)
from regpipe.models.capabilities import etas
from regpipe.models.stepped_df import without_rows
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Frame, Mask, Table

if TYPE_CHECKING:
    from regpipe.inference.safeguards import Safeguards

ROWS_FOR_DF = 1_000
_ENDS = ("ci_low", "ci_high", "pi_low", "pi_high")


@frozen(eq=False)
class Bands:
    """One value per row. The confidence interval is for `fit`; NaN where there is none."""

    fit: Array  # The median where the left side is transformed, and otherwise the mean.
    mean: Array
    ci_low: Array
    ci_high: Array
    pi_low: Array
    pi_high: Array

    def columns(self) -> dict[str, Array]:
        return {own.name: getattr(self, own.name) for own in fields(Bands)}


@frozen(eq=False)
class Predictions(Bands):
    as_fitted: dict[str, Array]  # The ends of R's own intervals, by the names above.
    reasons: Sequence[str | None]  # Why a row has no prediction.
    extrapolations: Sequence[str | None]  # How a row lies outside the fitted data.
    probabilities: dict[str, Array] = field(default_factory=dict)  # Of each ordered level.


def bands(
    fit: Fit, covariance: Covariance | None, scope: Scope, own: Limits | None = None
) -> Bands:
    """Match R's predict() with both kinds of interval, taken back to original units.

    `own` replaces the fit's prediction limits.
    """
    interval = limits = np.full(scope.rows, np.nan), np.full(scope.rows, np.nan)
    with np.errstate(all="ignore"):
        if covariance is None:
            return Bands(*fit.predict(scope), *interval, *limits)
        linear = covariance.fit
        matrix = scope.matrix(linear.columns)
        eta, parts = linear.eta(scope, matrix), linear.uncertainty(scope, matrix)
        se = np.hypot(covariance.se(parts.contrasts), np.sqrt(parts.known))
        interval = linear.interval(eta, covariance.critical(parts.contrasts) * se, scope)
        se = np.hypot(se, np.sqrt(parts.new))
        if own:
            limits = own(eta, se, scope)
        elif isinstance(linear, PredictiveDistribution):
            limits = linear.limits(eta, se, scope, covariance.level)
        return Bands(linear.centre(eta, scope), linear.mean(eta, scope), *interval, *limits)


@frozen(eq=False)
class PredictionRule:
    """A fit with the intervals that hold for it. It needs none of the fitted rows."""

    fit: Fit
    covariance: Covariance | None
    limits: Limits | None  # In place of the fit's own.
    domain: Domain

    def predict(self, new: Table, stated: Covariance | None = None) -> Predictions:
        """Predict every row of `new`. With R's own errors, `stated`, add R's intervals too."""
        fit, domain = self.fit, self.domain

        def part(block: Block) -> tuple[Array, Array, Array]:
            found = own = bands(fit, self.covariance, block, self.limits)
            if stated and (stated is not self.covariance or self.limits):
                own = bands(fit, stated, block)
            # Only smearing takes any other centre to the mean.
            if fit.model.estimator.quantile or fit.model.statistic not in ("mean", "median"):
                found = replace(found, mean=np.full(block.rows, np.nan))
            values = np.array([*found.columns().values(), *(getattr(own, end) for end in _ENDS)])
            if isinstance(fit, OrderedLevels):
                values = np.vstack([values, fit.probabilities(fit.eta(block)).T])
            unestimable = domain.unestimable(fit, block)
            reasons = domain.reasons(fit, block, unestimable)
            notes, empty = domain.notes(fit, block, unestimable), reasons.astype(bool)
            values[:, empty], notes[empty] = np.nan, None
            return values, reasons, notes

        parts = Sample(conformed(new, domain.columns, domain.columns)).map(part, 2 * fit.rank + 64)
        values, reasons, notes = (np.concatenate(p, axis=-1) for p in zip(*parts, strict=True))
        levels = fit.labels if isinstance(fit, OrderedLevels) else ()
        return Predictions(
            **Bands(*values[:6]).columns(),
            probabilities=dict(zip(levels, values[10:], strict=True)),
            as_fitted=dict(zip(_ENDS, values[6:10], strict=True)),
            reasons=reasons.tolist(),
            extrapolations=notes.tolist(),
        )


def rule_for(
    fit: Fit,
    covariance: Covariance | None,
    safeguards: "Safeguards | None",
    qr: SharedQR,
    max_leverage: float = np.inf,
    time: Expression | None = None,
) -> PredictionRule:
    """Return how a fit predicts. `max_leverage` and `time` decide what counts as extrapolation."""
    covariance = safeguards.covariance if safeguards else covariance
    limits = safeguards.limits if safeguards else None
    if covariance:
        linear, rows = covariance.fit, qr.sample.thinned(ROWS_FOR_DF).whole
        contrasts = linear.uncertainty(rows, rows.matrix(linear.columns)).contrasts
        covariance = without_rows(covariance, contrasts)
    return PredictionRule(fit, covariance, limits, domain_of(fit, qr, max_leverage, time))


def known_groups(fit: GroupEffects, new: Table, old: Frame) -> list[Mask]:
    """Tell, for each grouping, which new rows are of a group that was fitted."""
    names = [name for table in fit.tables for name in table.grouping.columns]
    rows = Sample(conformed(new, names, old)).whole
    return [table.grouping.find(table.keys, rows) >= 0 for table in fit.tables]


def averaged(weighted: Sequence[tuple[float, Predictions]]) -> Array:
    """Average mean predictions by Akaike weight."""
    weights = np.array([weight for weight, _ in weighted])
    return np.asarray(weights @ np.array([p.mean for _, p in weighted]) / weights.sum())


def predict_mixture(
    fits: Sequence[LinearPredictor], shares: Array, new: Table, qr: SharedQR
) -> Predictions:
    """Return the first fit's predictions, with the mean averaged over fits of the same columns."""
    rule = rule_for(fits[0], None, None, qr)
    first = rule.predict(new)
    linear, width = etas(fits)

    def part(block: Block) -> Array:
        with np.errstate(all="ignore"):
            means = [fit.mean(eta, block) for fit, eta in zip(fits, linear(block), strict=True)]
        return np.asarray(shares @ np.array(means))

    rows = Sample(conformed(new, rule.domain.columns, rule.domain.columns))
    mean = np.concatenate(list(rows.map(part, width)))
    return replace(first, mean=np.where(np.isnan(first.mean), np.nan, mean))
