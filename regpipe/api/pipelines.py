"""What the commands `run`, `history`, `diff`, `accept`, `watch` and `schedule` do, for Python."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, get_args

from regpipe.api import AnyPath, paths
from regpipe.errors import RegpipeError, require_known
from regpipe.runs import accepting, batch, review, scheduling, watching
from regpipe.runs.execute import Outcome
from regpipe.runs.store.history import Damaged
from regpipe.study.pipeline import Format, Pipeline, formats_of, load_pipeline

if TYPE_CHECKING:
    import pandas as pd


def run_pipeline(
    file: AnyPath = "pipeline.yaml",
    out: AnyPath | None = None,
    formats: Sequence[Format] | None = None,
    data: AnyPath | None = None,
    force: bool = False,
    cluster: str | None = None,
    allow: Sequence[AnyPath] = (),
) -> dict[str, Outcome | RegpipeError]:
    """Run a pipeline or a study file and write its reports, as `regpipe run` does.

    One study's error does not stop the others, so it is returned in place of an outcome.
    """
    pipeline = _pipeline(file, out, formats, data, allow)
    if cluster is None:
        with batch.spawned_workers(pipeline) as pool:
            return {job.label: own for job, own in batch.run_pipeline(pipeline, force, pool)}
    with batch.workers(pipeline, cluster) as pool:
        done = list(batch.run_pipeline(pipeline.absolute(), force, pool))
    jobs = [*pipeline.jobs, *(job for job, _ in done[len(pipeline.jobs) :])]  # Labelled as given.
    return {job.label: outcome for job, (_, outcome) in zip(jobs, done, strict=True)}


def watch(
    file: AnyPath = "pipeline.yaml",
    out: AnyPath | None = None,
    formats: Sequence[Format] | None = None,
    data: AnyPath | None = None,
    stop: Event | None = None,
    allow: Sequence[AnyPath] = (),
) -> Iterator[list[Outcome | RegpipeError]]:
    """Run now, and again after each change to a file. Yield each round's outcomes."""
    return watching.watch(Path(file), lambda: _pipeline(file, out, formats, data, allow), stop)


def history(target: AnyPath, out: AnyPath | None = None) -> "pd.DataFrame":
    """List the past runs of a study file, a pipeline file or an output folder."""
    import pandas as pd

    rows = [
        {"folder": str(folder), "run": run.run, "damage": run.what}
        if isinstance(run, Damaged)
        else {"folder": str(folder), **run.model_dump(), "accepted": review.accepted(folder, run)}
        for folder in _folders(target, out)
        for run in review.runs(folder)
    ]
    columns = [
        "folder",
        "run",
        "time",
        "rows_used",
        "best",
        "failed",
        "flags",
        "damage",
        "accepted",
    ]
    return pd.DataFrame(rows, columns=columns)


def diff(
    target: AnyPath, before: int | None = None, after: int | None = None, out: AnyPath | None = None
) -> "tuple[pd.DataFrame, pd.DataFrame]":
    """Compare two runs, by default the last two. Return the findings and coefficients' moves."""
    import pandas as pd

    findings, moves = [], []
    for folder in _folders(target, out):
        if changes := review.diff(folder, before, after):
            findings += [{"folder": str(folder), **asdict(row)} for row in changes.findings]
            moves += [
                (str(folder), move.term, move.before, move.after, move.shift, move.flagged)
                for move in changes.moves
            ]
    return (
        pd.DataFrame(findings, columns=["folder", "topic", "text", "flagged"]),
        pd.DataFrame(moves, columns=["folder", "term", "before", "after", "shift", "flagged"]),
    )


def accept(target: AnyPath = "pipeline.yaml", out: AnyPath | None = None) -> "pd.DataFrame":
    """Make each latest run that failed a check the one to compare with. Return a row for each.

    For a pipeline, also stop expecting the files that are gone. Their rows have no `run`.
    """
    import pandas as pd

    done = accepting.accept(Path(target), Path(out) if out else None)
    rows = [(str(entry.folder), entry.run, entry.failed) for entry in done]
    return pd.DataFrame(rows, columns=["folder", "run", "failed"]).astype({"run": "Int64"})


def schedule(
    file: AnyPath = "pipeline.yaml",
    scheduler: scheduling.Scheduler = "cron",
    every: str = "week",
    at: str = "06:00",
    out: AnyPath | None = None,
    allow: Sequence[AnyPath] = (),
) -> str:
    """Write a crontab line, a systemd timer or a GitHub Actions workflow. This installs nothing."""
    require_known(scheduler, get_args(scheduling.Scheduler), "scheduler")
    return scheduling.schedule(
        Path(file), scheduler, every, at, Path(out) if out else None, paths(allow)
    )


def _pipeline(
    file: AnyPath,
    out: AnyPath | None,
    formats: Sequence[Format] | None,
    data: AnyPath | None,
    allow: Sequence[AnyPath],
) -> Pipeline:
    found = load_pipeline(Path(file), Path(out) if out else None, paths(allow))
    chosen = None if formats is None else formats_of(formats)
    return found.overridden(chosen, Path(data) if data else None)


def _folders(target: AnyPath, out: AnyPath | None) -> list[Path]:
    return review.output_folders(Path(target), Path(out) if out else None)
