"""The places where YAML does not read a line as its author meant it, and the line that it would.

Formulas, R conditions and Windows paths are full of characters that mean something to YAML.
Each such line is corrected, so that the rest of the file can be checked in the same run.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import yaml

from regpipe.errors import InputError
from regpipe.study.yaml.quoting import quoted, spelt

MAX_ENTRIES = 30_000
MAX_DEPTH = 20
TOO_LARGE = (
    f"the file expands to more than {MAX_ENTRIES:,} entries, "
    f"or is nested more than {MAX_DEPTH} deep."
)
MOST_ROUNDS = 30
_MOST_SCANNED = 200_000  # Tokens over all the rounds, each of which scans the whole file.
_REACH = 2_000  # Characters of a line that a pattern looks at, since some take quadratic time.

_BACKSLASH = "between double quotes, a backslash changes the next letter. Use single quotes"
_COLON = "YAML takes ': ' in a formula for the end of a key. Put the formula in quotes"
_COMMA = "a comma ends a value between braces. Put the value in quotes"
_COMMENT = "YAML takes ' #' for the start of a comment. Put the value in quotes"
_NO_SPACE = "a key needs a colon and then a space"
_TAB = "YAML does not allow a tab in an indent. Use spaces"
_TAG = "YAML drops a word that starts with '!'. Put the value in quotes"

_PATH_KEYS = {"data", "path", "predict", "template", "out", "study", "studies"}
_QUOTED = r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'"""
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
# One item between brackets or braces, as a person reads it: poly(x, 2), or additive [log].
_ITEM = re.compile(
    rf"(?![\s#])(?:{_QUOTED}|{_PARENTHESES}|(?<=[^\s,:]) \[\w+\]|(?! #)[^,\[\]{{}}])+"
)
_ENTRY = re.compile(rf"(\s*(?:- +)*)((?:{_QUOTED}|[^\s\[{{#][^:]*?) *:(?: +|$))?(.*?)\s*")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|(?!(?<!\s)\s+#(?!\d)).)*")


@dataclass(frozen=True, slots=True)
class Mend:
    line: int  # From 0.
    text: str
    reason: str | None  # None where only one thing can be meant, so nobody need be told.


def compose(text: str, label: str) -> tuple[yaml.Node | None, list[str]]:
    """Parse YAML. Also return a fault, with the corrected line, for each line that needs one."""
    lines, reasons = [_as_typed(line) for line in text.split("\n")], dict[int, str]()

    def faults() -> list[str]:
        return [f"{label}:{n + 1}: {reasons[n]}:\n{lines[n]}" for n in sorted(reasons)]

    scanned = 0
    for _ in range(MOST_ROUNDS):
        text = "\n".join(lines)
        try:
            scanned += len(tokens := _scan(text, label))
            if not (mends := list(_misread(tokens, lines))):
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
        for mend in mends:
            lines[mend.line] = mend.text
            if mend.reason:
                reasons.setdefault(mend.line, mend.reason)
        if _TAB in reasons.values():  # Any further fault could come from a wrong guess at a width.
            raise InputError(*faults())
        if scanned > _MOST_SCANNED:
            break
    raise InputError(*faults(), f"{label}: there may be more faults below these.")


def _as_typed(line: str) -> str:
    """Undo what copying from a web page or a word processor does to spaces and quotes."""
    if line.isascii() and not line.startswith("```"):
        return line
    if re.fullmatch(r"```[^`]*", line):
        return ""
    line = re.sub("[\xa0\x85\u2028\u2029]", " ", line)  # YAML counts the last three as line ends.
    curly = r"(?:(?<=: )|(?<=- )|(?<=, )|(?<=\[))[“„‘]([^“„‘”]*)[”“’](?=\s*(?:$|[,\]}]| #))"
    is_prose = re.match(r"[^:]*: +[^\s\[{“„‘]", line) or not re.match(r"[^:]*: |\s*- ", line)
    return line if is_prose else re.sub(curly, lambda found: quoted(found[1]), line)


def _scan(text: str, label: str) -> list[tuple[yaml.Token, int]]:
    """List the tokens up to any that YAML refuses, each with the number of brackets open.

    The limits apply here already, because PyYAML slows down with every bracket that is open.
    """
    tokens, depth, entries = list[tuple[yaml.Token, int]](), 0, 0
    with suppress(yaml.MarkedYAMLError):  # Parsing will report it.
        for token in yaml.scan(text, yaml.BaseLoader):
            depth += isinstance(token, yaml.FlowMappingStartToken | yaml.FlowSequenceStartToken)
            depth -= isinstance(token, yaml.FlowMappingEndToken | yaml.FlowSequenceEndToken)
            entries += isinstance(token, yaml.BlockEntryToken | yaml.FlowEntryToken)
            tokens.append((token, depth))
            # No entry takes as many as six tokens, unless it has an anchor or a tag.
            if abs(depth) > MAX_DEPTH or entries > MAX_ENTRIES or len(tokens) > 6 * MAX_ENTRIES:
                assert token.start_mark is not None
                raise InputError(f"{label}:{token.start_mark.line + 1}: {TOO_LARGE}")
    return tokens


def _misread(tokens: list[tuple[yaml.Token, int]], lines: list[str]) -> Iterator[Mend]:
    """Find the first thing in each line that YAML accepts but changes."""
    key, mended = "", -1
    for (previous, _), (token, depth) in pairwise(tokens):
        if isinstance(token, yaml.ScalarToken) and isinstance(previous, yaml.KeyToken):
            key = token.value
        assert token.start_mark is not None
        n, column = token.start_mark.line, token.start_mark.column
        if n != mended and (found := _as_meant(token, previous, depth, key, lines)):
            yield Mend(n, lines[n][:column] + found[0], found[1])
            mended = n


def _as_meant(
    token: yaml.Token, previous: yaml.Token, depth: int, key: str, lines: list[str]
) -> tuple[str, str | None] | None:
    """Return a misread token's line from that token on, corrected, and the reason."""
    start, end = token.start_mark, token.end_mark
    assert start is not None
    assert end is not None
    line, is_one_line = lines[start.line], start.line == end.line

    def quoting(pattern: re.Pattern[str]) -> str:
        rest = line[start.column :]
        return _quote_start(rest, pattern.match(rest))

    if isinstance(token, yaml.TagToken) and not line.startswith("!!str ", start.column):
        return quoting(_ITEM if depth else _BEFORE_COMMENT), _TAG
    if not isinstance(token, yaml.ScalarToken):
        return None
    inside = line[start.column + 1 : end.column - 1]
    if token.style == '"' and is_one_line and _is_escaped_by_mistake(inside, key):
        return _literally(inside) + line[end.column :], _BACKSLASH
    if not token.plain:
        return None
    after = lines[end.line][end.column : end.column + _REACH]
    if _is_cut(token.value, after):
        if not is_one_line:
            problem = f"{_COMMENT}, on one line"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=cast(yaml.Mark, end))
        letter = r"[^,}\]]" if depth else "."
        return quoting(re.compile(rf"(?:{_QUOTED}|(?!(?<!\s)\s+#\s){letter})*")), _COMMENT
    if is_one_line and "~" in token.value and re.match(r" *: +[\w(][^~,\]]*([,\]]|$)", after):
        return quoting(_ITEM if depth else _BEFORE_COMMENT), _COLON
    if depth and is_one_line:
        before = line[max(0, start.column - _REACH) : start.column]
        for text, reason in _split_wrongly(previous, before, token.value, after):
            return text + line[end.column + _REACH :], reason
    return None


def _split_wrongly(
    previous: yaml.Token, before: str, value: str, after: str
) -> Iterator[tuple[str, str | None]]:
    """Rewrite a line from an unquoted value on, if that value is not the whole of its item."""
    item = _ITEM.match(value + after)
    is_value = isinstance(previous, yaml.ValueToken)
    stray = is_value and re.match(r"(?:,[^,:{}\[\]]*[^\s,:{}\[\]])+(?= *[,}])", after)
    in_braces = before.rfind("{") > before.rfind("[")
    starts_item = isinstance(previous, yaml.FlowMappingStartToken | yaml.FlowEntryToken)
    if item and after.lstrip().startswith(",") and len(item[0].rstrip()) > len(value):
        yield _quote_start(value + after, item), None  # The comma of poly(x, 2).
    elif stray:
        yield quoted(value + stray[0]) + after[stray.end() :], _COMMA
    elif in_braces and starts_item and ":" in value.strip(":"):
        yield value.replace(":", ": ", 1) + after, _NO_SPACE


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
    """Beside indents of spaces a tab has no certain width, so the line above suggests one."""
    is_mixed, fitting = any(re.match(r" +[^\s#]", line) for line in lines), 0
    for n, line in enumerate(lines):
        body = line.lstrip()
        indent, content = line[: len(line) - len(body)], body.partition("#")[0].rstrip()
        doubtful = is_mixed and "\t" in indent and content
        indent = " " * (fitting or 2) if doubtful else indent.expandtabs(2)
        if n >= first and "\t" in line:
            spaced = re.sub(rf"({_QUOTED})|\t", lambda found: found[1] or " ", body)
            spaced = body.replace("\t", " ") if n == first and spaced == line else spaced
            yield Mend(n, indent + spaced, _TAB if doubtful else None)
        if content:
            fitting = len(indent) + 2 * content.endswith(":")


def _corrections(line: str) -> Iterator[tuple[str, str]]:
    if len(line) > _REACH:
        return
    found = _ENTRY.fullmatch(line)
    assert found is not None
    indent, key, rest = found[1], found[2] or "", found[3]
    if not key and "-" not in indent:
        yield re.sub(r"^(\s*+[\w .-]+?) *[:=：] *", r"\1: ", line), _NO_SPACE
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
        sign = f"starts with {text[:1]}" if re.match(r"[^\w(.]", text) else "holds ': '"
        reason = f"a value that {sign} needs quotes. Write"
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
