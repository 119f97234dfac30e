"""Handing out a study's groups, and writing the summary of what comes back."""

import json
from collections.abc import Collection, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

from regpipe import progress
from regpipe.data.hashing import hash_bytes
from regpipe.data.urls import variables_of
from regpipe.errors import RegpipeError
from regpipe.planning.groups import FEW_GROUPS, Split
from regpipe.result import StudyResult
from regpipe.runs import recording  # noqa: F401  Workers that are forked then share it.
from regpipe.runs.execute import Outcome, execute_group, origin
from regpipe.runs.groups.fitting import Fits, fit_group
from regpipe.runs.groups.folders import GroupState, SummaryRecord, assign, summary_record
from regpipe.runs.groups.running import outcome_of
from regpipe.runs.groups.summary import Group, summarise
from regpipe.runs.rerun_checks import COMPARING, now
from regpipe.runs.store.disk import write_whole
from regpipe.runs.store.folder import claimed
from regpipe.runs.store.history import GROUPS, History
from regpipe.runs.store.inputs import inputs_now
from regpipe.runs.store.publish import is_published, publish
from regpipe.runs.store.vanished import MATCHED, Vanished, is_forgotten
from regpipe.runs.tasks import Result, Task, in_turn
from regpipe.study.pipeline import Format
from regpipe.study.study import Study
from regpipe.table import Table

_GONE = (
    "the data has no rows of this group any more, so its results are out of date. If this is "
    "meant, say so with `regpipe accept`."
)


def publish_groups(
    split: Split,
    folder: Path,
    formats: Collection[Format],
    force: bool = False,
    executor: Executor | None = None,
    fits: Fits | None = None,
) -> Outcome:
    """Run and publish every group, then the summary. `fits` are results already computed."""
    study, inputs = split.study, inputs_now(split.study, split.table.sha256)
    with claimed(folder, origin(study), inputs) as place:
        folders = assign(place, split.column, split.rows)
        tasks = (_task(split, v, folders[v], formats, force, fits) for v in split.rows)
        done = dict[str, Result]()
        with progress.track("Running the groups", len(split.rows)) as advance:
            for value, result in zip(split.rows, in_turn(tasks, executor), strict=True):
                done[value] = result
                (folders[value] / MATCHED).unlink(missing_ok=True)  # It is expected again.
                advance(1)
        gone = (v for v, own in folders.items() if v not in done and not is_forgotten(own))
        done |= dict.fromkeys(gone, Vanished(_GONE))
        summary = summarise(split, [_group(v, own, folders[v]) for v, own in done.items()])
        text = json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False)
        files, failure = {"results.json": f"{text}\n".encode()}, None
        notes = [
            f"{split.column} = {value}: {note}"
            for value, own in done.items()
            if isinstance(own, Outcome)
            for note in own.notes
        ]
        last = None if force else summary_record(place)
        is_same = (
            last is not None
            and last.inputs == inputs
            and {*formats} <= {*last.formats}
            and last.outputs["results.json"] == hash_bytes(files["results.json"])
            and is_published(place, last.outputs)
        )
        if last and is_same:
            record = last.model_copy(update={"groups": _states(done, folders)})
        else:
            if {*formats} - {"json", "r"}:
                from regpipe.report.writers import render_report
                from regpipe.runs.groups.page import summary_report

                pages, failure = render_report(summary_report(study, summary), formats)
                files |= pages
            notes += publish(place, files)
            is_whole = not failure and all(own.exit_code != 1 for own in done.values())
            record = SummaryRecord(
                column=split.column,
                time=now(),
                inputs=inputs if is_whole else None,
                formats=sorted({"json", *formats}),
                outputs={name: hash_bytes(content) for name, content in files.items()},
                groups=_states(done, folders),
                needs_accepting=not _failed_checks(done).isdisjoint(COMPARING),
            )
        write_whole(place / GROUPS, record.model_dump_json(indent=1).encode())
        skipped = is_same and all(own.skipped for own in done.values() if isinstance(own, Outcome))
        outcome = outcome_of(place, record, skipped, notes)
    if failure:
        problems = (str(failure), *outcome.problems)
        return replace(outcome, exit_code=2 if outcome.exit_code == 2 else 1, problems=problems)
    return outcome


def _task(
    split: Split,
    value: str,
    folder: Path,
    formats: Collection[Format],
    force: bool,
    fits: Fits | None,
) -> Task:
    wanted = split.study.spec.report.groups
    has_report = len(split.rows) <= FEW_GROUPS if wanted is None else {value, "all"} & {*wanted}
    run = fit_group if fits is None else partial(_known, fits[value])
    own = split.study_of(value), split.table_of(value), run, folder
    work = partial(execute_group, *own, formats if has_report else (), force)
    _, *others = split.study.spec.sources  # The data has been read.
    return Task(split.study.name, work, variables_of(others))


def _known(found: StudyResult | RegpipeError, _: Study, __: Table) -> StudyResult:
    if isinstance(found, RegpipeError):
        raise found
    return found


def _group(value: str, result: Result, folder: Path) -> Group:
    if isinstance(result, RegpipeError):
        return Group.failed(value, result, folder.name if folder.exists() else None)
    page = f"{folder.name}/{result.page.name}"
    return Group(
        value, result.results, result.exit_code, result.problems, result.flags, folder.name, page
    )


def _states(done: Mapping[str, Result], folders: Mapping[str, Path]) -> dict[str, GroupState]:
    return {
        value: GroupState(
            folder=folders[value].name,
            run=own.run if isinstance(own, Outcome) else None,
            missing=isinstance(own, Vanished),
        )
        for value, own in done.items()
    }


def _failed_checks(done: Mapping[str, Result]) -> set[str]:
    failing = (own for own in done.values() if isinstance(own, Outcome) and own.exit_code)
    return {key for own in failing for key in History(own.folder).run(own.run).record.failed}
