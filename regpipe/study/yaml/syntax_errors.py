"""Parse YAML, and refuse each line that YAML would not read as its author meant.

Formulas, R conditions and Windows paths are full of characters that mean something to YAML. The
rule is that a value which YAML ends sooner than a person would must go in quotes. Each such line
is corrected in a copy, so that the rest of the file can be checked in the same run.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from regpipe.errors import InputError
from regpipe.study.yaml.quoting import quoted

MAX_ENTRIES = 30_000
MAX_DEPTH = 20
TOO_LARGE = (
    f"the file expands to more than {MAX_ENTRIES:,} entries, "
    f"or is nested more than {MAX_DEPTH} deep."
)
_MAX_PASSES = 30
_MAX_SCANNED = 500_000  # Characters over all the passes, each of which scans the whole file.
_LOOKAHEAD = 2_000  # Characters of a line that a pattern looks at, since some take quadratic time.

_BACKSLASH = "between double quotes, a backslash changes the next letter. Use single quotes"
_NO_SPACE = "a key needs a colon and then a space"
_SIGN = "this value holds a sign that YAML uses. Put it in quotes"
_PATH_KEYS = {"data", "path", "predict", "template", "out", "study", "studies"}
_QUOTED = r"""`[^`]*`|(?<!\w)"[^"]*"|(?<!\w)'[^']*'"""
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"


class _Correction(NamedTuple):
    line: int  # From 0.
    text: str
    reason: str | None  # None where only one thing can be meant, so the line is accepted.


def compose(text: str, label: str) -> tuple[yaml.Node | None, list[str]]:
    """Return the root node, and a fault with the corrected line for each line that needs one."""
    lines, reasons = [_plain_typography(line) for line in text.split("\n")], dict[int, str]()

    def faults() -> list[str]:
        return [f"{label}:{n + 1}: {reasons[n]}:\n{lines[n]}" for n in sorted(reasons)]

    for _ in range(min(_MAX_PASSES, 2 + _MAX_SCANNED // (len(text) + 1))):
        text = "\n".join(lines)
        try:
            if not (corrections := list(_misread_lines(text, lines, label))):
                return yaml.compose(text, yaml.BaseLoader), faults()
        except yaml.MarkedYAMLError as error:
            if not (corrections := _repairs(error, lines)):
                raise InputError(*faults(), _explain(error, lines, label)) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            problem = f"there is a control character (code {error.character}). Delete it."
            raise InputError(*faults(), f"{label}:{line}: {problem}") from None
        except (ValueError, OverflowError):  # PyYAML passes any \U escape to chr().
            raise InputError(f"{label}: {_BACKSLASH}.") from None
        except RecursionError:
            raise InputError(f"{label}: its brackets are nested too deeply.") from None
        for n, corrected, reason in corrections:
            lines[n] = corrected
            if reason:
                reasons.setdefault(n, reason)
    raise InputError(*faults(), f"{label}: there may be more faults below these.")


def _plain_typography(line: str) -> str:
    """Undo what copying from a web page or a word processor does to spaces and quotes."""
    if line.isascii():
        return "" if re.fullmatch(r"```[^`]*", line) else line
    line = re.sub("[\xa0\x85\u2028\u2029]", " ", line)  # YAML counts the last three as line ends.
    curly = r"(?:(?<=: )|(?<=- )|(?<=, )|(?<=\[))[“„‘]([^“„‘”]*)[”“’](?=\s*(?:$|[,\]}]| #))"
    is_prose = re.match(r"[^:]*: +[^\s\[{“„‘]", line) or not re.match(r"[^:]*: |\s*- ", line)
    return line if is_prose else re.sub(curly, lambda found: quoted(found[1]), line)


def _tokens(text: str, label: str) -> Iterator[tuple[Any, str]]:
    """Yield the tokens up to any that YAML refuses, each with the innermost open bracket.

    The limits apply here already, because PyYAML slows down with every bracket that is open.
    """
    brackets, entries = "", 0
    token: Any  # The type stubs leave out `id`.
    with suppress(yaml.MarkedYAMLError):  # Parsing will report it.
        for count, token in enumerate(yaml.scan(text, yaml.BaseLoader)):
            if token.id in ("[", "{"):
                brackets += token.id
            elif token.id in ("]", "}"):
                if not brackets:
                    return
                brackets = brackets[:-1]
            entries += token.id in ("-", ",")
            # No entry takes as many as six tokens, unless it has an anchor or a tag.
            if len(brackets) > MAX_DEPTH or entries > MAX_ENTRIES or count > 6 * MAX_ENTRIES:
                raise InputError(f"{label}:{token.start_mark.line + 1}: {TOO_LARGE}")
            yield token, brackets[-1:]


def _misread_lines(text: str, lines: list[str], label: str) -> Iterator[_Correction]:
    """Correct the first token in each line that YAML accepts but changes."""
    key, previous, corrected = "", "", -1
    for token, bracket in _tokens(text, label):
        if previous == "?" and token.id == "<scalar>":
            key = token.value
        n, column = token.start_mark.line, token.start_mark.column
        if n != corrected and (found := _misread(token, previous, bracket, key, lines)):
            yield _Correction(n, lines[n][:column] + found[0], found[1])
            corrected = n
        previous = token.id


def _misread(
    token: Any, previous: str, bracket: str, key: str, lines: list[str]
) -> tuple[str, str | None] | None:
    """Return the line from a misread token on, corrected, and the reason. Otherwise None."""
    start, end, line = token.start_mark, token.end_mark, lines[token.end_mark.line]
    if token.id == "<tag>" and token.value != ("!!", "str"):
        return _quote_value(line[start.column :], bracket), _SIGN
    if token.id != "<scalar>":
        return None
    is_one_line, after = start.line == end.line, line[end.column : end.column + _LOOKAHEAD]
    value = line[start.column : end.column] if is_one_line else token.value
    escapes = '\\"/u' if key in _PATH_KEYS else '\\"/uUxnrt'
    if token.style == '"' and is_one_line and set(re.findall(r"\\(.)", value)) - set(escapes):
        return _single_quoted(value) + line[end.column :], _BACKSLASH
    is_interaction = "~" in value and re.match(r" *: +[\w(][^~,\]]*([,\]]|$)", after)
    is_value = previous in (":", "-", "[", "{", ",", "<anchor>") or is_interaction
    sign = after.lstrip(" ")[:1]
    if not (token.plain and is_value) or sign in ("", "\t"):
        return None
    meant = _as_meant(value + after, bracket, follows_key=previous == ":")
    if len(meant) > len(value) and is_one_line:
        # The comma of poly(x, 2) can mean only one thing.
        is_call = sign == "," and meant == _as_meant(value + after, bracket)
        is_call = is_call and " #" not in re.sub(_QUOTED, "", meant)
        reason = None if is_call else f"YAML ends this value at '{sign}'. Put it in quotes"
        return quoted(meant) + line[start.column + len(meant) :], reason
    if len(meant) > len(value) and sign == "#":
        problem = "YAML ends this value at '#'. Put it in quotes, on one line"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=end)
    if is_one_line and bracket == "{" and previous in ("{", ",") and ":" in value.strip(":"):
        return line[start.column :].replace(":", ": ", 1), _NO_SPACE
    return None


def _as_meant(text: str, bracket: str = "", follows_key: bool = False) -> str:
    """Return the value that `text` starts with, as a person reads it."""
    # A '#' is part of the value in "Homework #3" and in "y ~ item #a + x", but not after a number.
    head = text.partition(" #")[0]
    label = r"\d|\w+ *[+*:]" if "~" in head else r"\d" if head.strip("0123456789.") else "(?!)"
    no_comment = rf"(?!(?<!\s)(?! #(?:{label}))\s+#)"
    pattern = rf"(?:{_QUOTED}|{no_comment}.)*"
    if bracket:  # poly(x, 2) is one item, and so is additive [log].
        pattern = rf"(?:{_QUOTED}|{_PARENTHESES}|(?<=[^\s,:]) \[\w+\]|{no_comment}[^,\[\]{{}}])*"
    # So is "Mass, dry", since "dry" has no colon to make it a key.
    if bracket == "{" and follows_key:
        pattern += r"(?:(?:,[^,:{}\[\]]*[^\s,:{}\[\]])+(?= *[,}]))?"
    return next(re.finditer(pattern, text))[0].rstrip()


def _quote_value(text: str, bracket: str = "") -> str:
    meant = _as_meant(text, bracket)
    return quoted(meant) + text[len(meant) :]


def _single_quoted(double_quoted: str) -> str:
    return "'" + double_quoted[1:-1].replace('\\"', '"').replace("'", "''") + "'"


def _repairs(error: yaml.MarkedYAMLError, lines: list[str]) -> list[_Correction]:
    """Return a correction that makes the line at fault valid, if there is one."""
    if (mark := error.problem_mark) is None:
        return []
    if lines[mark.line][mark.column :].startswith("\t"):
        return _without_tabs(lines, mark.line)
    above = max((n for n in range(mark.line) if lines[n].partition("#")[0].strip()), default=0)
    for n in dict.fromkeys([mark.line, (error.context_mark or mark).line, above]):
        if len(lines[n]) <= _LOOKAHEAD and not _is_entry(lines[n]):
            for text, reason in _rewritings(lines[n]):
                if _is_entry(text):
                    return [_Correction(n, text, reason)]
    return []


def _rewritings(line: str) -> Iterator[tuple[str, str]]:
    """Yield what may be meant by a line that YAML refuses, each with its reason."""
    found = re.match(rf"\s*(- +)*((?:{_QUOTED}|[^\s\[{{#][^:]*?) *:(?: +|$))?", line)
    if not found or not any(found.groups()):
        yield re.sub(r"^(\s*+[\w .-]+?) *[:=：] *", r"\1: ", line), _NO_SPACE
        return
    key, value = found[0], line[found.end() :]
    yield re.sub("`([^`]*)`(?=:)", lambda name: quoted(name[1]), line), "put a key in quotes"
    yield re.sub(r'"[^"]*\\[^"]*"', lambda text: _single_quoted(text[0]), line), _BACKSLASH
    if value.startswith(('"', "'")):
        yield line + value[0], "a quote is never closed"
    if re.fullmatch(r"\{.*|\[[^\]]*|\[[\[{].*|\[.*\]", _as_meant(value)):
        for item in reversed(list(re.finditer(r"(?:[,:] |[\[{,])(?=[%@`|>])", value))):
            value = value[: item.end()] + _quote_value(value[item.end() :], "[")
        yield key + value, _SIGN
    else:
        yield key + _quote_value(value), _SIGN


def _without_tabs(lines: list[str], first: int) -> list[_Correction]:
    """Replace tabs by spaces. Beside indents of spaces a tab has no certain width, so it stays."""
    is_mixed = any(re.match(r" +[^\s#]", line) for line in lines)
    corrections = []
    for n, line in enumerate(lines[first:], first):
        body = line.lstrip()
        indent = line.removesuffix(body)
        if is_mixed and "\t" in indent and body.partition("#")[0]:
            break
        spaced = re.sub(rf"({_QUOTED})|\t", lambda found: found[1] or " ", body)
        spaced = body.replace("\t", " ") if n == first and spaced == line else spaced
        corrections.append(_Correction(n, indent.expandtabs(2) + spaced, None))
    return corrections


def _is_entry(line: str) -> bool:
    try:
        return isinstance(yaml.compose(line, yaml.BaseLoader), yaml.CollectionNode)
    except (yaml.YAMLError, RecursionError):
        return False


def _explain(error: yaml.MarkedYAMLError, lines: list[str], label: str) -> str:
    mark, context = error.problem_mark, error.context or ""
    if r"'\t'" in str(error.problem):
        problem = "YAML does not allow a tab in an indent. Use spaces, as the other lines do"
    elif "flow" in context or "quoted scalar" in context:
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
