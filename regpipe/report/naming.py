"""What the report calls columns and candidates."""

from regpipe.report.kit.text import Text, em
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
