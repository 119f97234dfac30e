"""Rerunning a pipeline whenever one of its files is saved.

Files are polled. That works on network drives and with editors that replace a file to save it,
and it misses no save that is made during a run.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

from regpipe.data.hashing import file_state
from regpipe.errors import RegpipeError
from regpipe.runs.batch import Result, run_pipeline
from regpipe.runs.store.inputs import sources, wording_files
from regpipe.study.pipeline import Job, Pipeline
from regpipe.study.study import Study

INTERVAL = 0.3  # Seconds. A change must also have stood still this long.


def watch(
    file: Path, load: Callable[[], Pipeline], stop: Event | None = None
) -> Iterator[list[Result]]:
    """Yield the results of one run at once, and of another after each change, until `stop`.

    `load` reads the pipeline or study in `file`. Errors are yielded, and the watch goes on.
    """
    stop = stop or Event()
    while not stop.is_set():
        studies = list(_studies(_jobs(load)))
        seen, results = _state(file, _jobs(load), studies), list[Result]()
        try:
            results.extend(result for _, result in run_pipeline(load()))
        except RegpipeError as error:
            results.append(error)
        yield results
        previous = seen
        while not stop.wait(INTERVAL):
            current = _state(file, _jobs(load), studies)
            if current == previous != seen:
                break
            previous = current


def _jobs(load: Callable[[], Pipeline]) -> Sequence[Job]:
    try:
        return load().jobs
    except RegpipeError:
        return ()


def _studies(jobs: Sequence[Job]) -> Iterator[Study]:
    for job in jobs:
        with suppress(RegpipeError):
            yield job.load()


def _state(
    file: Path, jobs: Sequence[Job], studies: Sequence[Study]
) -> dict[Path, tuple[int, ...]]:
    paths = [file, *(path for job in jobs for path in (job.path, job.data) if path)]
    paths += [path for study in studies for path in (*sources(study), *wording_files(study))]
    return {path: state for path in paths if (state := file_state(path))}
