"""The author's own words, which stand in the study or in Markdown files beside it."""

from pathlib import Path

from regpipe.errors import Faults
from regpipe.study.document import read_text
from regpipe.study.study import Study


def text_files(study: Study) -> dict[str, Path]:
    given = study.spec.report.text.model_dump(exclude_none=True)
    return {
        key: study.folder / text
        for key, text in given.items()
        if "\n" not in text and text.lower().endswith((".md", ".markdown"))
    }


def text_of(study: Study, key: str) -> str | None:
    text: str | None = getattr(study.spec.report.text, key)
    faults = Faults()
    with faults.at(study.where("report", "text", key)):
        if file := text_files(study).get(key):
            text = read_text(file)
    faults.raise_any()
    return text
