"""Making, checking and running a study in Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from regpipe import runner
from regpipe.api import AnyPath, checking
from regpipe.api.predicting import checked_run
from regpipe.api.sources import Data, frame_of, paths, table_of
from regpipe.api.study_result import Result
from regpipe.errors import InputError
from regpipe.planning.faults import checked
from regpipe.study.author_files import logo_file, template_file, text_files
from regpipe.study.pipeline import Job
from regpipe.study.study import Study, study_of, with_data
from regpipe.table import Table

Models: TypeAlias = str | Sequence[str | Mapping[str, Any]] | Mapping[str, Any]
StudyOrPath: TypeAlias = Study | AnyPath

_FRAME = "(a data frame)"  # Stands for `data` in a study that is given its rows when it is run.


def compare(data: Data, models: Models, **keys: Any) -> Result:
    """Fit and rank `models` on a DataFrame or a data file.

    `models` is a list of R formulas, or a mapping as under a study file's `models`. `keys` are
    any other keys of a study file, such as `responses=["identity", "log"]`.
    """
    if isinstance(data, pd.DataFrame):
        return run(define(models, **keys), data)
    return run(define(models, data=_path(data), **keys))


def define(models: Models, *, name: str = "study", **keys: Any) -> Study:
    """Build a study from a study file's keys. `data` may be left for `run` to supply."""
    if isinstance(rows := keys.get("predict"), pd.DataFrame):
        records = rows.to_dict("records")
        keys["predict"] = [{k: "" if pd.isna(v) else v for k, v in row.items()} for row in records]
    if isinstance(keys.get("data"), pd.DataFrame):
        raise InputError("data: a study names a file. Give a DataFrame to run(study, frame).")
    for key, value in keys.items():
        if isinstance(value, pd.Series):
            raise InputError(f"{key}: found a Series. Add it to the data, and give its name.")
    study = study_of({"data": _FRAME, "models": models, **keys}, name, Path.cwd())
    # These paths are the programmer's own, so they need not lie in the project.
    template = template_file(study)
    others = (template and template.parent, logo_file(study))
    own = [*text_files(study).values(), *filter(None, others)]
    return replace(study, allowed=tuple(own))


def load(path: AnyPath, allow: Sequence[AnyPath] = ()) -> Study:
    """Read and validate a study file. Its texts and templates may also lie in `allow`."""
    return checked(Job(Path(path), allowed=paths(allow)))


def run(study: StudyOrPath, data: Data | None = None) -> Result:
    """Run a study on its own data, or on `data`. This writes nothing."""
    found = runner.run(*_with_rows(study, data))
    return Result(found, data.index if isinstance(data, pd.DataFrame) else None)


def check(study: StudyOrPath, data: Data | None = None) -> pd.DataFrame:
    """Check a study against its data, and list its candidates without fitting them.

    A document's studies are run, and the candidates are listed under each one's name.
    """
    if isinstance(study, str | os.PathLike) and (job := Job(Path(study))).is_document:
        plans = checking.examine_document(job if data is None else job.on(Path(_path(data))))
        rows = [{"study": n, **row} for n, p in plans.items() for row in checking.candidates(p)]
        return frame_of(rows, ["study", "name"])
    rows = checking.candidates(checking.examine(*_with_rows(study, data)))
    return pd.DataFrame(rows).set_index("name")


def predict(
    study: StudyOrPath, new: Data, model: str | None = None, average: bool = False
) -> pd.DataFrame:
    """Run only as much of a study as predicting needs, and its checks. See `Result.predict`."""
    return Result(checked_run(_loaded(study))).predict(new, model, average)


def _loaded(study: StudyOrPath) -> Study:
    if isinstance(study, Study):
        return study
    if not isinstance(study, str | os.PathLike):
        raise InputError(
            f"expected a study or its path, and found a {type(study).__name__}. "
            "To compare formulas on a DataFrame, use compare(frame, formulas)."
        )
    return load(study)


def _with_rows(study: StudyOrPath, data: Data | None) -> tuple[Study, Table | None]:
    study = _loaded(study)
    if isinstance(data, pd.DataFrame):
        return study, table_of(data, study.spec.columns, study.spec.data.missing)
    if data is not None:
        return with_data(study, Path(_path(data))), None
    if study.spec.data.path == _FRAME:
        raise InputError("data: this study names no file. Give its rows, as in run(study, frame).")
    return study, None


def _path(data: object) -> str:
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            f"data: expected a pandas DataFrame or a file's path; found a {type(data).__name__}."
        )
    return str(os.fspath(data))
