"""The commands that help to write a study: `init`, `check` and `schema`."""

import json
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regpipe.api.scaffold import first_study
from regpipe.cli.options import Allow, Data, default_file
from regpipe.cli.terminal import say, show_candidates, show_error
from regpipe.errors import InputError, RegpipeError, listing
from regpipe.formatting import counted
from regpipe.planning.faults import checked
from regpipe.study.json_schema import json_schema
from regpipe.study.pipeline import load_pipeline
from regpipe.study.study import Study

if TYPE_CHECKING:
    from regpipe.planning.plan import Plan


def init(
    data: Annotated[str | None, typer.Argument(help="A data file.", show_default=False)] = None,
    response: Annotated[
        str | None,
        typer.Option(
            help="The column to explain. Default: a guess, if one stands out.", metavar="COLUMN"
        ),
    ] = None,
    example: Annotated[
        str | None,
        typer.Option(
            help="Copy an example and its data instead.",
            metavar="NAME",
            autocompletion=first_study.example_names,
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The study file to write, or a folder for it."),
    ] = None,
    document: Annotated[
        bool, typer.Option("--document", help="Write a Markdown document that uses the study.")
    ] = False,
) -> None:
    """Write a first study for a data file. It overwrites nothing.

    \b
    Examples:
      regpipe init homes.xlsx --response price
      regpipe init --example ozone
      regpipe init --document homes.yaml
    """
    if document:
        from regpipe.api.scaffold.first_document import init_document

        file = init_document(data, out, response=response, example=example)
        say(f"Wrote {file}", "bold")
        say(f"Next: regpipe run {shlex.quote(str(file))} --open")
        return
    if example is not None and data is None and response is None:
        file = first_study.example(example, out)
    elif data and example is None:
        file = first_study.init(data, response, out)
    else:
        raise InputError(
            "give either a data file, as in `regpipe init data.csv --response y`, or an example, "
            "as in `regpipe init --example ozone`.\n"
            f"Examples: {', '.join(first_study.example_names())}."
        )
    say(file.read_text("utf-8"))
    say(f"Wrote {file}", "bold")
    if data and response is None:
        say("The response is a guess. To choose it, remove the file and add --response COLUMN.")
    say(f"Next: regpipe run {shlex.quote(str(file))} --open")


def check(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Studies, documents or pipelines. Default: pipeline.yaml.", show_default=False
        ),
    ] = None,
    data: Data = None,
    allow: Allow = None,
) -> None:
    """Check studies and their data, and list the candidates without fitting.

    \b
    Examples:
      regpipe check ozone.yaml
      regpipe check ozone.yaml --data next_year.csv
    """
    from regpipe.api.checking import candidates, examine, examine_document

    errors: list[RegpipeError] = []
    for file in files or [default_file()]:
        try:
            jobs = load_pipeline(file, allow=allow or ()).jobs
        except RegpipeError as error:
            show_error(error)
            errors.append(error)
            continue
        for job in jobs:
            try:
                job = replace(job, data=data or job.data)
                if job.is_document:
                    plans = list(examine_document(job).values())
                elif (study := checked(job)).spec.by:
                    plans = [_check_groups(study)]
                else:
                    plans = [examine(study)]
            except RegpipeError as error:
                show_error(error)
                errors.append(error)
            else:
                for planned in plans:
                    show_candidates(planned, candidates(planned))
                if job.is_document:
                    say(f"\nOK: {job.label}", "bold")
    raise typer.Exit(max((error.exit_code for error in errors), default=0))


def _check_groups(study: Study) -> "Plan":
    """Say what the groups are, and return the first one's plan."""
    from regpipe.api.checking import examine_groups
    from regpipe.planning.groups import split

    parts = split(study)
    plans, faults = examine_groups(parts)
    sizes = {value: len(rows) for value, rows in parts.rows.items()}
    ends = " to ".join(f"{size:,}" for size in sorted({min(sizes.values()), max(sizes.values())}))
    say(f"\n{parts.column} makes {counted(len(sizes), 'group')} of {ends} rows: {listing(sizes)}.")
    if parts.without_value:
        gaps = f"{parts.column} is missing in {counted(parts.without_value, 'row')}"
        say(f"warning: {gaps}.", "yellow", stderr=True)
    if small := [value for value, own in plans.items() if _is_too_small(own)]:
        say(f"warning: there may be too few rows in {listing(small)}.", "yellow", stderr=True)
    if faults:
        raise InputError(*faults)
    say(f"The candidates are those of {next(iter(plans))}.", "dim")
    return next(iter(plans.values()))


def _is_too_small(planned: "Plan") -> bool:
    models = filter(None, (candidate.model for candidate in planned.selection.largest))
    return all(len(model.design.columns) >= planned.dataset.sample.rows for model in models)


def schema(
    pipeline: Annotated[bool, typer.Option("--pipeline", help="For a pipeline file.")] = False,
) -> None:
    """Print the JSON Schema with which editors complete and check a study file.

    \b
    Example:
      regpipe schema > study.schema.json
    """
    print(json.dumps(json_schema("pipeline" if pipeline else "study"), indent=1))
