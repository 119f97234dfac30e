"""Hashing what a run depends on: by content, never by modification time."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from regpipe.data.hashing import digest, files, hash_bytes, hash_file
from regpipe.errors import InputError
from regpipe.runs.store.record import Inputs
from regpipe.shipped import shipped
from regpipe.study.author_files import named_files, template_file
from regpipe.study.data_keys import DataSource
from regpipe.study.project import Project
from regpipe.study.study import Study
from regpipe.versions import versions

if TYPE_CHECKING:
    from regpipe.result import StudyResult

_CODE = (".py", ".j2", ".css", ".js", ".R")
_NOT_CODE = ("__pycache__", "studies", "templates")


def inputs_now(study: Study, data: str | None = None) -> Inputs:
    """Return the hashes of the study's files now. A remote or unreadable source has None.

    `data` is the hash of rows that are already read.
    """
    wanted = study.spec.predict
    predict = _if_readable(digest, wanted, study.folder) if isinstance(wanted, DataSource) else ""
    return _inputs(study, data or _if_readable(digest, study.spec.data, study.folder), predict)


def inputs_of(result: "StudyResult") -> Inputs:
    """Return the hashes of what a run read. The files may have changed since."""
    study, new = result.study, result.new_rows
    predict = new.sha256 if new and isinstance(study.spec.predict, DataSource) else ""
    return _inputs(study, result.dataset.table.sha256, predict)


def sources(study: Study) -> list[Path]:
    """List the local files of data, of test rows and of rows to predict."""
    return [path for source in study.spec.sources for path in files(source, study.folder)]


def wording_files(study: Study) -> list[Path]:
    """List the study's text files, images and templates."""
    main, project = template_file(study), study.project
    found = [*named_files(study).values(), *(_templates(main, project) if main else ())]
    return [file for file in dict.fromkeys(found) if project.holds(file) and file.is_file()]


def _if_readable(hasher: Callable[..., str | None], *arguments: object) -> str | None:
    try:
        return hasher(*arguments)
    except InputError:
        return None  # The run reports it, with its line and the study's other faults.


def _inputs(study: Study, data: str | None, predict: str | None) -> Inputs:
    # Where the data is may be an absolute path or a secret. Only its content matters.
    settings = study.spec.model_dump(exclude_defaults=True, exclude={"data": {"path"}})
    if study.spec.test and study.spec.test.file:
        settings["test"]["file"]["path"] = _if_readable(digest, study.spec.test.file, study.folder)
    wording = [
        study.name,
        study.document.text,
        study.document.content,  # With the pipeline's defaults.
        # A group's rows are the same rows, whichever files they come in.
        [path.name for path in sources(study)] if study.part is None else [],
        [_if_readable(hash_file, path) for path in wording_files(study)],
    ]
    return Inputs(
        data=data,
        predict=predict,
        settings={key: _hash(value) for key, value in settings.items()},
        wording=_hash(wording),
        versions=versions(),
        program=program(),
    )


def _hash(value: object) -> str:
    return hash_bytes(json.dumps(value).encode())[:32]


def _templates(main: Path, project: Project) -> list[Path]:
    """List the .j2 files beside the main template, and every file that one of them names."""
    folder = main.parent
    found = list(dict.fromkeys([main, *sorted(folder.glob("*.j2"))]))
    for template in (file for file in found if project.holds(file) and file.is_file()):
        with suppress(OSError):
            text = template.read_text("utf-8", "replace")
            names = re.findall(r"""["']([^"'\n\0]{1,200})(?=["'])""", text)
            paths = (folder / name.lstrip("/") for name in names if ".." not in name)
            found += [path for path in dict.fromkeys(paths) if path not in found and path.is_file()]
    return found


@cache
def program() -> str:
    """Return a hash of regpipe's own code and templates."""
    total = hashlib.sha256()
    for top in (Path(__file__).parents[2], shipped("templates")):
        for folder, inner, names in os.walk(top):  # Several times as fast as pathlib.
            inner[:] = sorted(name for name in inner if name not in _NOT_CODE)
            for name in sorted(name for name in names if name.endswith(_CODE)):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    total.update(file.read())
    return total.hexdigest()[:32]
