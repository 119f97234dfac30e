"""Text, names and trees as R code. Whatever a user wrote stays a string or a name."""

import re
from collections.abc import Collection, Iterable

from regpipe.formula import CONSTANTS, ONE, Expression, Read, value_of
from regpipe.formula.calculus import name_of
from regpipe.formula.syntax import Call, Literal, Name, Node

_SYNTACTIC = re.compile(r"[A-Za-z][A-Za-z0-9._]*")
_RESERVED = {
    "if", "else", "repeat", "while", "function", "for", "in", "next", "break", "TRUE", "FALSE",
    "NULL", "Inf", "NaN", "NA", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_",
}  # fmt: skip
_SKIP_GAPS = {
    "mean", "weighted.mean", "median", "sd", "var", "mad", "IQR", "min", "max", "range", "sum",
    "quantile",
}  # fmt: skip


def string(text: str, mark: str = '"') -> str:
    def escaped(character: str) -> str:
        if character in (mark, "\\"):
            return "\\" + character
        if character.isprintable():
            return character
        # Bytes, since R allows no \u between backticks. Its strings cannot hold a NUL.
        return "".join(f"\\x{byte or 0x1A:02x}" for byte in character.encode(errors="replace"))

    return mark + "".join(map(escaped, text)) + mark


def name(text: str) -> str:
    return text if _SYNTACTIC.fullmatch(text) and text not in _RESERVED else string(text, "`")


def number(value: float) -> str:
    return repr(float(value)).removesuffix(".0").replace("inf", "Inf").replace("nan", "NA")


def vector(items: Iterable[str]) -> str:
    return f"c({', '.join(items)})"


def code(node: Node, columns: Collection[str], skip_gaps: bool = False) -> str:
    """Write a tree. With `skip_gaps`, mean() and its kin are told to ignore gaps, as ours do."""
    tail = ""
    while isinstance(node, Call) and node.function in ("+", "-") and len(node.arguments) == 2:
        tail = f" {node.function} {code(node.arguments[1], columns, skip_gaps)}{tail}"
        node = node.arguments[0]  # A long sum leans left, so it is unrolled in a loop.
    if isinstance(node, Name):
        is_constant = node.name in CONSTANTS and node.name not in columns
        return (node.name if is_constant else name(node.name)) + tail
    if isinstance(node, Literal):
        return (string(node.value) if isinstance(node.value, str) else number(node.value)) + tail
    parts = [code(part, columns, skip_gaps) for part in node.arguments]
    return _call(node, parts, skip_gaps) + tail


def _call(node: Call, parts: list[str], skip_gaps: bool) -> str:
    if node.function == "(":
        return f"({parts[0]})"
    if not node.is_named:
        joint = node.function if node.function in ("^", ":") else f" {node.function} "
        return node.function + parts[0] if len(parts) == 1 else joint.join(parts)
    arguments = []
    for key, part in zip(node.keywords or [None] * len(parts), parts, strict=True):
        if not (skip_gaps and key == "na.rm"):
            option = part if key == "x" else {"T": "TRUE", "F": "FALSE"}.get(part, part)
            arguments.append(f"{name(key)} = {option}" if key else part)
    if skip_gaps and node.function in _SKIP_GAPS:
        arguments.append("na.rm = TRUE")
    return f"{node.package}{node.function}({', '.join(arguments)})"


def as_tree(expression: Expression) -> Node | None:
    """Turn arithmetic on the file's columns back into a tree. Gives None for anything else."""
    if isinstance(expression.operation, Read):
        return Name(expression.operation.name)
    if expression.is_constant:
        value = value_of(expression)
        literal = Literal(float(value.values[0]))
        if value.levels or len(value.values) > 1:
            return None
        return Call("(", (literal,)) if value.values[0] < 0 else literal
    function, arguments = name_of(expression), expression.arguments
    if function == "*" and ONE in arguments:
        return as_tree(arguments[arguments[0] == ONE])
    parts = tuple(filter(None, map(as_tree, arguments)))
    if function is None or len(parts) < len(arguments):
        return None
    call = Call(function, parts)
    return call if call.is_named else Call("(", (call,))
