"""Saying that a change is meant, so that later runs do not fail because of it."""

from functools import cache
from pathlib import Path

from regpipe.frozen import frozen
from regpipe.runs.execute import explained
from regpipe.runs.groups.folders import missing_folders
from regpipe.runs.rerun_checks import now
from regpipe.runs.review import output_folders, placed
from regpipe.runs.store.folder import locked
from regpipe.runs.store.history import History
from regpipe.runs.store.vanished import forget, vanished


@frozen
class Accepted:
    folder: Path
    run: int | None  # None if what was accepted is that the folder's file or group is gone.
    failed: dict[str, str]  # The reason for each check that the run failed.


def accept(target: Path, out: Path | None = None) -> list[Accepted]:
    """Accept each latest run that failed a check, and each file or group that is gone."""
    done = list[Accepted]()
    with explained(out or target):
        for _, folder, _ in vanished(*placed(target, out)) if target.is_file() else ():
            forget(folder)
            done.append(Accepted(folder, None, {}))
        missing = cache(missing_folders)
        for folder in output_folders(target, out, required=not done):
            if folder.resolve().name in missing(folder.resolve().parent):
                forget(folder)
                done.append(Accepted(folder, None, {}))
                continue
            with locked(folder):
                last = History(folder).latest()[0]
                if last and last.record.failed and not last.accepted:
                    last.accept(now())
                    done.append(Accepted(folder, last.record.run, last.record.failed))
    return done
