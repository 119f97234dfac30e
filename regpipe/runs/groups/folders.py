"""Which folder is which group's. Each run in a folder names its group, so names need no list."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path

from pydantic import AwareDatetime

from regpipe.data.hashing import hash_bytes
from regpipe.runs.store.disk import is_intact
from regpipe.runs.store.folder import OWNER
from regpipe.runs.store.history import GROUPS, HISTORY, Damaged, History
from regpipe.runs.store.record import FileName, Inputs, Stored
from regpipe.runs.store.vanished import is_forgotten

# The summary's own folders, and the names that Windows gives to devices.
_RESERVED = re.compile(rf"{HISTORY}|tables|figures|con|prn|aux|nul|(com|lpt)\d|")


class GroupState(Stored):
    folder: FileName
    run: int | None  # The one that is in the summary. None if the group failed or is missing.
    missing: bool = False


class SummaryRecord(Stored):
    """What a study's summary was made from. Only the last is kept."""

    column: str
    time: AwareDatetime
    inputs: Inputs | None  # None if some of the work must be tried again.
    formats: list[str]
    outputs: dict[FileName, str]
    groups: dict[str, GroupState]
    needs_accepting: bool  # Whether some group failed a check against an earlier run.


def summary_record(folder: Path) -> SummaryRecord | None:
    """Return the record, unless there is none or the study has since run without `by`."""
    with suppress(OSError, ValueError, LookupError):
        record = SummaryRecord.model_validate_json((folder / GROUPS).read_bytes())
        has_runs = any(History(folder).newest_first())
        if not has_runs or is_intact(folder / "results.json", record.outputs["results.json"]):
            return record
    return None


def missing_folders(folder: Path) -> set[str]:
    """Name the folders of the groups that the last run missed, and that are still expected."""
    states = record.groups.values() if (record := summary_record(folder)) else ()
    return {own.folder for own in states if own.missing and not is_forgotten(folder / own.folder)}


def group_folders(folder: Path, column: str) -> dict[str, Path]:
    """Return the folder of each value of `column` that has runs."""
    return _of_column(_owners(folder), column)


def assign(folder: Path, column: str, values: Collection[str]) -> dict[str, Path]:
    """Return a folder for each value, and for each earlier one. A group keeps the one it has."""
    owners = _owners(folder)
    given = _of_column(owners, column)
    wanted = {value: _slug(value) for value in values if value not in given}
    rivals = Counter(map(_folded, wanted.values()))
    taken = {_folded(path.name) for path, owner in owners.items() if owner or not _is_free(path)}
    for value, name in wanted.items():
        if rivals[key := _folded(name)] > 1 or key in taken or _RESERVED.fullmatch(key):
            marks = (hash_bytes(ascii([column, value, n]).encode())[:8] for n in count())
            names = (f"{wanted[value] or 'group'}-{mark}" for mark in marks)
            name = next(n for n in names if _folded(n) not in taken and _folded(n) not in rivals)
        taken.add(_folded(name))
        given[value] = folder / name
    return given


def _slug(value: str) -> str:
    """Return the value's letters and digits, with a hyphen for each run of anything else."""
    words = re.sub(r"\W+", "-", unicodedata.normalize("NFC", value))
    return words.strip("-")[:40].rstrip("-")


def _folded(name: str) -> str:
    """Return what two names share if any file system takes them for one."""
    return unicodedata.normalize("NFKD", name.upper().casefold())


def _is_free(path: Path) -> bool:
    """Tell whether a folder that names no group was left by one, killed early or damaged."""
    return (path / HISTORY).is_dir() and not (path / OWNER).exists()


def _owners(folder: Path) -> dict[Path, tuple[str, str] | None]:
    """Return everything in a folder, with the column and value of the group whose it is."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return {path: _owner(History(path)) for path in paths}


def _owner(history: History) -> tuple[str, str] | None:
    for number in history.newest_first():
        with suppress(Damaged):
            return history.run(number).record.group
    return None


def _of_column(owners: dict[Path, tuple[str, str] | None], column: str) -> dict[str, Path]:
    found = dict[str, Path]()
    for path, owner in owners.items():
        # Of a folder and its copy, the shorter name is the original.
        if owner and owner[0] == column and len(path.name) <= len(found.get(owner[1], path).name):
            found[owner[1]] = path
    return found
