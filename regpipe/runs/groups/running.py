"""Running a study's groups into their folders. A run that is skipped imports nothing slow."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from regpipe.errors import listing
from regpipe.runs.execute import Outcome, accept_advice, explained, origin
from regpipe.runs.groups.folders import GroupState, SummaryRecord, summary_record
from regpipe.runs.rerun_checks import too_old
from regpipe.runs.store.folder import locate, owns
from regpipe.runs.store.history import Damaged, History
from regpipe.runs.store.inputs import inputs_now
from regpipe.runs.store.publish import is_published
from regpipe.runs.store.vanished import is_forgotten
from regpipe.runs.tasks import gravest
from regpipe.study.pipeline import Format
from regpipe.study.study import Study

MOST_LINES = 30  # Of problems, and of changes.


def execute_groups(
    study: Study,
    folder: Path,
    formats: Collection[Format],
    force: bool = False,
    executor: Executor | None = None,
) -> Outcome:
    """Run each group whose rows have changed, and publish the summary."""
    with explained(folder):
        place = locate(folder, origin(study))
        last = summary_record(place) if owns(origin(study), place) and not force else None
        if (
            last
            and last.inputs == inputs_now(study)
            and {*formats} <= {*last.formats}
            and is_published(place, last.outputs)
            and all(_stands(study, place / own.folder, own) for own in last.groups.values())
        ):
            return outcome_of(place, last, skipped=True)
        from regpipe.planning.groups import split
        from regpipe.runs.groups.publishing import publish_groups

        return publish_groups(split(study), folder, formats, force, executor)


def _stands(study: Study, folder: Path, state: GroupState) -> bool:
    """Tell whether a group's folder, and the verdict on it, are as the summary has them."""
    if state.run is None:
        return not (state.missing and (is_forgotten(folder) or not folder.exists()))
    history = History(folder)
    try:
        run = history.run(state.run)
    except Damaged:
        return False
    record = run.record
    return (
        next(history.newest_first(), None) == state.run
        and not run.accepted
        and is_published(folder, record.outputs)
        and too_old(study.spec.checks, record.newest).keys() <= record.failed.keys()
    )


def outcome_of(
    folder: Path, record: SummaryRecord, skipped: bool, notes: Sequence[str] = ()
) -> Outcome:
    summary = json.loads((folder / "results.json").read_bytes())
    return Outcome(
        folder=folder,
        files=tuple(record.outputs),
        results=summary,
        exit_code=exit_code_of(summary),
        problems=tuple(lines(summary, "problems")),
        skipped=skipped,
        flags=tuple(lines(summary, "flags")),
        time=record.time,
        notes=(*notes, accept_advice(folder)) if record.needs_accepting else tuple(notes),
    )


def exit_code_of(summary: Mapping[str, Any]) -> int:
    return gravest(group["exit_code"] for group in summary["groups"])


def by_message(summary: Mapping[str, Any], field: str) -> dict[str, list[str]]:
    """Return each message in a field of the groups, with the groups that have it."""
    found = defaultdict[str, list[str]](list)
    for group in summary["groups"]:
        for message in group[field]:
            found[message].append(group["name"])
    return found


def lines(summary: Mapping[str, Any], field: str) -> Iterator[str]:
    """Yield each message once, after the groups that have it."""
    found = list(by_message(summary, field).items())
    for message, names in found[:MOST_LINES]:
        yield f"{summary['by']} = {listing(names)}: {message}"
    if rest := dict.fromkeys(name for _, names in found[MOST_LINES:] for name in names):
        yield f"{summary['by']} = {listing(rest)}: results.json has more, under `{field}`."
