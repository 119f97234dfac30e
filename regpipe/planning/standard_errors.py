"""A study's `standard_errors`, `group` and `time`, checked against its rows."""

from collections.abc import Sequence
from dataclasses import replace

from regpipe.errors import Faults
from regpipe.formula import Formula, outermost
from regpipe.formula.syntax import names_in, quote
from regpipe.models import CLASSICAL, Clusters, ErrorSpec
from regpipe.sample.dataset import Dataset
from regpipe.study.schema import Clustered, NeweyWest
from regpipe.study.study import Study


def error_spec(study: Study, dataset: Dataset, faults: Faults) -> ErrorSpec:
    """Return the errors of the coefficient tables. For `auto` they are R's own."""
    spec, sample, given = study.spec, dataset.sample, study.spec.standard_errors
    folds = spec.folds

    def column(name: str | None, where: str) -> Clusters:
        if name is None:
            return Clusters()
        (own,) = sample.ranges([dataset.originals[name]])
        if own.low >= own.high:
            faults.add(where, f"'{name}' has one value in the rows used. Name another column.")
        return Clusters(name, dataset.originals[name])

    for key in ("group", "time"):
        if len({getattr(spec, key), getattr(folds, key)} - {None}) > 1:
            faults.add(study.where("cv", key), f"this differs from `{key}`. Give only one of them.")
    group, time = column(folds.group, study.where("group")), column(folds.time, study.where("time"))
    if time.expression and (kind := sample.probe(time.expression)).levels and not kind.ordered:
        where = study.where("time") if spec.time else study.where("cv", "time")
        faults.add(where, f"'{time.name}' is text, not a date or a number.")
    where = study.where("standard_errors")
    if isinstance(given, Clustered):
        return ErrorSpec("cluster", tuple(column(name, where) for name in given.cluster))
    if isinstance(given, NeweyWest):
        return ErrorSpec("hac", (time,), given.hac)
    if given == "hac":  # Newey and West's rule of thumb.
        periods = len(sample.distinct(time.expression)) if time.expression else sample.rows
        return ErrorSpec("hac", (time,), int(4 * (periods / 100) ** (2 / 9)))
    if given == "cluster":
        if group.name is None:
            faults.add(where, "clustering needs a column. Write `group: COLUMN` as well.")
        return ErrorSpec("cluster", (group,))
    return CLASSICAL if given == "auto" else ErrorSpec(given)


def with_group(study: Study, dataset: Dataset, formulas: Sequence[Formula]) -> Study:
    """Default `group` to the outermost column of the random terms: if crossed, of most groups."""
    named = {
        name
        for formula in formulas
        for term in formula.random
        for node in term.group.nodes
        for name in names_in(node)
    }
    if study.spec.folds.group or not (columns := sorted(named & dataset.originals.keys())):
        return study
    values = {name: dataset.sample.evaluate(dataset.originals[name]).values for name in columns}
    alone = {term.group.right for formula in formulas for term in formula.random}
    sizes = outermost(values)
    group = max(sizes, key=lambda name: (quote(name) in alone, sizes[name]), default=None)
    return replace(study, spec=study.spec.model_copy(update={"group": group}))
