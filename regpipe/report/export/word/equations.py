"""Formulas as Word's own equations (OMML): from TeX by way of MathML, or from styled text."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from regpipe.report.export.word.markup import Xml, characters, element

LONGEST_LINE = 68  # Letters of a fitted equation. LibreOffice never breaks an equation itself.
_LARGE_OPERATORS = set("∑∏∐∫∬∭∮⋃⋂⋁⋀")
_ENDS_OPERAND = set("=≠<>≤≥≈∼∝+−±,;")
_BRACKETS = {"(": ")", "[": "]", "{": "}", "|": "|", "‖": "‖", "⟨": "⟩"}
# LibreOffice takes these for its own commands, and so too an operator that lacks an operand.
_MISREAD = set("()[]⟨⟩|‖*&#^_")
_BARS = set("¯―‾_")
_ACCENTS = {
    "^": "\u0302", "ˆ": "\u0302", "~": "\u0303", "˜": "\u0303", "˙": "\u0307", "¨": "\u0308",
    "→": "\u20d7", "ˇ": "\u030c", "˘": "\u0306", "´": "\u0301", "`": "\u0300",
}  # fmt: skip
_SCRIPTS = {
    "msub": ["sub"], "msup": ["sup"], "msubsup": ["sub", "sup"],
    "munder": ["sub"], "mover": ["sup"], "munderover": ["sub", "sup"],
}  # fmt: skip


def from_tex(tex: str) -> Xml:
    """Return an m:oMath. TeX that cannot be read is shown as it was typed."""
    from latex2mathml.converter import convert_to_element

    try:  # The converter would make a tilde of \sim.
        mathml = convert_to_element(re.sub(r"\\sim(?![a-zA-Z])", "∼", tex))
        return element("m:oMath", *_lines([*mathml]))
    except Exception:  # The converter's errors have no common base, and include IndexError.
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


def _symbol(text: str, upright: bool = False) -> Xml:
    plain = element("m:rPr", element("m:sty", val="p")) if upright else None
    font = element("w:rFonts", ascii="Cambria Math", hAnsi="Cambria Math")
    return element("m:r", plain, element("w:rPr", font), characters("m:t", text))


def _words(text: str, italic: bool = False) -> Xml:
    """Make a run that Word neither spaces as mathematics nor reads for marks of alignment."""
    literal = element("m:rPr", element("m:lit"), element("m:nor"))
    slant = element("w:rPr", element("w:i")) if italic else None
    return element("m:r", literal, slant, characters("m:t", text))


def _stacked(lines: Sequence[list[Xml]]) -> list[Xml]:
    if len(lines) == 1:
        return lines[0]
    return [element("m:eqArr", *(element("m:e", *line) for line in lines))]


def _scripted(base: list[Xml], scripts: dict[str, list[Xml]]) -> Xml:
    parts = (element(f"m:{name}", *content) for name, content in scripts.items())
    return element("m:s" + "".join(map(str.title, scripts)), element("m:e", *base), *parts)


def _text(node: Element) -> str:
    """Return a token's text, in which the converter leaves its characters as references."""
    return re.sub(r"&#x([0-9A-Fa-f]+);", lambda found: chr(int(found[1], 16)), node.text or "")


def _lines(nodes: Sequence[Element]) -> list[Xml]:
    lines: list[list[Element]] = [[]]
    for node in nodes:
        if node.get("linebreak") == "newline":
            lines.append([])
        elif (node.tag, node.text) != ("mi", "&"):  # A mark of alignment.
            lines[-1].append(node)
    return _stacked([_row(line) for line in lines])


def _row(nodes: list[Element]) -> list[Xml]:
    made: list[Xml] = []
    while nodes:
        first, *nodes = nodes
        if _text(first[0] if first.tag in _SCRIPTS else first) in _LARGE_OPERATORS:
            end = _operand_length(nodes)
            made.append(_large_operator(first, _row(nodes[:end])))
            nodes = nodes[end:]
        elif (closed := _closing_place(first, nodes)) is not None:
            last = nodes[closed]
            group = _bracketed(_text(first), _row(nodes[:closed]), _BRACKETS[_text(first)])
            scripts = dict(zip(_SCRIPTS.get(last.tag, []), map(_node, last[1:]), strict=True))
            made.append(_scripted([group], scripts) if scripts else group)
            nodes = nodes[closed + 1 :]
        elif first.tag == "mo" and made and nodes and _is_infix(_text(first)):
            made.append(_symbol(_text(first)))
        else:
            made += _node(first)
    return made


def _is_infix(text: str) -> bool:
    return len(text) == 1 and text not in _MISREAD


def _closing_place(opening: Element, nodes: Sequence[Element]) -> int | None:
    """Return the place of the bracket that closes `opening`. It may carry the pair's scripts."""
    closing, depth = _BRACKETS.get(_text(opening)) if opening.tag == "mo" else None, 0
    for place, node in enumerate(nodes if closing else ()):
        text = _text(node[0] if node.tag in _SCRIPTS else node)
        if text == closing and not depth:
            return place
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if depth < 0:
            break
    return None


def _operand_length(nodes: Sequence[Element]) -> int:
    """Count the nodes that a sum applies to: up to a sign or relation outside any brackets."""
    depth = 0
    for place, node in enumerate(nodes):
        text = _text(node[0] if node.tag in _SCRIPTS else node)
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if depth < 0 or (place and not depth and text in _ENDS_OPERAND):
            return place
    return len(nodes)


def _large_operator(node: Element, operand: list[Xml]) -> Xml:
    names = _SCRIPTS.get(node.tag, [])
    limits = dict(zip(names, map(_node, node[1:]), strict=True))
    hidden = (element(f"m:{name}Hide", val=1) for name in ("sub", "sup") if name not in limits)
    sign = element("m:chr", val=_text(node[0] if names else node))
    parts = (element(f"m:{name}", *limits.get(name, [])) for name in ("sub", "sup"))
    return element("m:nary", element("m:naryPr", sign, *hidden), *parts, element("m:e", *operand))


def _bracketed(opening: str, content: list[Xml], closing: str) -> Xml:
    ends = element("m:dPr", element("m:begChr", val=opening), element("m:endChr", val=closing))
    return element("m:d", ends, element("m:e", *content))


def _marked(base: list[Xml], mark: Element, above: bool) -> Xml:
    """Put an accent, a bar or a limit above or below."""
    text, inner = _text(mark), element("m:e", *base)
    if text == "⏟":
        return element("m:groupChr", element("m:groupChrPr", element("m:chr", val=text)), inner)
    if text in _BARS:
        side = element("m:barPr", element("m:pos", val="top" if above else "bot"))
        return element("m:bar", side, inner)
    if above and text in _ACCENTS:
        return element("m:acc", element("m:accPr", element("m:chr", val=_ACCENTS[text])), inner)
    return element("m:limUpp" if above else "m:limLow", inner, element("m:lim", *_node(mark)))


def _node(node: Element) -> list[Xml]:
    text = _text(node)
    match node.tag, [*node]:
        case "mtext", _:
            return [_words(re.sub(r"\\([_$%&#{}])", r"\1", text))]
        case "mi" | "mo", _ if len(text) > 1 and text.isalpha():  # A name such as log.
            return [_words(f"{text}\N{THIN SPACE}")]
        case "mi" | "mo", [] if text in ("{", "}"):
            return [_symbol(text)]
        case "mi" | "mo", [] if node.tag == "mo" or text in _MISREAD:
            return [_words(text)] if text else []
        case "mi" | "mn", []:
            return [_symbol(text, node.get("mathvariant") == "normal")] if text else []
        case "mspace", _:
            width = node.get("width", "")
            wide = re.match(r"[1-9]", width)
            return [] if "negative" in width else [_words("\u2003" if wide else "\u2009")]
        case "msub" | "msup" | "msubsup", [base, *scripts]:
            named = dict(zip(_SCRIPTS[node.tag], map(_node, scripts), strict=True))
            return [_scripted(_node(base) or [_words("\N{ZERO WIDTH SPACE}")], named)]
        case "munder" | "mover" | "munderover", [base, *marks]:
            made = _node(base)
            for name, mark in zip(_SCRIPTS[node.tag], marks, strict=True):
                made = [_marked(made, mark, above=name == "sup")]
            return made
        case "mfrac", [above, below]:
            bar = element("m:type", val="noBar" if node.get("linethickness") == "0" else "bar")
            parts = element("m:num", *_node(above)), element("m:den", *_node(below))
            return [element("m:f", element("m:fPr", bar), *parts)]
        case "mroot", [base, degree]:
            return [
                element("m:rad", element("m:deg", *_node(degree)), element("m:e", *_node(base)))
            ]
        case "msqrt", children:
            square = element("m:radPr", element("m:degHide", val=1))
            return [element("m:rad", square, element("m:deg"), element("m:e", *_lines(children)))]
        case "mtable", rows:
            width_ = max(map(len, rows))
            cells = [[*map(_node, row), *[[]] * (width_ - len(row))] for row in rows]
            lines = ([element("m:e", *(c or [_words(" ")])) for c in row] for row in cells)
            return [element("m:m", *(element("m:mr", *line) for line in lines))]
        case "mphantom", _:
            return []
        case _, [first, *rest] if first.get("form") == "prefix" and first.get("fence"):
            closing = _text(rest.pop()) if rest and rest[-1].get("form") == "postfix" else ""
            return [_bracketed(_text(first), _lines(rest), closing)]
    return _lines([*node])
