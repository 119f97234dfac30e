"""Where the parts of a formula go: a simple form of TeX's rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

from regpipe.frozen import frozen
from regpipe.report.render.mathematics.boxes import (
    Box,
    letters,
    outline,
    overlay,
    row,
    stack,
    stroke,
)

DISPLAY, TEXT, SCRIPT, SMALLEST = range(4)
AXIS = 0.25  # The height of a minus sign, and of a fraction's bar.
RULE = 0.05
_UNBROKEN = {"relation": 5, "binary": 10}  # Ems, before a line may break after such a sign.

Kind: TypeAlias = Literal[
    "ordinary", "operator", "binary", "relation", "open", "close", "punctuation", "space"
]


@frozen
class Style:
    level: int

    @property
    def size(self) -> float:
        return (1, 1, 0.72, 0.56)[self.level]

    def smaller(self, at_least: int = TEXT) -> "Style":
        return replace(self, level=min(max(self.level + 1, at_least), SMALLEST))


@frozen
class Atom:
    box: Box
    kind: Kind = "ordinary"
    limits: bool = False  # Whether its scripts go above and below it.
    tight: bool = False  # In a script, signs get no space around them.


def joined(atoms: Sequence[Atom]) -> Box:
    return row(pieces(atoms))


def pieces(atoms: Sequence[Atom]) -> list[Box]:
    """Space the atoms, and return them as boxes between which a line may break."""
    done, current = list[Box](), list[Box]()
    before: Kind | None = None
    for atom in atoms:
        kind = atom.kind
        if kind == "binary" and before not in ("ordinary", "close"):  # The sign of a number.
            kind = "ordinary"
        if kind != "space":
            if before and (gap := _gap(before, kind, atom.tight)):
                current.append(Box(gap))
                if sum(box.width for box in current) > _UNBROKEN.get(before, float("inf")):
                    done.append(row(current))
                    current = []
            before = kind
        current.append(atom.box)
    return [*done, row(current)]


def _gap(left: Kind, right: Kind, tight: bool) -> float:
    if left == "open" or right in ("close", "punctuation") or left == right == "relation":
        return 0
    if not tight and "relation" in (left, right):
        return 0.28
    if not tight and "binary" in (left, right):
        return 0.22
    if left == "punctuation":
        return 0 if tight else 0.17
    return 0.15 if right == "operator" or (left == "operator" and right != "open") else 0


def scripts(base: Atom, below: Box | None, above: Box | None, style: Style) -> Box:
    box, size = base.box, style.size
    if base.limits:
        placed = [(box, 0.0)]
        if above:
            placed.append((above, box.height + 0.12 * size + above.depth))
        if below:
            placed.append((below, -box.depth - 0.12 * size - below.height))
        return stack(placed)
    up = max(0.4 * size, box.height - 0.35 * size, above.depth + 0.1 * size if above else 0)
    down = max(0.17 * size, box.depth - 0.1 * size, below.height - 0.37 * size if below else 0)
    if above and below:
        down = max(down, below.height + above.depth - up + 0.14 * size)
    parts = [(box, 0.0, 0.0)]
    if above:
        parts.append((above, box.width + 0.03 * size, up))
    if below:
        parts.append((below, box.width - box.slant, -down))
    return row([overlay(parts), Box(0.04 * size)])


def fraction(top: Box, bottom: Box, style: Style, *, bar: bool = True) -> Box:
    size, roomy = style.size, style.level == DISPLAY
    gap, axis = (0.16 if roomy else 0.1) * size, AXIS * size
    up = max((0.68 if roomy else 0.42) * size, axis + gap + top.depth)
    down = max((0.68 if roomy else 0.35) * size, bottom.height + gap - axis)
    width = max(top.width, bottom.width) + 0.1 * size
    line = stroke([(0, 0), (width, 0)], RULE * size) if bar else Box()
    margin = Box(0.1 * size)
    return row([margin, stack([(top, up), (line, axis), (bottom, -down)]), margin])


def root(body: Box, index: Box, size: float) -> Box:
    top, bottom = max(body.height, 0.55 * size) + 0.16 * size, -max(body.depth, 0) - 0.05 * size
    hook = bottom + min(0.45 * (top - bottom), 0.7 * size)
    xs = [x * size for x in (0.05, 0.17, 0.37, 0.66)]
    points = [*zip(xs, (hook - 0.07 * size, hook, bottom, top), strict=True)]
    sign = stroke([*points, (0.8 * size + body.width, top)], RULE * size)
    left = max(index.width - 0.38 * size, 0)
    return overlay([(index, 0, hook + 0.12 * size), (sign, left, 0), (body, left + 0.72 * size, 0)])


def accent(body: Box, shape: Sequence[tuple[float, float]] | str, wide: bool, size: float) -> Box:
    """Put a sign over a box. A `shape` of points has x from 0 to 1 and y in ems."""
    width = max(body.width - 0.06 * size, 0.3 * size) if wide else 0.3 * size
    if isinstance(shape, str):
        sign = letters(shape, size)
    else:
        sign = stroke([(x * width, y * size) for x, y in shape], 0.045 * size)
    lean = 0.04 * size if wide else 0.02 * size + 0.12 * body.height
    x, y = (body.width - sign.width) / 2 + lean, body.height + 0.07 * size + sign.depth
    return replace(overlay([(body, 0, 0), (sign, x, y)], body.width), slant=body.slant)


def underlined(body: Box, shape: Sequence[tuple[float, float]], size: float) -> Box:
    sign = stroke([(x * body.width, y * size) for x, y in shape], 0.045 * size)
    return stack([(body, 0), (sign, -max(body.depth, 0) - 0.1 * size - sign.height)])


def framed(body: Box, size: float) -> Box:
    pad = 0.25 * size
    right, top, bottom = body.width + 2 * pad, body.height + pad, -body.depth - pad
    corners = [(0, top), (right, top), (right, bottom), (0, bottom)]
    return overlay([(stroke([*corners, *corners[:2]], 0.04), 0, 0), (body, pad, 0)])


def on_axis(box: Box, size: float) -> Box:
    return overlay([(box, 0, AXIS * size - (box.height - box.depth) / 2)])


def delimiter(sign: str, tall: float, size: float) -> Box:
    """Draw a bracket of at least the usual height. An empty `sign` is TeX's `\\left.`."""
    if not sign or tall <= size:
        return letters(sign, size)
    return on_axis(outline(sign, size, tall), size)


def fenced(left: str, body: Box, right: str, size: float) -> Box:
    tall = 1.9 * max(body.height - AXIS * size, body.depth + AXIS * size)
    return row([delimiter(left, tall, size), body, delimiter(right, tall, size)])


def grid(
    rows: Sequence[Sequence[Box]], aligns: str, gaps: Sequence[float], leading: float, size: float
) -> Box:
    """Set rows of cells. `aligns` (of l, c and r) and the `gaps` after columns both repeat."""
    count = max(map(len, rows))
    widths = [max(cells[j].width for cells in rows if j < len(cells)) for j in range(count)]
    lefts = [0.0]
    for j, width in enumerate(widths[:-1]):
        lefts.append(lefts[-1] + width + gaps[j % len(gaps)] * size)
    placed, y = [], 0.0
    for cells in rows:
        y -= max(0.7 * size, *(cell.height for cell in cells))
        for j, cell in enumerate(cells):
            share = "lcr".index(aligns[j % len(aligns)]) / 2
            placed.append((cell, lefts[j] + share * (widths[j] - cell.width), y))
        y -= max(0.22 * size, *(cell.depth for cell in cells)) + leading * size
    return on_axis(overlay(placed, lefts[-1] + widths[-1]), size)
