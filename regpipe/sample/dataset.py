"""Choosing a study's rows once: derive, filter, drop gaps, hold back, then centre."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from regpipe.errors import Faults, InputError, StudyWarning, listing
from regpipe.formatting import counted
from regpipe.formula import Expression, apply, numbers
from regpipe.formula.syntax import Node, deparse
from regpipe.sample.blocks import Block, Sample
from regpipe.sample.variables import Variables
from regpipe.study.study import Study
from regpipe.table import Mask, Table
from regpipe.templating import warning


@dataclass(frozen=True, slots=True)
class Missing:
    """What one column cost, among the rows that passed the filter."""

    column: str
    rows: int
    alone: int  # Rows with no gap in any other column: what leaving it out would win back.


@dataclass(frozen=True, slots=True)
class Centring:
    centre: float
    scale: float | None  # None when only centred.


@dataclass(frozen=True, eq=False)
class Dataset:
    sample: Sample  # The rows that every candidate is fitted on.
    names: Mapping[str, Expression]  # What a name means in a formula: after centring.
    originals: Mapping[str, Expression]  # The same names in their own units.
    centring: Mapping[str, Centring]
    needed: tuple[str, ...]  # The columns that had to be complete.
    filtered_out: int
    gaps: tuple[Missing, ...]
    incomplete: int
    weightless: int
    warnings: tuple[StudyWarning, ...]
    complete: Sample  # `sample` with the rows that are held back.
    test: Sample | None  # Those of them that every candidate can predict.

    @property
    def held_back(self) -> int:
        return self.complete.rows - self.sample.rows

    @property
    def table(self) -> Table:
        return self.sample.table


def choose_rows(
    study: Study,
    variables: Variables,
    used: Mapping[str, Iterable[Node]],
    condition: Node | None,
    weights: Node | None,
    is_test: Callable[[Sample], Mask | None],
) -> Dataset:
    """Keep the rows that meet `condition` and are complete in all that is `used`, by place."""
    faults, warnings = Faults(), list[StudyWarning]()
    sample = passed = variables.sample
    with faults.at(study.where("filter")):
        if condition is not None:
            sample = passed = _filter(variables, condition, warnings)
    needs: dict[str, Expression] = {}
    for where, nodes in [*used.items(), (study.where("weights"), [weights] if weights else [])]:
        with faults.at(where):
            needs |= variables.needs(nodes)
    with faults.at(study.where("data")):
        sample, gaps = _complete(sample, needs)
    faults.raise_any()
    complete = sample.rows
    with faults.at(study.where("weights")):
        if weights is not None:
            sample = _weigh(sample, variables.compile(weights), deparse(weights))
    faults.raise_any()
    every, test = sample, None
    with faults.at(study.where("test")):
        if (held := is_test(every)) is not None:
            sample, test = every.where(~held), every.where(held)
    names, centring = dict(variables.names), dict[str, Centring]()
    for key in ("center", "standardize"):
        for position, name in enumerate(getattr(study.spec, key)):
            with faults.at(study.where(key, position)):
                centring[name] = moved = _centring(sample, variables.names[name], name, key)
                shifted = apply("-", apply("as.numeric", variables.names[name]), moved.centre)
                names[name] = apply("/", shifted, moved.scale) if moved.scale else shifted
    faults.raise_any()
    if (lost := passed.rows - complete) > passed.rows / 4:
        worst = max(gaps, key=lambda gap: gap.rows)
        warnings.append(warning("gaps", lost=lost, rows=passed.rows, worst=worst))
    return Dataset(
        sample=sample,
        names=names,
        originals=variables.names,
        centring=centring,
        needed=tuple(needs),
        filtered_out=variables.sample.rows - passed.rows,
        gaps=gaps,
        incomplete=passed.rows - complete,
        weightless=complete - every.rows,
        warnings=tuple(warnings),
        complete=every,
        test=test,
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


def _complete(
    sample: Sample, needs: Mapping[str, Expression]
) -> tuple[Sample, tuple[Missing, ...]]:
    expressions = list(needs.values())

    def count(block: Block) -> tuple[Mask, list[tuple[np.intp, np.intp]]]:
        gaps = [np.isnan(block.values(expression)) for expression in expressions]
        found = sum((gap for gap in gaps if gap.any()), np.zeros(block.rows, dtype=np.intp))
        alone = found == 1
        return found == 0, [(np.count_nonzero(gap), np.count_nonzero(gap & alone)) for gap in gaps]

    masks, counts = zip(*sample.map(count), strict=True)
    totals = zip(needs, np.sum(counts, axis=0).tolist(), strict=True)
    gaps = tuple(Missing(name, rows, alone) for name, (rows, alone) in totals if rows)
    kept = sample.where(np.concatenate(masks))
    if kept.rows == 0:
        costs = listing(f"{gap.column} has {counted(gap.rows, 'gap')}" for gap in gaps)
        raise InputError(f"no row is complete in the columns that the models use: {costs}.")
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
