"""Fitting a study's groups, or a pipeline's data files, to predict from. This writes nothing."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from regpipe import runner
from regpipe.api import predicting
from regpipe.errors import ChecksFailed, InputError, RegpipeError, listing
from regpipe.planning.faults import checked
from regpipe.planning.groups import Split, split
from regpipe.planning.new_rows import notation_of, types_of
from regpipe.planning.routing import Member, Reader, Router, by_column
from regpipe.planning.scoring import Reading
from regpipe.result import StudyResult
from regpipe.runs.batch import folders
from regpipe.runs.execute import explained, origin
from regpipe.runs.groups.fitting import fit_group
from regpipe.runs.groups.folders import assign
from regpipe.runs.store.folder import locate
from regpipe.sample.partition import rows_by_value
from regpipe.study.pipeline import Pipeline
from regpipe.study.study import Study


def only_study(pipeline: Pipeline) -> tuple[Study, Path] | None:
    """Return a pipeline's one study and its folder, or None if that runs on many files."""
    if len(paths := dict.fromkeys(job.path for job in pipeline.jobs)) > 1:
        names = listing((path.stem for path in paths), 3)
        raise InputError(
            f"there are several studies: {names}. Name one, or its folder in {pipeline.out}."
        )
    if sum(bool(job.part) for job in pipeline.jobs) > 1:
        return None
    job, folder = folders(pipeline)[-1]
    return checked(job), folder


def refit_groups(
    study: Study, folder: Path, read: Reader, name: str | None, average: bool
) -> Router:
    """Fit the groups that the new rows are of. Their checks use the history in `folder`."""
    parts = split(study)
    reading = reading_of(parts)
    wanted = rows_by_value(by_column(read(reading), parts.column))
    with explained(folder):
        places = assign(locate(folder, origin(study)), parts.column, parts.rows)
    members = {}
    for value in filter(wanted.__contains__, parts.rows):
        run = partial(fit_group, table=parts.table_of(value))
        members[value] = _refitted(parts.study_of(value), places[value], run, name, average)
    return Router(members, parts.column, reading)


def refit_files(pipeline: Pipeline, name: str | None, average: bool) -> Router:
    members = {}
    for job, folder in folders(pipeline):
        if job.part:
            if (study := checked(job)).spec.by:
                raise InputError(
                    f"{study.where('by')}: each data file has groups of its own. To predict, name "
                    f"one file's folder, such as {folder}."
                )
            members[folder.name] = _refitted(study, folder, runner.run, name, average)
    return Router(members)


def reading_of(parts: Split) -> Reading:
    """Return how new rows' `by` is read."""
    spec = types_of(parts.study, parts.table)[parts.column]
    return Reading({parts.column: spec}, notation_of(parts.study))


def member_of(result: StudyResult | RegpipeError, name: str | None, average: bool) -> Member:
    if isinstance(result, RegpipeError):
        return Member(None, error=result)
    try:
        model = predicting.scoring_model(result, predicting.find(result, name), average)
    except InputError as error:
        return Member(None, error=error)
    return Member(model, added=partial(predicting.with_average, result) if average else None)


def _refitted(
    study: Study,
    folder: Path,
    run: Callable[[Study], StudyResult],
    name: str | None,
    average: bool,
) -> Member:
    try:
        result, failed = predicting.run_and_check(study, folder, run)
    except RegpipeError as error:
        return Member(None, error=error)
    member = member_of(result, name, average)
    return Member(member.model, error=ChecksFailed("\n".join(failed))) if failed else member
