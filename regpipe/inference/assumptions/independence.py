"""Whether residuals are alike within groups, in time, or between neighbouring rows of the file."""

import numpy as np

from regpipe.criteria import CRITERIA
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.absorbed_clusters import serial_within
from regpipe.inference.assumptions.context import CheckContext, Subsample
from regpipe.inference.assumptions.covariates import is_grouping, spline
from regpipe.inference.assumptions.dependence import (
    FEWEST_GROUPS,
    Dependence,
    find_dependence,
    serial_test,
)
from regpipe.inference.assumptions.verdict import (
    LEVELS,
    MIN_DF,
    TOO_FEW_ROWS,
    Finding,
    Level,
    Limits,
)
from regpipe.models import Clusters
from regpipe.study.schema import Clustered, NeweyWest
from regpipe.study.yaml.quoting import quoted_if_needed
from regpipe.table import Array, Mask

CORRELATION = Limits(0.2, 0.4)
INFLATION = Limits(1.5, 7 / 3)  # What those correlations do to the variance of a mean.
STRETCHES = 25  # Of consecutive rows, where there are too many rows to take them all.
# Far laxer than the checks: robust errors cost little where they were not needed.
ALPHA_DECLARED = 0.1
ALPHA_FOUND = 0.05


def check(context: CheckContext) -> Finding:
    if context.fit.df_resid < MIN_DF:
        return TOO_FEW_ROWS
    found, (_, sorting) = tests(context), context.once(_in_file_order)
    if serial := _within_absorbed(context, found):
        return serial
    if sorting and context.once(_in_file_order)[0] is None and not any(map(_tells, found)):
        return Finding("untested", {"sorted_by": sorting}, case="independence_sorted")
    if not found:
        return TOO_FEW_ROWS
    # At one level, a named column explains more than the order of the file does.
    test = min(
        found, key=lambda t: (-LEVELS.index(level_of(t)), t.by.name is None, not t.declared, t.p)
    )
    level, name = level_of(test), test.by.name
    if level == "fine" and not test.declared:
        test = next((t for t in found if t.by.name is None), test)
        name = test.by.name
    measures = {
        "kind": test.kind if name else "order",
        "column": name,
        "correlation": test.correlation,
        "p": _p(test),
        "sorted_by": None if name else sorting,
        "tested": [t.by.name for t in found if t.by.name],
    }
    key = "time" if test.by.runs else "group"
    details = {
        "units": test.units,
        "spanned": test.spanned,
        "durbin_watson": test.durbin_watson,
        "limit": CORRELATION.look,
        "sampled": context.most_rows
        if not name and context.sample.rows > context.most_rows
        else None,
        "stretches": STRETCHES,
        "allowed_for": _is_allowed_for(test, context),
        "by_likelihood": bool(CRITERIA[context.comparison.repeatable.criteria[0]].penalty),
    }
    declared = getattr(context.spec.folds, key)
    column = name or (sorting if sorting in context.dataset.originals else None)
    line = f"{key}: {quoted_if_needed(column)}" if column and not declared else None
    if level == "fine":
        return Finding(level, measures, details)
    mixed = remedies.mixed_model(context, name) if name and key == test.kind == "group" else {}
    return Finding(level, measures, details, {"line": line, "helps": False, **mixed})


def _within_absorbed(context: CheckContext, found: list[Dependence]) -> Finding | None:
    """Report neighbours that are alike within an absorbed factor, unless a column does worse."""
    absorbed = context.fit.model.design.absorbed
    worst = max((LEVELS.index(level_of(test)) for test in found if test.by.name), default=0)
    for test in (test for test in found if test.spanned):
        columns = test.by.expression.columns if test.by.expression else []
        for grouping in (g for g in absorbed if g.columns == columns):
            correlation, p = serial_within(context, grouping)
            if LEVELS.index(level := CORRELATION.level(correlation, p)) > worst:
                measures = {"kind": "within", "column": test.by.name, "correlation": correlation}
                details = {"within_p": p, "allowed_for": _is_allowed_for(test, context)}
                return Finding(level, measures, details, case="independence_within")
    return None


def tests(context: CheckContext) -> list[Dependence]:
    """Test the columns that may group or order the rows and, with no `time`, the file's order."""
    in_order = context.once(_in_file_order)[0]
    found = [*context.once(find_dependence), *([in_order] if in_order else [])]
    # Taking out each group's own effect makes its residuals alternate.
    return [t for t in found if t.correlation >= 0 or not context.fit.model.design.groupings]


def to_allow_for(context: CheckContext) -> list[Dependence]:
    """Return what errors and tests must allow for: at most one grouping, and one order in time."""
    found = [test for test in tests(context) if _counts(test, context)]
    found.sort(key=lambda test: (not test.declared, test.p, -test.inflation))
    group, time = (next((t for t in found if bool(t.by.runs) == runs), None) for runs in (0, 1))
    if group and time and (time.by.name is None or group.units >= 2 * FEWEST_GROUPS):
        # Clusters allow for any dependence within them. Only shocks common to a period remain.
        time = time if time.kind == "group" else None
    return [test for test in (group, time) if test]


def _counts(test: Dependence, context: CheckContext) -> bool:
    # A weak correlation in large groups is hard to see.
    if (test.declared or test.spanned) and not test.by.runs:
        is_predictor = any(c.name == test.by.name and not c.left_out for c in context.covariates)
        is_modelled = is_predictor or (test.spanned and context.fit.model.design.groupings)
        return not (is_modelled and test.units < FEWEST_GROUPS)
    if test.by.name is None:  # The order of a file may mean nothing.
        return level_of(test) != "fine" and test.correlation > 0
    if not test.declared and level_of(test) == "fine" and test.moulton < 1.2:
        return False  # It is in doubt, and would change little.
    return test.p < (ALPHA_DECLARED if test.declared else ALPHA_FOUND) and test.inflation > 1.05


def level_of(test: Dependence) -> Level:
    if test.kind == "time":
        return CORRELATION.level(abs(test.correlation), _p(test))
    return INFLATION.level(
        max(test.inflation, (1 + test.correlation) / (1 - min(test.correlation, 0.99))), test.p
    )


def _is_allowed_for(test: Dependence, context: CheckContext) -> bool:
    errors, folds = context.spec.standard_errors, context.spec.folds
    if isinstance(errors, Clustered) or errors == "cluster":
        return test.by.name in (
            errors.cluster if isinstance(errors, Clustered) else [folds.group or ""]
        )
    if isinstance(errors, NeweyWest) or errors == "hac":
        return context.is_robust and bool(test.by.runs) and test.by.name == folds.time
    return errors == "auto"


def _tells(test: Dependence) -> bool:
    return test.declared or level_of(test) != "fine"


def _p(test: Dependence) -> float:
    """Neighbours may alternate as well, so the test of a file's order is two-sided."""
    return 2 * min(test.p, 1 - test.p) if test.by.name is None else test.p


def _in_file_order(context: CheckContext) -> tuple[Dependence | None, str | None]:
    """Return the test of neighbouring rows, if it can be made, and what the file is sorted by."""
    if context.spec.folds.time:
        return None, None
    rows = _consecutive(context)
    if sorting := _sorted_by_response(context, rows):
        return None, sorting
    for covariate in context.covariates:
        column = rows.block.column(covariate.expression)
        if not (covariate.left_out or is_grouping(column)) and _is_monotone(np.diff(column.values)):
            # A curve that the model misses would pass for dependence. Linearity reports that.
            curve = spline(column.values)
            return serial_test(rows, Clusters(), False, context.sample.rows, curve), covariate.name
    return serial_test(rows, Clusters(), False, context.sample.rows), None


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
    groupings = {key: column.values for key, column in columns.items() if is_grouping(column)}
    cells = [
        ("its groups", np.count_nonzero(np.diff(chosen), axis=0) > 0)
        for chosen in (
            [v for key, v in groupings.items() if not key.left_out],
            [*groupings.values()],
        )
        if len(chosen) > 1
    ]
    for name, changes in [*keys.items(), *cells]:
        if changes is not None:
            # A few steps can all go one way by chance. Among many, a few strays are forgiven.
            moves = np.count_nonzero(steps[~changes])
            if (moves >= 12 or changes.mean() < 0.1) and is_sorted(~changes, 0.9):
                return f"{name} and then by {target.label}"
    return None
