"""Run a user's template in a process of its own, with limits on time and memory.

Jinja's sandbox stops a template from running code, but not from looping or allocating without
end, and its filters and string methods offer too many ways of doing so to guard each one.
"""

import json
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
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
_ready: list["subprocess.Popen[bytes]"] = []


def limited(file: Path, job: Callable[[], Any], answer: Callable[..., object] | None = None) -> Any:
    """Return what `job` returns, which must be JSON data. `job` renders the template `file`.

    When the job calls `ask`, `answer` is called here with the same arguments.
    """
    request = pickle.dumps(job)
    seconds = SECONDS + len(request) // 2_000_000  # A large report needs longer.
    with _ready.pop() if _ready and _ready[-1].poll() is None else _start() as process:
        try:
            message = _exchange(process, (seconds, request), seconds)
            while answer and message and "question" in message:
                try:
                    reply = answer(*message["question"])
                except InputError as error:
                    reply = InputError(*error.faults)
                message = _exchange(process, reply, seconds)
        except BaseException:
            process.kill()
            raise
        errors = process.communicate()[1]
    if message is None and (process.returncode < 0 or not errors or b"MemoryError" in errors):
        raise InputError(
            f"{file}: the template needs more than {seconds} seconds or {BYTES // 10**6} MB, which "
            "is the limit. Look for nested loops, or for text that is repeated or doubled."
        )
    if message is None:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise RegpipeError(f"{file}: the template could not be run: {cause}")
    if "faults" in message:
        raise InputError(*message["faults"])
    return message["result"]


@contextmanager
def started_ahead(module: str) -> Iterator[None]:
    """Have a process waiting for the block's first job, with `module` imported."""
    _ready.append(process := _start(module))
    try:
        yield
    finally:
        if process in _ready:
            _ready.remove(process)
            process.kill()
            process.communicate()


def _start(*modules: str) -> "subprocess.Popen[bytes]":
    path = [*filter(None, sys.path), str(Path(__file__).parents[3])]
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START, json.dumps(path), *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )


def _exchange(process: "subprocess.Popen[bytes]", message: object, seconds: int) -> Any:
    """Send a message and return the next one, or None if the process ends or takes too long."""
    assert process.stdin is not None
    assert process.stdout is not None
    timer = threading.Timer(seconds * _PATIENCE, process.kill)
    timer.start()
    try:
        with suppress(BrokenPipeError):
            pickle.dump(message, process.stdin)
            process.stdin.flush()
        line = process.stdout.readline()
    finally:
        timer.cancel()
    # Not a pickle, since nothing from there is trusted.
    return json.loads(line) if line.endswith(b"\n") else None


def ask(*question: object) -> Any:
    """From within a job, return the answer of the process that started it."""
    print(json.dumps({"question": question}), flush=True)
    reply = pickle.load(sys.stdin.buffer)
    if isinstance(reply, InputError):
        raise reply
    return reply


def serve() -> None:
    """Do the one job that arrives on standard input, and write the answer to standard output."""
    for module in sys.argv[2:]:
        import_module(module)
    seconds, request = pickle.load(sys.stdin.buffer)
    job = pickle.loads(request)
    if sys.platform != "win32":
        import resource

        memory = BYTES + 20 * len(request)
        for limit, value in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_DATA, memory)):
            with suppress(ValueError):  # The system's own limit is lower already.
                resource.setrlimit(limit, (value, value))
    try:
        answer = {"result": job()}
    except InputError as error:
        answer = {"faults": error.faults}
    print(json.dumps(answer), flush=True)
    os._exit(0)  # Tidying up would take a tenth of a watched document's time.
