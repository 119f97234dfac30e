"""A first study for a table, as commented YAML that runs as it stands."""

import textwrap
from math import prod

import numpy as np

from regpipe.api.scaffold.repeats import time_within
from regpipe.api.scaffold.roles import FEW_VALUES, Roles, assign_roles, distinct
from regpipe.formula.syntax import quote
from regpipe.selection.ranking_warnings import FEW_ROWS
from regpipe.study.yaml.quoting import quoted, quoted_if_needed
from regpipe.table import Table

LADDER_PREDICTORS = 3  # With more, there are too many steps to read.
LISTED_PREDICTORS = 10  # With more, a dot is easier to read than their names.
BACKWARD_COLUMNS = 60  # With more, starting from the full model is slow.
ROWS_PER_COLUMN = 5
POOLED = "ignores the groups, to show whether they matter"
FEWEST_FOR_AICC = 5  # Rows. With fewer, it is undefined even for a straight line.


def draft(table: Table, path: str, response: str | None = None) -> str:
    """Return the text of a study of `table`, which names its data as `path`."""
    roles = assign_roles(table, response)
    y = table.columns[roles.response]
    values = y.values[roles.rows]
    is_plainly_binary = y.kind in ("factor", "logical") or bool(np.isin(values, (0, 1)).all())
    is_binary = is_plainly_binary or (distinct(y) == 2 and len(values) > FEW_VALUES)
    title = f"What goes with {table.labels.get(roles.response, roles.response)}?"
    lines = [
        *_comment(f"A first study of {table.name}. Edit it freely; `regpipe check` finds faults."),
        f"title: {quoted_if_needed(title)}",
        f"data: {quoted_if_needed(path)}",
    ]
    if roles.id:
        lines.append(
            _with_comment(
                f"id: {quoted_if_needed(roles.id)}", "names the rows in plots and warnings"
            )
        )
    if is_binary and not is_plainly_binary:
        lines += ["columns:", f"  {quoted(roles.response)}: {{type: factor}}"]
    if is_binary:
        lines.append(_with_comment("family: binomial", "two outcomes, so logistic regression"))
    lines.append("")
    if response is None:
        lines += _comment(f"The response, {roles.response}, is a guess.")
    for name, why in roles.left_out.items():
        if name != roles.id:
            role = "not a predictor" if name == roles.group else "left out"
            lines += _comment(f"{name} is {role}: {why}")
    lines += ["models:", *_models(table, roles, is_binary), *_slopes(table, roles, is_binary), ""]
    if y.kind == "number" and not is_binary and values.min() > 0:
        lines.append(_with_comment("responses: [identity, log]", "fits each model raw and logged"))
    parameters = sum(_widths(table, roles)) + 2  # With an intercept and a variance.
    first = "aicc" if FEWEST_FOR_AICC <= len(values) < FEW_ROWS * parameters else "aic"
    criteria = f"criteria: [{first}, bic{'' if is_binary or roles.group else ', adj_r2'}]"
    return "\n".join([*lines, _with_comment(criteria, "the first one ranks"), ""])


def _widths(table: Table, roles: Roles) -> list[int]:
    """Count each predictor's columns in the design."""
    columns = [table.columns[name] for name in roles.predictors]
    return [distinct(column) - 1 if column.levels else 1 for column in columns]


def _informative_rows(table: Table, roles: Roles, is_binary: bool) -> int:
    """The rarer outcome is what limits a logistic model."""
    y = table.columns[roles.response].values[roles.rows]
    return int(np.unique(y, return_counts=True)[1].min()) if is_binary else len(y)


def _sign(table: Table, roles: Roles, is_binary: bool) -> str:
    """Cross the predictors if they are few and the rows allow it."""
    room = _informative_rows(table, roles, is_binary) / ROWS_PER_COLUMN
    widths = _widths(table, roles)
    is_crossed = len(widths) <= LADDER_PREDICTORS and prod(width + 1 for width in widths) <= room
    return " * " if is_crossed else " + "


def _models(table: Table, roles: Roles, is_binary: bool) -> list[str]:
    y, names = quote(roles.response), [quote(name) for name in roles.predictors]
    widths, rows = _widths(table, roles), _informative_rows(table, roles, is_binary)
    bar = f" + (1 | {quote(roles.group)})" if roles.group else ""
    null = f"  null: {quoted_if_needed(f'{y} ~ 1{bar}')}"
    if not names:
        return [null]
    if len(names) <= LADDER_PREDICTORS:
        sign = _sign(table, roles, is_binary)
        ladder = f"    ladder: {quoted_if_needed(f'{y} ~ {sign.join(names)}{bar}')}"
        lines = [_with_comment("  all:", "every step from the null model to this one"), ladder]
        pooled = f"  pooled: {quoted_if_needed(f'{y} ~ {sign.join(names)}')}"
        return [*lines, _with_comment(pooled, POOLED)] if bar else lines
    right = " + ".join(names)
    unused = [quote(name) for name in roles.left_out if name not in (roles.id, roles.group)]
    if len(names) > LISTED_PREDICTORS and len(unused) < len(names):
        right = " - ".join([".", *unused])
    formula, width = quoted_if_needed(f"{y} ~ {right}{bar}"), 1 + sum(widths)
    lines = [null, f"  full: {formula}"] if 2 * width <= rows else [null]
    lines += [
        _with_comment("  search:", "one term at a time, as R's stepAIC"),
        f"    stepwise: {formula}",
    ]
    # A full logistic model may separate the outcomes, and a search cannot start from that.
    if is_binary or 2 * width > rows or width > BACKWARD_COLUMNS:
        lines.append(_with_comment("    direction: forward", "starts from the null model"))
    if bar:  # Where a predictor separates the outcomes, only this search can take it.
        pooled = f"    stepwise: {quoted_if_needed(f'{y} ~ {right}')}"
        lines += [_with_comment("  pooled:", POOLED), pooled, "    direction: forward"]
    return lines


def _slopes(table: Table, roles: Roles, is_binary: bool) -> list[str]:
    """Offer each group a trend of its own, where there is a time and the predictors are few."""
    if roles.group is None or len(roles.predictors) > LISTED_PREDICTORS:
        return []
    if not (time := time_within(table, roles.group, roles.predictors)):
        return []
    right = _sign(table, roles, is_binary).join(map(quote, roles.predictors))
    formula = f"{quote(roles.response)} ~ {right} + ({quote(time)} | {quote(roles.group)})"
    return [_with_comment(f"  slopes: {quoted_if_needed(formula)}", "a trend for each group")]


def _with_comment(line: str, note: str) -> str:
    return f"{line:<32}  # {note}"


def _comment(text: str) -> list[str]:
    plain = "".join(letter if letter.isprintable() else " " for letter in text)
    return [f"# {line}" for line in textwrap.wrap(plain, 94)]
