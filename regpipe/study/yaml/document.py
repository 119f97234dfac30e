"""YAML as text, lists and mappings, with the line of every entry.

No value is converted here: `null` is our commonest model name, and `no` may be a level.
"""

import unicodedata
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from regpipe.encoding import best_decoding
from regpipe.errors import InputError
from regpipe.frozen import frozen
from regpipe.study.yaml.syntax_errors import MAX_DEPTH, MAX_ENTRIES, TOO_LARGE, compose

MAX_BYTES = 1_000_000

Place: TypeAlias = tuple[str | int, ...]


@frozen
class Document:
    """Settings as written, and where."""

    label: str  # How messages name the file.
    content: Mapping[str, Any]
    text: str = ""
    places: Mapping[Place, str] = field(default_factory=dict)  # To "file:line".
    faults: tuple[str, ...] = ()  # Found while reading; reported with the schema's.

    def where(self, *place: str | int) -> str:
        """Return `file:line` for an entry, or for the nearest one that holds it."""
        while place and place not in self.places:
            place = place[:-1]
        return self.places.get(place, self.label)


def read_text(path: Path, most: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(most + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    if len(raw) > most:
        raise InputError(f"{path}: is larger than the limit of {most:,} bytes.")
    if (decoded := best_decoding(raw)) is None:
        raise InputError(f"{path}: is not text. Save it as UTF-8.")
    return unicodedata.normalize("NFC", str(decoded)).replace("\r\n", "\n").replace("\r", "\n")


def read_document(path: Path) -> Document:
    return parse_document(read_text(path), path, "`data:` and `models:`")


def parse_document(text: str, path: Path, usual_keys: str) -> Document:
    root, faults = compose(text, str(path))
    if not isinstance(root, yaml.MappingNode):
        raise InputError(
            f"{path}:1: expected keys such as {usual_keys}, one to a line, each with a "
            "space after its colon. To start a study from a data file, use `regpipe init`."
        )
    reader = _Reader(str(path))
    content = reader.convert(root, (), root)
    return Document(str(path), content, text, reader.places, (*faults, *reader.faults))


class _Reader:
    def __init__(self, label: str) -> None:
        self.label = label
        self.places: dict[Place, str] = {}
        self.faults: list[str] = []
        self.entries = 0
        self.characters = 0

    def line(self, node: yaml.Node) -> str:
        return f"{self.label}:{node.start_mark.line + 1}"

    def count(self, node: yaml.Node, depth: int) -> None:
        """Count what a node holds each time that it is met, because aliases can explode."""
        if isinstance(node, yaml.ScalarNode):
            self.characters += len(node.value)
        else:
            self.entries += len(node.value)
        if self.entries > MAX_ENTRIES or depth > MAX_DEPTH:
            raise InputError(f"{self.line(node)}: {TOO_LARGE}")
        if self.characters > MAX_BYTES:
            raise InputError(
                f"{self.line(node)}: the file expands to more than {MAX_BYTES:,} characters."
            )

    def convert(self, node: yaml.Node, place: Place, start: yaml.Node) -> Any:
        self.places[place] = self.line(start)
        self.count(node, len(place))
        if isinstance(node, yaml.ScalarNode):
            return node.value.strip() or node.value.strip("\n")  # A separator may be a tab.
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*place, i), item) for i, item in enumerate(node.value)]
        content: dict[str, Any] = {}
        shared = [value for key, value in node.value if key.value == "<<"]
        for key, value in node.value:
            self.count(key, len(place))
            if not isinstance(key, yaml.ScalarNode):
                self.faults.append(f"{self.line(key)}: a key must be a plain name.")
            elif (name := key.value.strip()) == "<<":
                continue
            elif name in content:
                first = self.places[*place, name].rpartition(":")[2]
                self.faults.append(
                    f"{self.line(key)}: '{name}' is already given on line {first}. "
                    "Rename or remove one of them."
                )
            else:
                content[name] = self.convert(value, (*place, name), key)
        for value in shared:  # YAML's merge key. A mapping's own entries come first.
            merged = self.convert(value, (*place, "<<"), value)
            for part in merged if isinstance(merged, list) else [merged]:
                if isinstance(part, dict):
                    content |= {name: part[name] for name in part if name not in content}
                else:
                    self.faults.append(f"{self.line(value)}: `<<` needs a mapping, as in *name.")
        return content
