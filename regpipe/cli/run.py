"""`regpipe run`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from regpipe import forks, progress
from regpipe.cli.options import Allow, Data, Formats, Out, default_file, parse_formats
from regpipe.cli.terminal import say, show_error, show_outcome
from regpipe.errors import InputError, RegpipeError
from regpipe.runs.batch import exit_code, run_pipeline, workers
from regpipe.runs.execute import Outcome
from regpipe.runs.index.writing import front_page
from regpipe.runs.tasks import Result
from regpipe.study.pipeline import DEFAULT_OUT, Job, Pipeline, load_pipeline
from regpipe.study.study import local

INTERRUPTED = 130


def run(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Studies, documents, pipelines, or data. Default: pipeline.yaml."),
    ] = None,
    out: Out = None,
    formats: Formats = None,
    data: Data = None,
    allow: Allow = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", metavar="FORMULA", help="A candidate, with no study file."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Run even if nothing changed.")] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print nothing unless something fails.")
    ] = False,
    show: Annotated[bool, typer.Option("--open", help="Open the report when done.")] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
    ] = None,
) -> None:
    """Fit and rank the candidates, and write the report.

    \b
    Examples:
      regpipe run
      regpipe run ozone.yaml --format pdf --open
      regpipe run homework.md
      regpipe run ozone.yaml --data march.csv --out march
      regpipe run air.csv --model "ozone ~ temp" --model "log(ozone) ~ temp + wind"

    \b
    Exit code 0: done.
    Exit code 1: could not finish.
    Exit code 2: the study, the data or the command is wrong.
    Exit code 3: done, and one of the study's checks failed.
    """
    chosen, results = parse_formats(formats), list[Result]()
    pipelines = list[Pipeline]()
    for file in files or ([data] if data and models else [default_file()]):
        try:
            found = (
                _of_models(local(file), models, out) if models else _load(local(file), out, allow)
            )
            pipelines.append(found.overridden(chosen, data))
        except InputError as error:
            show_error(error)
            results.append(error)
    try:
        for pipeline in _merged(pipelines):
            results += _run(
                pipeline.absolute() if cluster else pipeline, force, quiet, show, cluster
            )
    except KeyboardInterrupt:
        show_error("Stopped. Each study's outputs are those of its last finished run.")
        raise typer.Exit(INTERRUPTED) from None
    raise typer.Exit(exit_code(results))


def _load(file: Path, out: Path | None, allow: list[Path] | None) -> Pipeline:
    tables = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".dta", ".sav", ".rds", ".rdata")
    if file.suffix.lower() in tables:
        raise InputError(
            f'{file} is data, and not a study. Add candidates, as in --model "y ~ x", or make a '
            f"study from it: regpipe init {file}"
        )
    return load_pipeline(file, out, allow or ())


def _of_models(data: Path, formulas: Sequence[str], out: Path | None) -> Pipeline:
    if data.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"--model goes with a data file. Add the formula to `models` in {data}.")
    models = {f"model {place}": formula for place, formula in enumerate(formulas, 1)}
    job = Job(data.parent / data.stem, content={"data": data.name, "models": models})
    return Pipeline((job,), out or Path(DEFAULT_OUT))


def _merged(pipelines: Sequence[Pipeline]) -> Iterator[Pipeline]:
    """Yield one pipeline for each output folder and formats, to share workers and an index."""
    for out, formats in dict.fromkeys((p.out, p.formats) for p in pipelines):
        same = (p for p in pipelines if (p.out, p.formats) == (out, formats))
        yield Pipeline(tuple(job for p in same for job in p.jobs), out, formats).distinct()


def _run(
    pipeline: Pipeline, force: bool, quiet: bool, show: bool, cluster: str | None
) -> list[Result]:
    results = list[Result]()
    with (
        workers(pipeline, cluster) as pool,
        forks.allowed(pool is None and cluster is None),
        progress.shown(not quiet and sys.stderr.isatty()),
    ):
        try:
            for job, result in run_pipeline(pipeline, force, pool):
                if job.part and (result.exit_code or not quiet):
                    say(f"\n{job.label}", "dim", stderr=bool(result.exit_code))
                show_outcome(result, quiet)
                results.append(result)
        except RegpipeError as error:
            show_error(error)
            return [*results, error]
    pages = [result.page for result in results if isinstance(result, Outcome)]
    if (index := front_page(pipeline)) and "html" in pipeline.formats:
        pages = [index]
        if not quiet:
            say(f"\nAll reports: {index}")
    if show and pages:
        _open(pages[0])
    return results


def _open(page: Path) -> None:
    import webbrowser

    if not webbrowser.open(page.resolve().as_uri()):
        say(f"There is no browser to open {page} with.", "yellow", stderr=True)
