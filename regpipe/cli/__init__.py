"""The command line: arguments, messages and exit codes."""

import atexit
import ctypes
import gc
import io
import os
import sys
from contextlib import suppress

from regpipe import progress
from regpipe.cli.terminal import show_error
from regpipe.errors import RegpipeError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # From glibc's malloc.h.


def program() -> None:
    """Run `main` as a whole process. Freeing every module would add a twentieth to a short run."""
    codes: list[object] = []

    @atexit.register  # First, so that it runs after the libraries' own.
    def leave() -> None:
        if codes == [0]:
            with suppress(OSError, AttributeError):  # Python then deals with a faulty stream.
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(0)

    try:
        main()
    except SystemExit as stop:
        codes.append(stop.code)
        raise


def main() -> None:
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it searches every package for one.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Blocks of rows share out the cores.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # NumPy reuses what it frees.
    os.environ["PYTHONSAFEPATH"] = "1"  # Or a worker imports from the current folder as it starts.
    # Imports make many objects and no garbage. Searching them costs a tenth of a short run, both
    # on the way and at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if sys.platform == "linux":
        with suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_ARENA_MAX, 1)  # Threads reuse one another's freed memory.
            mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # Blocks of rows are not each paged in anew.
            mallopt(_M_TRIM_THRESHOLD, 128 << 20)
    from regpipe.cli.app import app

    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows log file has no Δ.
        sys.stdout.reconfigure(errors="replace")
    try:
        with progress.shown(sys.stderr.isatty()):
            app(prog_name="regpipe")
    except RegpipeError as error:
        show_error(error)
        sys.exit(error.exit_code)
