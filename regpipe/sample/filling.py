"""What stands in for a predictor's gaps, and for its rare levels."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from regpipe.errors import InputError
from regpipe.formula import Expression, Formula
from regpipe.formula.fills import Fill, Merge
from regpipe.formula.syntax import Call, Name, deparse, is_call, walk
from regpipe.formula.time_series import names_now
from regpipe.frozen import frozen
from regpipe.sample.blocks import Sample
from regpipe.sample.variables import Variables
from regpipe.study.study import Study
from regpipe.table import Array, Column, Mask, count_if_few

MISSING, OTHER = "(Missing)", "Other"
FEW_VALUES = 20


@frozen(eq=False)
class Filled:
    """A predictor whose gaps are filled, or whose rare levels are lumped."""

    expression: Expression
    gaps: Mask  # Of the rows used: those that it fills.
    value: str | None  # What fills them. None where it only lumps.
    has_indicator: bool  # False where the gaps have a level to themselves, or there are none.
    lumped: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return int(self.gaps.sum())


def fill_predictors(
    study: Study, variables: Variables, names: Iterable[str], sample: Sample
) -> dict[str, Filled]:
    """Learn from the sample's rows what these predictors need, by the study's keys."""
    spec, found = study.spec, dict[str, Filled]()
    for name in names:
        own = spec.columns[name].lump if name in spec.columns else None
        if not (spec.impute == "simple" or spec.lump or own):
            continue
        expression = variables.names[name]
        column = sample.evaluate(expression)
        is_plain = column.kind == "factor" and not (column.ordered or column.contrasts)
        if own and not is_plain:
            raise InputError(
                f"{study.where('columns', name, 'lump')}: only a factor with no order and no "
                "contrasts can be lumped. Remove `lump` or, for a number, write `type: factor`."
            )
        fills = spec.impute == "simple" and _only_gaps(name, column, variables, sample)
        if fills and np.isnan(column.values).all():
            raise InputError(no_values(study, name))
        least = (spec.lump if own is None else own) if is_plain else 0
        if column.kind == "factor" and (fills or least):
            found[name] = _factor(expression, column, least, fills, is_plain)
        elif fills:
            gaps, value = np.isnan(column.values), median(column.values)
            filling = Expression(Fill(value), expression)
            found[name] = Filled(filling, gaps, column.describe(value), bool(gaps.any()))
    return {name: one for name, one in found.items() if one.value is not None or one.lumped}


def no_values(study: Study, name: str) -> str:
    return (
        f"{study.where('impute')}: {name} is missing in every row used, so there is nothing to "
        "fill its gaps from. Leave it out of the models."
    )


def _only_gaps(name: str, column: Column, variables: Variables, sample: Sample) -> bool:
    """Tell whether gaps in its sources explain all that is undefined, as log(-1) is not one."""
    unexplained = np.isnan(column.values)
    for source in variables.needs([Name(name)]).values() if unexplained.any() else ():
        unexplained &= ~np.isnan(sample.evaluate(source).values)
    return not unexplained.any()


def median(values: Array) -> float:
    """Return the median of the known values. Where they are few, it is one that occurs."""
    known = values[~np.isnan(values)]
    is_discrete = count_if_few(known, FEW_VALUES) is not None
    return float(np.quantile(known, 0.5, method="lower" if is_discrete else "linear"))


def _factor(
    expression: Expression, column: Column, least: int, fills: bool, is_plain: bool
) -> Filled:
    gaps = np.isnan(column.values)
    sizes = np.bincount(column.values[~gaps].astype(np.intp), minlength=len(column.levels))
    counts = {level: size for level, size in zip(column.levels, sizes, strict=True) if size}
    lumped = tuple(level for level, size in counts.items() if size < least)
    other = OTHER if lumped else None
    gap = commonest = max(counts, key=counts.__getitem__)
    if is_plain and gaps.any():
        gap = OTHER if lumped and gaps.sum() < least else MISSING
    elif gap in lumped:
        gap = OTHER
    levels = [level for level in counts if level not in lumped]
    levels += [level for level in (other, gap if fills else None) if level is not None]
    merge = Merge(
        tuple(dict.fromkeys(levels)),
        other or (commonest if fills else None),
        gap if fills else None,
        column.ordered,
        column.contrasts if len(counts) == len(column.levels) else (),
    )
    gaps &= fills
    has_indicator = bool(gaps.any()) and not is_plain
    return Filled(Expression(merge, expression), gaps, merge.gap, has_indicator, lumped)


def with_indicators(formula: Formula, filled: Mapping[str, Filled]) -> Formula:
    """Add is.na(x) for each filled x in the terms. Columns with the same gaps share one."""
    nodes = [formula.variables[label] for label in formula.used]
    plain = (node for node in nodes if not any(is_call(part, "is.na") for part, _ in walk(node)))
    used = {name for node in plain for name in names_now(node)}
    needed = [name for name, one in filled.items() if one.has_indicator and name in used]
    first = {filled[name].gaps.tobytes(): name for name in reversed(needed)}
    added = (Call("is.na", (Name(name),)) for name in needed if name in first.values())
    more = {deparse(node): node for node in added}
    terms = dict.fromkeys([*formula.terms, *(frozenset([label]) for label in more)])
    if len(terms) == len(formula.terms):
        return formula
    variables = {**formula.variables, **more}
    return replace(formula, variables=variables, terms=tuple(sorted(terms, key=len)))


def with_random_fills(
    study: Study, sample: Sample, needs: Mapping[str, Expression]
) -> tuple[Sample, dict[str, Mask]]:
    """Start multiple imputation from random observed values. Also return each column's gaps."""
    filled, gaps = dict[Expression, Column](), dict[str, Mask]()
    rows, rng = sample.table_rows(np.arange(sample.rows)), np.random.default_rng(study.spec.seed)
    for name, expression in sorted(needs.items()):
        column = Sample(sample.table).evaluate(expression)
        if (own := np.isnan(column.values[rows])).all():
            raise InputError(no_values(study, name))
        if own.any():
            gaps[name] = own
            column.values[rows[own]] = rng.choice(column.values[rows[~own]], own.sum())
        if own.any() or expression.arguments:  # is.na(x) must not change as x is filled.
            filled[expression] = column
    return (replace(sample, filled=filled) if gaps else sample), gaps


def relearned(training: Sample, test: Sample) -> tuple[Sample, Sample]:
    """Return a fold's rows with each of the sample's `medians` taken from its training rows."""
    filled, every_row = dict(training.filled), Sample(training.table)
    for expression in training.medians:
        known = training.evaluate(expression.arguments[0]).values
        if not np.isnan(known).all():
            own = Expression(Fill(median(known)), *expression.arguments)
            filled[expression] = every_row.evaluate(own)
    return replace(training, filled=filled), replace(test, filled=filled)
