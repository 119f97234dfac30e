"""What it takes to repeat the run. It names no folder, no user and no credential."""

import re
from collections.abc import Iterator, Mapping

from regpipe.report.content import Data
from regpipe.result import StudyResult
from regpipe.study.yaml.document import Document
from regpipe.text import abridged
from regpipe.versions import versions

MOST_CHARACTERS = 20_000

_FOLDERS = r"""(?<![^\s"'{\[,=])(?:~?/|[A-Za-z]:[\\/]|\\\\)(?:[^\s"',{}]+[\\/])+"""
_ADDRESS = re.compile(r"(\w+://)(?:[^/\s]*@)?([^?#\s\"']*)(?:\?[^\s\"'}]*)?")
_ABSOLUTE = re.compile(r"(?:~?/|[A-Za-z]:[\\/]|\\\\).*[\\/]|/")


def section(result: StudyResult) -> Data:
    table, document = result.dataset.table, result.study.document
    own = {
        place[0]
        for place, line in document.places.items()
        if place and line.startswith(document.label)
    }
    added = [
        f"{k}: {_flow(value)}" for k, value in document.content.items() if own and k not in own
    ]
    return {
        "source": table.name,
        "sha256": table.sha256,
        "versions": versions(),
        "study": abridged(shareable(document.text.strip(), document), MOST_CHARACTERS),
        "added": shareable("\n".join(added), document),
    }


def shareable(text: str, document: Document) -> str:
    """Cut the folders from absolute paths, and the user, password and query from addresses."""
    for value in sorted(_values(document.content), key=len, reverse=True):
        if (folders := _ABSOLUTE.match(value)) and len(folders[0]) > 1:  # These may hold spaces.
            for written in (folders[0], folders[0].replace("\\", "\\\\")):
                text = text.replace(written, "…/")
    return re.sub(_FOLDERS, "…/", _ADDRESS.sub(r"\1\2", text))


def _values(content: object) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, Mapping | list):
        for item in content.values() if isinstance(content, Mapping) else content:
            yield from _values(item)


def _flow(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_flow, value))}]" if isinstance(value, list) else str(value)
