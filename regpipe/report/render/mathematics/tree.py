"""A formula's structure, from which both its drawing and Word's equation are made."""

from typing import TypeAlias

from regpipe.frozen import frozen
from regpipe.report.render.mathematics.layout import Kind


@frozen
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


@frozen
class Words:
    text: str
    font: str = "upright"


@frozen
class Group:
    items: tuple["Node", ...] = ()


@frozen
class Command:
    name: str
    arguments: tuple["Node", ...] = ()


@frozen
class Scripts:
    base: "Node"
    below: "Node | None"
    above: "Node | None"
    primes: str
    limits: bool | None  # As \limits or \nolimits says.


@frozen
class Fenced:
    left: str  # Empty for no bracket.
    body: Group
    right: str


@frozen
class Grid:
    rows: tuple[tuple[Group, ...], ...]
    aligns: str = "rl"  # Of l, c and r, repeated over the columns.
    environment: str = "aligned"


Node: TypeAlias = Sign | Words | Group | Command | Scripts | Fenced | Grid
