"""What the report calls columns and candidates."""

from regpipe.numbers import DASH, number
from regpipe.report.kit.text import Text, code, em
from regpipe.result import StudyResult


def label(result: StudyResult, name: str) -> str:
    """Give a column's label: the study's, or the data file's, or else its name."""
    spec = result.study.spec.columns.get(name)
    return (spec and spec.label) or result.dataset.table.labels.get(name) or name


def unit(result: StudyResult, name: str) -> str:
    spec = result.study.spec.columns.get(name)
    return (spec and spec.unit) or ""


def with_unit(result: StudyResult, name: str) -> str:
    """Label an axis or a table's column: "Ozone (ppb)"."""
    measure = unit(result, name)
    return f"{label(result, name)} ({measure})" if measure else label(result, name)


def named(candidate: str) -> Text:
    """Set a candidate's name apart from the sentence around it."""
    return em(candidate)


def amount(result: StudyResult, value: float) -> str:
    """Write a quantity in the response's units: "19.7 ppb"."""
    text, measure = number(value), unit(result, result.plan.target.label)
    if text == DASH or not measure:
        return text
    return f"{text} {measure}" if measure[0].isalpha() else f"{text} ({measure})"


def inline(message: str) -> Text:
    """Set what a message has between backticks as code."""
    parts = message.split("`")
    if len(parts) % 2 == 0:
        return message
    return tuple(code(part) if position % 2 else part for position, part in enumerate(parts))
