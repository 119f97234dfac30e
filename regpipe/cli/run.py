"""`regpipe run`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, get_args

import typer

from regpipe import forks, progress
from regpipe.cli.terminal import say, show_error, show_groups, show_results
from regpipe.errors import InputError, RegpipeError, listing, located
from regpipe.runs.batch import exit_code, run_pipeline, workers
from regpipe.runs.execute import Outcome
from regpipe.runs.index.writing import front_page
from regpipe.runs.tasks import Result
from regpipe.study import project
from regpipe.study.pipeline import DEFAULT_OUT, Format, Job, Pipeline, formats_of, load_pipeline
from regpipe.study.study import local

PIPELINE = Path(project.PIPELINE)
INTERRUPTED = 130

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The output folder. Default: the pipeline's, or reports."),
]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--format",
        metavar="LIST",
        help=f"Any of {', '.join(get_args(Format))}. Default: html,pdf. JSON is always written.",
    ),
]
Data = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Use this data file, and not the study's.")
]
Allow = Annotated[
    list[Path] | None,
    typer.Option(metavar="FOLDER", help="Let texts, templates and `out` lie in this folder too."),
]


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


def default_file() -> Path:
    if PIPELINE.exists():
        return PIPELINE
    near = sorted(str(path) for pattern in ("*.yaml", "*.yml") for path in Path().glob(pattern))
    advice = (
        f"Name a study, such as {listing(near[:3], last='or')}."
        if near
        else "Name a study file, or make one from your data: regpipe init DATA.csv"
    )
    raise InputError(f"there is no {PIPELINE} in this folder. {advice}")


def parse_formats(lists: Sequence[str] | None) -> tuple[Format, ...] | None:
    """Return the formats that all the --format options name, or None if there is no such option."""
    if not lists:
        return None
    with located("--format"):
        return formats_of(dict.fromkeys(n.strip() for n in ",".join(lists).lower().split(",")))


def show_outcome(result: Result, quiet: bool = False) -> None:
    if isinstance(result, RegpipeError):
        show_error(result)
        return
    if not quiet and result.is_document:
        for name, results in result.results["studies"].items():
            for warning in results["warnings"]:
                say(f"warning: {name}: {warning['text']}", "yellow", stderr=True)
    elif not quiet and result.has_groups:
        show_groups(result.results)
    elif not quiet:
        show_results(result.results)
    if not quiet or result.exit_code:
        for note in result.notes:
            say(f"note: {note}", "yellow", stderr=True)
        for flag in result.flags:
            say(f"changed: {flag}", "yellow", stderr=True)
    for problem in result.problems:
        show_error(problem)
    if not quiet or result.exit_code:
        since = "" if result.is_document or result.has_groups else f" since run {result.run}"
        done = f"Unchanged{since}:" if result.skipped else "Wrote"
        say(f"{done} {result.page}", stderr=quiet)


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
