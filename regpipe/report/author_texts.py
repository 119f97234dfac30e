"""A study's introduction, discussion and notes, set with their mathematics and images; its logo."""

from regpipe.errors import located
from regpipe.report.render.images import Picture, read_picture
from regpipe.report.render.prose import Rendered
from regpipe.study.author_files import MarkdownText, image_path, line_of, logo_file, markdown_texts
from regpipe.study.study import Study


def rendered(study: Study, *place: str) -> Rendered | None:
    """Return the text at this place in the study as HTML, or None if there is none."""
    text = markdown_texts(study, place).get(place)
    return Rendered(_set(study, place, text)[0]) if text else None


def flaws(study: Study) -> list[str]:
    """Say why each formula or image that shows as plain text could not be set."""
    texts = markdown_texts(study).items()
    return [flaw for place, text in texts for flaw in _set(study, place, text)[1]]


def _set(study: Study, place: tuple[str, ...], text: MarkdownText) -> tuple[str, list[str]]:
    """Return a text's HTML and its flaws, which are no reason to stop an analysis."""
    from regpipe.report.render.markdown import Markdown

    def picture(address: str) -> Picture | None:
        file = image_path(address, text.folder)
        return read_picture(study.project.confine(file)) if file else None

    def where(piece: str) -> str:
        line = line_of(piece, text.source)
        return f"{text.file}:{line}" if text.file and line else study.where(*place)

    markdown = Markdown(picture, where)
    with located(study.where(*place)):
        return markdown.text(text.source), markdown.faults.found


def logo(study: Study) -> Picture | None:
    """Return the study's logo, or raise an `InputError` if that file is no image."""
    if (file := logo_file(study)) is None:
        return None
    with located(study.where("report", "logo")):
        return read_picture(study.project.confine(file))
