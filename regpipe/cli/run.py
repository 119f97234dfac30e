"""`regpipe run`."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from regpipe.cli.terminal import complain, say, show_results
from regpipe.errors import InputError, RegpipeError, suggestion
from regpipe.runs.execute import execute
from regpipe.study.pipeline import Format, load_pipeline
from regpipe.study.study import with_data


def run(
    files: Annotated[list[Path] | None, typer.Argument(help="Studies or pipelines.")] = None,
    out: Annotated[Path | None, typer.Option(help="The output folder.")] = None,
    format: Annotated[str | None, typer.Option(help="Such as html,pdf.")] = None,
    data: Annotated[Path | None, typer.Option(help="Use this data file instead.")] = None,
) -> None:
    """Fit, rank and report."""
    code = 0
    for file in files or [Path("pipeline.yaml")]:
        pipeline = load_pipeline(file)
        for job in pipeline.jobs:
            try:
                study = with_data(job.load(), data) if data else job.load()
                formats = _formats(format) if format else pipeline.formats
                outcome = execute(study, (out or pipeline.out) / study.name, formats)
            except RegpipeError as error:
                complain(error)
                code = max(code, error.exit_code)
                continue
            show_results(outcome.results)
            say(f"Wrote {outcome.folder}")
    raise typer.Exit(code)


def _formats(text: str) -> list[Format]:
    known: dict[str, Format] = {name: name for name in get_args(Format)}
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name not in known:
            raise InputError(f"--format: there is no format '{name}'. {suggestion(name, known)}")
    return [known[name] for name in names]
