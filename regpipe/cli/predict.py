"""`regpipe predict`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import typer

from regpipe.cli.run import Allow
from regpipe.cli.terminal import say
from regpipe.data.hashing import files
from regpipe.errors import InputError, RegpipeError
from regpipe.formatting import counted
from regpipe.planning.faults import checked
from regpipe.study.data_keys import DataSource
from regpipe.study.pipeline import Job
from regpipe.study.study import local


def predict(
    study: Annotated[Path, typer.Argument(help="A study file.")],
    new_data: Annotated[Path, typer.Argument(help="The rows to predict, in the data's own units.")],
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

    \b
    Examples:
      regpipe predict ozone.yaml forecast.csv
      regpipe predict ozone.yaml forecast.csv --model "additive [log]" --out ozone.csv
    """
    from regpipe.api.prediction_csv import prediction_csv

    loaded = checked(Job(study, allowed=tuple(allow or ())))
    if not local(new_data).is_file():
        raise InputError(f"there is no file '{new_data}'.")
    if out and out.exists():
        inputs = [study, new_data, *files(loaded.spec.data, loaded.folder)]
        if out.is_dir() or any(path.exists() and out.samefile(path) for path in inputs):
            raise InputError(f"--out: {out} is a folder or an input. Name a file for the CSV.")
    stated = {key: value for key, value in {"decimal": decimal, "dates": dates}.items() if value}
    source = DataSource.model_validate({"path": str(new_data), **stated})
    used, columns, lines = prediction_csv(loaded, source, model, average)
    if out:
        _write(out, lines)
    else:
        sys.stdout.buffer.writelines(lines)
        sys.stdout.buffer.flush()
    rows, text = counted(len(columns["fit"]), "row"), used.standing.candidate.text
    say(f"Predicted {rows} with {used.name}: {text}", stderr=True)
    if count := sum(map(bool, columns.get("new_group", ()))):
        say(f"Taken to be of a new group: {counted(count, 'row')}; see 'new_group'.", stderr=True)
    for heading, what in (("extrapolation", "beyond the data"), ("reason", "with no prediction")):
        if count := sum(map(bool, columns[heading])):
            note = f"warning: {counted(count, 'row')} {what}; see the column '{heading}'."
            say(note, "yellow", stderr=True)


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
