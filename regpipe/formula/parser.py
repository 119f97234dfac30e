"""Text to tree, with R's operator precedence."""

import re
import unicodedata

from regpipe.errors import InputError
from regpipe.formula.syntax import PLAIN_NAME, Call, Literal, Name, Node
from regpipe.frozen import frozen

MAX_LENGTH = 100_000
MAX_DEPTH = 100

_TOKEN = re.compile(
    rf"""\s*(?:
    (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:(?:base|stats|splines)::)?{PLAIN_NAME.pattern})
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<operator>%in%|%/%|%%|\*\*|<=|>=|==|!=|&&|\|\||[-+*/^:~<>!&|(),=])
    |(?P<other>\S)
    )""",
    re.VERBOSE,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}
# Binding powers, from R's ?Syntax.
_INFIX = {
    "~": 1, "|": 2, "&": 3,
    "<": 5, ">": 5, "<=": 5, ">=": 5, "==": 5, "!=": 5,
    "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, "%%": 8, "%/%": 8, ":": 9, "^": 11,
}  # fmt: skip
_COMPARISON = _INFIX["<"]
_PREFIX = {"!": 4, "-": 10, "+": 10}
_HINTS = {
    "=": "Write == to compare, and ~ between the response and the predictors.",
    "~": "Write the response, one ~, then the terms.",
    ",": "Join terms with +, and write decimals with a point.",
    "%": "Write 5% as 0.05, and the remainder as %%.",
    "$": "Write the column's name alone, without the data frame's.",
    "[": "To keep some rows only, use the `filter` key.",
    "and": "Write & for 'and'.",
    "or": "Write | for 'or'.",
    "not": "Write ! for 'not'.",
    "in": "Write x %in% c(1, 2).",
    "−": "Write the minus sign as -.",
    "–": "Write the minus sign as -.",
    "×": "Write * for a product or an interaction.",
    **dict.fromkeys("“”‘’", "Use straight quotes."),
    **dict.fromkeys("\"'`", "This quote is never closed."),
}
_BACKTICKS = "Put an operator between terms, and backticks around an unusual name: `body mass`."


@frozen
class _Token:
    kind: str
    text: str
    start: int


def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    parser = _Parser(unicodedata.normalize("NFC", text))
    tree = parser.expression(0, 1)
    if parser.next.kind != "end":
        raise parser.unexpected()
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        found = [(m.lastgroup or "", m) for m in _TOKEN.finditer(text.rstrip())]
        self.tokens = [_Token(k, _SYNONYMS.get(m[k], m[k]), m.start(k)) for k, m in found]
        self.tokens += [_Token("end", "", len(text))] * 2
        self.position = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def take(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, operator: str) -> bool:
        found = self.next.text == operator
        self.position += found
        return found

    def close(self) -> None:
        if not self.accept(")"):
            raise self.unexpected()

    def expression(self, floor: int, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise InputError(f"the formula is nested more than {MAX_DEPTH} deep. Use `derive`.")
        left = self.operand(depth)
        while (power := _INFIX.get(self.next.text, 0)) > floor:
            doubled = self.text.startswith("||", self.next.start)
            operator = self.take().text
            right = self.expression(power - (operator == "^"), depth + 1)  # ^ groups rightwards.
            left = Call(operator, (left, right), doubled=doubled)
            if power == _COMPARISON == _INFIX.get(self.next.text):
                raise InputError("comparisons cannot be chained. Write 1 < x & x < 5.")
        return left

    def operand(self, depth: int) -> Node:
        token = self.next
        if token.kind in ("end", "other", "operator") and token.text not in (*_PREFIX, "("):
            raise self.unexpected()
        self.take()
        if token.kind == "number":
            return Literal(float(token.text.rstrip("L")))
        if token.kind in ("text", "quoted"):
            inside = re.sub(r"\\(.)", r"\1", token.text[1:-1])
            return Literal(inside) if token.kind == "text" else Name(inside)
        if token.kind == "name":
            return self.call(token.text, depth) if self.accept("(") else Name(token.text)
        if token.text == "(":
            inner = self.expression(0, depth + 1)
            self.close()
            return Call("(", (inner,))
        return Call(token.text, (self.expression(_PREFIX[token.text], depth + 1),))

    def call(self, function: str, depth: int) -> Call:
        arguments: list[Node] = []
        keywords: list[str | None] = []
        while self.next.text != ")" and (not arguments or self.accept(",")):
            named = self.next.kind == "name" and self.tokens[self.position + 1].text == "="
            keywords.append(self.next.text if named else None)
            self.position += 2 * named
            arguments.append(self.expression(0, depth + 1))
        self.close()
        package, colons, function = function.rpartition("::")
        return Call(function, tuple(arguments), tuple(keywords), package + colons)

    def unexpected(self) -> InputError:
        token = self.next
        before = self.text[max(0, token.start - 40) : token.start].strip()
        if token.kind == "end":
            lacking = "a closing )" if self.text.count("(") > self.text.count(")") else "a term"
            return InputError(f"'{before}' ends too soon: it lacks {lacking}.")
        place = f"after '{before}'" if before else "at the start"
        fallback = "Check the operators and brackets." if token.kind == "operator" else _BACKTICKS
        return InputError(f"unexpected '{token.text}' {place}. {_HINTS.get(token.text, fallback)}")
