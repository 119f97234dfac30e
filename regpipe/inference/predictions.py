"""Predictions for new rows, in original units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from regpipe.errors import listing
from regpipe.formula import Expression, Scope, read, recode
from regpipe.formula.fills import fills_in
from regpipe.inference.prediction_limits import Limits
from regpipe.inference.safeguards import Safeguards
from regpipe.models import (
    AbsorbedFactors,
    Covariance,
    Fit,
    GroupEffects,
    LinearPredictor,
    OrderedLevels,
    PredictiveDistribution,
    SharedQR,
    WeightedQR,
)
from regpipe.models.capabilities import etas
from regpipe.models.linear_algebra import back_substitute, norms, solve
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Column, Mask, Table


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Predictions(Bands):
    as_fitted: dict[str, Array]  # The ends of R's own intervals, by the names above.
    reasons: Sequence[str | None]  # Why a row has no prediction.
    extrapolations: Sequence[str | None]  # How a row lies outside the fitted data.
    probabilities: dict[str, Array] = field(default_factory=dict)  # Of each ordered level.


def inputs(fit: Fit) -> list[str]:
    """List the file's columns that a prediction needs."""
    model = fit.model
    names = [name for expression in model.design.inputs for name in expression.columns]
    return list(dict.fromkeys([*names, *model.response.inputs]))


def grouping_columns(fits: Iterable[Fit | None]) -> list[str]:
    """List the file's columns that tell a row's groups."""
    groupings = (grouping for fit in fits if fit for grouping in fit.model.design.groupings)
    return list(dict.fromkeys(name for grouping in groupings for name in grouping.columns))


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


def predict(
    fit: Fit,
    covariance: Covariance | None,
    new: Table,
    qr: SharedQR,
    max_leverage: float,
    safeguards: Safeguards | None = None,
) -> Predictions:
    """Predict every row of `new`. A leverage above `max_leverage` counts as extrapolation."""
    sample = qr.sample
    rows = Sample(conformed(new, [*inputs(fit), *grouping_columns([fit])], sample.table))
    ranges = {name: _range(sample, name) for name in inputs(fit)}
    columns = fit.columns if isinstance(fit, LinearPredictor) else []
    aliases = aliased_columns(fit, qr) if isinstance(fit, LinearPredictor) else {}

    fills = dict.fromkeys(part for given in fit.model.design.inputs for part in fills_in(given))
    holding = safeguards and (safeguards.covariance, safeguards.limits)

    def part(block: Block) -> tuple[Array, Array, Array]:
        matrix = block.matrix(columns)
        matrix = fit.within(block, matrix) if isinstance(fit, LinearPredictor) else matrix
        found, unestimable = (
            bands(fit, covariance, block),
            _unestimable(fit, block, matrix, aliases),
        )
        reasons = _reasons(fit, block, unestimable & (not fills))
        as_fitted = [found.ci_low, found.ci_high, found.pi_low, found.pi_high]
        if holding and (holding[0] is not covariance or holding[1]):
            found = bands(fit, holding[0], block, holding[1])
        if fit.model.estimator.quantile:
            found = replace(found, mean=np.full(block.rows, np.nan))
        values = np.array([*found.columns().values(), *as_fitted])
        if isinstance(fit, OrderedLevels):
            values = np.vstack([values, fit.probabilities(fit.eta(block, matrix)).T])
        notes = np.full(block.rows, None, dtype=object)
        if isinstance(fit, WeightedQR) and np.isfinite(max_leverage):
            with np.errstate(all="ignore"):
                far = norms(fit.orthonormal(matrix).T) ** 2 > max_leverage * (1 + 1e-6)
            notes[far] = "this combination of values is unlike any in the data"
        notes[unestimable] = "the data has no such combination of values"
        for fill in fills:
            _note_stand_ins(fill, block, sample, notes)
        for name, (low, high) in reversed(ranges.items()):
            column = block.frame[name]
            outside = (column.values < low) | (column.values > high)
            if outside.any():
                ends = f"is outside the data's {column.describe(low)} to {column.describe(high)}"
                found_at, which = np.unique(column.values[outside], return_inverse=True)
                texts = [f"{name} = {column.describe(value)} {ends}" for value in found_at.tolist()]
                notes[outside] = np.array(texts, dtype=object)[which]
        empty = reasons.astype(bool)
        values[:, empty], notes[empty] = np.nan, None
        return values, reasons, notes

    values, reasons, notes = (
        np.concatenate(p, axis=-1) for p in zip(*rows.map(part, 2 * fit.rank + 64), strict=True)
    )
    as_fitted = dict(zip(("ci_low", "ci_high", "pi_low", "pi_high"), values[6:10], strict=True))
    found = Bands(*values[:6]).columns()
    levels = fit.labels if isinstance(fit, OrderedLevels) else ()
    return Predictions(
        **found,
        probabilities=dict(zip(levels, values[10:], strict=True)),
        as_fitted=as_fitted,
        reasons=reasons.tolist(),
        extrapolations=notes.tolist(),
    )


def _note_stand_ins(fill: Expression, block: Block, fitted: Sample, notes: Array) -> None:
    """Note the rows whose gap or level the fit had no example of, and what was put in its place."""
    given, made = block.column(fill.arguments[0]), block.column(fill)
    is_gap, name = np.isnan(given.values), listing(fill.columns)
    if is_gap.any() and not np.isnan(fitted.evaluate(fill.arguments[0]).values).any():
        notes[is_gap] = f"{name} is missing, and was taken as {made.text(int(is_gap.argmax()))}"
    if given.levels:
        is_new = ~np.isin(given.values, fitted.distinct(fill.arguments[0])) & ~is_gap
        for row in np.flatnonzero(is_new).tolist():
            notes[row] = f"{name} = {given.text(row)} is new, and was taken as {made.text(row)}"


def known_groups(fit: GroupEffects, new: Table, old: Table) -> list[Mask]:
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
    first = predict(fits[0], None, new, qr, np.inf)
    linear, width = etas(fits)

    def part(block: Block) -> Array:
        with np.errstate(all="ignore"):
            means = [fit.mean(eta, block) for fit, eta in zip(fits, linear(block), strict=True)]
        return np.asarray(shares @ np.array(means))

    rows = Sample(conformed(new, [*inputs(fits[0]), *grouping_columns(fits[:1])], qr.sample.table))
    mean = np.concatenate(list(rows.map(part, width)))
    return replace(first, mean=np.where(np.isnan(first.mean), np.nan, mean))


def conformed(new: Table, names: list[str], old: Table) -> Table:
    """Return `new` with the fitted levels first in each factor. An absent column is missing."""
    columns = {}
    for name in names:
        fitted = old.columns[name]
        column = new.columns.get(name)
        if column is None or np.isnan(column.values).all():
            column = replace(fitted, values=np.full(new.rows, np.nan))
        elif fitted.kind == "factor":
            levels = tuple(dict.fromkeys([*fitted.levels, *column.levels]))
            column = Column(recode(column, levels), "factor", levels, fitted.ordered)
        else:
            column = replace(column, kind=fitted.kind)
        columns[name] = column
    return replace(new, columns=columns)


def _range(sample: Sample, name: str) -> tuple[float, float]:
    if sample.table.columns[name].kind == "factor":
        return -np.inf, np.inf
    values = sample.evaluate(read(name)).values
    return float(np.nanmin(values)), float(np.nanmax(values))


def aliased_columns(fit: LinearPredictor, qr: SharedQR) -> dict[Expression, tuple[Array, float]]:
    """Write each aliased column in terms of the kept ones, with its typical size.

    One that a penalty set to zero is not aliased.
    """
    aliases = {}
    kept, estimates = (
        set(fit.columns),
        zip(fit.model.design.columns, fit.parameters(), strict=False),
    )
    for column in (c for c, (_, value) in estimates if c not in kept and value != 0):
        matrix = fit.model.estimator.reduced(fit.model, qr).of([*fit.columns, column])
        _, factor, effects, _ = solve(matrix)
        aliases[column] = back_substitute(factor, effects), float(norms(matrix)[-1] / fit.n**0.5)
    return aliases


def _unestimable(
    fit: Fit, block: Block, matrix: Array, aliases: dict[Expression, tuple[Array, float]]
) -> Mask:
    """Mark the rows whose predictions depend on which aliased columns were left out."""
    found = np.zeros(block.rows, dtype=bool)
    with np.errstate(all="ignore"):
        for column, (weights, size) in aliases.items():
            slack = 1e-5 * (np.abs(matrix) @ np.abs(weights) + size)
            assert isinstance(fit, LinearPredictor)
            own = fit.within(block, block.matrix([column]), [column])[:, 0]
            found |= np.abs(own - matrix @ weights) > slack
    return found


def _reasons(fit: Fit, block: Block, unestimable: Mask) -> Array:
    """Return why each row cannot be predicted, or None. A later reason replaces an earlier."""
    reasons, design = np.full(block.rows, None, dtype=object), fit.model.design
    reasons[unestimable] = (
        "the data has no such combination of values, so the model cannot estimate it"
    )
    if isinstance(fit, AbsorbedFactors):
        names = list(dict.fromkeys(name for part in design.absorbed for name in part.columns))
        for row in np.flatnonzero(~fit.is_estimable(block)).tolist():
            missing = [name for name in names if np.isnan(block.frame[name].values[row])]
            given = ", ".join(f"{name} = {block.frame[name].text(row)}" for name in names)
            reasons[row] = (
                f"{missing[0]} is missing"
                if missing
                else f"the data gives no estimate of the absorbed effect of {given}"
            )
    labels = {
        v.expression: label for part in design.linear_parts for label, v in part.variables.items()
    }
    for expression in design.inputs:
        other = (
            "the offset"
            if expression in (p.offset for p in design.linear_parts)
            else "a random slope"
        )
        label = labels.get(expression, other)
        names, values = expression.columns, block.values(expression).reshape(block.rows, -1)
        is_factor = bool(block.column(expression).kind == "factor")
        for row in np.flatnonzero(~np.isfinite(values).all(axis=1)).tolist():
            cells = {name: block.frame[name].text(row) for name in names}
            missing = [name for name in names if np.isnan(block.frame[name].values[row])]
            given = ", ".join(f"{name} = {text}" for name, text in cells.items())
            reasons[row] = (
                f"{missing[0]} is missing"
                if missing
                else f"the model has not seen the level {given}"
                if is_factor
                else f"{label} is undefined at {given}"
            )
    for name in fit.model.response.inputs:
        reasons[np.isnan(block.frame[name].values)] = f"{name} is missing"
    return reasons
