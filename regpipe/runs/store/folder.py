"""Which output folder is a study's, and keeping two runs out of it at once."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from regpipe.data.hashing import hash_bytes
from regpipe.errors import RegpipeError
from regpipe.runs.store.disk import sync, write_whole
from regpipe.runs.store.history import HISTORY, History
from regpipe.runs.store.record import Inputs

OWNER = f"{HISTORY}/owner.json"
LOCK_TIMEOUT = 3600  # Seconds to wait for another run. Scheduled runs must not pile up for ever.


def locate(
    folder: Path, study: Path, inputs: Inputs | None = None, taken: Collection[str] = ()
) -> Path:
    """Return `folder` or, if another study has that, `folder`-2 and so on.

    A folder whose last run had these very `inputs` is that of this study, before it was moved.
    `taken` lists folders to pass over, in lower case.
    """
    if owns(study, folder) and str(folder).lower() not in taken:
        return folder
    # Under any other name, week-2 may be this study's folder for another data file.
    displaced = _owner(folder) or folder.name.lower() in (study.stem.lower(), study.name.lower())
    names = os.listdir(folder.parent) if displaced and folder.parent.is_dir() else []
    numbered = re.compile(rf"{re.escape(folder.name)}-[0-9]+")
    for sibling in (folder.parent / name for name in sorted(names) if numbered.fullmatch(name)):
        if owns(study, sibling) and str(sibling).lower() not in taken:
            return sibling
    places = (folder if n == 1 else folder.parent / f"{folder.name}-{n}" for n in count(1))
    free = (place for place in places if str(place).lower() not in taken)
    return next(place for place in free if not _owner(place) or _ran(place, inputs))


def owns(study: Path, folder: Path) -> bool:
    """Return whether the folder's owner.json names this study."""
    # A quarter of the hash is enough: no other study shares one, and the rest may be damaged.
    mine, found = identity(folder, study).encode(), _owner(folder)
    return any(mine[start : start + 8] in found for start in range(0, len(mine), 8))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The system frees the lock however the process ends."""
    from filelock import FileLock, Timeout

    (folder / HISTORY).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / HISTORY / ".lock").acquire(LOCK_TIMEOUT)
    except Timeout:
        raise RegpipeError(
            f"{folder}: another regpipe has been running this study for over "
            f"{LOCK_TIMEOUT / 60:g} minutes. Let it finish or stop it, and run again."
        ) from None
    with held:
        yield


@contextmanager
def claimed(folder: Path, study: Path, inputs: Inputs) -> Iterator[Path]:
    """Hold the study's folder, and mark it as the study's."""
    while True:
        place = locate(folder, study, inputs)
        with locked(place):
            if locate(folder, study, inputs) == place:  # Or else a namesake got there first.
                _mark(place, study, inputs)
                yield place
                return


def _mark(folder: Path, study: Path, inputs: Inputs) -> None:
    if (folder / OWNER).exists() and not _owner(folder):
        last = History(folder).latest()[0]
        if last is None or last.record.inputs.settings != inputs.settings:
            raise RegpipeError(
                f"{folder / OWNER} is damaged, so it is not known whose history this is. If it is "
                f"that of {study.name}, delete the file and run again. If not, use another --out."
            )
    if _owner(folder) != (owner := json.dumps(identity(folder, study)).encode()):
        write_whole(folder / OWNER, owner)
        sync(folder.parent)
    keep_line_ends(folder)


def keep_line_ends(folder: Path) -> None:
    if not (attributes := folder / HISTORY / ".gitattributes").exists():
        write_whole(attributes, b"# These files are checked by their hashes.\n* -text\n")


def identity(folder: Path, study: Path) -> str:
    """Return a hash of the study's path relative to the folder, which survives moving both."""
    path = study.parent.resolve() / study.name
    if path.drive == folder.resolve().drive:
        path = Path(os.path.relpath(path, folder.resolve()))
    return hash_bytes(os.fsencode(path.as_posix()))[:32]


def _owner(folder: Path) -> bytes:
    """Return what owner.json holds, or nothing if no part of a hash can be read there."""
    try:
        content = (folder / OWNER).read_bytes()
    except OSError:
        return b""
    return content if re.search(b"[0-9a-f]{8}", content) else b""


def _ran(folder: Path, inputs: Inputs | None) -> bool:
    last = History(folder).latest()[0] if inputs else None
    if not (last and inputs):
        return False
    then = last.record.inputs
    return (then.data, then.settings) == (inputs.data, inputs.settings)
