"""Finding the faults in a study's formulas and data, even when its keys have some too."""

from collections.abc import Mapping
from difflib import get_close_matches

from regpipe.errors import Faults, InputError, RegpipeError
from regpipe.study.pipeline import Job
from regpipe.study.schema import StudySpec
from regpipe.study.study import InvalidStudy, Study, with_data

# Nothing else in a study can become wrong because one of these was left out.
_INERT = {
    "title", "author", "course", "date", "question", "choose", "nested_tests", "standard_errors",
    "predict", "stability", "seed", "report", "checks", "history", "center", "standardize",
}  # fmt: skip


def checked(job: Job) -> Study:
    """Load a job's study. If its keys have faults, raise them with those of what is left."""
    try:
        return job.load()
    except InvalidStudy as error:
        rest = error.rest and (with_data(error.rest, job.data) if job.data else error.rest)
        raise InputError(*error.faults, *_further_faults(rest)) from None


def _further_faults(rest: Study | None) -> tuple[str, ...]:
    """List the faults of a study that has lost its faulty entries, but none that the loss made."""
    if rest is None:
        return ()
    try:
        if _lost(rest) <= _INERT and not rest.spec.by:
            from regpipe.planning.plan import plan

            plan(rest)
        else:
            _check_names(rest)
    except InputError as error:
        return error.faults
    except RegpipeError:
        pass  # A source that is down can wait until the study is right.
    return ()


def _lost(rest: Study) -> set[str]:
    """Name the keys that lost something. A misspelt key stands for the one it resembles."""
    lost = set()
    for key, value in rest.document.content.items():
        if key not in StudySpec.model_fields:
            lost.update(get_close_matches(key.lower(), StudySpec.model_fields, n=1) or [key])
        elif key in ("models", "columns") and isinstance(value, Mapping):
            lost.update([key] if value.keys() != getattr(rest.spec, key).keys() else [])
        elif value and key not in rest.spec.model_fields_set:
            lost.add(key)
    return lost


def _check_names(rest: Study) -> None:
    """Check only what no other key bears on: syntax, functions and the names of columns."""
    from regpipe.planning.parsed import check_names, parse_study
    from regpipe.planning.reading import read_data

    faults, table = Faults(), None
    written = parse_study(rest, faults)
    with faults.at(rest.where("data")):
        table = read_data(rest, written, {})
    # A lost mapping may have been meant to derive columns.
    perhaps = [
        name
        for key, value in rest.document.content.items()
        if isinstance(value, Mapping) and key not in rest.spec.model_fields_set
        for name in value
    ]
    known = None if table is None else [*table.columns, *table.unread, *perhaps]
    check_names(rest, written, known, faults)
    faults.raise_any()
