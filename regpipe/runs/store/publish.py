"""Replacing a folder's outputs so that, at every moment, they all come from one run.

No file system renames several files at once. So each output is first swapped for a link that
reaches the same content through one pointer, the pointer is turned to the new run in a single
rename, and each link is then swapped for an ordinary file. Where links cannot be made, the old
outputs are all taken away before the first new one arrives.
"""

import json
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from regpipe.data.hashing import hash_bytes
from regpipe.runs.store.disk import DRAFTS, as_written, is_intact, sync, write_all, write_whole
from regpipe.runs.store.history import HISTORY
from regpipe.runs.store.record import inside

WORK = f"{HISTORY}/.publishing"
MANIFEST = f"{HISTORY}/published.json"  # The names and hashes of files that are ours to replace.
ASIDE = f"{HISTORY}/set-aside"
MAIN = ("results.json", "report.html", "report.pdf")
LINKS = os.name == "posix"  # Windows cannot rename one link to a folder over another.


def is_published(folder: Path, outputs: Mapping[str, str]) -> bool:
    """Return whether the folder holds just these outputs, given by their hashes."""
    return (
        not (folder / WORK).exists()
        and not any(os.path.lexists(folder / name) for name in MAIN if name not in outputs)
        and all(is_intact(folder / name, expected) for name, expected in outputs.items())
        and _manifest(folder) >= set(outputs.items())
    )


def publish(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """Make `files` the outputs. Return a note on each file that was in the way and not ours."""
    _finish_or_undo(folder)
    for draft in (folder / HISTORY).glob(DRAFTS):
        draft.unlink()
    work, fresh = folder / WORK, {(name, hash_bytes(content)) for name, content in files.items()}
    ours = _manifest(folder) | fresh
    names = sorted({*MAIN, *(name for name, _ in ours)})
    present = {(name, sha256) for name, sha256 in ours if is_intact(folder / name, sha256)}
    foreign = [n for n in names if os.path.lexists(folder / n) and n not in dict(present)]
    try:
        write_all(work / "staged", files)
        write_whole(folder / MANIFEST, json.dumps(sorted(fresh | present)).encode())
        notes = [_set_aside(folder, name) for name in foreign]
        linked = _make_pointers(work)
        for name in names:
            if name in files or (folder / name).exists():
                _detach(folder, name, linked)
        (work / "staged").rename(work / "new")  # From here on, `_finish_or_undo` goes forward.
    finally:
        _finish_or_undo(folder)
    for parent in {(folder / name).parent for name in files}:
        sync(parent)
    return notes


def older_files(folder: Path, renewed: Collection[str]) -> dict[str, bytes]:
    """Return the published files that are still as they were written, but for those `renewed`."""
    others = ((name, sha256) for name, sha256 in sorted(_manifest(folder)) if name not in renewed)
    found = ((name, as_written(folder / name, sha256)) for name, sha256 in others)
    return {name: content for name, content in found if content is not None}


def _manifest(folder: Path) -> set[tuple[str, str]]:
    try:
        entries = json.loads((folder / MANIFEST).read_bytes())
        return {(inside(str(name)), str(sha256)) for name, sha256 in entries}
    except (OSError, ValueError, TypeError):
        return set()


def _set_aside(folder: Path, name: str) -> str:
    """Move a file that may be the user's work out of the way, and return a note on it."""
    (folder / ASIDE).mkdir(exist_ok=True)
    place = 1 + len(os.listdir(folder / ASIDE))
    while os.path.lexists(kept := folder / ASIDE / f"{place}-{Path(name).name}"):
        place += 1
    (folder / name).rename(kept)
    return f"{name} was not as regpipe wrote it. It is now {kept}."


def _make_pointers(work: Path) -> bool:
    if LINKS:
        with suppress(OSError):
            (work / "pointer").symlink_to("old")
            (work / "turned").symlink_to("new")
            return True
    return False


def _detach(folder: Path, name: str, linked: bool) -> None:
    """Move an output into old/, and if possible leave a link that follows the pointer."""
    work, output = folder / WORK, folder / name
    old = work / "old" / name
    for path in (old, output):
        path.parent.mkdir(parents=True, exist_ok=True)
    if linked:
        with suppress(OSError):
            (work / "link").unlink(missing_ok=True)
            (work / "link").symlink_to(_link(name))
            if output.exists():
                old.hardlink_to(output)
            (work / "link").replace(output)
            return
    if output.exists():
        old.unlink(missing_ok=True)
        output.replace(old)


def _link(name: str) -> str:
    return "../" * name.count("/") + f"{WORK}/pointer/{name}"


def _finish_or_undo(folder: Path) -> None:
    """Finish a switch, or undo one that had not reached its turning point. Safe to repeat."""
    work = folder / WORK
    spent = work.with_suffix(".spent")
    shutil.rmtree(spent, ignore_errors=True)
    if not work.exists():
        return
    side = "new" if (work / "new").exists() else "old"
    if side == "new" and (work / "turned").is_symlink():
        (work / "turned").replace(work / "pointer")
    for name in _names(work / side):
        (work / side / name).replace(folder / name)
    for name in [*_names(work / "old"), *_names(work / "staged")]:
        output = folder / name
        if output.is_symlink() and os.readlink(output) == _link(name):
            output.unlink()
        if "/" in name:
            with suppress(OSError):
                output.parent.rmdir()  # Only if that was its last file.
    work.rename(spent)  # Half removed, it would look like a switch to be undone.
    shutil.rmtree(spent, ignore_errors=True)


def _names(folder: Path) -> Collection[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
