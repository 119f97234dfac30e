"""The arguments and options that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, get_args

import typer

from regpipe.errors import InputError, listing, located
from regpipe.study import project
from regpipe.study.pipeline import Format, formats_of

PIPELINE = Path(project.PIPELINE)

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
