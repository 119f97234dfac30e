"""What the report calls columns and candidates."""

import re
from typing import Any

from regpipe.formatting import DASH, SPACE, counted, number
from regpipe.models import ErrorSpec
from regpipe.result import StudyResult
from regpipe.sample.lags import Window
from regpipe.selection.candidates import Candidate
from regpipe.text import Text, code, setting

_LONGEST = 60  # A longer label in a data file is a description, or a survey's question.
_CODE = re.compile(r"(?<![\w.])(-?\d+) ?(?:=|:(?!\d)|if\b)")  # As in "0: male" or "1 = yes".
_DUMMY = re.compile(r"(?<![\w.])[01] ?(?:=|if\b)|= ?1\b(?![.,]\d)")  # As in "=1 if married".
_KEY = re.compile(f"{_CODE.pattern}|{_DUMMY.pattern}")
_SETTING = re.compile(r"[a-z_]+(: .*)?")  # A plain name of a column needs no backticks.
_DATE_PART = re.compile(r"(?:as\.)?(?:factor|ordered)\((year|quarter|month|week|weekday)\((.+)\)\)")


def description(result: StudyResult, name: str) -> str:
    """Give a column's whole label: the study's, or the data file's, or else its name."""
    if found := _lagged(result, name):
        source, near, far = label(result, found[0]), found[1].nearest, found[1].farthest
        if near == far:
            return f"{source} {counted(near, 'period')} earlier"
        if near == 1:
            return f"the mean {source} of the last {far} periods"
    spec, table = result.study.spec.columns.get(name), result.dataset.table
    return (spec and spec.label) or table.labels.get(name) or date_part(result, name) or name


def date_part(result: StudyResult, name: str) -> str | None:
    """Return "the month" for factor(month(day)), or "the month of day" among several dates."""
    if not (found := _DATE_PART.fullmatch(name)):
        return None
    part, source = found[1], found[2].strip("`")
    dates = [own for own, column in result.dataset.table.columns.items() if column.kind == "date"]
    if source not in dates:
        return None
    return f"the {part} of {label(result, source)}" if dates[1:] else f"the {part}"


def label(result: StudyResult, name: str) -> str:
    """Give what a sentence or an axis calls a column: its label, if that reads as a name."""
    spec, text = result.study.spec.columns.get(name), description(result, name)
    if text == name:
        return name
    if codes(result, name) or _DUMMY.search(text):
        text = _KEY.split(text, maxsplit=1)[0].rstrip(" ,;:=([-–")
    is_authors = spec and spec.label
    return text if text and (is_authors or (len(text) <= _LONGEST and "?" not in text)) else name


def codes(result: StudyResult, name: str) -> dict[str, str]:
    """Read the meaning of each code from a label such as "0: male 1: female", if it has several."""
    text = description(result, name)
    found = [] if text == name else _CODE.split(text)[1:]
    meanings = [meaning.strip(" ,;/)]") for meaning in found[1::2]]
    return dict(zip(found[::2], meanings, strict=True)) if meanings[1:] and all(meanings) else {}


def unit(result: StudyResult, name: str) -> str:
    spec = result.study.spec.columns.get(found[0] if (found := _lagged(result, name)) else name)
    return (spec and spec.unit) or ""


def _lagged(result: StudyResult, name: str) -> tuple[str, Window] | None:
    """Return the column whose earlier values this one holds, if it holds any, and which."""
    lags = result.dataset.sample.lags
    window = lags.windows.get(name) if lags else None
    return (window.of.columns[0], window) if window and not window.of.arguments else None


def with_unit(result: StudyResult, name: str) -> str:
    """Label an axis or a table's column: "Ozone (ppb)"."""
    measure = unit(result, name)
    return f"{label(result, name)} ({measure})" if measure else label(result, name)


def measured(value: str, unit: str) -> str:
    """Attach a unit. One that would not read as a word, such as $1000s, goes in brackets."""
    if unit in ("", "%"):
        return value + unit
    if unit in ("$", "€", "£", "¥") and value[0].isdigit():
        return unit + value
    if not (unit[0].isalpha() or unit[0] == "°") or re.match(r"(thousand|[mb]illion)s", unit):
        return f"{value}{SPACE}({unit})"
    if value == "1" and " per " not in unit:
        unit = re.sub(r"(?<=ch)es$|(?<=[a-z]{2}[^sui ])s$", "", unit)
    return f"{value}{SPACE}{unit}"


def amount(result: StudyResult, value: float) -> str:
    """Write a quantity in the response's units: "19.7 ppb"."""
    text = number(value)
    return text if text == DASH else measured(text, unit(result, result.plan.target.label))


def inline(message: str) -> Text:
    """Set what a message has between backticks as code or, if it is advice, as a setting.

    The first sentence says what was found, so it is never taken for advice.
    """
    parts: list[Text] = []
    start = 0
    for match in re.finditer(r"`` (.+?) ``|`([^`]+)`|“.*?”", message):
        if match.lastindex:  # What is in quotes is a candidate or a level, and stays as it is.
            marked, before = match[match.lastindex], message[: match.start()]
            is_advice = ". " in before and _SETTING.fullmatch(marked)
            parts += [before[start:], setting(marked) if is_advice else code(marked)]
            start = match.end()
    return (*parts, message[start:]) if parts else message


def is_its_formula(candidate: Candidate) -> bool:
    """Tell whether the name would only repeat the formula, as in a plain list of models."""
    return candidate.name.replace(" ", "") == candidate.text.replace(" ", "")


def errors_of(spec: ErrorSpec) -> dict[str, Any]:
    """Describe standard errors for a template, or for results.json."""
    return {
        "method": spec.name,
        "by": [{"column": by.name, "runs": by.runs or None} for by in spec.by],
        "lags": spec.lags if spec.kind == "hac" else None,
    }


def errors_used(result: StudyResult) -> dict[str, Any]:
    """Describe the errors that the findings use. `reason` is why they are not the table's."""
    safeguards = result.chosen and result.chosen.safeguards
    if not safeguards:
        return {**errors_of(result.plan.errors), "reason": None}
    return {**errors_of(safeguards.covariance.spec), "reason": safeguards.reason}
