"""A document's file: the settings between its two opening lines of dashes, and its Markdown."""

import keyword
import re
from pathlib import Path

from pydantic import Field

from regpipe.errors import Faults, InputError
from regpipe.frozen import frozen
from regpipe.study.mapping import Section
from regpipe.study.project import Project
from regpipe.study.report_keys import Paper
from regpipe.study.yaml.document import Document, parse_document, read_text
from regpipe.study.yaml.validation import validate

_FRONT = re.compile(r"(\s*---[ \t]*\n(?:.*\n)*?)(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_TAKEN = ("ref", "label", "range", "dict", "namespace", "loop", "self", "true", "false", "none")


class FrontMatter(Section):
    title: str | None = None
    subtitle: str | None = None
    author: str | None = None
    course: str | None = None
    date: str | None = None
    paper: Paper | None = None
    logo: str | None = None
    contents: bool = False
    studies: dict[str, str] = Field(default_factory=dict)


@frozen
class DocumentFile:
    path: Path
    front: FrontMatter
    settings: Document  # The front matter as written, with its lines.
    body: str  # With blank lines for the front matter, so that lines keep their numbers.
    project: Project

    @property
    def studies(self) -> dict[str, Path]:
        return {name: self.path.parent / file for name, file in self.front.studies.items()}


def can_name_a_study(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name not in _TAKEN


def read_document_file(path: Path, project: Project) -> DocumentFile:
    """Read a document, and check that its studies are files inside `project`."""
    text, settings = read_text(path), Document(str(path), {})
    if front := _FRONT.match(text):
        if front[1].strip(" \t\n-"):
            settings = parse_document(front[1], path, "`title:` and `studies:`")
        text = "\n" * front[0].count("\n") + text[front.end() :]
    elif text.lstrip().startswith("---"):
        raise InputError(f"{path}:1: the settings at the top need a line of --- after them too.")
    if not isinstance(settings.content.get("studies") or {}, dict):
        raise InputError(
            f"{settings.where('studies')}: give each study a name for the text to use, as in "
            "`studies: {auto: auto.yaml}`."
        )
    document = DocumentFile(path, validate(FrontMatter, settings), settings, text, project)
    faults = Faults()
    for name, file in document.studies.items():
        with faults.at(settings.where("studies", name)):
            if not can_name_a_study(name):
                raise InputError(f"'{name}' cannot name a study. Use a plain word, such as cars.")
            if not project.confine(file).is_file():
                raise InputError(f"there is no study {file}. Its path starts from the document.")
    faults.raise_any()
    return document
