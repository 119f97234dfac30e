"""Whether neighbouring rows have similar residuals, beyond what sorting the file would cause."""

import numpy as np
from scipy.special import ndtr

from regpipe.inference.assumptions.context import CheckContext, Subsample, orthogonal_part
from regpipe.inference.assumptions.covariates import is_grouping, spline
from regpipe.inference.assumptions.verdict import MIN_DF, TOO_FEW_ROWS, Data, Finding, Limits
from regpipe.study.yaml.quoting import quoted_if_needed
from regpipe.table import Array, Mask

CORRELATION = Limits(0.2, 0.4)
STRETCHES = 25  # Of consecutive rows, where there are too many rows to take them all.


def check(context: CheckContext) -> Finding:
    fit, rows = context.fit, _consecutive(context)
    if fit.df_resid < MIN_DF:
        return TOO_FEW_ROWS
    if sorting := _sorted_by_response(context, rows):
        return Finding("untested", {"sorted_by": sorting}, case="independence_sorted")
    basis, sorting = rows.basis, None
    for covariate in context.covariates:
        column = rows.block.column(covariate.expression)
        if not (covariate.left_out or is_grouping(column)) and _is_monotone(np.diff(column.values)):
            # A curve that the model misses would pass for dependence. Linearity reports that.
            curve = orthogonal_part(basis, spline(column.values) * rows.root[:, None])
            if len(basis) - basis.shape[1] - curve.shape[1] >= MIN_DF:
                basis, sorting = np.hstack([basis, curve]), covariate.name
            break
    scores = context.diagnostics.rows.score
    if rows.block.rows < context.sample.rows:
        scores = fit.scores(rows.eta, rows.block, context.spec.seed)
    statistic, correlation, p = durbin_watson(scores, basis)
    level = CORRELATION.level(abs(correlation), p)
    measures = {"correlation": correlation, "p": p, "sorted_by": sorting}
    details = {
        "durbin_watson": statistic,
        "limit": CORRELATION.look,
        "sampled": rows.block.rows if rows.block.rows < context.sample.rows else None,
        "stretches": STRETCHES,
    }
    return Finding(level, measures, details, {} if level == "fine" else _remedy(context, rows))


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


def _consecutive(context: CheckContext) -> Subsample:
    rows, length = context.sample.rows, context.most_rows // STRETCHES
    if rows <= context.most_rows:
        return context.subsample
    starts = np.linspace(0, rows - length, STRETCHES).astype(np.intp)
    return context.subsample_at((starts[:, None] + np.arange(length)).ravel())


def _is_monotone(steps: Array) -> bool:
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _run_boundaries(values: Array) -> Mask | None:
    """Mark where a column changes, if the file keeps each of its values together."""
    changes: Mask = values[1:] != values[:-1]
    count = int(changes.sum())
    return changes if 0 < count < len(changes) and count + 1 == len(np.unique(values)) else None


def _monotone_share(steps: Array) -> float:
    """Return the share of the steps that go in the commoner direction."""
    return float(max((steps > 0).sum(), (steps < 0).sum()) / max(len(steps), 1))


def _sorted_by_response(context: CheckContext, rows: Subsample) -> str | None:
    """Name the sort keys, if the last of them is the response."""
    target, block = context.fit.model.response.target, rows.block
    steps = np.diff(block.values(target.expression))
    columns = {covariate: block.column(covariate.expression) for covariate in context.covariates}
    trends = [
        np.diff(c.values) for key, c in columns.items() if not key.left_out or c.kind == "date"
    ]

    def is_sorted(within: Mask, strictness: float) -> bool:
        moves = steps[within & (steps != 0)]
        # A response that simply grows with time is in order too, but nobody sorted it.
        return _monotone_share(moves) >= strictness and not any(
            _monotone_share(c[within]) >= 0.9 for c in trends
        )

    if is_sorted(np.ones(len(steps), dtype=bool), 0.99):
        return target.label
    keys = {key.name: _run_boundaries(column.values) for key, column in columns.items()}
    cells = [c.values for key, c in columns.items() if not key.left_out and is_grouping(c)]
    if len(cells) > 1:
        keys["its groups"] = np.count_nonzero(np.diff(cells), axis=0) > 0
    for name, changes in keys.items():
        if changes is not None:
            # A few steps can all go one way by chance. Among many, a few strays are forgiven.
            moves = np.count_nonzero(steps[~changes])
            if (moves >= 12 or changes.mean() < 0.1) and is_sorted(~changes, 0.9):
                return f"{name} and then by {target.label}"
    return None


def _remedy(context: CheckContext, rows: Subsample) -> Data:
    """Return a `cv` line that splits by the first column that orders or groups the file."""
    splitting, lines = context.comparison.repeatable.splitting, []
    for covariate in context.covariates:
        column = rows.block.column(covariate.expression)
        if not is_grouping(column) and _is_monotone(np.diff(column.values)):
            lines.append(f"cv: {{time: {quoted_if_needed(covariate.name, inline=True)}}}")
        elif (changes := _run_boundaries(column.values)) is not None and changes.sum() >= 9:
            lines.append(f"cv: {{group: {quoted_if_needed(covariate.name, inline=True)}}}")
    return {"has_cv": bool(splitting.time or splitting.group), "cv_line": next(iter(lines), None)}
