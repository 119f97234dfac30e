"""The author's own introduction and discussion."""

from regpipe.report.content import Data
from regpipe.result import StudyResult
from regpipe.study.author_files import text_of


def introduction(result: StudyResult) -> Data | None:
    return _section(result, "introduction")


def discussion(result: StudyResult) -> Data | None:
    return _section(result, "discussion")


def _section(result: StudyResult, key: str) -> Data | None:
    text = text_of(result.study, key)
    return {"text": text} if text else None
