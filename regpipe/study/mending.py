"""The places where YAML does not read a line as its author meant it, and the line that it would.

Formulas, R conditions and Windows paths are full of characters that mean something to YAML.
Each such line is corrected, so that the rest of the file can be checked in the same run.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import yaml

from regpipe.errors import InputError
from regpipe.study.spelling import quoted, spelt

MOST_ROUNDS = 30

_PATH_KEYS = {"data", "path", "predict", "template", "out", "study", "studies"}
_QUOTED = r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'"""
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
# One item between brackets or braces, as a person reads it: poly(x, 2), or additive [log].
_ITEM = re.compile(
    rf"(?![\s#])(?:{_QUOTED}|{_PARENTHESES}|(?<=[^\s,:]) \[\w+\]|(?! #)[^,\[\]{{}}])+"
)
_ENTRY = re.compile(rf"(\s*(?:- +)*)((?:{_QUOTED}|[^\s\[{{#][^:]*?) *:(?: +|$))?(.*?)\s*")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|(?!\s+#(?!\d)).)*")


@dataclass(frozen=True, slots=True)
class Mend:
    line: int  # From 0.
    text: str
    reason: str | None  # None where only one thing can be meant, so nobody need be told.


def compose(text: str, label: str) -> tuple[yaml.Node | None, list[str]]:
    """Parse YAML. Also return a fault, with the corrected line, for each line that needs one."""
    lines, reasons = [_ordinary_spaces(line) for line in text.split("\n")], dict[int, str]()

    def faults() -> list[str]:
        return [f"{label}:{n + 1}: {reasons[n]}:\n{lines[n]}" for n in sorted(reasons)]

    for _ in range(MOST_ROUNDS):
        text = "\n".join(lines)
        try:
            if not (mends := list(_misread(text, lines))):
                return yaml.compose(text, yaml.BaseLoader), faults()
        except yaml.MarkedYAMLError as error:
            if not (mends := _unreadable(error, lines)):
                raise InputError(*faults(), _explain(error, lines, label)) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            problem = f"there is a control character (code {error.character}). Delete it."
            raise InputError(*faults(), f"{label}:{line}: {problem}") from None
        except (ValueError, OverflowError):  # PyYAML passes any \U escape to chr().
            raise InputError(f"{label}: {_BACKSLASH}.") from None
        except RecursionError:
            raise InputError(f"{label}: its brackets are nested too deeply.") from None
        for mend in {mend.line: mend for mend in reversed(mends)}.values():
            lines[mend.line] = mend.text
            if mend.reason:
                reasons.setdefault(mend.line, mend.reason)
    raise InputError(*faults(), f"{label}: there may be more faults below these.")


def _ordinary_spaces(line: str) -> str:
    """Undo what web pages and word processors do to indents, and to the quotes around a value."""
    line = re.sub(r"^[ \xa0]+|(?<=[:,-])\xa0+", lambda run: " " * len(run[0]), line)
    line = re.sub("[\x85\u2028\u2029]", " ", line)  # YAML would count these as ends of lines.
    curly = r"(?:(?<=: )|(?<=- )|(?<=, )|(?<=\[))[“„‘]([^“„‘”]*)[”“’](?=\s*(?:$|[,\]}]| #))"
    is_prose = re.match(r"[^:]*: +[^\s\[{“„‘]", line) or not re.match(r"[^:]*: |\s*- ", line)
    return line if is_prose else re.sub(curly, lambda found: quoted(found[1]), line)


def _misread(text: str, lines: list[str]) -> Iterator[Mend]:
    """Find what YAML accepts but changes. Stop at what it refuses: parsing will report that."""
    tokens: list[yaml.Token] = []
    with suppress(yaml.MarkedYAMLError):
        tokens.extend(yaml.scan(text, yaml.BaseLoader))
    depth, key = 0, ""
    for i, token in enumerate(tokens):
        depth += isinstance(token, yaml.FlowMappingStartToken | yaml.FlowSequenceStartToken)
        depth -= isinstance(token, yaml.FlowMappingEndToken | yaml.FlowSequenceEndToken)
        start, end = token.start_mark, token.end_mark
        line = lines[start.line]
        before, rest, after = line[: start.column], line[start.column :], line[end.column :]
        if isinstance(token, yaml.TagToken) and not rest.startswith("!!str "):
            found = _ITEM.match(rest) if depth else _BEFORE_COMMENT.match(rest)
            reason = "YAML drops a word that starts with '!'. Put the value in quotes"
            yield Mend(start.line, before + _quote_start(rest, found), reason)
        if not isinstance(token, yaml.ScalarToken):
            continue
        if isinstance(tokens[i - 1], yaml.KeyToken):
            key = token.value
        if token.style == '"' and start.line == end.line:
            inside = line[start.column + 1 : end.column - 1]
            if _is_escaped_by_mistake(inside, key):
                yield Mend(start.line, before + _literally(inside) + after, _BACKSLASH)
        elif token.plain and _is_cut(token.value, lines[end.line][end.column :]):
            yield _uncut(token, lines, depth)
        elif token.plain and depth and start.line == end.line:
            item = _ITEM.match(rest)
            if item and after.startswith(",") and item.end() > len(token.value) + 1:
                yield Mend(start.line, before + _quote_start(rest, item), None)
            elif isinstance(tokens[i - 1], yaml.ValueToken):
                if stray := re.match(r"(?:,[^,:{}\[\]]*[^\s,:{}\[\]])+(?= *[,}])", after):
                    whole = quoted(token.value + stray[0]) + after[stray.end() :]
                    reason = "a comma ends a value between braces. Put the value in quotes"
                    yield Mend(start.line, before + whole, reason)
            elif before.rstrip().endswith(("{", ",")) and before.rfind("{") > before.rfind("["):
                if not isinstance(tokens[i - 1], yaml.KeyToken) and ":" in token.value.strip(":"):
                    yield Mend(start.line, before + rest.replace(":", ": ", 1), _NO_SPACE)


_BACKSLASH = "between double quotes, a backslash changes the next letter. Use single quotes"
_NO_SPACE = "a key needs a colon and then a space"


def _quote_start(text: str, found: re.Match[str] | None) -> str:
    value = found[0].rstrip() if found else text
    return quoted(value) + text[len(value) :]


def _is_escaped_by_mistake(inside: str, key: str) -> bool:
    meant = '\\"/u' if key in _PATH_KEYS else '\\"/uUxnrt'
    return any(letter not in meant for letter in re.findall(r"\\(.)", inside))


def _literally(inside: str) -> str:
    return "'" + inside.replace('\\"', '"').replace("'", "''") + "'"


def _is_cut(value: str, after: str) -> bool:
    """Tell a '#' that belongs to the value from one that starts a comment."""
    if not re.match(r"\s+#", after):
        return False
    marks = "`\"'" if re.search(r"[=(] *[\"']", value) else "`"
    bare = re.sub(_QUOTED, "", value)
    if any(re.search(rf"(?<!\w){mark}", bare) and mark in after for mark in marks):
        return True
    if "~" in value and re.match(r" #\w+ *[+*:]", after):
        return True
    return bool(re.match(r" #\d", after) and re.search(r"[^\d.]", value))


def _uncut(token: yaml.ScalarToken, lines: list[str], depth: int) -> Mend:
    start, end = token.start_mark, token.end_mark
    reason = "YAML takes ' #' for the start of a comment. Put the value in quotes"
    if start.line < end.line:
        reason = (
            "YAML takes ' #' for the start of a comment. Write the value on one line, in quotes"
        )
        raise yaml.MarkedYAMLError(problem=reason, problem_mark=end)
    before, rest = lines[start.line][: start.column], lines[start.line][start.column :]
    letter = r"[^,}\]]" if depth else "."
    whole = rf"(?:{_QUOTED}|(?!\s+#\s){letter})*"
    return Mend(start.line, before + _quote_start(rest, re.match(whole, rest)), reason)


def _unreadable(error: yaml.MarkedYAMLError, lines: list[str]) -> list[Mend]:
    """Correct the line that YAML stopped at, or the one that led it astray."""
    mark = error.problem_mark
    if mark is None:
        return []
    if lines[mark.line][mark.column :].startswith("\t"):
        return list(_without_tabs(lines, mark.line))
    above = max((n for n in range(mark.line) if lines[n].partition("#")[0].strip()), default=0)
    for n in dict.fromkeys([mark.line, (error.context_mark or mark).line, above]):
        for text, reason in _corrections(lines[n]):
            if text != lines[n] and _is_an_entry(text) and not _is_an_entry(lines[n]):
                return [Mend(n, text, reason)]
    return []


def _without_tabs(lines: list[str], first: int) -> Iterator[Mend]:
    # Beside indents of spaces, a tab has no certain width.
    widths = [len(found[1]) for line in lines if (found := re.match(r"( +)[^\s#]", line))]
    reason = "YAML does not allow a tab in an indent. Use spaces"
    for n, line in enumerate(lines[first:], first):
        if "\t" in line:
            body = line.lstrip()
            indent = line[: len(line) - len(body)]
            spaced = re.sub(rf"({_QUOTED})|\t", lambda found: found[1] or " ", body)
            spaced = body.replace("\t", " ") if n == first and spaced == line else spaced
            doubtful = widths and "\t" in indent and body and not body.startswith("#")
            text = indent.expandtabs(min(widths, default=2)) + spaced
            yield Mend(n, text, reason if doubtful else None)


def _corrections(line: str) -> Iterator[tuple[str, str]]:
    found = _ENTRY.fullmatch(line)
    assert found is not None
    indent, key, rest = found[1], found[2] or "", found[3]
    if not key and "-" not in indent:
        yield re.sub(r"^(\s*[\w .-]+?) *[:=：] *", r"\1: ", line), _NO_SPACE
        return
    if key.startswith("`"):
        name = quoted(key.rstrip(": ").strip("`"))
        yield f"{indent}{name}: {rest}", "backticks are for formulas. Put a key in quotes"
    value = _BEFORE_COMMENT.match(rest)
    assert value is not None
    text, comment = value[0], rest[value.end() :]
    if "\\" in text:
        single = re.sub(r'"([^"]*\\[^"]*)"', lambda inside: _literally(inside[1]), text)
        yield indent + key + single + comment, _BACKSLASH
    if re.fullmatch(r"[\[{].*[\]}]", text):
        reason = "an item between brackets or braces holds a sign that YAML uses. Put it in quotes"
        yield indent + key + _ITEM.sub(_quote_item, text) + comment, reason
    elif text[:1] in "\"'" and text.count(text[:1]) == 1:
        yield indent + key + text + text[:1] + comment, "a quote is never closed"
    elif not re.fullmatch(r"\{.*|\[[^\]]*|\[[\[{].*", text):
        sign = f"start with {text[:1]}" if re.match(r"[^\w(.]", text) else "hold ': '"
        reason = f"in YAML, a value needs quotes to {sign}"
        yield indent + key + quoted(text) + comment, reason


def _quote_item(item: re.Match[str]) -> str:
    in_braces = item.string.rfind("{", 0, item.start()) > item.string.rfind("[", 0, item.start())
    key, colon, value = item[0].partition(": ") if in_braces else ("", "", item[0])
    parts = (
        part if re.fullmatch(r"\"[^\"]*\"|'[^']*'|", part) else spelt(part, inline=True)
        for part in (key.strip().strip("`"), value.strip())
    )
    return colon.join(parts)


def _is_an_entry(line: str) -> bool:
    try:
        return isinstance(yaml.compose(line, yaml.BaseLoader), yaml.CollectionNode)
    except (yaml.YAMLError, RecursionError):
        return False


def _explain(error: yaml.MarkedYAMLError, lines: list[str], label: str) -> str:
    mark, context = error.problem_mark, error.context or ""
    if "flow" in context or "quoted scalar" in context:
        mark = error.context_mark
        opened = "quote" if "quoted" in context else "bracket or brace"
        problem = f"the {opened} that opens on this line is not closed, or a comma is missing"
    elif "single document" in context:
        problem = "a file holds one study. Remove this line, or put what follows in another file"
    elif "simple key" in context:
        mark = error.context_mark
        problem = "expected `key: value`. Indent a line that continues the one above it"
    elif "block" in context or "not allowed here" in str(error.problem):
        problem = (
            "this line's indent does not fit the lines above it. Keys that belong together start "
            "in the same column, below a key that has nothing after its colon"
        )
    else:
        problem = f"this cannot be read: {error.problem}"
    n = mark.line if mark else 0
    return f"{label}:{n + 1}: {problem}. Found:\n{lines[n][:200]}"
