"""Fitting groups. This writes nothing."""

from collections.abc import Iterable
from functools import partial
from typing import TypeAlias

from regpipe import runner
from regpipe.errors import InputError, RegpipeError, Unfittable
from regpipe.formatting import counted
from regpipe.planning.groups import Split
from regpipe.result import StudyResult
from regpipe.runs.tasks import attempt
from regpipe.study.study import Study
from regpipe.table import Table

Fits: TypeAlias = dict[str, StudyResult | RegpipeError]


def fit_group(study: Study, table: Table) -> StudyResult:
    """Run one group. One that gives no model fails, so that its last model goes on scoring."""
    try:
        result = runner.run(study, table)
    except Unfittable as error:
        reason = str(error).splitlines()[1].strip()
    else:
        if result.chosen:
            return result
        reason = f"{result.models[0].name}: {result.models[0].standing.reason}"
    raise InputError(
        f"no candidate can be ranked on its {counted(table.rows, 'row')}, which may be too few "
        f"({reason.rstrip('.')}). To go on without this group, leave it out with `filter`."
    )


def fit_groups(split: Split, values: Iterable[str] | None = None) -> Fits:
    """Return each group's result or error, for all the groups or for these `values`."""
    return {
        value: attempt(
            split.study.name, partial(fit_group, split.study_of(value), split.table_of(value))
        )
        for value in (split.rows if values is None else values)
    }
