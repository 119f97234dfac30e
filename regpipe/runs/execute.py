"""Running one study into its output folder. A run that is skipped imports nothing slow."""

import errno
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regpipe.errors import RegpipeError
from regpipe.frozen import frozen
from regpipe.runs.head_start import hashing, head_start
from regpipe.runs.rerun_checks import COMPARING, too_old
from regpipe.runs.store.baseline import last_passed
from regpipe.runs.store.folder import OWNER, claimed, keep_line_ends, locate, locked, owns
from regpipe.runs.store.history import History, Run
from regpipe.runs.store.inputs import inputs_now, inputs_of
from regpipe.runs.store.publish import is_published, older_files, publish
from regpipe.runs.store.record import Inputs
from regpipe.study.pipeline import Format
from regpipe.study.study import Study

if TYPE_CHECKING:
    from regpipe.result import StudyResult
    from regpipe.table import Table

CHECK_FAILED = 3
QUICK: tuple[Format, ...] = ("html", "json")  # What `watch` renews at once.


@frozen
class Outcome:
    folder: Path  # Not the one asked for, if that is another study's.
    files: tuple[str, ...]
    results: dict[str, Any]  # What results.json holds.
    exit_code: int = 0
    problems: tuple[str, ...] = ()  # Why the exit code is not 0.
    run: int = 1  # Its number in the history.
    skipped: bool = False  # Nothing had changed, so this is an earlier run.
    flags: tuple[str, ...] = ()  # What "Since the last run" says to look at.
    time: datetime | None = None  # When that run was made.
    notes: tuple[str, ...] = ()  # What was found amiss in the folder, and done about it.
    pending: bool = False  # `watch` has renewed only the page. The rest follows after a pause.

    @property
    def is_document(self) -> bool:
        """Whether `results` holds those of a document's studies, under `studies`."""
        return "document" in self.results

    @property
    def has_groups(self) -> bool:
        """Whether `results` is the summary of a study that has `by`."""
        return "groups" in self.results

    @property
    def page(self) -> Path:
        """The file that a reader would open first."""
        names = ("report.html", "report.pdf", "report.docx", "results.json")
        return self.folder / next(name for name in names if name in self.files)


def execute(
    study: Study,
    folder: Path,
    formats: Collection[Format],
    force: bool = False,
    kept: "Callable[[], StudyResult] | None" = None,
) -> Outcome:
    """Run a study and publish the result, unless the last run already did just that.

    `kept` gives the result, in place of a run.
    """
    with explained(folder), hashing(study):
        place = locate(folder, origin(study))
        if not owns(origin(study), place):  # A faulty study then leaves nothing behind.
            with head_start(study, formats) as table:
                return _save(kept() if kept else _run(study, table), folder, formats, force)
        inputs = inputs_now(study)
        last, damage = History(place).latest()
        if not force and last and _is_reusable(last, inputs, formats):  # noqa: SIM102
            if is_published(place, last.record.outputs):
                return _outcome(study, place, last, damage, skipped=True)
        with claimed(place, origin(study), inputs) as place:
            if not force and (reused := _reuse(study, place, inputs, formats)):
                return reused
            table = None
            if study.spec.data.remote:  # Only fetching it tells whether it has changed.
                from regpipe.planning.loading import load

                table = load(study)[0].table
                fetched = inputs.model_copy(update={"data": table.sha256})
                if not force and (reused := _reuse(study, place, fetched, formats)):
                    return reused
            with head_start(study, formats) as read:
                result = kept() if kept else _run(study, table or read)
                return _record_and_publish(result, inputs_of(result), place, formats, force)


def save(result: "StudyResult", folder: Path, formats: Collection[Format]) -> Outcome:
    """Publish a result that is already computed, with its history and its checks."""
    with explained(folder):
        return _save(result, folder, formats, force=False)


def renew_page(result: "StudyResult", folder: Path, formats: Collection[Format]) -> Outcome:
    """Publish the page that the next run will have, beside the older files. Add no run."""
    from regpipe.runs.recording import record

    study, inputs = result.study, inputs_of(result)
    with explained(folder), claimed(folder, origin(study), inputs) as place:
        if reused := _reuse(study, place, inputs, formats):
            return reused
        made = record(result, inputs, History(place), QUICK, force=False)
        notes = [*made.notes, *publish(place, made.outputs | older_files(place, made.outputs))]
        return replace(_outcome(study, place, Run(place, made.record), notes, False), pending=True)


def execute_group(
    study: Study,
    table: "Table",
    run: "Callable[[Study, Table], StudyResult]",
    folder: Path,
    formats: Collection[Format],
    force: bool,
) -> Outcome:
    """Do as `execute` for one group's rows. Its folder lies in one that the study has claimed."""
    with explained(folder):
        inputs = inputs_now(study, table.sha256)
        if not force and folder.exists():
            with locked(folder):
                if reused := _reuse(study, folder, inputs, formats):
                    return reused
        result = run(study, table)
        with locked(folder):
            keep_line_ends(folder)
            return _record_and_publish(result, inputs, folder, formats, force)


def accept_advice(folder: Path) -> str:
    return f'If the change is meant, say so with: regpipe accept "{folder}"'


def failed_checks(result: "StudyResult", folder: Path) -> tuple[str, ...]:
    """Return the checks that would fail if this result were saved there. Write nothing."""
    from regpipe.runs.recording import record

    study, inputs = result.study, inputs_of(result)
    with explained(folder):
        history = History(locate(folder, origin(study)))
        last = history.latest()[0]
        if last and last.accepted and last.record.inputs.same_analysis(inputs):
            return check_problems(study, too_old(study.spec.checks, last.record.newest))
        return check_problems(study, record(result, inputs, history, ["json"], False).record.failed)


def check_problems(study: Study, failed: Mapping[str, str]) -> tuple[str, ...]:
    where = study.where
    return tuple(
        f"{where('checks', key)}: check failed: {key}: {why}" for key, why in failed.items()
    )


def origin(study: Study) -> Path:
    """Return the path that identifies a study: its file, or its name if it was built in code."""
    return study.folder / Path(study.document.label).name


def _run(study: Study, table: "Table | None" = None) -> "StudyResult":
    from regpipe.runner import run

    return run(study, table)


def _save(result: "StudyResult", folder: Path, formats: Collection[Format], force: bool) -> Outcome:
    inputs = inputs_of(result)
    with claimed(folder, origin(result.study), inputs) as place:
        outcome = _record_and_publish(result, inputs, place, formats, force)
    if place == folder or outcome.run > 1 or outcome.skipped:
        return outcome
    note = (
        f"{folder} belongs to another study of the same name, so this one has {place}. If it is "
        f"the same study, moved, delete {place} and {folder / OWNER}."
    )
    return replace(outcome, notes=(*outcome.notes, note))


def _record_and_publish(
    result: "StudyResult", inputs: Inputs, folder: Path, formats: Collection[Format], force: bool
) -> Outcome:
    """Add a run to the history and then publish it, so that a kill in between loses nothing."""
    from regpipe.runs.recording import record

    study, history = result.study, History(folder)
    if not force and (reused := _reuse(study, folder, inputs, formats)):
        return reused
    made = record(result, inputs, history, formats, force)
    # With no PDF again, there may be nothing that the last run does not have.
    outcome = None if force else _reuse(study, folder, inputs, made.record.formats)
    if outcome is None:
        run = history.add(made.record, made.outputs | made.state)
        notes = [*made.notes, *publish(folder, made.outputs)]
        if keep := study.spec.history.keep:
            passed = last_passed(history, run.record.run)[0]
            notes += history.prune(
                keep, [run.record.baseline, passed.record.run if passed else None]
            )
        outcome = _outcome(study, folder, run, notes, skipped=False)
    if made.failure:
        return replace(outcome, exit_code=1, problems=(str(made.failure), *outcome.problems))
    return outcome


def _is_reusable(run: Run, inputs: Inputs, formats: Collection[str]) -> bool:
    """Return whether a run had these inputs and wrote these formats, and was not accepted since.

    An accepted run's report shows failures that no longer count.
    """
    return run.record.inputs == inputs and {*formats} <= {*run.record.formats} and not run.accepted


def _reuse(study: Study, folder: Path, inputs: Inputs, formats: Collection[str]) -> Outcome | None:
    last, notes = History(folder).latest()
    if last is None or not _is_reusable(last, inputs, formats):
        return None
    if not is_published(folder, last.record.outputs):
        notes += publish(folder, {name: last.read(name) for name in last.record.outputs})
        notes.append(f"The outputs were put back from run {last.record.run} in the history.")
    return _outcome(study, folder, last, notes, skipped=True)


def _outcome(study: Study, folder: Path, run: Run, notes: Sequence[str], skipped: bool) -> Outcome:
    record = run.record
    failed = record.failed | too_old(study.spec.checks, record.newest)
    if failed.keys() & COMPARING and study.part is None:
        notes = [*notes, accept_advice(folder)]
    return Outcome(
        folder=folder,
        files=tuple(record.outputs),
        results=json.loads(run.read("results.json")),
        exit_code=CHECK_FAILED if failed else 0,
        problems=check_problems(study, failed),
        run=record.run,
        skipped=skipped,
        flags=tuple(record.flags),
        time=record.time,
        notes=tuple(notes),
    )


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn an `OSError` into a `RegpipeError` that names the file and the remedy."""
    try:
        yield
    except OSError as error:
        advice = {
            errno.ENOSPC: "Free some space and run again.",
            errno.EDQUOT: "Free some space and run again.",
            errno.EACCES: "Close it if a program has it open, or choose another --out.",
        }.get(error.errno or 0, "")
        cause = f"{error.filename or folder}: {error.strerror or error}. {advice}"
        raise RegpipeError(cause.strip()) from error
