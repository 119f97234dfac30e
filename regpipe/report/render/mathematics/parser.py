"""Read TeX's mathematics into a tree. What it does not know is a fault, never dropped."""

import re
import unicodedata

from regpipe.errors import InputError, require_known, suggestion
from regpipe.report.render.mathematics import symbols
from regpipe.report.render.mathematics.layout import Kind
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

MOST_CHARACTERS = 5_000
_TOKEN = re.compile(r"\s*(\\[a-zA-Z]+|\\.|.|$)", re.DOTALL)
_ENDS = ("", "}", "&", "\\\\", "\\end", "\\right")
_DEEPEST = 40
_ARGUMENTS = (  # How many each command takes.
    dict.fromkeys([*symbols.SPACES, *symbols.FUNCTIONS, *symbols.LARGE_OPERATORS], 0)
    | dict.fromkeys([*symbols.ACCENTS, *symbols.UNDERLINES, "boxed", "not"], 1)
    | dict.fromkeys([*symbols.FRACTIONS, "overset", "underset", "stackrel"], 2)
)
_STRUCTURES = (
    "sqrt", "left", "right", "begin", "end", "operatorname", "tag", "displaystyle", "textstyle",
    "limits",
)  # fmt: skip
_TEXT_ESCAPES = {"textbackslash": "\\", "textasciitilde": "~", "textasciicircum": "^", ",": " "}


def parse(tex: str) -> Group:
    """Return a formula's tree, or raise an `InputError` that says why it cannot be read."""
    if len(tex) > MOST_CHARACTERS:
        raise InputError(f"it has over {MOST_CHARACTERS:,} characters. Split it up.")
    return _Parser(tex).formula()


class _Parser:
    def __init__(self, tex: str) -> None:
        self.tex, self.at, self.depth = tex, 0, 0

    def formula(self) -> Group:
        rows = self._rows("")
        self._expect("")
        return rows[0][0] if len(rows) == len(rows[0]) == 1 else Group((Grid(rows),))

    def _peek(self) -> str:
        found = _TOKEN.match(self.tex, self.at)
        return found[1] if found else ""

    def _take(self) -> str:
        token = self._peek()
        self.at = self.tex.index(token, self.at) + len(token)
        return token

    def _accept(self, token: str) -> bool:
        return self._peek() == token and self._take() == token

    def _expect(self, token: str) -> None:
        if (found := self._take()) != token:
            raise InputError(f"a {token} is missing." if token else f"the {found} closes nothing.")

    def _rows(self, font: str) -> tuple[tuple[Group, ...], ...]:
        rows = [[self._list(font)]]
        while (token := self._peek()) in ("&", "\\\\"):
            self._take()
            if token == "\\\\":
                rows.append([])
                if spacing := re.match(r"\[[\d.]+[a-z]{2}\]", self.tex[self.at :]):
                    self.at += spacing.end()
            rows[-1].append(self._list(font))
        return tuple(map(tuple, rows[:-1] if rows[1:] and rows[-1] == [Group()] else rows))

    def _list(self, font: str, ends: tuple[str, ...] = _ENDS) -> Group:
        items = list[Node]()
        while (token := self._peek()) not in ends:
            is_style = token in ("\\displaystyle", "\\textstyle")
            items.append(Command(self._take()[1:]) if is_style else self._scripted(font))
        return Group(tuple(items))

    def _scripted(self, font: str) -> Node:
        base, limits = Group() if self._peek() in ("^", "_") else self._atom(font), None
        if self._peek() in ("\\limits", "\\nolimits"):
            limits = self._take() == "\\limits"
        found, primes = dict[str, Node](), ""
        while (token := self._peek()) in ("^", "_", "'", "’"):
            self._take()
            if token in found:
                raise InputError(f"there are two {token} on one symbol. Add braces.")
            if token in "^_":
                found[token] = self._atom(font)
            else:
                primes += "′"
        if not (found or primes):
            return base
        return Scripts(base, found.get("_"), found.get("^"), primes, limits)

    def _atom(self, font: str) -> Node:
        if (token := self._take()) in (*_ENDS, "^", "_"):
            raise InputError(f"something is missing before {token or 'its end'}.")
        self.depth += 1
        if self.depth > _DEEPEST:
            raise InputError("it is nested too deeply.")
        node: Node
        if token == "{":
            node = self._list(font)
            self._expect("}")
        elif token == "~":
            node = Command(" ")
        elif token[0] == "\\":
            node = self._command(token[1:], font)
        else:
            node = _sign({"-": "−", "*": "∗"}.get(token, token), font)
        self.depth -= 1
        return node

    def _command(self, name: str, font: str) -> Node:
        if name in symbols.SYMBOLS:
            return _sign(symbols.SYMBOLS[name], font, symbols.COMMAND_KINDS[name])
        if name in _ARGUMENTS:
            return Command(name, tuple(self._atom(font) for _ in range(_ARGUMENTS[name])))
        if name in symbols.FONTS:
            return self._atom(symbols.FONTS[name])
        if name in symbols.TEXTS:
            return Words(self._text(), symbols.TEXTS[name])
        if (size := re.sub("[lr]$", "", name)) in symbols.BIG:
            return Command(size, (_sign(self._delimiter(), ""),))
        return self._structure(name, font)

    def _structure(self, name: str, font: str) -> Node:
        match name:
            case "sqrt":
                index = Group()
                if self._accept("["):
                    index = self._list("", (*_ENDS, "]"))
                    self._expect("]")
                return Command(name, (index, self._atom(font)))
            case "left":
                left, body = self._delimiter(), self._list(font)
                self._expect("\\right")
                return Fenced(left, body, self._delimiter())
            case "begin":
                return self._environment(font)
            case "operatorname":
                starred = "operatorname*" if self._accept("*") else name
                return Command(starred, (self._atom("upright"),))
            case "tag":
                return Command(name, (Words(f"({self._text()})"),))
        tables = (_STRUCTURES, symbols.FONTS, symbols.TEXTS, symbols.SYMBOLS, _ARGUMENTS)
        known = [n for table in tables for n in table]
        advice = suggestion(f"\\{name}", (f"\\{n}" for n in reversed(known)))
        if not advice.startswith("Did"):
            advice = f"For a word, write \\text{{{name}}} or \\operatorname{{{name}}}."
        raise InputError(f"\\{name} is not a command that can be set here. {advice}")

    def _environment(self, font: str) -> Grid:
        name = self._text()
        require_known(name.rstrip("*"), symbols.ENVIRONMENTS, "environment")
        aligns = symbols.ENVIRONMENTS[name.rstrip("*")][2]
        if name == "array" and not re.fullmatch("[lcr]+", aligns := self._text().replace(" ", "")):
            raise InputError("the columns of an array can only be l, c and r.")
        rows = self._rows(font)
        if not (self._accept("\\end") and self._text() == name):
            raise InputError(f"\\end{{{name}}} is missing.")
        return Grid(rows, aligns, name.rstrip("*"))

    def _delimiter(self) -> str:
        token = self._take()
        sign = symbols.SYMBOLS.get(token[1:], token) if token.startswith("\\") else token
        if sign != "." and (len(sign) != 1 or sign not in symbols.DELIMITERS):
            raise InputError(f"expected a bracket, and found {token or 'nothing'}.")
        return sign.strip(".")

    def _text(self) -> str:
        """Read words between braces, with their spaces."""
        self._expect("{")
        words, depth = "", 1
        for found in re.finditer(r"\\([a-zA-Z]+) ?|\\(.)|.", self.tex[self.at :], re.DOTALL):
            depth += {"{": 1, "}": -1}.get(found[0], 0)
            if not depth:
                self.at += found.end()
                return re.sub(r"\s+", " ", words)
            if (found[1] and found[1] not in _TEXT_ESCAPES) or found[0] == "$":
                raise InputError(f"{found[0].strip()} cannot stand in text. Put it after the }}.")
            escaped = found[1] or found[2]
            plain = {"{": "", "}": "", "~": " "}.get(found[0], found[0])
            words += _TEXT_ESCAPES.get(escaped, escaped) if escaped else plain
        raise InputError("a } is missing.")


def _sign(text: str, font: str, kind: Kind | None = None) -> Sign:
    if font in ("double-struck", "script"):
        text = _in_alphabet(text, font)
    return Sign(text, kind or symbols.SIGN_KINDS.get(text, "ordinary"), font)


def _in_alphabet(sign: str, alphabet: str) -> str:
    """Return the double-struck or script form of a letter, if Unicode has one."""
    name = unicodedata.name(sign, "").replace("LATIN ", "").replace("LETTER ", "")
    for prefix in ("MATHEMATICAL ", ""):
        try:
            return unicodedata.lookup(f"{prefix}{alphabet.upper()} {name}")
        except KeyError:
            continue
    return sign
