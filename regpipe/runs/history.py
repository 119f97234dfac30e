"""A study's past runs: one numbered folder each, which appears whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from regpipe.errors import RegpipeError
from regpipe.runs.record import FORMAT, Record, hash_bytes, hash_file

HISTORY = "history"
RECORD = "run.json"


class Damaged(RegpipeError):
    """A past run cannot be trusted. It is left where it is, and passed over."""

    def __init__(self, run: int, what: str) -> None:
        super().__init__(run, what)
        self.run, self.what = run, what

    def __str__(self) -> str:
        return f"Run {self.run} in the history is damaged: {self.what}."


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record

    @property
    def hashes(self) -> dict[str, str]:
        return self.record.outputs | self.record.state

    def read(self, name: str) -> bytes:
        try:
            content = (self.folder / name).read_bytes()
        except OSError:
            raise Damaged(self.record.run, f"{name} is missing") from None
        if hash_bytes(content) != self.hashes.get(name):
            raise Damaged(self.record.run, f"{name} is not as it was written")
        return content

    def verified(self) -> "Run":
        for name, expected in self.hashes.items():
            if hash_file(self.folder / name) != expected:
                self.read(name)  # Raises, with the cause.
        return self


class History:
    """Reading needs no lock. Changing needs the folder's: see `folder.claimed`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / HISTORY

    def numbers(self) -> list[int]:
        names = os.listdir(self.path) if self.path.is_dir() else []
        return sorted(int(name) for name in names if re.fullmatch("[0-9]{6}", name))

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

    def latest(self, up_to: int | None = None) -> tuple[Run | None, list[str]]:
        """Find the newest whole run, and say what is wrong with any that are newer."""
        damage = list[str]()
        for number in reversed(self.numbers()):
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
        return Run(self._folder(record.run), record)

    def prune(self, keep: int, spare: Collection[int | None]) -> None:
        with scratch(self.path / ".pruning") as doomed:
            for number in self.numbers()[:-keep]:
                if number not in spare:
                    self._folder(number).rename(doomed / str(number))

    def _folder(self, number: int) -> Path:
        return self.path / f"{number:06}"


def write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Lend an empty folder. Its name is fixed, so what a killed run left there is cleared."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_whole(path: Path, content: bytes) -> None:
    """Replace one file in a single step."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
