"""Looking back: a study's runs, and what changed between any two. Changes nothing on disk."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from regpipe.errors import InputError, listing
from regpipe.runs.batch import folders
from regpipe.runs.groups.folders import group_folders, summary_record
from regpipe.runs.store.folder import locate
from regpipe.runs.store.history import Damaged, History, folders_in
from regpipe.runs.store.record import Record
from regpipe.runs.store.vanished import JobFolders
from regpipe.study.pipeline import load_pipeline

if TYPE_CHECKING:
    from regpipe.runs.changes.compare import Changes


def placed(file: Path, out: Path | None) -> tuple[Path, JobFolders]:
    """Return the output folder of a study or a pipeline, and each job with its own folder."""
    pipeline = load_pipeline(file, out)
    return pipeline.out, [(job, locate(folder, job.path)) for job, folder in folders(pipeline)]


def output_folders(target: Path, out: Path | None = None, required: bool = True) -> list[Path]:
    """List the folders with a history, for a study, a pipeline or an output folder."""
    if target.is_dir():
        is_one = History(target).numbers() or summary_record(target)
        found = [target] if is_one else folders_in(target)
    elif target.exists():
        found = [folder for _, folder in placed(target, out)[1]]
    else:
        raise InputError(f"there is no {target}. Name a study, a pipeline or an output folder.")
    found = list(dict.fromkeys(own for folder in found for own in with_runs(folder)))
    if not (ran := [folder for folder in found if History(folder).numbers()]) and required:
        raise InputError(
            f"there are no runs in {listing(found or [target], most=3)}. Run the study first, or "
            "give the --out that it was run with."
        )
    return ran


def with_runs(folder: Path) -> list[Path]:
    """List the folders that hold a study's runs: its own, or else those of its groups."""
    record = summary_record(folder)
    return list(group_folders(folder, record.column).values()) if record else [folder]


def runs(folder: Path) -> list[Record | Damaged]:
    """List a study's runs, oldest first, checking every file of each."""
    history, found = History(folder), list[Record | Damaged]()
    for number in history.numbers():
        try:
            found.append(history.run(number).verified().record)
        except Damaged as error:
            found.append(error)
    return found


def accepted(folder: Path, record: Record) -> bool:
    return History(folder).run(record.run).accepted


def diff(folder: Path, before: int | None = None, after: int | None = None) -> "Changes | None":
    """Return the changes between two runs: by default the latest and its baseline.

    Returns None when there is only one run.
    """
    from regpipe.runs.changes.compare import compare, match_rows, state_of

    history = History(folder)
    later = history.latest()[0] if after is None else history.numbered(after)
    if later is None:
        raise InputError(f"{folder} has no run that is whole. Run the study again.")
    baseline = history.latest(up_to=later.record.baseline or later.record.run - 1)[0]
    earlier = baseline if before is None else history.numbered(before)
    if earlier is None:
        return None
    old, new = state_of(earlier), state_of(later)
    matched = match_rows(old, new)
    if earlier.record.run != later.record.baseline:
        arrived = isinstance(matched, str) or len(matched.added)
        why = "that needs the data, so it is done only between one run and the next."
        new = replace(
            new, snapshot=replace(new.snapshot, score=why if arrived else None, arrivals=None)
        )
    return compare(earlier.record, old, new, matched)
