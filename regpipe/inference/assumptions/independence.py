"""Whether neighbouring rows have similar residuals, beyond what sorting the file would cause."""

import numpy as np
from scipy.special import ndtr

from regpipe.formatting import brief, fixed, p_clause
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext, Excerpt, beyond
from regpipe.inference.assumptions.covariates import is_grouping, spline
from regpipe.inference.assumptions.verdict import (
    CLEAR,
    FEWEST,
    AssumptionCheck,
    Limits,
    untestable,
    why_fine,
)
from regpipe.table import Array, Mask

CORRELATION = Limits(0.2, 0.4)
STRETCHES = 25  # Of consecutive rows, where there are too many rows to take them all.


def independence(context: CheckContext) -> AssumptionCheck:
    fit, rows = context.fit, _consecutive(context)
    if fit.df_resid < FEWEST:
        return untestable("independence")
    if sorting := _sorted_by_response(context, rows):
        reason = (
            f"The file is sorted by {sorting}, which makes neighbouring residuals alike whatever "
            "the model. So row order cannot show dependence: judge by how the data was collected."
        )
        return AssumptionCheck("independence", "untested", reason, measures={"sorted_by": sorting})
    basis, sorting = rows.basis, None
    for covariate in context.covariates:
        column = rows.block.column(covariate.expression)
        if not (covariate.left_out or is_grouping(column)) and _one_way(np.diff(column.values)):
            # A curve that the model misses would pass for dependence. Linearity reports that.
            curve = beyond(basis, spline(column.values) * rows.root[:, None])
            if len(basis) - basis.shape[1] - curve.shape[1] >= FEWEST:
                basis, sorting = np.hstack([basis, curve]), covariate.name
            break
    scores = context.diagnostics.rows.score
    if rows.block.rows < context.sample.rows:
        scores = fit.scores(rows.eta, rows.block, context.spec.seed)
    statistic, correlation, p = durbin_watson(scores, basis)
    level = CORRELATION.level(abs(correlation), p)
    measures = {"correlation": correlation, "p": p, "sorted_by": sorting}
    figures = f"correlation {fixed(correlation)}, Durbin–Watson {fixed(statistic)}, {p_clause(p)}"
    if level == "fine":
        verb = "are only weakly related" if p < CLEAR else "are not clearly related"
    else:
        verb = "are alike" if correlation > 0 else "alternate"
    reason = f"The residuals of neighbouring rows {verb} ({figures})"
    reason += (
        f", after allowing for a curve in {sorting}, which orders the file." if sorting else "."
    )
    if level == "fine":
        reason += why_fine(p, fit.df_resid, f"correlation of {brief(CORRELATION.look)}")
    else:
        size = "small" if correlation > 0 else "large"
        reason += f" If the order reflects time or place, standard errors are likely too {size}."
    if rows.block.rows < context.sample.rows:
        reason += f" This rests on {rows.block.rows:,} rows, in {STRETCHES} stretches."
    remedy = "" if level == "fine" else _remedy(context, rows)
    return AssumptionCheck("independence", level, reason, remedy, measures)


def durbin_watson(scores: Array, basis: Array) -> tuple[float, float, float]:
    """Give the statistic, the lag-one correlation, and p as lmtest::dwtest(exact = FALSE)."""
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


def _consecutive(context: CheckContext) -> Excerpt:
    rows, length = context.sample.rows, context.most_rows // STRETCHES
    if rows <= context.most_rows:
        return context.excerpt
    starts = np.linspace(0, rows - length, STRETCHES).astype(np.intp)
    return context.excerpt_at((starts[:, None] + np.arange(length)).ravel())


def _one_way(steps: Array) -> bool:
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _changes(values: Array) -> Mask | None:
    """Mark where a column changes, if the file keeps each of its values together."""
    changes: Mask = values[1:] != values[:-1]
    count = int(changes.sum())
    return changes if 0 < count < len(changes) and count + 1 == len(np.unique(values)) else None


def _drift(steps: Array) -> float:
    """Give the share of the steps that go in the commoner direction."""
    return float(max((steps > 0).sum(), (steps < 0).sum()) / max(len(steps), 1))


def _sorted_by_response(context: CheckContext, rows: Excerpt) -> str | None:
    """Name the sort keys, if the last of them is the response."""
    target, block = context.fit.model.response.target, rows.block
    steps = np.diff(block.values(target.expression))
    columns = {covariate: block.column(covariate.expression) for covariate in context.covariates}
    clocks = [
        np.diff(c.values) for key, c in columns.items() if not key.left_out or c.kind == "date"
    ]

    def is_sorted(within: Mask, strictness: float) -> bool:
        moves = steps[within & (steps != 0)]
        # A response that simply grows with time is in order too, but nobody sorted it.
        return _drift(moves) >= strictness and not any(_drift(c[within]) >= 0.9 for c in clocks)

    if is_sorted(np.ones(len(steps), dtype=bool), 0.99):
        return target.label
    keys = {key.name: _changes(column.values) for key, column in columns.items()}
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


def _remedy(context: CheckContext, rows: Excerpt) -> str:
    model = "Add the trend or grouping behind the order to the model"
    if context.selection.splitting.time or context.selection.splitting.group:
        return f"{model}. The study's `cv` keeps validation honest, but not standard errors."
    for covariate in context.covariates:
        column, key = rows.block.column(covariate.expression), None
        if not is_grouping(column) and _one_way(np.diff(column.values)):
            key = "time"
        elif (changes := _changes(column.values)) is not None and changes.sum() >= 9:
            key = "group"
        if key:
            name = remedies.scalar(covariate.name, in_brackets=True)
            return f"{model}, and validate with {remedies.line(f'cv: {{{key}: {name}}}')}."
    return f"{model}. To validate honestly, name its column in `cv: {{group: …}}`."
