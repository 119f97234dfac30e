"""A study's introduction, discussion and notes, set with their mathematics and images; its logo."""

from regpipe.errors import located
from regpipe.report.render.images import Picture, read_picture
from regpipe.report.render.prose import Rendered
from regpipe.study.author_files import image_path, line_of, logo_file, markdown_texts
from regpipe.study.study import Study


def rendered(study: Study, *place: str) -> Rendered | None:
    """Return the text at this place in the study as HTML, or None if there is none."""
    if (text := markdown_texts(study, place).get(place)) is None:
        return None
    from regpipe.report.render.markdown import Markdown

    def picture(address: str) -> Picture | None:
        file = image_path(address, text.folder)
        return read_picture(study.project.confine(file)) if file else None

    def where(piece: str) -> str:
        line = line_of(piece, text.source)
        return f"{text.file}:{line}" if text.file and line else study.where(*place)

    markdown = Markdown(picture, where)
    html = markdown.text(text.source)
    markdown.faults.raise_any()
    return Rendered(html)


def logo(study: Study) -> Picture | None:
    """Return the study's logo, or raise an `InputError` if that file is no image."""
    if (file := logo_file(study)) is None:
        return None
    with located(study.where("report", "logo")):
        return read_picture(study.project.confine(file))
