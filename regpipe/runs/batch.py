"""Running a pipeline's jobs, so that one that fails does not stop the others."""

import os
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from regpipe import progress
from regpipe.errors import InputError, RegpipeError
from regpipe.planning.faults import checked
from regpipe.runs.documents import Memory, execute_document
from regpipe.runs.execute import CHECK_FAILED, Outcome, execute, explained
from regpipe.runs.index.writing import write_indexes
from regpipe.runs.store.folder import locate
from regpipe.runs.store.history import HISTORY
from regpipe.runs.store.vanished import remember, vanished
from regpipe.study.pipeline import Format, Job, Pipeline
from regpipe.workers import CORES

Result: TypeAlias = Outcome | RegpipeError

# A Dask worker may have several threads, but rendering sets matplotlib's global options.
_ONE_AT_A_TIME = threading.Lock()


def run_pipeline(
    pipeline: Pipeline,
    force: bool = False,
    executor: Executor | None = None,
    memory_of: Callable[[Job], Memory | None] = lambda _: None,
) -> Iterator[tuple[Job, Result]]:
    """Yield each job with its outcome or error, in the pipeline's order, then write the indexes.

    Last comes an error for each file that a pattern matched in an earlier run, and that is gone.
    With no `executor`, the jobs run one by one in this process, and documents use `memory_of`.
    """
    tasks = [(job, folder, pipeline.formats, force) for job, folder in folders(pipeline)]
    futures = [_submit(executor, task) for task in tasks] if executor else []
    done = []
    try:
        for position, task in enumerate(tasks):
            if futures:
                result = _collect(futures[position], task)
            else:
                result = run_job(*task, memory_of(task[0]))
            done.append((task[0], task[1], result))
            yield task[0], result
    finally:
        for future in futures:
            future.cancel()
    with explained(pipeline.out):
        placed = [
            (j, r.folder if isinstance(r, Outcome) else locate(f, j.path)) for j, f, r in done
        ]
        remember(placed)
        gone = vanished(pipeline.out, placed)
        yield from ((job, error) for job, _, error in gone)
        write_indexes(pipeline, [*done, *gone])


def run_job(
    job: Job,
    folder: Path,
    formats: Sequence[Format],
    force: bool,
    memory: Memory | None = None,
    quick: bool = False,
) -> Result:
    """Run one job. Both its arguments and what it returns can be pickled.

    `memory` and `quick` are for a document that is watched.
    """
    try:
        if job.is_document:
            return execute_document(job, folder, formats, force, memory, quick)
        return execute(checked(job), folder, formats, force)
    except InputError as error:
        return InputError(*error.faults)
    except RegpipeError as error:
        return RegpipeError(str(error))
    except MemoryError as error:
        return RegpipeError(f"{job.label}: there is not enough memory. {error}".strip())
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return RegpipeError(
            f"{job.label}: this is a fault in regpipe, and not in the study. Please report it: "
            f"{type(error).__name__}: {error} (at {Path(frame.filename).name}:{frame.lineno})"
        )


def exit_code(results: Iterable[Result]) -> int:
    """Return the gravest exit code: wrong input, then a failed run, then a failed check."""
    codes = {result.exit_code for result in results}
    return next((code for code in (2, 1, CHECK_FAILED) if code in codes), 0)


def folders(pipeline: Pipeline) -> list[tuple[Job, Path]]:
    """Return each job with its folder. Jobs of one name get different ones before any starts."""
    wanted = [pipeline.out / _safe(job.name) / _safe(job.part) for job in pipeline.jobs]
    # Some file systems ignore case.
    counts, given = Counter(str(folder).lower() for folder in wanted), list[Path]()
    for job, folder in zip(pipeline.jobs, wanted, strict=True):
        if counts[str(folder).lower()] > 1:
            taken = [*given, *(other for other in wanted if counts[str(other).lower()] == 1)]
            folder = locate(folder, job.path, taken={str(path).lower() for path in taken})
        given.append(folder)
    return list(zip(pipeline.jobs, given, strict=True))


def _safe(name: str | None) -> str:
    """Return a folder's name, with an underscore added if regpipe reserves that name."""
    reserved = (HISTORY, "index.html", ".", "..")
    return f"{name}_" if name and name.lower() in reserved else name or ""


@contextmanager
def workers(jobs: int, cluster: str | None = None) -> Iterator[Executor | None]:
    """Start a process for each core, unless there is no work to share. Leaving stops them.

    A cluster takes whole jobs if there are several, and otherwise the one job's blocks of rows.
    """
    if cluster is not None:
        from regpipe.sample.cluster import connect

        with connect(cluster) as remote:
            yield remote.executor if jobs > 1 else None
        return
    if (count := min(jobs, CORES)) < 2:
        yield None
        return
    with _processes(count) as pool:
        yield pool


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children

    others = set(active_children())
    with ProcessPoolExecutor(count, initializer=_start_worker) as pool:
        try:
            yield pool
        except BaseException:
            for child in set(active_children()) - others:
                child.kill()  # A run is safe to kill at any point.
            raise


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    import signal
    from multiprocessing import parent_process

    def follow(wait: Callable[[], None]) -> None:
        wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if parent := parent_process():
        threading.Thread(target=follow, args=[parent.join], daemon=True).start()


_Task: TypeAlias = tuple[Job, Path, Sequence[Format], bool]


def _work(task: _Task) -> Result:
    with _ONE_AT_A_TIME, progress.shown(False):  # Workers' bars would overwrite one another.
        return run_job(*task)


def _submit(executor: Executor, task: _Task) -> Future[Result]:
    try:
        return executor.submit(_work, task)
    except BrokenExecutor as error:
        lost = Future[Result]()
        lost.set_exception(error)
        return lost


def _collect(future: Future[Result], task: _Task) -> Result:
    try:
        return future.result()
    except RegpipeError as error:
        return error
    except BrokenExecutor:
        pass  # One dead worker breaks the pool for all, so each job gets a try of its own.
    try:
        with _processes(1) as alone:
            return alone.submit(_work, task).result()
    except BrokenExecutor:
        return RegpipeError(
            f"{task[0].label}: its process was killed, most likely for lack of memory."
        )
