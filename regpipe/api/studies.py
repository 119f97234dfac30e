"""Making, checking and running a study in Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, overload

import pandas as pd

from regpipe import runner
from regpipe.api import AnyPath, checking, paths
from regpipe.api.group_predicting import only_study, refit_files, refit_groups
from regpipe.api.group_results import GroupResults
from regpipe.api.predicting import checked_run
from regpipe.api.sources import (
    Data,
    RowsToPredict,
    frame_of,
    holds_rows,
    in_memory,
    index_of,
    records_of,
    table_of,
    type_name,
)
from regpipe.api.study_result import Result
from regpipe.errors import InputError
from regpipe.planning.faults import checked
from regpipe.planning.groups import split
from regpipe.study.author_files import logo_file, template_file, text_files
from regpipe.study.pipeline import DEFAULT_OUT, Job, load_pipeline
from regpipe.study.study import Study, study_of, with_data
from regpipe.table import Table

Models: TypeAlias = str | Sequence[str | Mapping[str, Any]] | Mapping[str, Any]
StudyOrPath: TypeAlias = Study | AnyPath

_FRAME = "(a data frame)"  # Stands for `data` in a study that is given its rows when it is run.


@overload
def compare(data: Data, models: Models, *, by: str, **keys: Any) -> GroupResults: ...
@overload
def compare(data: Data, models: Models, *, by: None = None, **keys: Any) -> Result: ...
def compare(data: Data, models: Models, **keys: Any) -> Result | GroupResults:
    """Fit and rank `models` on a DataFrame, an Arrow table or a data file.

    `models` is a list of R formulas, or a mapping as under a study file's `models`. `keys` are
    any other keys of a study file, such as `responses=["identity", "log"]`.
    """
    keys = {key: value for key, value in keys.items() if key != "by" or value is not None}
    if isinstance(data, str | os.PathLike):
        return run(define(models, data=os.fspath(data), **keys))
    frame = in_memory(data)
    return run(define(models, **keys), frame)


def define(models: Models, *, name: str = "study", **keys: Any) -> Study:
    """Build a study from a study file's keys. `data` may be left for `run` to supply."""
    rows = keys.get("predict")
    if holds_rows(rows) or not isinstance(rows, Iterable | os.PathLike | None):
        keys["predict"] = records_of(in_memory(rows, "predict"))
    if holds_rows(keys.get("data")):
        raise InputError("data: a study names a file. Give a DataFrame to run(study, frame).")
    for key, value in keys.items():
        if holds_rows(value):
            found = type(value).__name__
            raise InputError(f"{key}: found a {found}. Add it to the data, and give its name.")
    study = study_of({"data": _FRAME, "models": models, **keys}, name, Path.cwd())
    # These paths are the programmer's own, so they need not lie in the project.
    template = template_file(study)
    others = (template and template.parent, logo_file(study))
    own = [*text_files(study).values(), *filter(None, others)]
    return replace(study, allowed=tuple(own))


def load(path: AnyPath, allow: Sequence[AnyPath] = ()) -> Study:
    """Read and validate a study file. Its texts and templates may also lie in `allow`."""
    return checked(Job(Path(path), allowed=paths(allow)))


def run(study: StudyOrPath, data: Data | None = None) -> Result | Any:
    """Run a study on its own data, or on `data`. This writes nothing.

    A study with `by` gives `GroupResults`. Only its file says so, hence the `Any`.
    """
    frame = None if data is None or isinstance(data, str | os.PathLike) else in_memory(data)
    study, table = _with_rows(study, data if frame is None else frame)
    index = None if frame is None else index_of(frame)
    if study.spec.by:
        return GroupResults(split(study, table), index)
    return Result(runner.run(study, table), index)


def check(study: StudyOrPath, data: Data | None = None) -> pd.DataFrame:
    """Check a study against its data, and list its candidates without fitting them.

    A document's studies are run, and the candidates are listed under each one's name.
    """
    if isinstance(study, str | os.PathLike) and (job := Job(Path(study))).is_document:
        plans = checking.examine_document(job if data is None else job.on(Path(_path(data))))
        rows = [{"study": n, **row} for n, p in plans.items() for row in checking.candidates(p)]
        return frame_of(rows, ["study", "name"])
    study, table = _with_rows(study, data)
    if study.spec.by:
        plans, faults = checking.examine_groups(split(study, table))
        if faults:
            raise InputError(*faults)
        rows = [{"group": n, **row} for n, p in plans.items() for row in checking.candidates(p)]
        return frame_of(rows, ["group", "name"])
    rows = checking.candidates(checking.examine(study, table))
    return pd.DataFrame(rows).set_index("name")


def predict(
    study: StudyOrPath, new: Data, model: str | None = None, average: bool = False
) -> pd.DataFrame:
    """Run only as much of a study as predicting needs, and its checks. See `Result.predict`."""
    own: tuple[Study, Path] | None
    if isinstance(study, str | os.PathLike):
        own = only_study(pipeline := load_pipeline(Path(study)))
    else:
        own = (study := _loaded(study)), Path(DEFAULT_OUT) / study.name
    if own and not own[0].spec.by:
        return Result(checked_run(*own)).predict(new, model, average)
    rows = RowsToPredict(new)
    router = (
        refit_groups(*own, rows.read, model, average)
        if own
        else refit_files(pipeline, model, average)
    )
    routed = router.score(rows.read)
    if errors := [f"{name}: {error}" for name, error in routed.errors.items()]:
        kind = type(min(routed.errors.values(), key=lambda error: error.exit_code))
        raise kind("\n".join(errors))
    return pd.DataFrame(routed.columns, rows.index)


def _loaded(study: StudyOrPath) -> Study:
    if isinstance(study, Study):
        return study
    if not isinstance(study, str | os.PathLike):
        raise InputError(
            f"expected a study or its path, and found a {type_name(study)}. "
            "To compare formulas on a DataFrame, use compare(frame, formulas)."
        )
    return load(study)


def _with_rows(study: StudyOrPath, data: Data | None) -> tuple[Study, Table | None]:
    study = _loaded(study)
    if isinstance(data, str | os.PathLike):
        return with_data(study, Path(data)), None
    if data is not None:
        return study, table_of(in_memory(data), study.spec.columns, study.spec.data.missing)
    if study.spec.data.path == _FRAME:
        raise InputError("data: this study names no file. Give its rows, as in run(study, frame).")
    return study, None


def _path(data: object) -> str:
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"data: a document takes a file's path; found a {type_name(data)}.")
    return str(os.fspath(data))
