"""A formula's tree as laid-out atoms."""

from dataclasses import replace

from regpipe.report.render.mathematics import layout, symbols
from regpipe.report.render.mathematics.boxes import Box, letters, outline, overlay, row, stroke
from regpipe.report.render.mathematics.layout import DISPLAY, SCRIPT, TEXT, Atom, Style
from regpipe.report.render.mathematics.tree import (
    Command,
    Fenced,
    Grid,
    Group,
    Node,
    Scripts,
    Sign,
    Words,
)

_LEVELS = {"displaystyle": DISPLAY, "textstyle": TEXT, "dfrac": DISPLAY, "tfrac": TEXT}


def atoms(group: Group, style: Style) -> list[Atom]:
    made = []
    for node in group.items:
        if isinstance(node, Command) and node.name in ("displaystyle", "textstyle"):
            style = Style(_LEVELS[node.name])
        else:
            made.append(replace(_atom(node, style), tight=style.level >= SCRIPT))
    return made


def _box(node: Node, style: Style) -> Box:
    return _atom(node, style).box


def _atom(node: Node, style: Style) -> Atom:
    match node:
        case Sign():
            return Atom(_sign(node, style.size), node.kind)
        case Words(text, font):
            return Atom(letters(text, style.size, bold=font == "bold", italic=font == "italic"))
        case Group():
            return Atom(layout.joined(atoms(node, style)))
        case Scripts():
            return _scripts(node, style)
        case Fenced(left, body, right):
            return Atom(layout.fenced(left, _box(body, style), right, style.size))
        case Grid():
            return Atom(_grid(node, style))
    return _command(node, style) if node.arguments else _bare_command(node.name, style)


def _sign(sign: Sign, size: float) -> Box:
    box = letters(sign.text, size, bold=sign.is_bold, italic=sign.is_italic)
    if not sign.is_italic:
        return box
    # Times's f would otherwise run into its neighbours.
    lead = 0.14 * size if sign.text in "fj" else 0.04 * size if sign.text in "py" else 0
    return replace(overlay([(box, lead, 0)], lead + box.width + box.slant), slant=box.slant)


def _scripts(node: Scripts, style: Style) -> Atom:
    base = _atom(node.base, style)
    if node.limits is not None:
        base = replace(base, limits=node.limits)
    small = style.smaller(SCRIPT)
    below, above = (_box(part, small) if part else None for part in (node.below, node.above))
    if node.primes:
        raised = overlay([(letters(node.primes, style.size), 0, -0.36 * style.size)])
        above = row([raised, above or Box()])
    return Atom(layout.scripts(base, below, above, style), base.kind)


def _bare_command(name: str, style: Style) -> Atom:
    size, display = style.size, style.level == DISPLAY
    if name in symbols.SPACES:
        return Atom(Box(symbols.SPACES[name] * size), "space")
    if name in symbols.FUNCTIONS:
        return Atom(letters(name, size), "operator", display and name in symbols.WITH_LIMITS)
    tall = (2 if name == "int" else 1.4) if display else size
    box = layout.on_axis(outline(symbols.LARGE_OPERATORS[name], size, tall), size)
    return Atom(box, "operator", display and name != "int")


def _command(node: Command, style: Style) -> Atom:
    name, first, last, size = node.name, node.arguments[0], node.arguments[-1], style.size
    if name in symbols.FRACTIONS:
        style = Style(_LEVELS.get(name, style.level))
        top, bottom = _box(first, style.smaller()), _box(last, style.smaller())
        box = layout.fraction(top, bottom, style, bar=name != "binom")
        return Atom(layout.fenced("(", box, ")", size) if name == "binom" else box)
    if name in symbols.BIG and isinstance(last, Sign):
        return Atom(layout.delimiter(last.text, symbols.BIG[name] * size, size), last.kind)
    atom = _atom(last, style)
    if name in symbols.ACCENTS:
        return Atom(layout.accent(atom.box, *symbols.ACCENTS[name], size))
    if shape := symbols.UNDERLINES.get(name):
        return Atom(layout.underlined(atom.box, shape, size), limits=name == "underbrace")
    match name:
        case "sqrt":
            return Atom(layout.root(atom.box, _box(first, Style(layout.SMALLEST)), size))
        case "overset" | "stackrel" | "underset":
            note, base = _box(first, style.smaller(SCRIPT)), Atom(atom.box, limits=True)
            if name == "underset":
                return Atom(layout.scripts(base, note, None, style), "operator")
            return Atom(layout.scripts(base, None, note, style), "relation")
        case "boxed":
            return Atom(layout.framed(atom.box, size))
        case "not":
            ends = [(0.25 * atom.box.width, -0.1 * size), (0.75 * atom.box.width, 0.6 * size)]
            slash = stroke(ends, layout.RULE * size)
            return replace(atom, box=overlay([(atom.box, 0, 0), (slash, 0, 0)]))
        case "tag":
            return Atom(row([Box(2), atom.box]), "space")
    return Atom(atom.box, "operator", name == "operatorname*" and style.level == DISPLAY)


def _grid(node: Grid, style: Style) -> Box:
    left, right, usual = symbols.ENVIRONMENTS[node.environment]
    if usual == "rl":  # In equations, a sign that follows & is spaced as if nothing were cut.
        cells = [
            [layout.joined([Atom(Box())][:j] + atoms(cell, style)) for j, cell in enumerate(line)]
            for line in node.rows
        ]
        return layout.grid(
            cells, "rl" if max(map(len, cells)) > 1 else "c", [0, 2], 0.45, style.size
        )
    inner = Style(max(style.level, SCRIPT if node.environment == "smallmatrix" else TEXT))
    cells = [[_box(cell, inner) for cell in line] for line in node.rows]
    body, margin = layout.grid(cells, node.aligns, [0.9], 0.3, inner.size), Box(0.1)
    return layout.fenced(left, row([margin, body, margin]), right, style.size)
