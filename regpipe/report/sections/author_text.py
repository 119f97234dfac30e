"""The author's own introduction and discussion."""

from regpipe.report.content import Markdown, Section
from regpipe.result import StudyResult
from regpipe.study.author_files import text_of


def introduction(result: StudyResult) -> Section | None:
    return _section(result, "introduction")


def discussion(result: StudyResult) -> Section | None:
    return _section(result, "discussion")


def _section(result: StudyResult, key: str) -> Section | None:
    text = text_of(result.study, key)
    return Section(key, key.capitalize(), [Markdown(text)]) if text else None
