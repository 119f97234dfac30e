"""The tree of an R expression, and its text as R's `deparse` writes it."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from regpipe.formatting import number_text
from regpipe.frozen import frozen


@frozen(eq=False)
class Name:
    name: str


@frozen(eq=False)
class Literal:
    value: float | str


@frozen(eq=False)
class Call:
    """A function call. As in R, operators and parentheses are calls too."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[str | None, ...] = ()  # Empty for operators.
    package: str = ""  # As in splines::ns, which R keeps in coefficient names.
    doubled: bool = False  # Written ||, which matters only in a random term.

    @property
    def is_named(self) -> bool:
        return PLAIN_NAME.match(self.function) is not None


Node: TypeAlias = Name | Literal | Call

# To `re`, the vowel signs of Arabic, Hebrew, Indic scripts and Thai are not part of a word.
_SIGNS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u0900-\u0e4e"
PLAIN_NAME = re.compile(rf"(?:[^\W\d_]|\.(?!\d))[\w.{_SIGNS}]*")
_UNSPACED = {"^", ":", "/", "%%", "%/%"}


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def walk(node: Node) -> Iterator[tuple[Node, int]]:
    """Yield every node with its depth, from left to right. A sum of any length is safe."""
    pending = [(node, 1)]
    while pending:
        node, depth = pending.pop()
        yield node, depth
        if isinstance(node, Call):
            pending.extend((argument, depth + 1) for argument in reversed(node.arguments))


def names_in(node: Node) -> list[str]:
    return list(dict.fromkeys(part.name for part, _ in walk(node) if isinstance(part, Name)))


def quote(name: str) -> str:
    """Write a column's name as a formula must."""
    if PLAIN_NAME.fullmatch(name):
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def deparse(node: Node) -> str:
    if isinstance(node, Name):
        return quote(node.name)
    if isinstance(node, Literal):
        if isinstance(node.value, str):
            return '"' + node.value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        return number_text(node.value)
    parts = [deparse(argument) for argument in node.arguments]
    if node.function == "(":
        return f"({parts[0]})"
    if node.is_named:
        named = zip(node.keywords or [None] * len(parts), parts, strict=True)
        inside = ", ".join(f"{key} = {part}" if key else part for key, part in named)
        return f"{node.package}{node.function}({inside})"
    if len(parts) == 1:
        return node.function + parts[0]
    return (node.function if node.function in _UNSPACED else f" {node.function} ").join(parts)
