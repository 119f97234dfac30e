"""The commands, gathered under one program."""

from typing import Annotated

import typer

from regpipe.cli.authoring import check, init, schema
from regpipe.cli.predict import predict
from regpipe.cli.reruns import accept, diff, history, schedule, watch
from regpipe.cli.run import run
from regpipe.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Or "[log]" in a name is taken for markup.
    context_settings={"help_option_names": ["--help", "-h"]},
)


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
    """Compare regression models, and write a report that explains the result.

    \b
    To begin:
      regpipe init --example ozone         (or: regpipe init my_data.csv)
      regpipe run ozone.yaml --open
    """


for command in (init, check, run, predict, schema, history, diff, accept, watch, schedule):
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)
