"""Read TeX's mathematics into laid-out atoms. What it does not know is a fault, never dropped."""

import re
import unicodedata
from dataclasses import replace

from regpipe.errors import InputError, require_known, suggestion
from regpipe.report.render.mathematics import layout, symbols
from regpipe.report.render.mathematics.boxes import Box, letters, outline, overlay, row, stroke
from regpipe.report.render.mathematics.layout import DISPLAY, SCRIPT, TEXT, Atom, Kind, Style

_TOKEN = re.compile(r"\s*(\\[a-zA-Z]+|\\.|.|$)", re.DOTALL)
_ENDS = ("", "}", "&", "\\\\", "\\end", "\\right")
_DEEPEST = 40
_STRUCTURES = (
    "frac", "dfrac", "tfrac", "binom", "sqrt", "left", "right", "begin", "end", "operatorname",
    "overset", "underset", "stackrel", "boxed", "not", "tag", "displaystyle", "textstyle", "limits",
)  # fmt: skip
_TEXT_ESCAPES = {"textbackslash": "\\", "textasciitilde": "~", "textasciicircum": "^", ",": " "}


class Parser:
    def __init__(self, tex: str) -> None:
        self.tex, self.at, self.depth = tex, 0, 0

    def formula(self, style: Style) -> list[Atom]:
        rows = self._rows(style, aligned=True)
        self._expect("")
        return rows[0][0] if len(rows) == len(rows[0]) == 1 else [Atom(_equations(rows, style))]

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

    def _rows(self, style: Style, aligned: bool) -> list[list[list[Atom]]]:
        rows = [[self._list(style)]]
        while (token := self._peek()) in ("&", "\\\\"):
            self._take()
            if token == "&":  # In equations, a sign that follows is spaced as if nothing were cut.
                rows[-1].append(([Atom(Box())] if aligned else []) + self._list(style))
                continue
            if spacing := re.match(r"\[[\d.]+[a-z]{2}\]", self.tex[self.at :]):
                self.at += spacing.end()
            rows.append([self._list(style)])
        return rows[:-1] if rows[1:] and rows[-1] == [[]] else rows

    def _list(self, style: Style, ends: tuple[str, ...] = _ENDS) -> list[Atom]:
        atoms = list[Atom]()
        while (token := self._peek()) not in ends:
            if token in ("\\displaystyle", "\\textstyle"):
                style = replace(style, level=DISPLAY if self._take()[1] == "d" else TEXT)
            else:
                atoms.append(replace(self._scripted(style), tight=style.level >= SCRIPT))
        return atoms

    def _scripted(self, style: Style) -> Atom:
        base = Atom(Box()) if self._peek() in ("^", "_") else self._atom(style)
        if self._peek() in ("\\limits", "\\nolimits"):
            base = replace(base, limits=self._take() == "\\limits")
        found, primes = dict[str, Box](), ""
        while (token := self._peek()) in ("^", "_", "'", "’"):
            self._take()
            if token in found:
                raise InputError(f"there are two {token} on one symbol. Add braces.")
            if token in "^_":
                found[token] = self._argument(style.smaller(SCRIPT))
            else:
                primes += "′"
        if primes:
            raised = overlay([(letters(primes, style.size), 0, -0.36 * style.size)])
            found["^"] = row([raised, found.get("^", Box())])
        if not found:
            return base
        return Atom(layout.scripts(base, found.get("_"), found.get("^"), style), base.kind)

    def _argument(self, style: Style) -> Box:
        return self._atom(style).box

    def _atom(self, style: Style) -> Atom:
        if (token := self._take()) in (*_ENDS, "^", "_"):
            raise InputError(f"something is missing before {token or 'its end'}.")
        self.depth += 1
        if self.depth > _DEEPEST:
            raise InputError("it is nested too deeply.")
        if token == "{":
            atom = Atom(layout.joined(self._list(style)))
            self._expect("}")
        elif token == "~":
            atom = self._command(" ", style)
        elif token[0] == "\\":
            atom = self._command(token[1:], style)
        else:
            atom = _symbol({"-": "−", "*": "∗"}.get(token, token), style)
        self.depth -= 1
        return atom

    def _command(self, name: str, style: Style) -> Atom:
        size, display = style.size, style.level == DISPLAY
        if name in symbols.SYMBOLS:
            return _symbol(symbols.SYMBOLS[name], style, symbols.COMMAND_KINDS[name])
        if name in symbols.SPACES:
            return Atom(Box(symbols.SPACES[name] * size), "space")
        if name in symbols.FUNCTIONS:
            return Atom(letters(name, size), "operator", display and name in symbols.WITH_LIMITS)
        if sign := symbols.LARGE_OPERATORS.get(name):
            tall = (2 if name == "int" else 1.4) if display else size
            box = layout.on_axis(outline(sign, size, tall), size)
            return Atom(box, "operator", display and name != "int")
        if name in symbols.FONTS:
            return self._atom(replace(style, font=symbols.FONTS[name]))
        if font := symbols.TEXTS.get(name):
            return Atom(letters(self._text(), size, bold=font == "bold", italic=font == "italic"))
        if name in symbols.ACCENTS:
            return Atom(layout.accent(self._argument(style), *symbols.ACCENTS[name], size))
        if shape := symbols.UNDERLINES.get(name):
            box = layout.underlined(self._argument(style), shape, size)
            return Atom(box, limits=name == "underbrace")
        if height := symbols.BIG.get(re.sub("[lr]$", "", name)):
            sign = self._delimiter()
            kind = symbols.SIGN_KINDS.get(sign, "ordinary")
            return Atom(layout.delimiter(sign, height * size, size), kind)
        return self._structure(name, style)

    def _structure(self, name: str, style: Style) -> Atom:
        size = style.size
        match name:
            case "frac" | "dfrac" | "tfrac" | "binom":
                level = {"dfrac": DISPLAY, "tfrac": TEXT}.get(name, style.level)
                style = replace(style, level=level)
                top, bottom = self._argument(style.smaller()), self._argument(style.smaller())
                box = layout.fraction(top, bottom, style, bar=name != "binom")
                return Atom(layout.fenced("(", box, ")", size) if name == "binom" else box)
            case "sqrt":
                index = Box()
                if self._accept("["):
                    index = layout.joined(self._list(Style(layout.SMALLEST), (*_ENDS, "]")))
                    self._expect("]")
                return Atom(layout.root(self._argument(style), index, size))
            case "left":
                left, body = self._delimiter(), layout.joined(self._list(style))
                self._expect("\\right")
                return Atom(layout.fenced(left, body, self._delimiter(), size))
            case "begin":
                return Atom(self._environment(style))
            case "operatorname":
                limits = self._accept("*") and style.level == DISPLAY
                return Atom(self._argument(replace(style, font="upright")), "operator", limits)
            case "overset" | "stackrel" | "underset":
                note = self._argument(style.smaller(SCRIPT))
                base = Atom(self._argument(style), limits=True)
                if name == "underset":
                    return Atom(layout.scripts(base, note, None, style), "operator")
                return Atom(layout.scripts(base, None, note, style), "relation")
            case "boxed":
                return Atom(layout.framed(self._argument(style), size))
            case "not":
                atom = self._atom(style)
                ends = [(0.25 * atom.box.width, -0.1 * size), (0.75 * atom.box.width, 0.6 * size)]
                slash = stroke(ends, layout.RULE * size)
                return replace(atom, box=overlay([(atom.box, 0, 0), (slash, 0, 0)]))
            case "tag":
                return Atom(row([Box(2), letters(f"({self._text()})", size)]), "space")
        tables = (symbols.SYMBOLS, symbols.FUNCTIONS, symbols.LARGE_OPERATORS, symbols.ACCENTS)
        known = [n for table in (_STRUCTURES, symbols.FONTS, symbols.TEXTS, *tables) for n in table]
        advice = suggestion(f"\\{name}", (f"\\{n}" for n in reversed(known)))
        if not advice.startswith("Did"):
            advice = f"For a word, write \\text{{{name}}} or \\operatorname{{{name}}}."
        raise InputError(f"\\{name} is not a command that can be set here. {advice}")

    def _environment(self, style: Style) -> Box:
        name = self._text()
        require_known(name.rstrip("*"), symbols.ENVIRONMENTS, "environment")
        left, right, aligns = symbols.ENVIRONMENTS[name.rstrip("*")]
        are_equations = aligns == "rl"
        if name == "array" and not re.fullmatch("[lcr]+", aligns := self._text().replace(" ", "")):
            raise InputError("the columns of an array can only be l, c and r.")
        least = DISPLAY if are_equations else SCRIPT if name == "smallmatrix" else TEXT
        inner = replace(style, level=max(style.level, least))
        rows = self._rows(inner, are_equations)
        if not (self._accept("\\end") and self._text() == name):
            raise InputError(f"\\end{{{name}}} is missing.")
        if are_equations:
            return _equations(rows, style)
        cells = [[*map(layout.joined, cells)] for cells in rows]
        body, margin = layout.grid(cells, aligns, [0.9], 0.3, inner.size), Box(0.1)
        return layout.fenced(left, row([margin, body, margin]), right, style.size)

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


def _equations(rows: list[list[list[Atom]]], style: Style) -> Box:
    cells = [[*map(layout.joined, cells)] for cells in rows]
    return layout.grid(cells, "rl" if max(map(len, rows)) > 1 else "c", [0, 2], 0.45, style.size)


def _symbol(sign: str, style: Style, kind: Kind | None = None) -> Atom:
    if style.font in ("double-struck", "script"):
        sign = _in_alphabet(sign, style.font)
    # TeX slants Latin letters and small Greek ones.
    slants = sign.isalpha() and (sign.isascii() or sign.islower())
    italic = slants and style.font in ("", "italic", "bold-italic")
    box = letters(sign, style.size, bold=style.font.startswith("bold"), italic=italic)
    if italic:  # Times's f would otherwise run into its neighbours.
        lead = 0.14 * style.size if sign in "fj" else 0.04 * style.size if sign in "py" else 0
        box = replace(overlay([(box, lead, 0)], lead + box.width + box.slant), slant=box.slant)
    return Atom(box, kind or symbols.SIGN_KINDS.get(sign, "ordinary"))


def _in_alphabet(sign: str, alphabet: str) -> str:
    """Return the double-struck or script form of a letter, if Unicode has one."""
    name = unicodedata.name(sign, "").replace("LATIN ", "").replace("LETTER ", "")
    for prefix in ("MATHEMATICAL ", ""):
        try:
            return unicodedata.lookup(f"{prefix}{alphabet.upper()} {name}")
        except KeyError:
            continue
    return sign
