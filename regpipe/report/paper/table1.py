"""A paper's Table 1: each variable described for each group of rows, and for all."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace

import numpy as np

from regpipe import formatting
from regpipe import table as data
from regpipe.errors import InputError, require_known
from regpipe.formatting import DASH, SPACE
from regpipe.formula import Read
from regpipe.frozen import frozen
from regpipe.inference import group_differences as differences
from regpipe.report import naming
from regpipe.report.content import Column, RowStyle, Table
from regpipe.report.paper.terms import column_behind
from regpipe.result import StudyResult
from regpipe.sample.blocks import Sample
from regpipe.study.table_keys import Table1Spec
from regpipe.table import Array, Mask
from regpipe.text import em

MOST_GROUPS = 10
MOST_LEVELS = 20


@frozen
class _Row:
    label: str
    cells: Sequence[str]  # One for each column of rows.
    numbers: dict[str, Sequence[float | str]] = field(default_factory=dict)  # By statistic.
    level: str | None = None  # Set for an indented row.


@frozen
class _Described:
    name: str
    rows: list[_Row]
    p: float = np.nan
    test: str = ""
    smd: float = np.nan


def table1(result: StudyResult, spec: Table1Spec) -> Table:
    """Describe the data as observed: unweighted, in its own units, and with no gap filled."""
    if spec.compare and not spec.by:
        raise InputError("`compare` needs groups. Name their column in `by`.")
    by = _observed(result, spec.by, spec) if spec.by else None
    groups = _groups(spec.by or "", by) if by else {}
    total = sum(sample.rows for sample in _samples(result, spec))
    overall = {"Overall": np.ones(total, bool)} if spec.overall or not groups else {}
    masks, study = [*groups.values(), *overall.values()], result.study.spec
    # These tests take every row for an independent one of the same weight.
    testable = not (study.structure or result.dataset.sample.weights)
    compare = [kind for kind in spec.compare if testable or kind != "p"]
    variables = [
        _describe(result, name, spec, masks, len(groups) if compare else 0)
        for name in dict.fromkeys(spec.variables or _default_variables(result, spec))
    ]
    if not variables:
        raise InputError("there is no variable to describe. List some in `variables`.")
    rows = [row for variable in variables for row in variable.rows]
    group = naming.label(result, spec.by) if spec.by else ""
    heads = [*((level, group) for level in groups), *((name, "") for name in overall)]
    sizes = [int(mask.sum()) for mask in masks]
    columns = [Column("Characteristic", [row.label for row in rows], "text")]
    for j, ((name, above), size) in enumerate(zip(heads, sizes, strict=True)):
        heading = (name, " (", em("n"), f"{SPACE}={SPACE}{size:,})")
        columns.append(Column(heading, [row.cells[j] for row in rows], "centred", group=above))
    columns += _comparisons(compare, [(v, not i) for v in variables for i in range(len(v.rows))])
    about = {
        "caption": spec.caption,
        "by": group,
        "groups": len(groups),
        "ungrouped": total - sum(sizes[: len(groups)]) if groups else 0,
        "unfitted": total - result.dataset.sample.rows,
        "left_out": result.dataset.incomplete + result.dataset.held_back,
        "weighted": result.dataset.sample.weights is not None,
        "gaps": any("missing" in row.numbers for row in rows),
        "tests": _tests(variables) if "p" in compare else {},
        "untestable": "p" in spec.compare and not testable,
        "smd": "smd" in compare,
    }
    styles: dict[int, RowStyle] = {i: "level" for i, r in enumerate(rows) if r.level is not None}
    numbers = _numbers(variables, heads, sizes, compare)
    return Table("table1", columns, about, rows=styles, numbers=numbers)


def _default_variables(result: StudyResult, spec: Table1Spec) -> list[str]:
    """List the response and the predictors in the study's order, without what groups the rows."""
    models = [c.model for c in result.plan.selection.largest if c.model]
    groupings = {grouping.label for model in models for grouping in model.design.groupings}
    order = [column_behind(m.design, label) for m in models for label in m.design.variables]
    names = sorted(result.variables, key=lambda name: order.index(name) if name in order else -1)
    known = [name for name in names if name in result.dataset.observed]
    return [n for n in [*known, *spec.median, *spec.categorical] if n not in {spec.by, *groupings}]


def _samples(result: StudyResult, spec: Table1Spec) -> list[Sample]:
    dataset = result.dataset
    every = [dataset.complete, *filter(None, [dataset.dropped])]
    return every if spec.rows == "all" else [replace(dataset.sample, filled={})]


def _observed(result: StudyResult, name: str, spec: Table1Spec) -> data.Column:
    """Return a column for the table's rows, or refuse one that a model could not use either."""
    table, names = result.dataset.table, result.dataset.observed
    if name in table.unread and name not in names:
        raise InputError(f"'{name}' was not read from so large a file. List it under `columns`.")
    require_known(name, names, "column")
    parts = [sample.evaluate(names[name]) for sample in _samples(result, spec)]
    values = np.concatenate([part.values for part in parts])
    codes = table.missing_codes.get(name, {}) if isinstance(names[name].operation, Read) else {}
    faults = [table.faults[source] for source in names[name].columns if source in table.faults]
    if faults := faults + [message for code, message in codes.items() if code in values][:1]:
        raise InputError(*faults)
    return replace(parts[0], values=values)


def _groups(name: str, by: data.Column) -> dict[str, Mask]:
    values = np.unique(by.values[~np.isnan(by.values)])
    if not 2 <= len(values) <= MOST_GROUPS:
        raise InputError(
            f"`by` needs 2 to {MOST_GROUPS} groups, but '{name}' has "
            f"{formatting.counted(len(values), 'value')}. Make groups in `derive`, as with cut()."
        )
    return {by.describe(value): by.values == value for value in values}


def _describe(
    result: StudyResult, name: str, spec: Table1Spec, masks: Sequence[Mask], compared: int
) -> _Described:
    """Describe a variable for each mask, and compare the first `compared` of them."""
    column, label = _observed(result, name, spec), naming.with_unit(result, name)
    known = ~np.isnan(column.values)
    parts = [column.values[mask & known] for mask in masks]
    is_counted = column.kind in ("factor", "logical") or name in spec.categorical
    if name not in spec.median and not is_counted:
        designs = [c.model.design for c in result.plan.selection.largest if c.model]
        factors = (
            column_behind(d, v.label) for d in designs for v in d.variables.values() if v.levels
        )
        is_counted = name in factors or bool(np.isin(column.values[known], (0, 1)).all())
    if is_counted and name in spec.median:
        raise InputError(f"'{name}' is categorical, so it has no median. Remove it from `median`.")
    with np.errstate(all="ignore"):
        if is_counted:
            found = _counted(label, column, parts, compared)
        else:
            found = _measured(label, column, parts, compared, name in spec.median)
    if not known.all():
        gaps = [int((mask & ~known).sum()) for mask in masks]
        found.rows.append(_Row("Missing", [*map(formatting.count, gaps)], {"missing": gaps}, ""))
    return found


def _counted(label: str, column: data.Column, parts: Sequence[Array], compared: int) -> _Described:
    codes = np.unique(np.concatenate(parts))
    counts = np.array([np.bincount(codes.searchsorted(p), minlength=len(codes)) for p in parts]).T
    common = np.arange(len(codes))
    if len(codes) > MOST_LEVELS:
        common = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[: MOST_LEVELS - 1])
    levels = [column.describe(code) for code in codes[common]]
    if rare := len(codes) - len(common):
        levels.append(f"{rare:,} others")
        counts = np.vstack([counts[common], counts.sum(axis=0) - counts[common].sum(axis=0)])
    rows = [_Row(f"{label}, n{SPACE}(%)", [""] * len(parts))]
    for level, ns, percents in zip(levels, counts, 100 * counts / counts.sum(axis=0), strict=True):
        cells = [f"{n:,} ({formatting.fixed(p, 1)})" for n, p in zip(ns, percents, strict=True)]
        rows.append(_Row(level, cells, {"n": ns.tolist(), "%": percents.tolist()}, level))
    if not compared:
        return _Described(label, rows)
    within = counts[:, :compared].astype(float)
    smd = differences.standardised_difference_of_shares(within)
    return _Described(label, rows, *differences.counts_p(within), smd)


def _measured(
    label: str, column: data.Column, parts: Sequence[Array], compared: int, by_median: bool
) -> _Described:
    by_median = by_median or column.kind == "date"
    if by_median:
        names, form = ["median", "Q1", "Q3"], "{} ({}, {})"
        found = [np.quantile(p, [0.5, 0.25, 0.75]) if len(p) else [np.nan] * 3 for p in parts]
    else:
        names, form = ["mean", "SD"], "{} ({})"
        found = [[p.sum() / len(p), p.std(ddof=1) if len(p) > 1 else np.nan] for p in parts]
    values = np.array(found, float)
    spread = np.nan_to_num(values[:, 2] - values[:, 1] if by_median else values[:, 1]).max()
    texts = [formatting.to_precision(value, spread / 2) for value in values.ravel()]
    numbers: Sequence[float | str] = values.ravel().tolist()
    if column.kind == "date":
        texts = [DASH if np.isnan(day) else column.describe(day // 1) for day in values.ravel()]
        numbers = texts
    step = len(names)
    cells = [form.format(*texts[i : i + step]) for i in range(0, len(texts), step)]
    heading = f"{label}, {form.format(*names).replace(' ', SPACE)}"
    rows = [_Row(heading, cells, {name: numbers[i::step] for i, name in enumerate(names)})]
    if not compared:
        return _Described(label, rows)
    test, groups = differences.kruskal_p if by_median else differences.welch_p, parts[:compared]
    smd = differences.standardised_difference(groups)
    return _Described(label, rows, test(groups), "kruskal" if by_median else "welch", smd)


def _tests(variables: Sequence[_Described]) -> dict[str, list[str]]:
    """List the variables by the test that they got. Those with none are under ""."""
    found: dict[str, list[str]] = {}
    for variable in variables:
        found.setdefault("" if np.isnan(variable.p) else variable.test, []).append(variable.name)
    return found


def _comparisons(
    compare: Sequence[str], rows: Sequence[tuple[_Described, bool]]
) -> Iterator[Column]:
    """Yield the columns for rows, each with its variable and whether it is that one's first."""
    if "p" in compare:
        values = [variable.p if first else "" for variable, first in rows]
        yield Column(em("p"), values, "p", attached=True)
    if "smd" in compare:
        values = [variable.smd if first else "" for variable, first in rows]
        yield Column("SMD", values, decimals=2, attached=True)


def _numbers(
    variables: Sequence[_Described],
    heads: Sequence[tuple[str, str]],
    sizes: Sequence[int],
    compare: Sequence[str],
) -> list[Column]:
    """Lay the table out with a row for each statistic."""
    lines: list[Sequence[float | str]] = [["Rows", "", "n", *sizes]]
    owners = [(variables[0], False)]
    for variable in variables:
        own = [
            [variable.name, row.level or "", statistic, *values]
            for row in variable.rows
            for statistic, values in row.numbers.items()
        ]
        lines += own
        owners += [(variable, not place) for place in range(len(own))]
    name, level, statistic, *values = zip(*lines, strict=True)
    return [
        Column("Variable", name, "text"),
        Column("Level", level, "text"),
        Column("Statistic", statistic, "text"),
        *(Column(h, v, "brief", 4, group=g) for (h, g), v in zip(heads, values, strict=True)),
        *_comparisons(compare, owners),
    ]
