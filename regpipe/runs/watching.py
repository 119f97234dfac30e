"""Rerunning a pipeline whenever one of its files is saved.

Files are polled. That works on network drives and with editors that replace a file to save it,
and it misses no save that is made during a run.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any

from regpipe import forks
from regpipe.data.hashing import file_state
from regpipe.errors import RegpipeError
from regpipe.report.render.sandbox import started_ahead
from regpipe.runs.batch import folders, run_job, run_pipeline
from regpipe.runs.execute import Outcome
from regpipe.runs.memory import Memory
from regpipe.runs.store.inputs import sources
from regpipe.runs.tasks import Result, attempt
from regpipe.study.pipeline import Job, Pipeline
from regpipe.study.study import Study

INTERVAL = 0.3  # Seconds between looks at the data. A change must also have stood still this long.
GLANCE = 0.015  # The same, for the files that people edit.
PAUSE = 1.0  # After the last save, before the full run.
MOST_KEPT = 4  # Studies whose results stay in memory.

# A half-typed path can fail in any way. The run reports that, and the watch must outlive it.
_left_to_the_run = suppress(Exception)


def watch(
    file: Path, load: Callable[[], Pipeline], stop: Event | None = None, may_fork: bool = False
) -> Iterator[list[Result]]:
    """Yield the results of one run at once, and of another after each change, until `stop`.

    `load` reads the pipeline or study in `file`. Errors are yielded, and the watch goes on.
    With `may_fork`, the cores share the work of renewing a page.
    """
    watcher = _Watcher(file, load, stop or Event())
    while not watcher.stop.is_set():
        yield watcher.run()
        while True:
            with watcher.sandbox(), forks.allowed(may_fork):
                if not (results := watcher.wait()):
                    break
            yield results


class _Watcher:
    def __init__(self, file: Path, load: Callable[[], Pipeline], stop: Event) -> None:
        self.file, self.load, self.stop = file, load, stop
        self.memories: dict[str, Memory] = {}  # By the jobs' labels.
        self.studies: dict[str, Study] = {}  # The same, as last read without a fault.

    def run(self) -> list[Result]:
        self.due, self.studies, results = float("inf"), {}, list[Result]()
        self.pipeline = Pipeline(())  # If it cannot be loaded, no job watches its file.
        self._read(self._jobs())
        self.seen = self._state()
        if isinstance(loaded := attempt(str(self.file), self.load), RegpipeError):
            self.memories = {}
            return [loaded]
        self.pipeline = loaded
        labels = [job.label for job in self.pipeline.jobs]
        are_few = len(labels) <= MOST_KEPT
        self.memories = {n: self.memories.get(n, Memory(is_kept=are_few)) for n in labels}
        done = run_pipeline(self.pipeline, memory_of=lambda job: self.memories.get(job.label))
        if error := attempt(str(self.file), lambda: results.extend(own for _, own in done)):
            results.append(error)
        self._read(self.pipeline.jobs)  # One that was saved before its turn may name other data.
        return results

    def sandbox(self) -> AbstractContextManager[None]:
        """Have a process ready for the next page, if a document or a template will need one."""
        if any(job.is_document for job in self.pipeline.jobs):
            return started_ahead("regpipe.report.document.expanding")
        if any(study.spec.report.template for study in self.studies.values()):
            return started_ahead("regpipe.report.render.jinja")
        return nullcontext()

    def wait(self) -> list[Result]:
        """Return the results of renewing saved jobs' pages, or none when a run is due."""
        previous, glimpsed, polled = self.seen, dict[str, Any](), monotonic()
        while not self.stop.wait(min(GLANCE, INTERVAL)):
            saved = {label: c for label, own in self.memories.items() if (c := own.changes())}
            if saved != glimpsed:
                glimpsed = saved
            elif saved and previous == self.seen:
                self._read([job for job in self.pipeline.jobs if job.label in saved])
                previous, polled = self._state(), monotonic()
                if previous == self.seen:  # Or else the data has yet to stand still.
                    return self._renew_pages(saved)
            elif monotonic() - polled >= INTERVAL:
                current, polled = self._state(), monotonic()
                if current == previous and (current != self.seen or polled > self.due):
                    break
                previous = current
                for memory in self.memories.values():
                    with _left_to_the_run:
                        memory.look_for_new_files()
        return []

    def _renew_pages(self, labels: Collection[str]) -> list[Result]:
        formats = self.pipeline.formats
        if "html" not in formats or len(labels) > MOST_KEPT:
            return []
        if len(self.memories) > MOST_KEPT:
            self._keep(labels)
        results = [
            run_job(job, folder, formats, False, self.memories[job.label], quick=True)
            for job, folder in folders(self.pipeline)
            if job.label in labels
        ]
        has_index = len(self.pipeline.jobs) > 1
        if has_index or any(isinstance(own, Outcome) and own.pending for own in results):
            self.due = monotonic() + PAUSE
        return results

    def _keep(self, labels: Collection[str]) -> None:
        for job in self.pipeline.jobs:
            memory = self.memories[job.label]
            was_kept, memory.is_kept = memory.is_kept, job.label in labels
            if was_kept and not (memory.is_kept or job.is_document):
                memory.forget()

    def _jobs(self) -> Sequence[Job]:
        with _left_to_the_run:
            return self.load().jobs
        return self.pipeline.jobs

    def _read(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            with _left_to_the_run:
                for own in Pipeline((job,)).study_jobs():
                    with _left_to_the_run:
                        self.studies[own.label] = own.load()

    def _state(self) -> dict[Path, object]:
        """Return what shows a change in the data, the pipeline's file or its list of jobs."""
        jobs = self._jobs()
        states = _present([self.file, *(job.data for job in jobs if job.data)])
        for study in self.studies.values():
            with _left_to_the_run:
                states |= _present(sources(study))
        return {**states, **{job.path: job.fault for job in jobs}}


def _present(paths: Sequence[Path]) -> dict[Path, tuple[int, ...]]:
    return {path: state for path in paths if (state := file_state(path))}
