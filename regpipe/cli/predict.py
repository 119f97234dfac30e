"""`regpipe predict`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

import typer

from regpipe.cli.run import Allow
from regpipe.cli.terminal import say
from regpipe.data.hashing import files
from regpipe.errors import InputError, RegpipeError, located
from regpipe.formatting import counted
from regpipe.planning.faults import checked
from regpipe.study.data_keys import DataSource
from regpipe.study.pipeline import Job
from regpipe.study.study import Study, local

if TYPE_CHECKING:
    from regpipe.planning.scoring import Columns, ScoringModel

_Scored: TypeAlias = "tuple[ScoringModel, str, Columns]"  # The text says which run it is of.


def predict(
    target: Annotated[
        Path, typer.Argument(help="A study's output folder, a saved model, or a study file.")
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
        Path | None, typer.Option(help="The CSV file to write. Default: standard output.")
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

    \b
    Examples:
      regpipe predict reports/ozone forecast.csv
      regpipe predict ozone.yaml forecast.csv
      regpipe predict ozone.yaml forecast.csv --model "additive [log]" --out ozone.csv
    """
    from regpipe.api.prediction_csv import csv_lines
    from regpipe.planning.new_rows import in_notation
    from regpipe.runs.scoring_run import is_stored

    study = None if is_stored(target) else checked(Job(target, allowed=tuple(allow or ())))
    if study and run is not None:
        raise InputError("--run picks a stored run. Name the study's output folder, not its file.")
    if not study and (model or average):
        raise InputError(
            "only the chosen model is stored. For --model or --average, name the study."
        )
    if not local(new_data).is_file():
        raise InputError(f"there is no file '{new_data}'.")
    if out and out.exists():
        inputs = [target, new_data, *(files(study.spec.data, study.folder) if study else ())]
        if out.is_dir() or any(path.exists() and out.samefile(path) for path in inputs):
            raise InputError(f"--out: {out} is a folder or an input. Name a file for the CSV.")
    stated = {key: value for key, value in {"decimal": decimal, "dates": dates}.items() if value}
    source = DataSource.model_validate({"path": str(new_data), **stated})
    if source.remote:
        raise InputError("the rows to predict must be in a file. Download them first.")
    if study:
        used, which, columns = _by_refitting(study, source, model, average)
    else:
        used, which, columns = _by_stored_model(target, source, run)
    lines = csv_lines(in_notation(used.notation, source), columns)
    if out:
        _write(out, lines)
    else:
        sys.stdout.buffer.writelines(lines)
        sys.stdout.buffer.flush()
    rows = counted(len(columns["fit"]), "row")
    say(f"Predicted {rows} with {which}{used.name}: {used.formula}", stderr=True)
    if count := sum(map(bool, columns.get("new_group", ()))):
        say(f"Taken to be of a new group: {counted(count, 'row')}; see 'new_group'.", stderr=True)
    for heading, what in (("extrapolation", "beyond the data"), ("reason", "with no prediction")):
        if count := sum(map(bool, columns[heading])):
            note = f"warning: {counted(count, 'row')} {what}; see the column '{heading}'."
            say(note, "yellow", stderr=True)


def _by_stored_model(target: Path, source: DataSource, run: int | None) -> _Scored:
    from regpipe.runs.scoring_run import load

    loaded = load(target, run)
    for note in loaded.notes:
        say(f"note: {note}", "yellow", stderr=True)
    new, record = loaded.model.read(source), loaded.run and loaded.run.record
    with located(source.path):
        which = f"run {record.run} of {record.time:%Y-%m-%d}, " if record else ""
        return loaded.model, which, loaded.model.score(new)


def _by_refitting(study: Study, source: DataSource, name: str | None, average: bool) -> _Scored:
    from regpipe.api import predicting

    result = predicting.checked_run(study)
    model = predicting.scoring_model(result, predicting.find(result, name), average)
    new = model.read(source)
    with located(source.path):
        columns = model.score(new)
        if average:
            columns = predicting.with_average(columns, predicting.averaged_means(result, new))
    return model, "", columns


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
