"""`regpipe predict`."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from regpipe.cli.options import Allow
from regpipe.cli.terminal import say, show_error
from regpipe.data.hashing import files
from regpipe.errors import InputError, RegpipeError, located
from regpipe.formatting import counted
from regpipe.frozen import frozen
from regpipe.runs.tasks import gravest
from regpipe.study.data_keys import DataSource
from regpipe.study.pipeline import Pipeline, load_pipeline
from regpipe.study.study import Study, local

if TYPE_CHECKING:
    from regpipe.planning.routing import Router
    from regpipe.planning.scoring import Columns

MOST_LISTED = 10  # Groups, in the message.


@frozen
class _Scored:
    columns: "Columns"
    notation: Mapping[str, str]
    which: str  # The model or models that were used.
    errors: Mapping[str, RegpipeError] = field(default_factory=dict)  # By group.


def predict(
    target: Annotated[
        Path, typer.Argument(help="A study's output folder, a saved model, a study or a pipeline.")
    ],
    new_data: Annotated[Path, typer.Argument(help="The rows to predict, in the data's own units.")],
    run: Annotated[
        int | None,
        typer.Option(metavar="N", help="A stored run. Default: the latest that passed its checks."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A candidate. Default: the chosen one.", metavar="NAME")
    ] = None,
    average: Annotated[
        bool, typer.Option("--average", help="Add the mean, averaged by Akaike weight.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The CSV file to write. Default: standard output."),
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The new rows' decimal mark, if ambiguous.")
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="The order of their dates, if ambiguous.")
    ] = None,
    allow: Allow = None,
) -> None:
    """Predict new rows, with intervals, as CSV: one row out for each row in.

    A stored run fits nothing. A study is fitted again, and exits 3 if its checks fail.
    With `by`, or many data files, each row goes to its own group's model.

    \b
    Examples:
      regpipe predict reports/ozone forecast.csv
      regpipe predict ozone.yaml forecast.csv
      regpipe predict ozone.yaml forecast.csv --model "additive [log]" --out ozone.csv
    """
    from regpipe.api.group_predicting import only_study
    from regpipe.api.prediction_csv import csv_lines
    from regpipe.planning.new_rows import in_notation
    from regpipe.runs.scoring_run import is_stored

    pipeline = None if is_stored(target) else load_pipeline(target, allow=allow or ())
    own = only_study(pipeline) if pipeline else None
    if pipeline and run is not None:
        raise InputError("--run picks a stored run. Name the study's output folder, not its file.")
    if not pipeline and (model or average):
        raise InputError(
            "only the chosen model is stored. For --model or --average, name the study."
        )
    if not local(new_data).is_file():
        raise InputError(f"there is no file '{new_data}'.")
    if out and out.exists():
        inputs = [target, new_data, *(files(own[0].spec.data, own[0].folder) if own else ())]
        inputs += (
            [path for job in pipeline.jobs for path in (job.path, job.data) if path]
            if pipeline
            else []
        )
        if out.is_dir() or any(path.exists() and out.samefile(path) for path in inputs):
            raise InputError(f"--out: {out} is a folder or an input. Name a file for the CSV.")
    stated = {key: value for key, value in {"decimal": decimal, "dates": dates}.items() if value}
    source = DataSource.model_validate({"path": str(new_data), **stated})
    if source.remote:
        raise InputError("the rows to predict must be in a file. Download them first.")
    if pipeline:
        scored = _by_refitting(pipeline, own, source, model, average)
    else:
        scored = _by_stored_model(target, source, run)
    columns = scored.columns
    lines = csv_lines(in_notation(scored.notation, source), columns)
    if out:
        _write(out, lines)
    else:
        sys.stdout.buffer.writelines(lines)
        sys.stdout.buffer.flush()
    say(f"Predicted {counted(len(columns['fit']), 'row')} with {scored.which}", stderr=True)
    if count := sum(map(bool, columns.get("new_group", ()))):
        say(f"Taken to be of a new group: {counted(count, 'row')}; see 'new_group'.", stderr=True)
    for heading, what in (("extrapolation", "beyond the data"), ("reason", "with no prediction")):
        if notes := list(filter(None, columns[heading])):
            note = f"warning: {counted(len(notes), 'row')} {what}; see the column '{heading}'."
            say(f"{note} The first: {notes[0]}.", "yellow", stderr=True)
    for name, error in scored.errors.items():
        show_error(f"{name}: {error}")
    if scored.errors:
        raise typer.Exit(gravest(error.exit_code for error in scored.errors.values()))


def _by_stored_model(target: Path, source: DataSource, run: int | None) -> _Scored:
    from regpipe.planning.routing import Router
    from regpipe.runs.groups.stored import load_stored

    if isinstance(loaded := load_stored(target, run), Router):
        return _by_router(loaded, source)
    for note in loaded.notes:
        say(f"note: {note}", "yellow", stderr=True)
    model, record = loaded.model, loaded.run and loaded.run.record
    which = f"run {record.run} of {record.time:%Y-%m-%d}, " if record else ""
    new = model.reading.read(source)
    with located(source.path):
        return _Scored(model.score(new), model.notation, f"{which}{model.name}: {model.formula}")


def _by_refitting(
    pipeline: Pipeline,
    own: tuple[Study, Path] | None,
    source: DataSource,
    name: str | None,
    average: bool,
) -> _Scored:
    """`own` is the pipeline's one study with its folder, unless that runs on many files."""
    from regpipe.api import group_predicting, predicting

    if own is None:
        return _by_router(group_predicting.refit_files(pipeline, name, average), source)
    if own[0].spec.by:
        router = group_predicting.refit_groups(*own, lambda r: r.read(source), name, average)
        return _by_router(router, source)
    result = predicting.checked_run(*own)
    model = predicting.scoring_model(result, predicting.find(result, name), average)
    new = model.reading.read(source)
    with located(source.path):
        columns = model.score(new)
        if average:
            columns = predicting.with_average(result, columns, new)
    return _Scored(columns, model.notation, f"{model.name}: {model.formula}")


def _by_router(router: "Router", source: DataSource) -> _Scored:
    routed = router.score(lambda reading: reading.read(source))
    lines, notation = [f"the model of each row's {routed.by}:"], router.reading.notation
    for name, count in routed.used.items():
        member = router.members[name]
        assert member.model is not None
        model, notation = member.model, member.model.notation
        run = "" if member.run is None else f"run {member.run}, "
        lines.append(f"  {name} ({counted(count, 'row')}): {run}{model.name}: {model.formula}")
        for note in member.notes:
            say(f"note: {name}: {note}", "yellow", stderr=True)
    if rest := len(lines[MOST_LISTED + 1 :]):
        lines[MOST_LISTED + 1 :] = [f"  and {rest:,} more; see the columns that start with model_."]
    return _Scored(routed.columns, notation, "\n".join(lines), routed.errors)


def _write(file: Path, lines: Iterable[bytes]) -> None:
    """Put the file in place only when it is whole."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.exists() and not file.is_file():  # A pipe or a device must not be replaced.
            with file.open("wb") as opened:
                return opened.writelines(lines)
        with TemporaryDirectory(prefix=".regpipe-", dir=file.resolve().parent) as scratch:
            with Path(scratch, "rows").open("wb") as opened:
                opened.writelines(lines)
            os.replace(opened.name, file.resolve())
    except OSError as error:
        raise RegpipeError(f"{file} cannot be written: {error.strerror}.") from None
