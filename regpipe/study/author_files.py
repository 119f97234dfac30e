"""The author's own texts, images and template, which must lie inside the study's project."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from regpipe.errors import Faults, InputError, located
from regpipe.frozen import frozen
from regpipe.study.study import Study
from regpipe.study.yaml.document import read_text

MAIN_TEMPLATE = "report.html.j2"
MARKDOWN = (".md", ".markdown")


@frozen
class MarkdownText:
    source: str
    folder: Path  # The paths of its images start here.
    file: Path | None = None  # Unless it is written in the study.


def text_files(study: Study) -> dict[str, Path]:
    """Return the path of each text that is a Markdown file, by its key. None is checked."""
    given = study.spec.report.text.model_dump(exclude_none=True)
    return {
        key: study.folder / text
        for key, text in given.items()
        if "\n" not in text and text.lower().endswith(MARKDOWN)
    }


def template_file(study: Study) -> Path | None:
    """Return the path of the study's main template, unchecked."""
    if not study.spec.report.template:
        return None
    given = study.folder / study.spec.report.template
    return given / MAIN_TEMPLATE if os.path.isdir(given) else given


def logo_file(study: Study) -> Path | None:
    """Return the path of the study's logo, unchecked."""
    return study.folder / study.spec.report.logo if study.spec.report.logo else None


def named_files(study: Study) -> dict[tuple[str, ...], Path]:
    """Return the texts, the images and the main template, by their places in the study."""
    files: dict[tuple[str, ...], Path] = {
        ("report", "text", key): file for key, file in text_files(study).items()
    }
    if template := template_file(study):
        files["report", "template"] = template
    if logo := logo_file(study):
        files["report", "logo"] = logo
    return files | image_files(study)


def check_files(study: Study) -> Study:
    """Return the study, or raise an `InputError` for each file that it may not read."""
    faults = Faults()
    for place, file in named_files(study).items():
        with faults.at(study.where(*place)):
            study.project.confine(file)
    faults.raise_any()
    return study


def markdown_texts(
    study: Study, only: tuple[str, ...] | None = None
) -> dict[tuple[str, ...], MarkdownText]:
    """Return the introduction, the discussion and the notes by their places, or `only` one."""
    texts: dict[tuple[str, ...], str | None] = {
        ("report", "text", key): text for key, text in study.spec.report.text
    }
    texts |= {("models", name, "note"): entry.note for name, entry in study.spec.models.items()}
    files, found = text_files(study), {}
    for place, text in texts.items():
        if not text or only not in (None, place):
            continue
        found[place] = MarkdownText(text, study.folder)
        if file := files.get(place[2]):
            with located(study.where(*place)):
                if not os.path.isfile(study.project.confine(file)):
                    raise InputError(f"{file}: there is no such file.")
                found[place] = MarkdownText(read_text(file), file.parent, file)
    return found


def image_files(study: Study) -> dict[tuple[str, ...], Path]:
    """Return the images of the study's texts, by place and address. None is checked."""
    files = {}
    with suppress(InputError):  # It is reported when the text is used.
        for place, text in markdown_texts(study).items():
            for address in _image_addresses(text.source) if "![" in text.source else ():
                if file := image_path(address, text.folder):
                    files[*place, address] = file
    return files


def _image_addresses(source: str) -> list[str]:
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark", {"html": False}).parse(source)
    return [str(c.attrs["src"]) for t in tokens for c in t.children or () if c.type == "image"]


def image_path(address: str, folder: Path) -> Path | None:
    """Return the file that an image's address names, or None if the address is a URL."""
    return None if re.match(r"[A-Za-z][\w+.-]+:|//", address) else folder / unquote(address)


def line_of(piece: str, text: str) -> int | None:
    """Return the number of the first line that holds the longest line of `piece`."""
    start = text.find(max(map(str.strip, piece.split("\n")), key=len))
    return None if start < 0 else text.count("\n", 0, start) + 1
