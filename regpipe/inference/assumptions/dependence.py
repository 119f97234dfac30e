"""Tests of whether residuals are alike within groups of rows, or between neighbours in time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import fdtrc, ndtr

from regpipe.formula import Expression
from regpipe.formula.groups import ranks
from regpipe.frozen import frozen
from regpipe.inference.assumptions.absorbed_clusters import absorbed_clusters
from regpipe.inference.assumptions.context import CheckContext, Subsample, orthogonal_part
from regpipe.inference.assumptions.covariates import (
    MOST_LEFT_OUT,
    row_numbering,
    spline,
)
from regpipe.inference.assumptions.measurements import is_measurement
from regpipe.inference.assumptions.verdict import MIN_DF
from regpipe.models import Clusters
from regpipe.table import Array, Column

FEWEST_GROUPS = 6  # A column with fewer values is a predictor left out, which linearity reports.
FEWEST_PERIODS = 12
MOST_ROWS = 20_000


@frozen
class Dependence:
    """One test. `by` gives the clusters of rows that would allow for what it finds."""

    kind: Literal["group", "time"]
    by: Clusters
    declared: bool
    units: int  # Groups, or periods.
    correlation: float  # Intraclass, or between neighbours.
    p: float  # One-sided, with Bonferroni's allowance for the undeclared columns tried.
    inflation: float  # Of the variance of a mean.
    spanned: bool = False  # Whether the model has a mean for each group.
    durbin_watson: float = np.nan
    moulton: float = np.inf  # The inflation for the slope whose column is most alike in groups.


def find_dependence(context: CheckContext) -> list[Dependence]:
    """Test the study's `group`, `time` and `id`, and every column that could be such a one."""
    found = []
    for kind, name, declared in _suspects(context):
        by = Clusters(name, context.dataset.originals[name])
        test = (_within_groups if kind == "group" else _along_time)(context, by, declared)
        found += [test] if test else []
    groups = (test for test in found if test.declared and not test.by.runs)
    if all(test.spanned and test.units < FEWEST_GROUPS for test in groups):
        for by, count in absorbed_clusters(context, FEWEST_GROUPS):
            found.append(Dependence("group", by, False, count, 0, 1, 1, spanned=True))
    tried = sum(not (test.declared or test.spanned) for test in found) or 1
    return [test if test.declared else replace(test, p=min(1, test.p * tried)) for test in found]


def _suspects(context: CheckContext) -> Iterator[tuple[str, str, bool]]:
    """Yield the kind of test, the column, and whether the study declares it."""
    spec, dataset, model = context.spec, context.dataset, context.fit.model
    group, time = spec.folds.group, spec.folds.time
    yield from (("group", name, True) for name in dict.fromkeys([group, spec.id]) if name)
    yield from [("time", time, True)] if time else []
    weights = dataset.sample.weights
    barred = {*model.response.expression.columns, *(weights.columns if weights else ())}
    barred |= dataset.table.faults.keys()
    barred |= {g.columns[0] for g in model.design.absorbed if len(g.columns) == 1}
    first = dataset.sample.take(np.arange(min(dataset.sample.rows, 1000))).whole
    tried = 0
    for name, expression in dataset.originals.items():
        if name in (group, time, spec.id) or not barred.isdisjoint(expression.columns):
            continue
        column = first.column(expression)
        if column.kind == "date" or row_numbering(column, dataset.sample.rows) == "shuffled":
            yield from [] if time else [("time", name, False)]
        elif expression.columns and _may_group(column, expression, context):
            yield "group", name, False
            if (tried := tried + 1) == MOST_LEFT_OUT:
                return


def _may_group(start: Column, expression: Expression, context: CheckContext) -> bool:
    """A factor may unless this model has it, and a number that repeats unless any candidate has."""
    if start.kind == "factor":
        return not _is_in_model(context, expression)
    is_whole = not (np.nan_to_num(start.values) % 1).any()
    repeats = is_whole or len(np.unique(start.values)) < len(start.values) / 3
    return repeats and context.offered.isdisjoint(expression.columns)


def clipped(residuals: Array) -> Array:
    """Pull in the wildest residuals, since two of them side by side would decide a test."""
    limit = 3 * np.sqrt(np.mean(residuals**2))
    return residuals.clip(-limit, limit)


def _within_groups(
    context: CheckContext, by: Clusters, declared: bool, curved: bool = False
) -> Dependence | None:
    """Make the F test of a one-way analysis of variance of the residuals."""
    assert by.expression is not None
    column = context.sample.evaluate(by.expression)
    known = np.flatnonzero(np.isfinite(column.values))
    if len(known) > MOST_ROWS:  # Whole groups if they are small, and else some rows of each.
        codes = context.sample.codes(by.expression)[known]
        stride = min(len(known) // MOST_ROWS, int(codes.max()) // 500) or 1
        known = known[codes % stride == 0]
        known = known[np.unique(np.linspace(0, len(known) - 1, MOST_ROWS).astype(np.intp))]
    values, codes = np.unique(column.values[known], return_inverse=True)
    count, n = len(values), len(known)
    if count < (2 if declared else FEWEST_GROUPS) or n - count < max(MIN_DF, min(n / 20, 100)):
        return None
    is_guess = column.kind == "number" and not declared
    if is_guess and (n < 1.75 * count or is_measurement(context, by.expression)):
        return None  # Its values merely happen to tie.
    own = context.fit.model.design.groupings
    if any(len(g.parts) == 1 and g.columns == by.expression.columns for g in own):
        return Dependence("group", by, True, count, 0, 1, 1, spanned=True)
    root, residuals, basis = context.pearson(known)
    copy = root * column.values[known]
    is_copy = np.linalg.norm(copy - basis @ (basis.T @ copy)) < 1e-7 * np.linalg.norm(copy)
    if is_copy and not declared:
        return None  # It is a predictor under another name, and a pattern in it is lack of fit.
    sizes = np.bincount(codes, root**2).clip(1e-300)
    # The share of each direction of the design that lies between the groups uses up their df.
    between = [np.square(np.bincount(codes, root * part)) @ (1 / sizes) for part in basis.T]
    shares = np.array(between) * context.sample.rows / n
    used = shares.sum()
    residuals = clipped(residuals)
    means = np.bincount(codes, root * residuals) / np.sqrt(sizes)
    within = max(float(residuals @ residuals - means @ means), 1e-300)
    if curved or is_guess:  # A curve in it is linearity's fault.
        trend = np.linalg.qr(spline(values) * np.sqrt(sizes)[:, None])[0]
        means, used = means - trend @ (trend.T @ means), used + 3
    df, df_within = count - used, max(n - count - (context.fit.rank - used), 1)
    if df < 0.5:
        return Dependence("group", by, True, count, 0, 1, 1, spanned=True) if declared else None
    f, each = float(means @ means) / df / (within / df_within), n / count
    p = float(fdtrc(df, df_within, f))
    alike = max(shares[int(context.fit.model.design.formula.intercept) :], default=1)
    moulton = 1 + (f - 1) * (alike * each - 1) / (each - 1)
    return Dependence("group", by, declared, count, (f - 1) / (f + each - 1), p, f, moulton=moulton)


def _along_time(context: CheckContext, by: Clusters, declared: bool) -> Dependence | None:
    """Test neighbours in time: rows within the study's groups, or else the periods' means."""
    assert by.expression is not None
    if any(g.columns == by.expression.columns for g in context.fit.model.design.absorbed):
        return None  # Each period's residuals sum to 0.
    times = context.sample.evaluate(by.expression).values
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    periods = int(np.count_nonzero(np.diff(times[order]))) + 1
    if periods < (MIN_DF if declared else FEWEST_PERIODS):
        return None
    if periods > len(order) / 2 or periods > MOST_ROWS / 10:  # One stretch keeps the neighbours.
        order = order[max(len(order) - MOST_ROWS, 0) // 2 :][:MOST_ROWS]
    elif len(order) > MOST_ROWS:
        order = order[np.linspace(0, len(order) - 1, MOST_ROWS).astype(np.intp)]
    codes = ranks(times[order])
    if codes.max() + 1 == len(order):
        rows = context.subsample_at(order)
        test = serial_test(rows, by, declared, periods, _curve(context, rows, by.expression))
        return test if test and (declared or test.correlation > 0) else None
    _, residuals, basis = context.pearson(order)
    sizes = np.sqrt(np.bincount(codes))
    means, *design = (np.bincount(codes, part) / sizes for part in (clipped(residuals), *basis.T))
    curved = periods >= FEWEST_PERIODS and _is_in_model(context, by.expression)
    curve = [spline(np.unique(times[order]))] if curved else []
    level = np.linalg.qr(np.column_stack([np.ones(len(sizes)), *curve]) * sizes[:, None])[0]
    statistic, correlation, p = durbin_watson(means, level)
    runs = _runs(correlation, np.array([sizes, *design]).T[:, 1:], periods)
    serial = _serial(replace(by, runs=runs), declared, periods, statistic, correlation, p)
    same = _within_groups(context, by, True, curved)  # Rows of one period may share a shock.
    if same and same.p < serial.p:
        return replace(same, by=serial.by, declared=declared, p=min(1, 2 * same.p))
    return replace(serial, p=min(1, 2 * serial.p)) if same else serial


def _curve(context: CheckContext, rows: Subsample, time: Expression) -> Array | None:
    """Return a curve in time if the model has a trend, whose misfit would pass for dependence."""
    return spline(rows.block.values(time)) if _is_in_model(context, time) else None


def _is_in_model(context: CheckContext, expression: Expression) -> bool:
    return not {*expression.columns}.isdisjoint(context.fit.model.design.sources)


def serial_test(
    rows: Subsample, by: Clusters, declared: bool, periods: int, curve: Array | None = None
) -> Dependence | None:
    """Test consecutive rows by Durbin and Watson, after removing any `curve`."""
    basis = rows.basis
    if curve is not None:
        more = orthogonal_part(basis, curve * rows.root[:, None])
        if len(basis) - basis.shape[1] - more.shape[1] >= MIN_DF:
            basis = np.hstack([basis, more])
    if len(basis) - basis.shape[1] < MIN_DF:
        return None
    residuals = rows.residual - rows.basis @ (rows.basis.T @ rows.residual)
    statistic, correlation, p = durbin_watson(residuals, basis)
    runs = _runs(max(correlation, _lag_one(residuals[:, None])[0]), rows.matrix, periods)
    return _serial(replace(by, runs=runs), declared, periods, statistic, correlation, p)


def durbin_watson(scores: Array, basis: Array) -> tuple[float, float, float]:
    """Return the statistic, the lag-one correlation, and p as lmtest::dwtest(exact = FALSE)."""
    residuals = scores - basis @ (basis.T @ scores)
    total, (n, rank) = max(float(residuals @ residuals), 1e-300), basis.shape
    statistic = np.square(np.diff(residuals)).sum() / total
    steps = np.diff(basis, axis=0)
    bends = np.diff(steps, axis=0, prepend=0, append=0)
    first = 2 * (n - 1) - np.square(steps).sum()
    second = 2 * (3 * n - 4) - 2 * np.square(bends).sum() + np.square(steps.T @ steps).sum()
    mean = first / (n - rank)
    variance = max(2 * (second - first * mean) / ((n - rank) * (n - rank + 2)), 1e-12)
    p = 2 * ndtr(-abs(statistic - mean) / np.sqrt(variance))
    return float(statistic), float(residuals[1:] @ residuals[:-1] / total), float(p)


def _serial(
    by: Clusters, declared: bool, periods: int, statistic: float, r: float, p: float
) -> Dependence:
    """Turn the results of `durbin_watson` into a one-sided test."""
    p, inflation = p / 2 if r > 0 else 1 - p / 2, (1 + r) / max(1 - r, 1e-6)
    return Dependence("time", by, declared, periods, r, p, inflation, durbin_watson=statistic)


def _lag_one(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    sizes = np.square(centred).sum(axis=0)
    varies = sizes > 1e-12 * np.square(columns).sum(axis=0)
    return np.asarray(varies * (centred[1:] * centred[:-1]).sum(axis=0) / sizes.clip(1e-300))


def _runs(correlation: float, design: Array, periods: int) -> int:
    """Count the runs of neighbours that are long enough to be nearly independent.

    If scores have autocorrelation φ, runs of length L miss 2φ / ((1 − φ²) L) of their variance.
    """
    unbiased = correlation + (1 + 3 * abs(correlation)) / len(design)
    phi = float(np.clip(unbiased * _lag_one(design).max(initial=0.3), 0.01, 0.999))
    length = max(1.0, 2 * phi / (1 - phi**2) / 0.07)
    return int(np.clip(periods / length, 5, 200))
