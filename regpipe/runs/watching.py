"""Rerunning a pipeline whenever one of its files is saved.

Files are polled. That works on network drives and with editors that replace a file to save it,
and it misses no save that is made during a run.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any

from regpipe.data.hashing import file_state
from regpipe.errors import RegpipeError
from regpipe.report.render.sandbox import started_ahead
from regpipe.runs.batch import folders, run_job, run_pipeline
from regpipe.runs.documents import QUICK, Memory
from regpipe.runs.store.inputs import sources, wording_files
from regpipe.runs.tasks import Result
from regpipe.study.pipeline import Job, Pipeline
from regpipe.study.study import Study

INTERVAL = 0.3  # Seconds. A change must also have stood still this long.
GLANCE = 0.02  # The same, for a document's own files.
PAUSE = 1.0  # After a document's last save, before its slow formats are renewed.
_EXPANDER = "regpipe.report.document.expanding"


def watch(
    file: Path, load: Callable[[], Pipeline], stop: Event | None = None
) -> Iterator[list[Result]]:
    """Yield the results of one run at once, and of another after each change, until `stop`.

    `load` reads the pipeline or study in `file`. Errors are yielded, and the watch goes on.
    """
    watcher = _Watcher(file, load, stop or Event())
    while not watcher.stop.is_set():
        yield watcher.run()
        while True:
            with started_ahead(_EXPANDER) if watcher.memories else nullcontext():
                if not (results := watcher.wait()):
                    break
            yield results


class _Watcher:
    def __init__(self, file: Path, load: Callable[[], Pipeline], stop: Event) -> None:
        self.file, self.load, self.stop = file, load, stop
        self.memories: dict[str, Memory] = {}  # By the labels of the documents' jobs.

    def run(self) -> list[Result]:
        self.studies = list(_studies(self._jobs()))
        self.seen, self.due, results = self._state(), float("inf"), list[Result]()
        try:
            self.pipeline = self.load()
            labels = [job.label for job in self.pipeline.jobs if job.is_document]
            self.memories = {label: self.memories.get(label, Memory()) for label in labels}
            done = run_pipeline(self.pipeline, memory_of=lambda job: self.memories.get(job.label))
            results.extend(result for _, result in done)
        except RegpipeError as error:
            results.append(error)
        return results

    def wait(self) -> list[Result]:
        """Return the results of renewing saved documents' pages, or none when a run is due."""
        previous, glimpsed, polled = self.seen, dict[str, Any](), monotonic()
        while not self.stop.wait(min(GLANCE, INTERVAL) if self.memories else INTERVAL):
            saved = {label: c for label, own in self.memories.items() if (c := own.changes())}
            if saved and saved == glimpsed:
                return self._renew_pages(list(saved))
            glimpsed = saved
            if not saved and monotonic() - polled >= INTERVAL:
                current, polled = self._state(), monotonic()
                if current == previous != self.seen or polled > self.due:
                    break
                previous = current
        return []

    def _renew_pages(self, labels: Sequence[str]) -> list[Result]:
        pipeline = self.pipeline
        if "html" not in pipeline.formats:
            return []
        results = [
            run_job(job, folder, pipeline.formats, False, self.memories[job.label], quick=True)
            for job, folder in folders(pipeline)
            if job.label in labels
        ]
        wrote = any(not result.exit_code for result in results)
        if (wrote and not {*pipeline.formats} <= {*QUICK}) or pipeline.jobs[1:]:
            self.due = monotonic() + PAUSE
        return results

    def _jobs(self) -> Sequence[Job]:
        try:
            return self.load().study_jobs()
        except RegpipeError:
            return ()

    def _state(self) -> dict[Path, object]:
        """Return what shows a change in any file but the documents' own."""
        paths = [path for job in self._jobs() for path in (job.path, job.data) if path]
        paths += [p for study in self.studies for p in (*sources(study), *wording_files(study))]
        documents = list[Path]()
        with suppress(RegpipeError):
            documents = [job.path for job in self.load().jobs if job.is_document]
        states = {path: state for path in (self.file, *paths) if (state := file_state(path))}
        return {**states, **dict.fromkeys(documents)}


def _studies(jobs: Sequence[Job]) -> Iterator[Study]:
    for job in jobs:
        with suppress(RegpipeError):
            yield job.load()
