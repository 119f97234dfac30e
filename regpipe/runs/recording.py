"""Turning a result into a run: compared with the last, checked and rendered. Writes nothing."""

import json
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

import numpy as np

from regpipe.data.hashing import files, hash_bytes
from regpipe.errors import InputError, RegpipeError
from regpipe.formula import read
from regpipe.frozen import frozen
from regpipe.report.export.results_json import as_json
from regpipe.report.files import all_but_json
from regpipe.result import StudyResult
from regpipe.runs import rerun_checks
from regpipe.runs.changes.compare import RunState, compare, match_rows, state_of
from regpipe.runs.changes.following import state_after, with_new_rows
from regpipe.runs.store import model_file
from regpipe.runs.store.baseline import find_baseline
from regpipe.runs.store.history import History, Run
from regpipe.runs.store.record import Inputs, Record
from regpipe.runs.store.snapshot import ROWS, SNAPSHOT
from regpipe.study.pipeline import Format
from regpipe.workers import one_blas_thread


@frozen
class Recording:
    record: Record
    outputs: dict[str, bytes]
    state: dict[str, bytes]
    failure: RegpipeError | None  # Why there is no PDF.
    notes: list[str]


@one_blas_thread()
def record(
    result: StudyResult, inputs: Inputs, history: History, formats: Collection[Format], force: bool
) -> Recording:
    found = find_baseline(history, inputs)
    baseline, last, notes = found.run, found.last, found.notes
    before, newest = state_of(baseline) if baseline else None, newest_date(result)
    outputs, changes = {"results.json": as_json(result)}, None
    results, failure = json.loads(outputs["results.json"]), None
    after = state_after(result, inputs, results, before)
    if last and not force:
        _refuse_truncated(result, last, after)
    if baseline and before:
        matched = match_rows(before, after)
        after = with_new_rows(after, result, before.snapshot, matched)
        changes = compare(baseline.record, before, after, matched)
    snapshot, identities = after.snapshot, after.identities
    wanted, number = result.study.spec.checks, history.next_number()
    failed = rerun_checks.failures(wanted, results, changes) | rerun_checks.too_old(wanted, newest)
    if found.lost:
        failed |= rerun_checks.without_baseline(wanted)
    if set(formats) - {"json"}:
        from regpipe.report import author_texts
        from regpipe.runs.changes.changes_section import section

        told = section(changes, failed, notes, history, number, snapshot)
        if told:  # What an edit of the study changed is of no use to the reader of a paper copy.
            has_new_data = baseline and baseline.record.inputs.data != inputs.data
            told["screen_only"] = not (failed or has_new_data)
        others, failure = all_but_json(result, formats, told)
        outputs |= others
        notes = [*notes, *author_texts.flaws(result.study)]
    state = {SNAPSHOT: snapshot.to_bytes()} | ({ROWS: identities.to_bytes()} if identities else {})
    if result.chosen and model_file.can_save(scoring := result.scoring_model(result.chosen)):
        state[model_file.MODEL] = model_file.to_bytes(scoring)
    made = Record(
        run=number,
        time=rerun_checks.now(),
        baseline=baseline.record.run if baseline else None,
        inputs=inputs,
        formats=sorted({"json", "html", *formats} - {"pdf"} if failure else {"json", *formats}),
        outputs={name: hash_bytes(content) for name, content in outputs.items()},
        state={name: hash_bytes(content) for name, content in state.items()},
        rows_used=snapshot.rows_used,
        best=results["best"],
        newest=newest,
        group=None
        if result.study.part is None
        else (result.study.spec.by or "", result.study.part),
        failed=failed,
        flags=[finding.text for finding in changes.flags] if changes else [],
    )
    return Recording(made, outputs, state, failure, notes)


def _refuse_truncated(result: StudyResult, last: Run, after: RunState) -> None:
    """Refuse a text file that stops in the middle of a line that the last run read whole."""
    study, table = result.study, result.dataset.table
    paths = files(study.spec.data, study.folder)
    if not paths or not paths[-1].is_file():
        return
    with paths[-1].open("rb") as file:
        binary = b"\0" in file.read(4096)
        file.seek(-1, 2)
        if binary or file.read(1) in b"\r\n":
            return
    before = state_of(last)
    if isinstance(matched := match_rows(before, after), str) or not matched.torn:
        return
    raise InputError(
        f"{study.where('data')}: {paths[-1].name} looks truncated: it stops partway through row "
        f"{table.rows:,}, and the last run read {before.snapshot.rows:,} rows. Run again when "
        "it is whole, or use --force if it is right."
    )


def newest_date(result: StudyResult) -> datetime | None:
    """Return the newest date in the column of `max_age`, among the rows used."""
    study, dataset = result.study, result.dataset
    if (limit := study.spec.checks.max_age) is None:
        return None
    column = dataset.complete.evaluate(dataset.originals.get(limit.column, read(limit.column)))
    if column.kind != "date":
        found = dataset.table.faults.get(limit.column, f"'{limit.column}' is a {column.kind}.")
        raise InputError(
            f"{study.where('checks', 'max_age', 'column')}: max_age needs a column of dates, "
            f"such as 2024-03-01, but {found}"
        )
    days = column.values[np.isfinite(column.values)]
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    return epoch + timedelta(seconds=round(days.max() * 86400)) if len(days) else None
