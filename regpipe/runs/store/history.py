"""A study's past runs: one numbered folder each, which appears whole or not at all."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from pathlib import Path

from regpipe.errors import InputError, RegpipeError
from regpipe.frozen import frozen
from regpipe.runs.store.disk import as_written, is_intact, scratch, sync, write_all, write_whole
from regpipe.runs.store.record import FORMAT, Record

HISTORY = "history"
RECORD = "run.json"
ACCEPTED = "accepted.json"
GROUPS = f"{HISTORY}/groups.json"  # In place of runs, for a study with `by`.
# Two of these tell a run, even a damaged one, from a folder of the user's such as 202401.
_RUN_FILES = (RECORD, "results.json", "snapshot.json", "rows.bin")


class Damaged(RegpipeError):
    """A past run cannot be trusted. It is left where it is, and passed over."""

    def __init__(self, run: int, what: str) -> None:
        super().__init__(run, what)
        self.run, self.what = run, what

    def __str__(self) -> str:
        return f"Run {self.run} in the history is damaged: {self.what}."


@frozen
class Run:
    folder: Path
    record: Record

    @property
    def hashes(self) -> dict[str, str]:
        return self.record.outputs | self.record.state

    @property
    def accepted(self) -> bool:
        return (self.folder / ACCEPTED).is_file()

    def accept(self, time: datetime) -> None:
        write_whole(self.folder / ACCEPTED, json.dumps({"time": time.isoformat()}).encode())

    def read(self, name: str) -> bytes:
        content = as_written(self.folder / name, self.hashes.get(name, ""))
        if content is None:
            cause = "is not as it was written" if (self.folder / name).exists() else "is missing"
            raise Damaged(self.record.run, f"{name} {cause}")
        return content

    def verified(self) -> "Run":
        for name, expected in self.hashes.items():
            if not is_intact(self.folder / name, expected):
                self.read(name)  # Raises, with the cause.
        return self

    def foreign_files(self) -> list[str]:
        """List what is in the run's folder that regpipe did not write."""
        paths = (path for path in self.folder.rglob("*") if path.is_symlink() or not path.is_dir())
        names = {path.relative_to(self.folder).as_posix() for path in paths}
        return sorted(names - {RECORD, ACCEPTED, *self.hashes})


class History:
    """The runs in one output folder. Changing them needs its lock: see `folder.claimed`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / HISTORY

    def newest_first(self) -> Iterator[int]:
        names = os.listdir(self.path) if self.path.is_dir() else []
        for name in sorted(
            (name for name in names if re.fullmatch("[0-9]{6}", name)), reverse=True
        ):
            if sum(os.path.exists(f"{self.path}/{name}/{sign}") for sign in _RUN_FILES) >= 2:
                yield int(name)

    def numbers(self) -> list[int]:
        return sorted(self.newest_first())

    def next_number(self) -> int:
        number = next(self.newest_first(), 0) + 1
        while os.path.lexists(self._folder(number)):
            number += 1
        return number

    def run(self, number: int) -> Run:
        folder = self._folder(number)
        try:
            content = json.loads((folder / RECORD).read_bytes())
            if content["format"] > FORMAT:
                raise RegpipeError(
                    f"{folder} was written by a newer regpipe (history format {content['format']}; "
                    f"this one reads up to {FORMAT}). Upgrade regpipe, or use another --out."
                )
            record = Record.model_validate(content)
        except (OSError, ValueError, LookupError, TypeError):
            raise Damaged(number, f"{RECORD} is missing or cannot be read") from None
        if record.run != number:
            raise Damaged(number, f"{RECORD} is that of run {record.run}")
        return Run(folder, record)

    def numbered(self, number: int) -> Run:
        """Return the run that a user names."""
        if number not in (known := self.numbers()):
            span = f"{known[0]} to {known[-1]}" if known else "none"
            raise InputError(f"{self.path.parent} has no run {number}. Its runs are {span}.")
        return self.run(number)

    def latest(self, up_to: int | None = None) -> tuple[Run | None, list[str]]:
        """Return the newest undamaged run, and a sentence on each damaged one that is newer."""
        damage = list[str]()
        for number in self.newest_first():
            try:
                if up_to is None or number <= up_to:
                    return self.run(number).verified(), damage
            except Damaged as error:
                damage.append(str(error))
        return None, damage

    def add(self, record: Record, files: Mapping[str, bytes]) -> Run:
        with scratch(self.path / ".adding") as staged:
            write_all(staged, {**files, RECORD: f"{record.model_dump_json(indent=1)}\n".encode()})
            staged.rename(self._folder(record.run))
        sync(self.path)
        return Run(self._folder(record.run), record)

    def prune(self, keep: int, spare: Collection[int | None]) -> list[str]:
        """Delete old runs that are just as regpipe wrote them. Return a note on each other one."""
        notes = list[str]()
        with scratch(self.path / ".pruning") as trash:
            for number in (n for n in self.numbers()[:-keep] if n not in spare):
                try:
                    run = self.run(number).verified()
                except Damaged as error:
                    notes.append(f"{error} It is not deleted.")
                    continue
                if foreign := run.foreign_files():
                    notes.append(
                        f"Run {number} is not deleted: {foreign[0]} in it is not regpipe's."
                    )
                else:
                    run.folder.rename(trash / str(number))
        return notes

    def _folder(self, number: int) -> Path:
        return self.path / f"{number:06}"


def folders_in(out: Path) -> list[Path]:
    """List the folders with runs or groups in an output folder, down to each data file's."""
    found = (path.parent for depth in ("*", "*/*") for path in out.glob(f"{depth}/{HISTORY}"))
    return sorted(
        folder
        for folder in found
        if any(History(folder).newest_first()) or (folder / GROUPS).exists()
    )
