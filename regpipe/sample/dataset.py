"""Choosing a study's rows once: derive, filter, drop gaps, hold back, fill, then centre."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regpipe.errors import Faults, InputError, StudyWarning, listing
from regpipe.formatting import counted
from regpipe.formula import Expression, apply, numbers
from regpipe.formula.fills import Fill, fills_in
from regpipe.formula.syntax import Node, deparse, names_in
from regpipe.frozen import frozen
from regpipe.sample.blocks import Block, Sample
from regpipe.sample.bounds import Bound, checked_bounds
from regpipe.sample.filling import Filled, fill_predictors, with_random_fills
from regpipe.sample.variables import Variables
from regpipe.study.study import Study
from regpipe.table import Array, Indices, Mask, Table
from regpipe.templating import warning


@frozen
class Missing:
    """What one column cost, among the rows that passed the filter."""

    column: str
    rows: int
    alone: int  # Rows with no gap in any other column: what leaving it out would win back.


@frozen
class Centring:
    centre: float
    scale: float | None  # None when only centred.


@frozen(eq=False)
class Dataset:
    sample: Sample  # The rows that every candidate is fitted on.
    names: Mapping[str, Expression]  # What a name means in a formula: after centring.
    originals: Mapping[str, Expression]  # The same names in their own units.
    observed: Mapping[str, Expression]  # The same again, with no gap filled and no level lumped.
    centring: Mapping[str, Centring]
    needed: tuple[str, ...]  # The columns that had to be complete.
    filtered_out: int
    gaps: tuple[Missing, ...]
    incomplete: int
    weightless: int
    warnings: tuple[StudyWarning, ...]
    complete: Sample  # `sample` with the rows that are held back.
    test: Sample | None  # Those of them that every candidate can predict.
    needs: Mapping[str, Expression]  # Every column that the study uses, with its gaps.
    dropped: Sample | None  # The `incomplete` rows, but for those that lack only a lag.
    imputable: int  # Of those, how many have gaps in predictors only.
    filled: Mapping[str, Filled]  # By `impute: simple`, or lumped.
    to_impute: Mapping[str, Mask]  # The gaps in `sample` that multiple imputation draws.
    bounds: tuple[Bound, ...]  # New rows are held to these too.

    @property
    def table(self) -> Table:
        return self.sample.table

    @property
    def held_back(self) -> int:
        return self.complete.rows - self.sample.rows

    @property
    def complete_cases(self) -> Sample:
        """The rows of `sample` in which multiple imputation has nothing to draw."""
        gaps = [np.zeros(self.sample.rows, dtype=bool), *self.to_impute.values()]
        return self.sample.where(~np.any(gaps, axis=0))

    def filled_in(self, expressions: Iterable[Expression]) -> list[str]:
        """Name the predictors behind these that had gaps filled by `impute: simple`."""
        used = {part for expression in expressions for part in fills_in(expression)}
        return [name for name, one in self.filled.items() if one.rows and one.expression in used]


def choose_rows(
    study: Study,
    variables: Variables,
    used: Mapping[str, Iterable[Node]],
    given: Sequence[Node],
    condition: Node | None,
    weights: Node | None,
    is_test: Callable[[Sample], Mask | None],
) -> Dataset:
    """Keep the rows that meet `condition` and are complete in all that is `used`, by place.

    `given` is what is used but is no predictor, and so is never filled in, as the weights are not.
    """
    faults, warnings = Faults(), list[StudyWarning]()
    sample = passed = variables.sample
    with faults.at(study.where("filter")):
        if condition is not None:
            sample = passed = _filter(variables, condition, warnings)
    needs: dict[str, Expression] = {}
    for where, nodes in [*used.items(), (study.where("weights"), [weights] if weights else [])]:
        with faults.at(where):
            needs |= variables.needs(nodes)
    faults.raise_any()
    bounds = checked_bounds(study, variables, passed)
    given = [*given, *filter(None, [weights])]
    essential = variables.needs(given)
    required = needs
    if study.spec.impute:  # Gaps that a formula makes on purpose belong to no name to fill.
        required = {n: e for n, e in needs.items() if n in essential or n not in variables.names}
    with faults.at(study.where("data")):
        kept, gaps = _complete(sample, required)
    faults.raise_any()
    lost = ~kept
    if sample.lags and lost.any():  # Rows that only start a series say nothing about gaps.
        own = {n: e for n, e in required.items() if n not in sample.lags.windows}
        lost = ~_gaps_in(sample, own)[0]
    sample, dropped = sample.where(kept), sample.where(lost) if lost.any() else None
    complete = sample.rows
    with faults.at(study.where("weights")):
        if weights is not None:
            sample = _weigh(sample, variables.compile(weights), deparse(weights))
    faults.raise_any()
    every, test = sample, None
    with faults.at(study.where("test")):
        if (held := is_test(every)) is not None:
            sample, test = every.where(~held), every.where(held)
    mentioned = {name for nodes in used.values() for node in nodes for name in names_in(node)}
    mentioned.difference_update(*map(names_in, given))
    filled = fill_predictors(
        study, variables, filter(mentioned.__contains__, variables.names), sample
    )
    fills = (f.expression for f in filled.values() if f.rows)
    if medians := tuple(e for e in fills if isinstance(e.operation, Fill)):
        sample = replace(sample, medians=medians)  # A copy has to find its ranges again.
    originals = variables.names | {name: one.expression for name, one in filled.items()}
    names, centring = dict(originals), dict[str, Centring]()
    for key in ("center", "standardize"):
        for position, name in enumerate(getattr(study.spec, key)):
            with faults.at(study.where(key, position)):
                centring[name] = moved = _centring(sample, originals[name], name, key)
                shifted = apply("-", apply("as.numeric", originals[name]), moved.centre)
                names[name] = apply("/", shifted, moved.scale) if moved.scale else shifted
    faults.raise_any()
    to_impute: dict[str, Mask] = {}
    if study.spec.imputations:
        sample, to_impute = with_random_fills(study, sample, needs)
    if (incomplete := passed.rows - complete) > passed.rows / 4:
        worst = max(gaps, key=lambda gap: gap.rows)
        warnings.append(warning("gaps", lost=incomplete, rows=passed.rows, worst=worst))
    return Dataset(
        sample=sample,
        names=names,
        originals=originals,
        observed=variables.names,
        centring=centring,
        needed=tuple(required),
        filtered_out=variables.sample.rows - passed.rows,
        gaps=gaps,
        incomplete=incomplete,
        weightless=complete - every.rows,
        warnings=tuple(warnings),
        complete=every,
        test=test,
        needs=needs,
        dropped=dropped,
        imputable=int(_gaps_in(dropped, essential)[0].sum()) if dropped else 0,
        filled=filled,
        to_impute=to_impute,
        bounds=bounds,
    )


def _filter(variables: Variables, condition: Node, warnings: list[StudyWarning]) -> Sample:
    sample, test = variables.sample, variables.compile(condition)
    if sample.probe(test).kind != "logical":
        raise InputError(f"'{deparse(condition)}' is not a condition. Write one such as x > 0.")
    kept = sample.where(sample.mask(lambda block: block.values(test) == 1))
    if kept.rows == 0:
        hints = [hint.text for hint in variables.warnings]
        raise InputError(" ".join([f"no row meets '{deparse(condition)}'.", *hints]))
    if unknown := int(sample.mask(lambda block: np.isnan(block.values(test))).sum()):
        warnings.append(warning("filter", rows=unknown))
    return kept


def _gaps_in(sample: Sample, needs: Mapping[str, Expression]) -> tuple[Mask, tuple[Missing, ...]]:
    """Mark the rows that are complete in these columns, and count each column's gaps."""

    ranges = sample.ranges(list(needs.values()))
    names = [name for name, own in zip(needs, ranges, strict=True) if own.has_gaps]

    def gaps_of(block: Block) -> tuple[list[Mask], Indices]:
        gaps = [np.isnan(block.values(needs[name])) for name in names]
        return gaps, sum(gaps, np.zeros(block.rows, dtype=np.intp))

    def count(block: Block) -> Array:
        gaps, found = gaps_of(block)
        alone = found == 1
        return np.array([(np.count_nonzero(gap), np.count_nonzero(gap & alone)) for gap in gaps])

    totals = zip(names, sample.total(count).tolist() if names else (), strict=True)
    missing = tuple(Missing(name, rows, alone) for name, (rows, alone) in totals)
    return sample.mask(lambda block: gaps_of(block)[1] == 0), missing


def _complete(sample: Sample, needs: Mapping[str, Expression]) -> tuple[Mask, tuple[Missing, ...]]:
    kept, gaps = _gaps_in(sample, needs)
    if not kept.any():
        costs = listing(f"{gap.column} has {counted(gap.rows, 'gap')}" for gap in gaps)
        raise InputError(
            f"no row is complete in the columns that the models use: {costs}. "
            "Leave some out or, for predictors, write `impute: simple` or `impute: multiple`."
        )
    return kept, gaps


def _weigh(sample: Sample, weights: Expression, label: str) -> Sample:
    values = numbers(sample.evaluate(weights), "weights")
    wrong = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))
    if wrong.size:
        raise InputError(
            f"weights must be finite and not negative, but {label} is {values[wrong[0]]:g} in "
            f"{sample.name_rows(wrong)}."
        )
    if not values.any():
        raise InputError(f"every weight in {label} is zero.")
    if not 1e-100 <= values.max() <= 1e100:
        raise InputError(f"the weights in {label} reach {values.max():g}. Rescale them towards 1.")
    return replace(sample.where(values > 0), weights=weights)


def _centring(sample: Sample, expression: Expression, name: str, key: str) -> Centring:
    column = sample.evaluate(expression)
    if column.kind == "factor":
        raise InputError(f"'{name}' is a factor, so it has no mean. Remove it from `{key}`.")
    values = column.values[np.isfinite(column.values)]
    if not values.size or (key == "standardize" and np.ptp(values) == 0):
        raise InputError(f"'{name}' does not vary in the rows used. Remove it from `{key}`.")
    return Centring(float(values.mean()), float(values.std(ddof=1)) if key != "center" else None)
