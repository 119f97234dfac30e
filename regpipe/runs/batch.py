"""Running a pipeline's jobs, so that one that fails does not stop the others."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from regpipe.data.urls import variables_of
from regpipe.planning.faults import checked
from regpipe.report import kept_charts
from regpipe.runs.documents import execute_document
from regpipe.runs.execute import QUICK, Outcome, execute, explained, renew_page
from regpipe.runs.groups.running import execute_groups
from regpipe.runs.head_start import load_ahead
from regpipe.runs.index.writing import write_indexes
from regpipe.runs.memory import Fitted, Memory
from regpipe.runs.store.folder import locate
from regpipe.runs.store.history import HISTORY
from regpipe.runs.store.vanished import remember, vanished
from regpipe.runs.tasks import Result, Task, attempt, collect, gravest, processes, submit
from regpipe.study.pipeline import Format, Job, Pipeline
from regpipe.workers import CORES, remote


def run_pipeline(
    pipeline: Pipeline,
    force: bool = False,
    executor: Executor | None = None,
    memory_of: Callable[[Job], Memory | None] = lambda _: None,
) -> Iterator[tuple[Job, Result]]:
    """Yield each job with its outcome or error, in the pipeline's order, then write the indexes.

    Last comes an error for each file that a pattern matched in an earlier run, and that is gone.
    With no `executor`, the jobs run one by one in this process, and use `memory_of`.
    """
    placed, formats = folders(pipeline), pipeline.formats
    # A study with `by` is split here, and hands out its groups.
    tasks = {
        position: Task(
            job.label, partial(run_job, job, folder, formats, force), _urls(pipeline, job)
        )
        for position, (job, folder) in enumerate(placed)
        if position not in pipeline.with_groups
    }
    futures = {key: submit(executor, task) for key, task in tasks.items()} if executor else {}
    done = []
    try:
        for position, (job, folder) in enumerate(placed):
            if position in futures:
                result = collect(futures[position], tasks[position])
            else:
                result = run_job(job, folder, formats, force, memory_of(job), executor=executor)
            done.append((job, folder, result))
            yield job, result
    finally:
        for future in futures.values():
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
    executor: Executor | None = None,
) -> Result:
    """Run one job. `memory` and `quick` are for a watched job, and `executor` for groups."""

    def work() -> Outcome:
        if job.is_document:
            return execute_document(job, folder, formats, force, memory, quick)
        if memory:
            memory.start(job.path)
            memory.load({job.name: job})
        study = memory.studies[job.name].study if memory else checked(job)
        if study.spec.by:
            return execute_groups(study, folder, formats, force, executor)
        if memory and memory.is_kept:
            return _execute_kept(memory.studies[job.name], folder, formats, quick)
        return execute(study, folder, formats, force)

    with kept_charts.keeping(memory.charts if memory and memory.is_kept else None):
        return attempt(job.label, work)


def _execute_kept(fitted: Fitted, folder: Path, formats: Sequence[Format], quick: bool) -> Outcome:
    if quick:
        return renew_page(fitted.preview(), folder, formats)
    if any(source.remote for source in fitted.study.spec.sources):  # Each run fetches anew.
        fitted.forget()
        return execute(fitted.study, folder, formats)
    outcome = execute(fitted.study, folder, formats, kept=lambda: fitted.result)
    if not fitted.is_ready and "html" in formats:  # It was skipped. Get ready for the first save.
        from regpipe.report.files import render

        render(fitted.result, QUICK)
    return outcome


def _urls(pipeline: Pipeline, job: Job) -> dict[str, str]:
    return variables_of(replace(pipeline, jobs=(job,)).sources()) if remote.get() else {}


def exit_code(results: Iterable[Result]) -> int:
    return gravest(result.exit_code for result in results)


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
def workers(pipeline: Pipeline, cluster: str | None = None) -> Iterator[Executor | None]:
    """Start a process for each core, unless there is no work to share. Leaving stops them.

    A cluster takes whole jobs and groups or, if there is only one job, its passes over the rows.
    """
    jobs = len(pipeline.jobs) + CORES * len(pipeline.with_groups)
    if cluster is not None:
        from regpipe.sample.cluster import connect

        with connect(cluster) as connected:
            yield connected if jobs > 1 else None
        return
    if (count := min(jobs, CORES)) < 2:
        yield None
        return
    with processes(count) as pool:
        yield pool


@contextmanager
def spawned_workers(pipeline: Pipeline) -> Iterator[Executor | None]:
    """Do as `workers` for a caller's program, which it is not safe to fork or to import again."""
    if CORES < 2 or not (pipeline.jobs[1:] or pipeline.with_groups):
        yield None
        return
    from regpipe.runs.spawning import SpawningPool

    with SpawningPool(CORES - 1, partial(load_ahead, pipeline.formats)) as pool:
        yield pool
