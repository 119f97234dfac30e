"""Which files a source is, and the hash of their content. Imports nothing slow."""

import glob
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from regpipe.errors import InputError, suggestion
from regpipe.study.source import DataSource


def files(source: DataSource, folder: Path) -> list[Path]:
    """List the source's files, week2 before week10. A plain path is listed even if it is gone."""
    if source.remote:
        return []
    pattern = os.path.expanduser(source.path)
    # Studies written on Windows get passed to people who use other systems.
    for spelling in (pattern, pattern.replace("\\", "/")):
        if os.path.exists(folder / spelling):
            return [folder / spelling]
    if not re.search(r"[*?\[]", pattern):
        return [folder / pattern]
    found = glob.glob(pattern.replace("\\", "/"), root_dir=folder, recursive=True)
    found.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    paths = (folder / name for name in found)
    # Excel leaves ~$book.xlsx beside a workbook that is open.
    return [path for path in paths if path.is_file() and not path.name.startswith("~$")]


def existing_files(source: DataSource, folder: Path) -> list[Path]:
    paths = files(source, folder)
    if not paths:
        raise InputError(f"no file matches '{source.path}', relative to the study file's folder.")
    if os.path.isdir(paths[0]):
        example = f"{source.path.rstrip('/')}/*.csv"
        raise InputError(f"'{source.path}' is a folder. Name a file, or several: '{example}'.")
    if not os.path.isfile(paths[0]):
        near = sorted(glob.glob("*", root_dir=paths[0].parent)) if "\0" not in source.path else []
        hint = f" {suggestion(paths[0].name, near)}" if near else ""
        raise InputError(
            f"there is no file '{source.path}', relative to the study file's folder.{hint}"
        )
    return paths


def digest(source: DataSource, folder: Path) -> str | None:
    """Give what `Table.sha256` would be, or None if only fetching the source can tell."""
    return None if source.remote else hash_files(existing_files(source, folder))


def hash_files(paths: Sequence[Path]) -> str:
    """For one file, what `sha256sum` prints. For several, the hash of their hashes in order."""
    hashes = []
    for path in paths:
        try:
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise unreadable(path, error) from None
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path.name} cannot be read: {error.strerror or error}.")
