"""Running a pipeline's jobs, so that one that fails does not stop the others."""

from collections.abc import Iterator
from concurrent.futures import Executor

from regpipe.errors import RegpipeError
from regpipe.runs.execute import Outcome, execute
from regpipe.study.pipeline import Job, Pipeline


def run_pipeline(
    pipeline: Pipeline, force: bool = False, executor: Executor | None = None
) -> Iterator[tuple[Job, Outcome | RegpipeError]]:
    """Yield each job with its outcome or its error, in the pipeline's order."""
    for job in pipeline.jobs:
        try:
            yield job, execute(job.load(), pipeline.out / job.path.stem, pipeline.formats, force)
        except RegpipeError as error:
            yield job, error
