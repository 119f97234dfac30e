"""The entries under `models`, with their formulas and dots expanded against the data's columns."""

from dataclasses import replace

import numpy as np

from regpipe.errors import InputError, StudyWarning
from regpipe.formula import Formula, TermBudget, expand
from regpipe.formula.syntax import Name, Node, is_call, names_in, quote
from regpipe.frozen import frozen
from regpipe.models import Family, family
from regpipe.planning.parsed import ParsedModel, ParsedStudy, columns_behind
from regpipe.sample.partition import without_unused
from regpipe.study.model_keys import AnyEntry
from regpipe.study.study import Study
from regpipe.table import Table
from regpipe.templating import warning


@frozen(eq=False)
class Entry:
    """One entry under `models`, with its formula expanded."""

    written: ParsedModel
    formula: Formula
    dot: tuple[str, ...]

    def terms_of(self, right: Node) -> Formula:
        """Expand a `start`, a `keep` or a `try` that goes with this entry."""
        return expand(self.written.left, right, self.dot)


def family_of(study: Study, spec: AnyEntry) -> Family:
    """Return an entry's family. The study's link goes only with the study's family."""
    given = spec.family or study.spec.family
    return family(given, spec.link or (study.spec.link if given == study.spec.family else None))


def expand_entry(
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
    columns = set(entry.formula.names)
    own = tuple(name for name in entry.dot if name in columns)
    zero = None if is_call(node, "~") else expand(entry.written.left, node, own)
    if zero is None or zero.groupings or not (zero.terms or zero.intercept):
        raise InputError('`zero_inflation` takes only a ~ and terms, as in "~ x" or "~ 1".')
    return zero


def _swept_in(entry: Entry) -> list[str]:
    named, used = names_in(entry.written.right), set(entry.formula.used)
    return [name for name in entry.dot if name not in named and quote(name) in used]


def row_number_warnings(entries: list[Entry], table: Table) -> list[StudyWarning]:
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
