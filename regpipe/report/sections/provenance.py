"""What it takes to repeat the run. It names no folder, no user and no credential."""

import re
from collections.abc import Iterator, Mapping

from regpipe.report.content import Block, Facts, Paragraph, Preformatted, Section
from regpipe.result import StudyResult
from regpipe.study.yaml.document import Document
from regpipe.text import abridged, code
from regpipe.versions import versions

MOST_CHARACTERS = 20_000

_FOLDERS = r"""(?<![^\s"'{\[,=])(?:~?/|[A-Za-z]:[\\/]|\\\\)(?:[^\s"',{}]+[\\/])+"""
_ADDRESS = re.compile(r"(\w+://)(?:[^/\s]*@)?([^?#\s\"']*)(?:\?[^\s\"'}]*)?")
_ABSOLUTE = re.compile(r"(?:~?/|[A-Za-z]:[\\/]|\\\\).*[\\/]|/")


def section(result: StudyResult) -> Section:
    table, document = result.dataset.table, result.study.document
    software = ", ".join(f"{name} {version}" for name, version in versions().items())
    blocks: list[Block] = [
        Facts(
            [("Data", code(table.name)), ("SHA-256", code(table.sha256)), ("Software", software)]
        ),
        Preformatted(abridged(shareable(document.text.strip(), document), MOST_CHARACTERS)),
    ]
    own = {
        place[0]
        for place, line in document.places.items()
        if place and line.startswith(document.label)
    }
    if shared := [
        f"{key}: {_flow(value)}"
        for key, value in document.content.items()
        if own and key not in own
    ]:
        blocks += [
            Paragraph("The pipeline added:", "small"),
            Preformatted(shareable("\n".join(shared), document)),
        ]
    return Section("provenance", "Provenance", blocks, appendix=True)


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
