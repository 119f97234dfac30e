"""Formulas as Word's own equations (OMML): from TeX, or from styled text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from xml.etree.ElementTree import Element

from regpipe.errors import InputError
from regpipe.report.export.word.markup import Xml, characters, element
from regpipe.report.render.mathematics import symbols
from regpipe.report.render.mathematics.parser import parse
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

LONGEST_LINE = 68  # Letters of a fitted equation. LibreOffice never breaks an equation itself.
_ENDS_OPERAND = set("=≠<>≤≥≈∼∝+−±,;")
_BRACKETS = {"(": ")", "[": "]", "{": "}", "|": "|", "‖": "‖", "⟨": "⟩"}
_NESTING = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_ACCENTS = {"hat": "\u0302", "tilde": "\u0303", "dot": "\u0307", "ddot": "\u0308", "vec": "\u20d7"}
_SIDES = {"l": "left", "c": "center", "r": "right"}
_STRUCK = "\N{COMBINING LONG SOLIDUS OVERLAY}"
_NOTHING = "\N{ZERO WIDTH SPACE}"  # Word draws an empty part as a dotted box.


def from_tex(tex: str) -> Xml:
    """Return an m:oMath. TeX that cannot be read, from a template, is shown as it was typed."""
    try:
        return element("m:oMath", *_node(parse(tex)))
    except InputError:
        return element("m:oMath", _words(tex))


def from_styled(node: Element) -> Xml:
    """Return an m:oMath for HTML with em, sub and sup. A line may break before any span."""
    lines, letters = [list(_styled_text(node.text, False))], len(node.text or "")
    for child in node:
        length = len("".join(child.itertext()) + (child.tail or ""))
        if child.tag == "span" and letters + length > LONGEST_LINE:
            lines.append([])
            letters = 0
        letters += length
        _add_styled(lines[-1], child, False)
    return element("m:oMath", *_stacked(lines))


def _add_styled(line: list[Xml], node: Element, italic: bool) -> None:
    if node.tag in ("sub", "sup") and line:
        line.append(_scripted([line.pop()], {node.tag: [_words("".join(node.itertext()))]}))
    else:
        inner = italic or node.tag == "em"
        line += _styled_text(node.text, inner)
        for child in node:
            _add_styled(line, child, inner)
    line += _styled_text(node.tail, italic)


def _styled_text(text: str | None, italic: bool) -> Iterator[Xml]:
    text = re.sub(r"\s+", " ", text or "")
    for place, piece in enumerate([text] if italic else re.split(r" ?([=+−×]) ", text)):
        if piece.strip():
            yield _symbol(piece) if place % 2 else _words(piece, italic)


def _symbol(text: str, style: str = "") -> Xml:
    """Make a run of mathematics. A `style` is p (plain), b or bi."""
    stated = element("m:rPr", element("m:sty", val=style)) if style else None
    font = element("w:rFonts", ascii="Cambria Math", hAnsi="Cambria Math")
    return element("m:r", stated, element("w:rPr", font), characters("m:t", text))


def _words(text: str, italic: bool = False, bold: bool = False) -> Xml:
    """Make a run that Word neither spaces as mathematics nor reads for marks of alignment."""
    literal = element("m:rPr", element("m:lit"), element("m:nor"))
    looks = [element(tag) for tag, wanted in (("w:b", bold), ("w:i", italic)) if wanted]
    return element(
        "m:r", literal, element("w:rPr", *looks) if looks else None, characters("m:t", text)
    )


def _stacked(lines: Sequence[list[Xml]]) -> list[Xml]:
    if len(lines) == 1:
        return lines[0]
    return [element("m:eqArr", *(element("m:e", *line) for line in lines))]


def _scripted(base: list[Xml], scripts: dict[str, list[Xml]]) -> Xml:
    parts = (element(f"m:{name}", *content) for name, content in scripts.items())
    return element("m:s" + "".join(map(str.title, scripts)), element("m:e", *base), *parts)


def _node(node: Node) -> list[Xml]:
    match node:
        case Sign():
            return [_sign(node)]
        case Words(text, font):
            return [_words(text or _NOTHING, font == "italic", font == "bold")]
        case Group(items):
            return _row(_joined(items)) or [_words(_NOTHING)]
        case Scripts():
            return _with_scripts(_node(node.base), node)
        case Fenced(left, body, right):
            return [_bracketed(left, _node(body), right)]
        case Grid():
            return [_grid(node)]
    return _command(node) if node.arguments else _bare_command(node.name)


def _sign(sign: Sign) -> Xml:
    if sign.is_bold and sign.text.isalnum():
        return _symbol(sign.text, "bi" if sign.is_italic else "b")
    # LibreOffice takes brackets, and an operator that lacks an operand, for its own commands.
    is_plain = sign.is_italic or re.fullmatch(r"[\d.]+|[{}]", sign.text)
    return _symbol(sign.text) if is_plain else _words(sign.text)


def _text(node: Node) -> str:
    """Return the sign that a node is, apart from its scripts, or else nothing."""
    match node.base if isinstance(node, Scripts) else node:
        case Sign(text):
            return text
        case Command(name, [Sign(text)]) if name in symbols.BIG:
            return text
        case Command(name):
            return symbols.LARGE_OPERATORS.get(name, "")
    return ""


def _joined(nodes: Sequence[Node]) -> list[Node]:
    """Make one sign of a number's digits or of an upright word's letters, to keep them close."""

    def run(node: Node) -> tuple[str, bool] | None:
        if isinstance(node, Sign) and not node.is_italic and re.fullmatch(r"[\w.]", node.text):
            return node.font, node.text.isalpha()
        return None

    made: list[Node] = []
    for key, group in groupby(nodes, run):
        same = list(group)
        made += [Sign("".join(map(_text, same)), font=key[0])] if key else same
    return made


def _row(nodes: Sequence[Node]) -> list[Xml]:
    made: list[Xml] = []
    while nodes:
        first, nodes = nodes[0], nodes[1:]
        if _text(first) in symbols.LARGE_OPERATORS.values():
            end = _operand_length(nodes)
            made.append(_large_operator(first, _node(Group(tuple(nodes[:end])))))
            nodes = nodes[end:]
        elif (closed := _closing_place(first, nodes)) is not None:
            last, inner = nodes[closed], _node(Group(tuple(nodes[:closed])))
            group = [_bracketed(_text(first), inner, _text(last))]
            made += _with_scripts(group, last) if isinstance(last, Scripts) else group
            nodes = nodes[closed + 1 :]
        elif made and nodes and isinstance(first, Sign) and first.kind in ("binary", "relation"):
            made.append(_symbol(first.text))
        else:
            made += _node(first)
    return made


def _closing_place(opening: Node, nodes: Sequence[Node]) -> int | None:
    """Return the place of the bracket that closes `opening`. It may carry the pair's scripts."""
    closing, depth = None if isinstance(opening, Scripts) else _BRACKETS.get(_text(opening)), 0
    for place, node in enumerate(nodes if closing else ()):
        if _text(node) == closing and not depth:
            return place
        if (depth := depth + _NESTING.get(_text(node), 0)) < 0:
            break
    return None


def _operand_length(nodes: Sequence[Node]) -> int:
    """Count the nodes that a sum applies to: up to a sign or relation outside any brackets."""
    depth = 0
    for place, node in enumerate(nodes):
        depth += _NESTING.get(_text(node), 0)
        if depth < 0 or (place and not depth and _text(node) in _ENDS_OPERAND):
            return place
    return len(nodes)


def _scripts(node: Node) -> dict[str, list[Xml]]:
    if not isinstance(node, Scripts):
        return {}
    primes = [_words(node.primes)] if node.primes else []
    below, above = (_node(part) if part else [] for part in (node.below, node.above))
    return {name: part for name, part in (("sub", below), ("sup", primes + above)) if part}


def _with_scripts(base: list[Xml], node: Scripts) -> list[Xml]:
    stacking = (*symbols.WITH_LIMITS, "operatorname*", "underbrace")
    usual = isinstance(node.base, Command) and node.base.name in stacking
    if not (usual if node.limits is None else node.limits):
        return [_scripted(base, _scripts(node))]
    for name, part in _scripts(node).items():
        base = [_limit(base, part, above=name == "sup")]
    return base


def _limit(base: list[Xml], note: list[Xml], above: bool) -> Xml:
    return element(
        "m:limUpp" if above else "m:limLow", element("m:e", *base), element("m:lim", *note)
    )


def _large_operator(node: Node, operand: list[Xml]) -> Xml:
    limits = _scripts(node)
    hidden = (element(f"m:{name}Hide", val=1) for name in ("sub", "sup") if name not in limits)
    sign = element("m:chr", val=_text(node))
    parts = (element(f"m:{name}", *limits.get(name, [])) for name in ("sub", "sup"))
    return element("m:nary", element("m:naryPr", sign, *hidden), *parts, element("m:e", *operand))


def _bracketed(opening: str, content: list[Xml], closing: str) -> Xml:
    ends = element("m:dPr", element("m:begChr", val=opening), element("m:endChr", val=closing))
    return element("m:d", ends, element("m:e", *content))


def _grid(node: Grid) -> Xml:
    left, right, usual = symbols.ENVIRONMENTS[node.environment]
    width = max(map(len, node.rows))
    aligns = "c" if usual == "rl" and width == 1 else node.aligns
    sides = (element("m:mcJc", val=_SIDES[aligns[j % len(aligns)]]) for j in range(width))
    columns = (element("m:mc", element("m:mcPr", element("m:count", val=1), s)) for s in sides)
    # In equations, a sign that follows & is spaced as if nothing were cut.
    lead = (Words(_NOTHING),) if usual == "rl" else ()
    lines = []
    for first, *others in node.rows:
        cells = [first, *(Group(lead + cell.items) for cell in others)]
        cells += [Group()] * (width - len(cells))
        lines.append(element("m:mr", *(element("m:e", *_node(cell)) for cell in cells)))
    matrix = element("m:m", element("m:mPr", element("m:mcs", *columns)), *lines)
    return _bracketed(left, [matrix], right) if left else matrix


def _bare_command(name: str) -> list[Xml]:
    if name in symbols.FUNCTIONS:
        return [_words(f"{name}\N{THIN SPACE}")]
    if sign := symbols.LARGE_OPERATORS.get(name):
        return [_words(sign)]
    ems = symbols.SPACES.get(name, 0)
    return [_words("\N{EM SPACE}" * int(ems) or "\N{THIN SPACE}")] if ems > 0 else []


def _command(node: Command) -> list[Xml]:
    name, first, last = node.name, node.arguments[0], node.arguments[-1]
    if name == "not" and isinstance(last, Sign):
        return _node(replace(last, text=unicodedata.normalize("NFC", last.text + _STRUCK)))
    body = _node(last)
    if name in symbols.FRACTIONS:
        bar = element("m:fPr", element("m:type", val="noBar" if name == "binom" else "bar"))
        fraction = element("m:f", bar, element("m:num", *_node(first)), element("m:den", *body))
        return [_bracketed("(", [fraction], ")") if name == "binom" else fraction]
    if accent := _ACCENTS.get(name.removeprefix("wide")):
        return [_marked("acc", element("m:chr", val=accent), body)]
    match name:
        case "bar" | "overline" | "underline":
            side = "bot" if name == "underline" else "top"
            return [_marked("bar", element("m:pos", val=side), body)]
        case "underbrace":
            return [_marked("groupChr", element("m:chr", val="⏟"), body)]
        case "sqrt" if first == Group():
            square = element("m:radPr", element("m:degHide", val=1))
            return [element("m:rad", square, element("m:deg"), element("m:e", *body))]
        case "sqrt":
            return [element("m:rad", element("m:deg", *_node(first)), element("m:e", *body))]
        case "overset" | "stackrel" | "underset":
            return [_limit(body, _node(first), above=name != "underset")]
        case "boxed":
            return [element("m:borderBox", element("m:e", *body))]
        case "not":
            return [_words("/"), *body]
        case "tag":
            return [*_bare_command("qquad"), *body]
        case "operatorname" | "operatorname*":
            return [*body, *_bare_command(",")]
    return body


def _marked(tag: str, setting: Xml, body: list[Xml]) -> Xml:
    return element(f"m:{tag}", element(f"m:{tag}Pr", setting), element("m:e", *body))
