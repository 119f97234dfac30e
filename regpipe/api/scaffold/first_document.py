"""Writing a first document. Nothing that exists is ever overwritten."""

import json
import os
import re
from pathlib import Path

from regpipe.api import AnyPath
from regpipe.api.scaffold import first_study
from regpipe.api.scaffold.first_study import YAML
from regpipe.errors import InputError, located
from regpipe.planning.faults import checked
from regpipe.report.document.offers import Offers
from regpipe.runner import run
from regpipe.study.author_files import MARKDOWN
from regpipe.study.document_file import can_name_a_study
from regpipe.study.pipeline import Job
from regpipe.study.project import project_of
from regpipe.templating import text_file

DEFAULT_NAME = "document.md"


def init_document(
    source: AnyPath | None = None,
    out: AnyPath | None = None,
    *,
    response: str | None = None,
    example: str | None = None,
) -> Path:
    """Write a document that runs as it is, and return its path.

    `source` is a study, or a data file from which to write one. By default the document uses the
    studies in its folder or, if there are none, an example. `out` is the document or its folder.
    """
    if source and Path(source).suffix.lower() in MARKDOWN and out is None:
        source, out = None, source
    place = Path(out or ".")
    file = place if place.suffix.lower() in MARKDOWN else place / DEFAULT_NAME
    first_study.refuse_existing(file)
    studies: dict[str, object] = {}
    for study in _studies(source, file.parent, response, example):
        with located(str(file)):
            project_of(file.parent).confine(study)
        name = re.sub(r"\W", "_", study.stem)
        name = name if can_name_a_study(name) else f"study_{len(studies) + 1}"
        offers = Offers(run(checked(Job(study))))
        relative = Path(os.path.relpath(study, file.parent)).as_posix()
        studies[name] = {
            "file": json.dumps(relative, ensure_ascii=False),
            "has_model": offers.result.chosen is not None,
            **{kind: offers.names(kind) for kind in ("table", "figure", "section")},
        }
    first_study.create(file, text_file("first_document.md.j2", studies=studies).encode())
    return file


def _studies(
    source: AnyPath | None, folder: Path, response: str | None, example: str | None
) -> list[Path]:
    if source and example:
        raise InputError("give either a study or a data file, or an example, and not both.")
    if source and Path(source).suffix.lower() in YAML:
        return [Path(source)]
    if source:
        return [first_study.init(source, response, folder)]
    near = [] if example else sorted(p for p in folder.glob("*") if p.suffix.lower() in YAML)
    studies = [file for file in near if _is_study(file)]
    return studies or [first_study.example(example or "stopping", folder)]


def _is_study(file: Path) -> bool:
    try:
        return not file.name.startswith(".") and bool(Job(file).load())
    except InputError:
        return False
