"""Writing files so that they survive a power cut, and recognising them afterwards."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from regpipe.data.hashing import hash_bytes, hash_file
from regpipe.errors import InputError

DRAFTS = ".*.json.[0-9]*.draft"  # What a killed `write_whole` may leave in a history.


def sync(path: Path) -> None:
    """Force a file's content, or the names in a folder, to the disk."""
    if path.is_dir() and os.name != "posix":  # Windows cannot open a folder.
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network drives cannot.
            raise
    finally:
        os.close(descriptor)


def write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    paths = [folder / name for name in files]
    for path, content in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for path in dict.fromkeys([*paths, *(path.parent for path in paths)]):
        sync(path)


def write_whole(path: Path, content: bytes) -> None:
    """Replace one file in a single step."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.write_bytes(content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield an empty folder. Its name is fixed, so what a killed run left there is cleared."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def as_written(path: Path, sha256: str) -> bytes | None:
    """Return the content that has this hash, undoing git's change of line ends, or else None."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    if hash_bytes(content) == sha256:
        return content
    unix = content.replace(b"\r\n", b"\n")
    return next((c for c in (unix, unix.replace(b"\n", b"\r\n")) if hash_bytes(c) == sha256), None)


def is_intact(path: Path, sha256: str) -> bool:
    try:
        return hash_file(path) == sha256 or as_written(path, sha256) is not None
    except InputError:
        return False
