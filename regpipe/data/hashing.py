"""Which files a source is, and the hash of their content. Imports nothing slow."""

import glob
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from regpipe.errors import InputError, RegpipeError, listing, suggestion
from regpipe.study.data_keys import DataSource
from regpipe.workers import Cluster, in_background, remote

SMALL_BYTES = 20_000_000  # Up to this size, every column is read, used or not.
LEAST_SHARED = 5_000_000  # Bytes. A smaller source is not worth a cluster's while.

_ahead: dict[object, Future[str]] = {}  # By `_version`.


def files(source: DataSource, folder: Path) -> list[Path]:
    """List the source's files, week2 before week10. A plain path is listed even if it is gone."""
    if source.remote:
        return []
    if place := _place(source, folder):
        return (_parquet_parts(place) if place.is_dir() else []) or [place]
    pattern = os.path.expanduser(source.path)
    if not re.search(r"[*?\[]", pattern):
        return [folder / pattern]
    paths = _matching(pattern.replace("\\", "/"), folder)
    # Excel leaves ~$book.xlsx beside a workbook that is open.
    return [path for path in paths if path.is_file() and not path.name.startswith("~$")]


def _place(source: DataSource, folder: Path) -> Path | None:
    """Return the file or folder that the path names outright, if there is one."""
    path = os.path.expanduser(source.path)
    # Studies written on Windows get passed to people who use other systems.
    return next(filter(os.path.exists, (folder / path, folder / path.replace("\\", "/"))), None)


def _matching(pattern: str, folder: Path) -> list[Path]:
    found = glob.glob(pattern, root_dir=folder, recursive=True)
    found.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    return [folder / name for name in found]


def _parquet_parts(folder: Path) -> list[Path]:
    """List a Parquet folder's files. Writers keep their own under names such as _temporary."""
    return [
        path
        for path in _matching("**/*.parquet", folder)
        if not path.is_dir() and not re.search(r"(^|/)_[^=/]*(/|$)", _name(path, folder))
    ]


def _name(path: Path, root: Path) -> str:
    return path.absolute().relative_to(root.absolute()).as_posix()


def existing_files(source: DataSource, folder: Path) -> dict[str, Path]:
    """Return the source's files by their names within it, and refuse any that is not regular."""
    paths = files(source, folder)
    if not paths:
        raise InputError(f"no file matches '{source.path}', relative to the study file's folder.")
    if os.path.isdir(paths[0]):
        example = f"{source.path.rstrip('/')}/*.csv"
        raise InputError(
            f"'{source.path}' is a folder with no .parquet files. "
            f"Name a file, or several: '{example}'."
        )
    if not os.path.exists(paths[0]):
        near = sorted(glob.glob("*", root_dir=paths[0].parent)) if "\0" not in source.path else []
        hint = f" {suggestion(paths[0].name, near)}" if near else ""
        raise InputError(
            f"there is no file '{source.path}', relative to the study file's folder.{hint}"
        )
    root = _place(source, folder)
    if root is None or not root.is_dir():
        root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    elif os.path.exists(root / "_delta_log"):
        raise InputError(
            f"'{source.path}' is a Delta table, whose files also hold deleted rows. "
            "Export its current version as Parquet."
        )
    named = {_name(path, root): path for path in paths}
    for name, path in named.items():
        if not path.is_file():
            raise InputError(f"{name} is not a regular file. Save the data in one, and name that.")
        # The system's pseudo-files, such as a process's environment, also claim to be empty.
        if not path.stat().st_size:
            raise empty(name)
    return named


def partitions(name: str) -> dict[str, str]:
    """Return the columns that the folders in a name such as year=2024/part-0.parquet stand for."""
    pairs = (part.partition("=") for part in name.split("/")[:-1])
    return {unquote(column): unquote(value) for column, sign, value in pairs if column and sign}


def digest(source: DataSource, folder: Path) -> str | None:
    """Return what `Table.sha256` would be, or None if only fetching the source can tell."""
    if source.remote:
        return None
    named, cluster = existing_files(source, folder), remote.get()
    return hash_files(
        named, cluster if cluster and is_large(named) and sees(cluster, named) else None
    )


def is_large(named: Mapping[str, Path]) -> bool:
    return sum(path.stat().st_size for path in named.values()) >= LEAST_SHARED


def sees(cluster: Cluster, named: Mapping[str, Path]) -> bool:
    return cluster.sees([path.absolute() for path in named.values()])


def hash_files(named: Mapping[str, Path], cluster: Cluster | None = None) -> str:
    """Return one file's SHA-256 or, for several, the hash of their hashes in order.

    The values of a Parquet folder's partitions are data too.
    """
    paths, hashes = [path.absolute() for path in named.values()], []
    each: Iterable[str] = map(hash_file, paths)
    if cluster:
        places = [number / len(paths) for number in range(len(paths))]
        each = chain(*cluster.spread(lambda own: [*map(hash_file, own)], paths, places))
    for name, found in zip(named, each, strict=True):
        if values := partitions(name):
            hashes.append(ascii(values))
        hashes.append(found)
    return hashes[0] if len(hashes) == 1 else hash_bytes("".join(hashes).encode())


@contextmanager
def hashed_ahead(path: Path) -> Iterator[None]:
    """Start hashing a file that the block is about to read. `hash_file` then takes that hash."""
    key = _version(path.absolute())
    if os.path.isfile(path):
        _ahead[key] = in_background(_sha256, path)
    try:
        yield
    finally:
        _ahead.pop(key, None)


def hash_file(path: Path) -> str:
    started = _ahead.get(_version(path))
    return started.result() if started else _sha256(path)


def _version(path: Path) -> object:
    """Return a key that changes even if a copy over the file keeps its size and modified time."""
    with suppress(OSError):
        return path, file_state(path), path.stat().st_ctime_ns
    return path


def _sha256(path: Path) -> str:
    found = hashlib.sha256()
    try:
        with path.open("rb") as file:
            # `file_digest` takes small pieces, and after each it would wait for any busy thread.
            while piece := file.read(1 << 22):
                found.update(piece)
    except OSError as error:
        raise unreadable(path, error) from None
    return found.hexdigest()


def hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_state(path: Path) -> tuple[int, ...]:
    """Return numbers that change whenever the file is saved, or none if it is missing."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns


def size_and_time(path: Path) -> tuple[int, ...]:
    """Return the part of a file's state that is the same on every machine that has it."""
    return file_state(path)[1:]


def changed(names: Iterable[str]) -> RegpipeError:
    return RegpipeError(
        f"{listing(names)} changed while being read. Run again when the writing is done."
    )


def empty(name: str) -> InputError:
    return InputError(f"{name} is empty. If it is still being written, run again when it is done.")


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path.name} cannot be read: {error.strerror or error}.")
