"""Noticing that a file which a pipeline's pattern once matched is gone.

Each job's folder records the patterns that have matched it, as hashes.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from regpipe.errors import InputError
from regpipe.runs.store.disk import write_whole
from regpipe.runs.store.folder import identity, owns
from regpipe.runs.store.history import HISTORY, folders_in
from regpipe.study.pipeline import Job

MATCHED = f"{HISTORY}/matched.json"

JobFolders: TypeAlias = Sequence[tuple[Job, Path]]


class Vanished(InputError):
    """A folder's study or data file is no longer there."""


def remember(placed: JobFolders) -> None:
    for job, folder in placed:
        if job.pattern and owns(job.path, folder):
            known, pattern = _patterns(folder) or [], identity(folder, job.pattern)
            if pattern not in known:
                write_whole(folder / MATCHED, json.dumps([*known, pattern]).encode())


def forget(folder: Path) -> None:
    """Stop expecting this folder's file, until a pattern matches it again."""
    write_whole(folder / MATCHED, b"[]")


def is_forgotten(folder: Path) -> bool:
    return _patterns(folder) == []


def vanished(out: Path, placed: JobFolders) -> list[tuple[Job, Path, Vanished]]:
    """Return a stand-in job and an error for each folder that these jobs' patterns have lost."""
    patterns = {job.pattern for job, _ in placed if job.pattern}
    current, found = {folder for _, folder in placed}, []
    # The study that has a folder for each data file in each of these.
    studies = {f.parent if job.part else f: job.path for job, f in placed if job.pattern}
    for folder in folders_in(out) if patterns else ():
        if folder in current:
            continue
        study, known = studies.get(folder.parent), _patterns(folder)
        if known is None:  # The record is damaged, or the folder is from release 0.1.0.
            expected = study is not None and owns(study, folder)
        else:
            expected = any(identity(folder, pattern) in known for pattern in patterns)
        if expected:
            job = Job(Path(folder.name))
            if folder.parent != out:
                job = Job(study or Path(folder.parent.name), Path(folder.name), folder.name)
            error = Vanished(
                f"{folder.relative_to(out).as_posix()}: its file is gone, so its report is out of "
                "date. Put the file back or, if this is meant, give the pipeline file to "
                "`regpipe accept`."
            )
            found.append((job, folder, error))
    return found


def _patterns(folder: Path) -> list[str] | None:
    try:
        return [str(pattern) for pattern in json.loads((folder / MATCHED).read_bytes())]
    except (OSError, ValueError, TypeError):
        return None
