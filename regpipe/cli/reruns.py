"""`regpipe history`, `diff`, `accept`, `watch` and `schedule`."""

import gc
from pathlib import Path
from typing import Annotated, get_args

import typer

from regpipe.cli.options import PIPELINE, Allow, Data, Formats, Out, default_file, parse_formats
from regpipe.cli.terminal import say, show_outcome, show_table
from regpipe.errors import InputError, suggestion
from regpipe.formatting import fixed, number
from regpipe.runs import accepting, review, scheduling, watching
from regpipe.runs.execute import Outcome
from regpipe.runs.rerun_checks import COMPARING
from regpipe.runs.store.history import Damaged
from regpipe.runs.tasks import Result
from regpipe.study.pipeline import DEFAULT_OUT, load_pipeline

File = Annotated[
    Path | None, typer.Argument(help="A study, a document or a pipeline. Default: pipeline.yaml.")
]
Target = Annotated[Path | None, typer.Argument(help="A study, a pipeline or an output folder.")]


def history(target: Target = None, out: Out = None) -> None:
    """List a study's past runs."""
    for folder in review.output_folders(target or _default(out), out):
        rows = [["run", "time (UTC)", "rows", "best", "remarks"]]
        for run in review.runs(folder):
            if isinstance(run, Damaged):
                rows.append([str(run.run), "", "", "", f"damaged: {run.what}"])
                continue
            remarks = [f"{key} failed" for key in run.failed]
            if run.flags:
                remarks.append(f"{len(run.flags)} flagged")
            if review.accepted(folder, run):
                remarks.append("accepted")
            cells = [f"{run.time:%Y-%m-%d %H:%M}", f"{run.rows_used:,}", run.best or ""]
            rows.append([str(run.run), *cells, ", ".join(remarks)])
        say(f"\n{folder}", "bold")
        show_table(rows, left=["time (UTC)", "best", "remarks"])


def diff(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[STUDY] [RUN RUN]",
            help="A study, a pipeline or an output folder, and numbers from `regpipe history`.",
        ),
    ] = None,
    out: Out = None,
) -> None:
    """Say what changed between two runs: by default, the latest and the last that passed.

    \b
    regpipe diff sales.yaml
    regpipe diff sales.yaml 3 7
    """
    runs = [int(word) for word in arguments or () if word.isdecimal()]
    targets = [Path(word) for word in arguments or () if not word.isdecimal()]
    if len(runs) > 2 or len(targets) > 1:
        raise InputError("give at most one study and two runs, as in: regpipe diff sales.yaml 3 7")
    for folder in review.output_folders(targets[0] if targets else _default(out), out):
        changes = review.diff(folder, *runs)
        if changes is None:
            say(f"\n{folder} has only one run, so there is nothing to compare.")
            continue
        later = f"run {runs[1]}" if len(runs) == 2 else "the latest"
        say(f"\n{folder}: from run {changes.since.run} to {later}", "bold")
        for finding in changes.findings:
            mark, style = ("!", "yellow") if finding.flagged else (" ", "")
            say(f"{mark} {finding.topic}: {finding.text}", style)
        if moved := [move for move in changes.moves if abs(move.shift) > 1e-6]:
            rows = [["term", "before", "after", "move in SEs", ""]]
            for move in moved:
                cells = [number(move.before), number(move.after), fixed(move.shift, 1)]
                rows.append([move.term, *cells, "!" if move.flagged else ""])
            say("")
            show_table(rows, left=["term"])


def accept(target: Target = None, out: Out = None) -> None:
    """Say that a change is meant: compare later runs with the latest, though it failed a check.

    For a pipeline, also stop expecting the files that its patterns no longer match.
    """
    done = accepting.accept(target or (PIPELINE if PIPELINE.exists() else _default(out)), out)
    for entry in done:
        if entry.run is None:
            say(f"{entry.folder}: its data is no longer expected. Its reports are kept.")
            continue
        say(f"{entry.folder}: accepted run {entry.run}. Later runs are compared with it.")
        for key, reason in entry.failed.items():
            if key in COMPARING:
                say(f"  {key}: {reason}")
            else:
                say(f"  {key} still applies, since it needs no earlier run: {reason}", "yellow")
    say("Run again to renew the reports." if done else "There is nothing to accept.")


def watch(
    file: File = None,
    out: Out = None,
    formats: Formats = None,
    data: Data = None,
    allow: Allow = None,
) -> None:
    """Run again whenever the study, its data, its texts or its templates are saved."""
    path, chosen = file or default_file(), parse_formats(formats)
    rounds = watching.watch(
        path, lambda: load_pipeline(path, out, allow or ()).overridden(chosen, data), may_fork=True
    )
    previous = list[Result]()
    try:
        for results in rounds:
            for result in results:
                if isinstance(result, Outcome) and any(_completes(result, p) for p in previous):
                    say(f"Wrote the full run in {result.folder}")
                else:
                    show_outcome(result)
            previous = results
            say("Watching for changes. Ctrl-C stops.", "dim", stderr=True)
            if not any(isinstance(own, Outcome) and own.pending for own in results):
                gc.collect()  # Now, and not in the middle of a later save.
    except KeyboardInterrupt:
        return


def _completes(run: Outcome, page: Result) -> bool:
    """Tell whether a run has nothing to say that was not said when its page was renewed."""
    if not isinstance(page, Outcome) or not page.pending or run.pending:
        return False
    # The page may have lacked the bootstrap, of which the terminal says nothing.
    said = [({**own.results, "stability": None}, own.problems, own.notes) for own in (run, page)]
    return said[0] == said[1]


def schedule(
    file: File = None,
    scheduler: Annotated[
        str, typer.Option("--for", metavar="NAME", help="cron, systemd or github.")
    ] = "cron",
    every: Annotated[
        str, typer.Option(metavar="PERIOD", help="hour, day, week, month, or a day such as friday.")
    ] = "week",
    at: Annotated[str, typer.Option(metavar="HH:MM", help="The time of day.")] = "06:00",
    out: Out = None,
    allow: Allow = None,
) -> None:
    """Print a crontab line, a systemd timer or a GitHub Actions workflow. Installs nothing."""
    known = {name: name for name in get_args(scheduling.Scheduler)}
    if scheduler not in known:
        raise InputError(f"--for: there is no '{scheduler}'. {suggestion(scheduler, known)}")
    print(
        scheduling.schedule(file or default_file(), known[scheduler], every, at, out, allow or ()),
        end="",
    )


def _default(out: Path | None) -> Path:
    """Return the output folder if it was named or there is no pipeline, or else the pipeline."""
    folder = out or Path(DEFAULT_OUT)
    return folder if folder.is_dir() and (out or not PIPELINE.exists()) else default_file()
