"""A first study for a table, as commented YAML that runs as it stands."""

import textwrap
from math import prod

import numpy as np

from regpipe.api.scaffold.codes import as_factors, categories
from regpipe.api.scaffold.kinds import Kinds, is_plainly_binary, kinds_for, widths
from regpipe.api.scaffold.repeats import time_within
from regpipe.api.scaffold.roles import Roles, assign_roles
from regpipe.api.scaffold.scales import levels_in_order
from regpipe.formula.syntax import quote
from regpipe.selection.ranking_warnings import FEW_ROWS
from regpipe.study.yaml.quoting import quoted, quoted_if_needed
from regpipe.table import Table

LADDER_PREDICTORS = 3  # With more, there are too many steps to read.
LISTED_PREDICTORS = 10  # With more, a dot is easier to read than their names.
BACKWARD_COLUMNS = 60  # With more, starting from the full model is slow.
ROWS_PER_COLUMN = 5
POOLED = "ignores the groups, to show whether they matter"
FAMILIES = {
    "binomial": "two outcomes, so logistic regression",
    "ordinal": "a rating scale, so proportional odds",
    "negative_binomial": "counts, with more zeros than a Poisson model allows",
}
FEWEST_FOR_AICC = 5  # Rows. With fewer, it is undefined even for a straight line.


def draft(table: Table, path: str, response: str | None = None) -> str:
    """Return the text of a study of `table`, which names its data as `path`."""
    coded = categories(table, response)
    table = as_factors(table, coded)
    roles = assign_roles(table, response)
    kinds = kinds_for(table, roles)
    is_binary = kinds.family == "binomial"
    title = f"What goes with {table.labels.get(roles.response, roles.response)}?"
    lines = [
        *_comment(f"A first study of {table.name}. Edit it freely; `regpipe check` finds faults."),
        f"title: {quoted_if_needed(title)}",
        f"data: {quoted_if_needed(path)}",
    ]
    if roles.id:
        line = f"id: {quoted_if_needed(roles.id)}"
        lines.append(_with_comment(line, "names the rows in plots and warnings"))
    lines += _columns(table, roles, kinds, coded)
    if kinds.family in FAMILIES:
        lines.append(_with_comment(f"family: {kinds.family}", FAMILIES[kinds.family]))
    if kinds.impute:
        note = f"gaps would cost {roles.incomplete:,} of the {roles.rows.sum():,} rows"
        lines.append(_with_comment(f"impute: {kinds.impute}", note))
    lines.append("")
    if response is None:
        lines += _comment(f"The response, {roles.response}, is a guess.")
    for name, why in roles.left_out.items():
        if name != roles.id:
            role = "not a predictor" if name == roles.group else "left out"
            lines += _comment(f"{name} is {role}: {why}")
    lines += ["models:", *_models(table, roles, kinds), *_slopes(table, roles, is_binary)]
    lines += [*_other_kinds(roles, kinds), ""]
    if kinds.family == "gaussian" and table.columns[roles.response].values[roles.rows].min() > 0:
        lines.append(_with_comment("responses: [identity, log]", "fits each model raw and logged"))
    return "\n".join([*lines, _criteria(table, roles, kinds), ""])


def _columns(table: Table, roles: Roles, kinds: Kinds, coded: list[str]) -> list[str]:
    lines = [
        _with_comment(f"  {quoted(name)}: {{type: factor}}", "its numbers are codes")
        for name in coded
        if name in roles.predictors
    ]
    y = table.columns[roles.response]
    if kinds.family == "binomial" and not is_plainly_binary(table, roles):
        lines.append(f"  {quoted(roles.response)}: {{type: factor}}")
    if not y.ordered and (levels := levels_in_order(y)):
        lines.append(f"  {quoted(roles.response)}: {{levels: [{', '.join(map(quoted, levels))}]}}")
    return ["columns:", *lines] if lines else []


def _criteria(table: Table, roles: Roles, kinds: Kinds) -> str:
    if kinds.lasso:
        return _with_comment("criteria: [cv]", "held-out error, as the lasso has no AIC")
    if kinds.robust:
        return _with_comment("criteria: [mae]", "held-out error, which outliers sway little")
    parameters = sum(widths(table, roles)) + 2  # With an intercept and a variance.
    first = "aicc" if FEWEST_FOR_AICC <= roles.rows.sum() < FEW_ROWS * parameters else "aic"
    last = ", adj_r2" if kinds.family == "gaussian" and not roles.group else ""
    return _with_comment(f"criteria: [{first}, bic{last}]", "the first one ranks")


def _right(roles: Roles) -> str:
    """Write the sum of the predictors, or a dot less the other columns if that is shorter."""
    names = [quote(name) for name in roles.predictors]
    unused = [quote(name) for name in roles.left_out if name != roles.id]
    if len(names) > LISTED_PREDICTORS and len(unused) < len(names):
        return " - ".join([".", *unused])
    return " + ".join(names) or "1"


def _other_kinds(roles: Roles, kinds: Kinds) -> list[str]:
    formula = quoted_if_needed(f"{quote(roles.response)} ~ {_right(roles)}")
    has_zeros = kinds.family == "negative_binomial"
    entries = [
        (kinds.lasso, "lasso", "method: lasso", "shrinks the many coefficients, some to zero"),
        (kinds.robust, "robust", "method: robust", "a few rows lie far from the rest"),
        (has_zeros, "zeros", 'zero_inflation: "~ 1"', "some rows may always be zero"),
    ]
    return [
        line
        for is_wanted, name, key, why in entries
        if is_wanted
        for line in (_with_comment(f"  {name}:", why), f"    formula: {formula}", f"    {key}")
    ]


def _informative_rows(table: Table, roles: Roles, is_binary: bool) -> int:
    """The rarer outcome is what limits a logistic model."""
    y = table.columns[roles.response].values[roles.rows]
    return int(np.unique(y, return_counts=True)[1].min()) if is_binary else len(y)


def _sign(table: Table, roles: Roles, is_binary: bool) -> str:
    """Cross the predictors if they are few and the rows allow it."""
    room = _informative_rows(table, roles, is_binary) / ROWS_PER_COLUMN
    each = widths(table, roles)
    is_crossed = len(each) <= LADDER_PREDICTORS and prod(width + 1 for width in each) <= room
    return " * " if is_crossed else " + "


def _models(table: Table, roles: Roles, kinds: Kinds) -> list[str]:
    is_binary = kinds.family == "binomial"
    y, names = quote(roles.response), [quote(name) for name in roles.predictors]
    width, rows = 1 + sum(widths(table, roles)), _informative_rows(table, roles, is_binary)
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
    right = _right(roles)
    formula = quoted_if_needed(f"{y} ~ {right}{bar}")
    lines = [null, f"  full: {formula}"] if 2 * width <= rows else [null]
    if kinds.lasso:  # A search has seen every fold, so its held-out error would flatter it.
        return lines
    lines += [
        _with_comment("  search:", "one term at a time, as R's stepAIC"),
        f"    stepwise: {formula}",
    ]
    if kinds.robust:
        lines.append("    by: aic")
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
