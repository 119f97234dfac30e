"""Reading a study's data, deriving its columns and choosing its rows."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from regpipe.data.remote.array import cluster_of
from regpipe.errors import Faults, InputError, StudyWarning
from regpipe.formula import Formula, TermBudget
from regpipe.formula import read as column_named
from regpipe.formula.syntax import Call, Literal, Name, Node, is_call, names_in, walk
from regpipe.formula.time_series import has_lags
from regpipe.models import estimator_for
from regpipe.planning.entries import Entry, expand_entry, family_of, row_number_warnings
from regpipe.planning.parsed import (
    ParsedStudy,
    check_names,
    columns_behind,
    left_parts,
    parse_study,
)
from regpipe.planning.reading import read_data
from regpipe.planning.series import allow_lags
from regpipe.planning.test_rows import test_mask, with_test_file
from regpipe.sample.blocks import Sample
from regpipe.sample.dataset import Dataset, choose_rows
from regpipe.sample.filling import with_indicators
from regpipe.sample.variables import Variables
from regpipe.study.model_keys import Ladder, Polynomial, Transform
from regpipe.study.study import Study
from regpipe.table import Table
from regpipe.workers import remote


def load(study: Study, table: Table | None = None) -> tuple[Dataset, list[Entry]]:
    """Use `table` if given, and otherwise read the study's `data`."""
    if study.spec.by and study.part is None:
        raise InputError(
            f"{study.where('by')}: this takes one model of all the rows, and `by` asks for one of "
            f"each {study.spec.by}. Use `regpipe run` or regpipe.run(), or remove `by`."
        )
    faults = Faults()
    written = parse_study(study, faults)
    if table is None:
        with faults.at(study.where("data")):
            table = read_data(study, written, study.spec.columns, remote.get())
    check_names(study, written, [*table.columns, *table.unread] if table else None, faults)
    if table is None:
        raise InputError(*faults.found)
    entries, budget = [], TermBudget()
    for model in written.models:
        with faults.at(model.where):
            entries.append(expand_entry(study, written, model, table, budget))
        if budget.is_spent:
            faults.raise_any()
    if cluster_of(table.columns) and not _works_by_passes(study, written, entries):
        return load(study, read_data(study, written, study.spec.columns))
    used = defaultdict[str, list[Node]](list)
    for entry in entries:
        used[entry.written.where] += _used(entry)
    for place, name in study.spec.structure.items():
        used[study.where(*place)].append(Name(name))
    used[study.where("test")] += filter(None, [written.test])
    given: list[Node] = [node for entry in entries for node in _given(entry.formula)]
    given += map(Name, filter(None, [*study.spec.structure.values(), study.spec.response]))
    given += filter(None, [written.test])
    others = filter(None, (written.condition, written.weights))
    read_from = columns_behind([*chain(*used.values()), *others], written)
    own_rows = table.rows
    with faults.at(study.where("test")):
        response = columns_behind([model.left for model in written.models], written)
        table = with_test_file(study, table, read_from, response)
    faults.found += [table.faults[name] for name in read_from if name in table.faults]
    faults.raise_any()
    variables = Variables(Sample(table))
    for name, node in written.derived.items():
        if node and has_lags(node):
            allow_lags(study, variables, written.condition)
        with faults.at(study.where("derive", name)):
            assert node is not None
            variables.derive(name, node, study.spec.columns.get(name))
        faults.raise_any()  # Later columns may rest on this one.
    labels = variables.sample.evaluate(variables.names[study.spec.id]) if study.spec.id else None
    variables.sample = replace(variables.sample, labels=labels or table.row_names)
    if any(has_lags(node) for _, node in written.mentions(study)):
        allow_lags(study, variables, written.condition)
    is_test = partial(test_mask, study, variables, written.test, own_rows)
    weights = _weights(written)
    dataset = choose_rows(study, variables, used, given, written.condition, weights, is_test)
    _refuse_missing_codes(dataset.complete, read_from, [*chain(*used.values())], written)
    warnings = [
        StudyWarning("data", table.warnings[n], n) for n in read_from if n in table.warnings
    ]
    warnings += [*row_number_warnings(entries, table), *variables.warnings]
    entries = [_with_indicators(entry, dataset) for entry in entries]
    return replace(dataset, warnings=(*warnings, *dataset.warnings)), entries


def _works_by_passes(study: Study, written: ParsedStudy, entries: list[Entry]) -> bool:
    """Tell whether the rows can stay on a cluster. If not, reading is quicker than fetching."""
    spec, nodes = study.spec, [node for _, node in written.mentions(study)]
    nodes += filter(None, written.derived.values())
    if spec.imputations or (spec.test and spec.test.file) or any(map(has_lags, nodes)):
        return False
    with suppress(InputError):  # Planning reports it, with its place.
        for entry in entries:
            own = entry.written.spec
            kind = estimator_for(own.method, family_of(study, own), entry.formula)
            if not kind.works_by_passes:
                return False
    return True


def _with_indicators(entry: Entry, dataset: Dataset) -> Entry:
    """A ladder and its kin are left alone: each model that they make gets its own."""
    formula, written = with_indicators(entry.formula, dataset.filled), entry.written
    if formula is entry.formula or isinstance(written.spec, Ladder | Polynomial | Transform):
        return entry
    added = (formula.label(term) for term in formula.terms if term not in entry.formula.terms)
    text = formula.right if formula.absorbed else " + ".join([written.right_text, *added])
    return replace(entry, written=replace(written, right_text=text), formula=formula)


def _refuse_missing_codes(
    sample: Sample, names: list[str], used: list[Node], written: ParsedStudy
) -> None:
    """Stop at a likely code for missing in the rows used, unless an expression tests for it."""
    nodes = [*used, *filter(None, written.derived.values())]
    tests = [p for n in nodes for p, _ in walk(n) if is_call(p, "==", "!=", "%in%", "ifelse")]
    faults = []
    for name in names:
        # A minus sign is a call, so literals are compared without their signs.
        about = (part for test in tests if name in names_in(test) for part, _ in walk(test))
        tested = {part.value for part in about if isinstance(part, Literal)}
        codes = sample.table.missing_codes.get(name, {})
        if untested := [code for code in codes if abs(code) not in tested]:
            lags = sample.lags  # They reach rows that are not used themselves.
            rows = Sample(sample.table, lags.order) if lags and name in lags.sources else sample
            present = rows.distinct(column_named(name))
            faults += [codes[code] for code in untested if code in present][:1]
    if faults:
        raise InputError(*faults)


def _used(entry: Entry) -> list[Node]:
    formula = entry.formula
    tried = [node for _, node in entry.written.tried]
    return [*left_parts(formula.left), *formula.nodes, *tried]


def _given(formula: Formula) -> list[Node]:
    """List what a formula uses that is no predictor."""
    groups = (node for group in formula.groupings for node in group.nodes)
    return [*left_parts(formula.left), *formula.offsets, *groups]


def _weights(written: ParsedStudy) -> Node | None:
    """Give the study's weights, times the number of trials where the response is a cbind()."""
    parts = left_parts(written.models[0].left)
    if len(parts) == 1:
        return written.weights
    trials = Call("(", (Call("+", parts),))
    return trials if written.weights is None else Call("*", (written.weights, trials))
