"""The commands, gathered under one program."""

from typing import Annotated

import typer

from regpipe.cli.run import run
from regpipe.version import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"regpipe {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Compare regression models, and write a report that explains the result."""


app.command()(run)
