"""A formula's structure, from which both its drawing and Word's equation are made."""

from dataclasses import dataclass
from typing import TypeAlias

from regpipe.report.render.mathematics.layout import Kind


@dataclass(frozen=True, slots=True)
class Sign:
    """A letter, a digit or a symbol. `font` is a value of `symbols.FONTS`."""

    text: str
    kind: Kind = "ordinary"
    font: str = ""

    @property
    def is_bold(self) -> bool:
        return self.font.startswith("bold")

    @property
    def is_italic(self) -> bool:
        """TeX slants Latin letters and small Greek ones."""
        slants = self.text.isalpha() and (self.text.isascii() or self.text.islower())
        return slants and self.font in ("", "italic", "bold-italic")


@dataclass(frozen=True, slots=True)
class Words:
    text: str
    font: str = "upright"


@dataclass(frozen=True, slots=True)
class Group:
    items: tuple["Node", ...] = ()


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    arguments: tuple["Node", ...] = ()


@dataclass(frozen=True, slots=True)
class Scripts:
    base: "Node"
    below: "Node | None"
    above: "Node | None"
    primes: str
    limits: bool | None  # As \limits or \nolimits says.


@dataclass(frozen=True, slots=True)
class Fenced:
    left: str  # Empty for no bracket.
    body: Group
    right: str


@dataclass(frozen=True, slots=True)
class Grid:
    rows: tuple[tuple[Group, ...], ...]
    aligns: str = "rl"  # Of l, c and r, repeated over the columns.
    environment: str = "aligned"


Node: TypeAlias = Sign | Words | Group | Command | Scripts | Fenced | Grid
