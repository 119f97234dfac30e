"""The author's own texts and template, which must lie inside the study's project."""

from pathlib import Path

from regpipe.errors import Faults, InputError, located
from regpipe.study.study import Study
from regpipe.study.yaml.document import read_text

MAIN_TEMPLATE = "report.html.j2"


def text_files(study: Study) -> dict[str, Path]:
    """Return the path of each text that is a Markdown file, by its key. None is checked."""
    given = study.spec.report.text.model_dump(exclude_none=True)
    return {
        key: study.folder / text
        for key, text in given.items()
        if "\n" not in text and text.lower().endswith((".md", ".markdown"))
    }


def template_file(study: Study) -> Path | None:
    """Return the path of the study's main template, unchecked."""
    if not study.spec.report.template:
        return None
    given = study.folder / study.spec.report.template
    return given / MAIN_TEMPLATE if given.is_dir() else given


def named_files(study: Study) -> dict[tuple[str, ...], Path]:
    """Return the texts and the main template, by the place in the study that names each."""
    files: dict[tuple[str, ...], Path] = {
        ("report", "text", key): file for key, file in text_files(study).items()
    }
    if template := template_file(study):
        files["report", "template"] = template
    return files


def check_files(study: Study) -> Study:
    """Return the study, or raise an `InputError` for each file that it may not read."""
    faults = Faults()
    for place, file in named_files(study).items():
        with faults.at(study.where(*place)):
            study.project.confine(file)
    faults.raise_any()
    return study


def text_of(study: Study, key: str) -> str | None:
    """Return the introduction or the discussion, from the study or from the file that it names."""
    text: str | None = getattr(study.spec.report.text, key)
    if file := text_files(study).get(key):
        with located(study.where("report", "text", key)):
            if not study.project.confine(file).is_file():
                raise InputError(f"{file}: there is no such file.")
            return read_text(file)
    return text
