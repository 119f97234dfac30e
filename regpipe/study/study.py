"""A study: its settings, and where they came from."""

import re
from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Any

from regpipe.errors import InputError
from regpipe.frozen import frozen
from regpipe.study.model_keys import KINDS, kind_of
from regpipe.study.project import Project, project_of
from regpipe.study.schema import StudySpec
from regpipe.study.yaml.document import Document, read_document
from regpipe.study.yaml.from_python import document_of
from regpipe.study.yaml.validation import SchemaError, validate


@frozen
class Study:
    name: str  # The name of its output folder.
    spec: StudySpec = field(repr=False)
    document: Document = field(repr=False)
    folder: Path  # Paths in the study are relative to this.
    allowed: tuple[Path, ...] = field(default=(), repr=False)  # As `--allow` gives them.
    part: str | None = None  # For one group of a study with `by`: its value.

    @property
    def project(self) -> Project:
        return project_of(self.folder, self.allowed)

    def where(self, *place: str | int) -> str:
        return self.document.where(*place)


class InvalidStudy(InputError):
    """Faults in a study's keys. `rest` is the study without them, which may have more."""

    def __init__(self, *faults: str, rest: Study | None = None) -> None:
        super().__init__(*faults)
        self.rest = rest


def load_study(path: str | Path, defaults: Document | None = None) -> Study:
    """Read and validate a study file. `defaults` fill the keys that it leaves out."""
    path = Path(path)
    document = read_document(path)
    if defaults is not None:
        document = _with_defaults(document, defaults)
    return study_from(document, path.stem, path.parent)


def study_of(content: Mapping[str, Any], name: str = "study", folder: Path = Path()) -> Study:
    """Validate a study built in code. Its faults are located by key, since it has no lines."""
    return study_from(document_of(content, name), name, folder)


def study_from(document: Document, name: str, folder: Path) -> Study:
    document = _with_named_models(document)
    try:
        return Study(name, validate(StudySpec, document), document, folder)
    except SchemaError as error:
        rest = error.rest
        partial = Study(name, rest, document, folder) if isinstance(rest, StudySpec) else None
        raise InvalidStudy(*error.faults, rest=partial) from None


def local(path: Path) -> Path:
    """Return `path`, or refuse it if it is a URL. The message omits it: it may hold a secret."""
    if re.match(r"[A-Za-z][\w+.-]+:/", path.as_posix()):  # A Path keeps one of the two slashes.
        raise InputError(
            "expected a file, and found a URL. Put it in a study as `data: URL` or, if it holds a "
            "secret, in an environment variable that the study names: `data: {url_env: NAME}`."
        )
    return path


def with_data(study: Study, path: Path) -> Study:
    """Return the study with another data file. Its reading options still apply."""
    given = study.spec.data.model_dump(exclude_unset=True, exclude={"query", "url_env"})
    source = type(study.spec.data).model_validate({**given, "path": str(local(path).absolute())})
    return replace(study, spec=study.spec.model_copy(update={"data": source}))


def _with_defaults(document: Document, defaults: Document) -> Document:
    content = {**defaults.content, **document.content}
    shared, own = defaults.content.get("report"), document.content.get("report")
    if isinstance(shared, Mapping) and isinstance(own, Mapping):
        content["report"] = {**shared, **own}
    return replace(document, content=content, places={**defaults.places, **document.places})


def _with_named_models(document: Document) -> Document:
    """Turn a list of models into a mapping. A bare formula is its own name."""
    listed = document.content.get("models")
    listed = [listed] if isinstance(listed, str) and "~" in listed else listed
    if not isinstance(listed, list):
        return document
    models, places, faults = dict[str, Any](), dict(document.places), list(document.faults)
    for position, item in enumerate(listed):
        where = document.where("models", position)
        if isinstance(item, Mapping) and len(item) == 1 and not item.keys() & KINDS:
            ((name, entry),) = item.items()
        elif isinstance(item, Mapping):
            entry = {key: value for key, value in item.items() if key != "name"}
            kind = kind_of(entry)
            name = str(item.get("name") or (entry.get(kind) if kind == "formula" else kind))
        else:
            name, entry = " ".join(str(item).split()), item
        if name in models:
            faults.append(f"{where}: the model '{name}' is listed twice. Rename or remove one.")
        models[name], places["models", name] = entry, where
    content = {**document.content, "models": models}
    return replace(document, content=content, places=places, faults=tuple(faults))
