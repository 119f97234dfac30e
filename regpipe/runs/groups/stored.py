"""The stored models of a study's groups, or of its data files."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from regpipe.errors import ChecksFailed, InputError, RegpipeError
from regpipe.planning.routing import Member, Router
from regpipe.runs.execute import explained
from regpipe.runs.groups.folders import SummaryRecord, group_folders, summary_record
from regpipe.runs.scoring_run import Loaded, load
from regpipe.runs.store.folder import OWNER
from regpipe.runs.store.history import History
from regpipe.runs.store.vanished import is_forgotten


def load_stored(target: Path, number: int | None = None) -> Loaded | Router:
    """Return the one model that `load` gives or, where a folder has many, their router."""
    if not target.is_dir():
        return load(target, number)
    with explained(target):
        record, parts = summary_record(target), _parts(target)
        if number is not None and (record or (parts and not History(target).numbers())):
            raise InputError(
                f"each folder in {target} numbers its own runs. For a run, name one of them."
            )
        if record:
            return _of_groups(target, record)
        if parts and number is None:
            return Router({folder.name: _member(folder) for folder in parts})
        loaded, own = load(target, number), target.resolve()
        if own not in (neighbours := _parts(own.parent)):
            return loaded
    subject = replace(loaded.model.subject, file=own.name, neighbours=[f.name for f in neighbours])
    return replace(loaded, model=replace(loaded.model, subject=subject))


def _parts(folder: Path) -> list[Path]:
    """List the folders of one study's data files, if that is what this folder holds."""
    inner = sorted(path.parent.parent for path in folder.glob(f"*/{OWNER}"))
    if len(inner) < 2 or len({(own / OWNER).read_bytes() for own in inner}) > 1:
        return []
    return [own for own in inner if History(own).numbers() and not is_forgotten(own)]


def _of_groups(target: Path, record: SummaryRecord) -> Router:
    folders, members = group_folders(target, record.column), {}
    for value, state in record.groups.items():
        if value not in folders:
            members[value] = Member(None, error=ChecksFailed("no run of it has finished."))
        elif not is_forgotten(folders[value]):
            members[value] = own = _member(folders[value])
            if state.run is None:
                what = "had no rows" if state.missing else "failed"
                members[value] = replace(own, notes=(*own.notes, f"It {what} in the last run."))
    # The groups of the last run come first, since they know the column's type as it is now.
    order = sorted(members, key=lambda value: record.groups[value].run is None)
    return Router({value: members[value] for value in order}, record.column)


def _member(folder: Path) -> Member:
    try:
        loaded = load(folder)
    except RegpipeError as error:
        with suppress(RegpipeError):
            return Member(load(folder, History(folder).numbers()[-1]).model, error=error)
        return Member(None, error=error)
    return Member(loaded.model, loaded.run.record.run if loaded.run else None, loaded.notes)
