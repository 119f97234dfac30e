"""The command line: arguments, messages and exit codes."""

import gc
import io
import os
import sys

from regpipe import progress
from regpipe.cli.terminal import complain
from regpipe.errors import RegpipeError


def main() -> None:
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it searches every package for one.
    # Imports make many objects and no garbage. Searching them costs a tenth of a short run.
    gc.disable()
    from regpipe.cli.app import app

    gc.freeze()
    gc.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows log file has no Δ.
        sys.stdout.reconfigure(errors="replace")
    try:
        with progress.shown(sys.stderr.isatty()):
            app(prog_name="regpipe")
    except RegpipeError as error:
        complain(error)
        sys.exit(error.exit_code)
