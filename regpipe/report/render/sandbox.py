"""Run a user's template in a process of its own, with limits on time and memory.

Jinja's sandbox stops a template from running code, but not from looping or allocating without
end, and its filters and string methods offer too many ways of doing so to guard each one.
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from regpipe.errors import InputError, RegpipeError

SECONDS = 4  # Of processor time.
BYTES = 600_000_000
_PATIENCE = 15  # Times as long by the clock: a busy machine must not fail a good template.

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from regpipe.report.render.sandbox import serve; serve()"
)


def limited(file: Path, job: Callable[[], Any]) -> Any:
    """Return what `job` returns, which must be JSON data. `job` renders the template `file`."""
    request = pickle.dumps(job)
    seconds = SECONDS + len(request) // 2_000_000  # A large report needs longer.
    path = [*filter(None, sys.path), str(Path(__file__).parents[3])]
    command = [sys.executable, "-P", "-c", _START, json.dumps(path), str(seconds)]
    excess = InputError(
        f"{file}: the template needs more than {seconds} seconds or {BYTES // 10**6} MB, which is "
        "the limit. Look for nested loops, or for text that is repeated or doubled."
    )
    try:
        done = subprocess.run(
            command,
            input=request,
            capture_output=True,
            timeout=seconds * _PATIENCE,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
    except subprocess.TimeoutExpired:
        raise excess from None
    if done.returncode < 0 or b"MemoryError" in done.stderr:
        raise excess
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RegpipeError(f"{file}: the template could not be run: {cause}")
    answer = json.loads(done.stdout)  # Not a pickle, since nothing from there is trusted.
    if "faults" in answer:
        raise InputError(*answer["faults"])
    return answer["result"]


def serve() -> None:
    """Do the one job that arrives on standard input, and write the answer to standard output."""
    request = sys.stdin.buffer.read()
    job = pickle.loads(request)
    if sys.platform != "win32":
        import resource

        seconds, memory = int(sys.argv[2]), BYTES + 20 * len(request)
        for limit, value in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_DATA, memory)):
            with suppress(ValueError):  # The system's own limit is lower already.
                resource.setrlimit(limit, (value, value))
    try:
        answer = {"result": job()}
    except InputError as error:
        answer = {"faults": error.faults}
    json.dump(answer, sys.stdout)
