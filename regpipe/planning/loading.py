"""Reading a study's data, expanding its formulas against it, and choosing its rows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from regpipe.errors import Faults, InputError, StudyWarning
from regpipe.formula import Formula, TermBudget, expand
from regpipe.formula import read as column_named
from regpipe.formula.syntax import Call, Literal, Name, Node, is_call, names_in, quote, walk
from regpipe.formula.time_series import has_lags
from regpipe.planning.parsed import ParsedModel, ParsedStudy, check_names, left_parts, parse_study
from regpipe.planning.series import allow_lags
from regpipe.planning.test_rows import test_mask, with_test_file
from regpipe.sample.blocks import Sample
from regpipe.sample.dataset import Dataset, choose_rows
from regpipe.sample.filling import with_indicators
from regpipe.sample.partition import without_unused
from regpipe.sample.variables import Variables
from regpipe.study.data_keys import ColumnSpec
from regpipe.study.model_keys import Ladder, Polynomial, Transform
from regpipe.study.study import Study
from regpipe.table import Table
from regpipe.templating import warning


@dataclass(frozen=True, eq=False)
class Entry:
    """One entry under `models`, with its formula expanded."""

    written: ParsedModel
    formula: Formula
    dot: tuple[str, ...]

    def terms_of(self, right: Node) -> Formula:
        """Expand a `start`, a `keep` or a `try` that goes with this entry."""
        return expand(self.written.left, right, self.dot)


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
            table = read_data(study, written, study.spec.columns)
    check_names(study, written, [*table.columns, *table.unread] if table else None, faults)
    if table is None:
        raise InputError(*faults.found)
    entries, budget = [], TermBudget()
    for model in written.models:
        with faults.at(model.where):
            entries.append(_expand(study, written, model, table, budget))
        if budget.is_spent:
            faults.raise_any()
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
    warnings += [*_counters(entries, table), *variables.warnings]
    entries = [_with_indicators(entry, dataset) for entry in entries]
    return replace(dataset, warnings=(*warnings, *dataset.warnings)), entries


def _with_indicators(entry: Entry, dataset: Dataset) -> Entry:
    """A ladder and its kin are left alone: each model that they make gets its own."""
    formula, written = with_indicators(entry.formula, dataset.filled), entry.written
    if formula is entry.formula or isinstance(written.spec, Ladder | Polynomial | Transform):
        return entry
    added = (formula.label(term) for term in formula.terms if term not in entry.formula.terms)
    text = formula.right if formula.absorbed else " + ".join([written.right_text, *added])
    return replace(entry, written=replace(written, right_text=text), formula=formula)


def read_data(study: Study, written: ParsedStudy, specs: Mapping[str, ColumnSpec]) -> Table:
    """Read the study's `data`. Refuse text that shows no sign of being it, without quoting any."""
    from regpipe.data.reader import read  # Another process may have read it, and this need not.

    table = read(study.spec.data, study.folder, specs, written.wanted(study))
    nodes = [
        *(node for _, node in written.mentions(study)),
        *filter(None, written.derived.values()),
    ]
    named = {name.casefold() for node in nodes for name in names_in(node)}
    if (
        named
        and not table.unread
        and named.isdisjoint(name.casefold() for name in table.columns)
        and all(column.kind == "factor" for column in table.columns.values())
    ):
        raise InputError(
            f"{table.name} has no numbers and none of the columns that the study names, so it may "
            "not be a table. Check `path` or, if it is one, `separator` and `skip` under `data`."
        )
    return table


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


def columns_behind(nodes: list[Node], written: ParsedStudy) -> list[str]:
    """Trace names back through `derive`, last definition first, to the file's columns."""
    names = dict.fromkeys(name for node in nodes for name in names_in(node))
    for name, definition in reversed(written.derived.items()):
        if name in names and definition is not None:
            del names[name]
            names.update(dict.fromkeys(names_in(definition)))
    return list(names)


def _expand(
    study: Study, written: ParsedStudy, model: ParsedModel, table: Table, budget: TermBudget
) -> Entry:
    labels = Name(study.spec.id) if study.spec.id else None
    spent = set(columns_behind([model.left, *filter(None, [written.weights, labels])], written))
    dot = tuple(name for name in table.columns if name not in spent and name != study.spec.by)
    entry = Entry(model, expand(model.left, model.right, dot, budget), dot)
    for _, node in model.zero:
        entry = replace(entry, formula=replace(entry.formula, zero=_zero_part(entry, node)))
    for name in _swept_in(entry):
        column = table.columns[name]
        most = max(20, table.rows / 2)
        if len(column.levels) > most:  # One group's rows may have few of the file's levels.
            column = without_unused(column)
        if len(column.levels) > most and name not in written.derived:
            raise InputError(
                f"the dot takes in '{name}', which has {len(column.levels):,} different values in "
                f"{table.rows:,} rows and looks like an identifier. Write `id: {name}` to label "
                f"rows with it, or leave it out with `. - {quote(name)}`."
            )
    return entry


def _zero_part(entry: Entry, node: Node) -> Formula:
    """Expand `zero_inflation`. As in pscl, a dot there stands for the columns of the formula."""
    columns = [name for part in entry.formula.nodes for name in names_in(part)]
    own = tuple(name for name in entry.dot if name in columns)
    zero = None if is_call(node, "~") else expand(entry.written.left, node, own)
    if zero is None or zero.groupings or not (zero.terms or zero.intercept):
        raise InputError('`zero_inflation` takes only a ~ and terms, as in "~ x" or "~ 1".')
    return zero


def _swept_in(entry: Entry) -> list[str]:
    named, used = names_in(entry.written.right), set(entry.formula.used)
    return [name for name in entry.dot if name not in named and quote(name) in used]


def _counters(entries: list[Entry], table: Table) -> list[StudyWarning]:
    """Point out a column of row numbers that a dot has made a predictor."""
    warnings = []
    for name in dict.fromkeys(name for entry in entries for name in _swept_in(entry)):
        column = table.columns[name]
        start = column.values[:1000]
        if (
            column.kind == "number"
            and len(start) > 9
            and start[0] <= 1
            and (np.diff(start) == 1).all()
        ):
            warnings.append(warning("identifier", name))
    return warnings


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
