"""The Word file around a page's body: its styles, paper, footer and properties."""

import io
from xml.etree.ElementTree import Element
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import docx
import tinyhtml5
from docx.document import Document
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml
from docx.shared import Inches, Mm, Pt

from regpipe.errors import InputError
from regpipe.report.export.word.body import Body
from regpipe.report.export.word.markup import Xml, field, paragraph, run
from regpipe.report.export.word.running_text import text_of
from regpipe.templating import text_file
from regpipe.text import printable

_PAPERS = {"a4": (Mm(210), Mm(297)), "letter": (Inches(8.5), Inches(11))}
_TEXT_WIDTH = Pt(470)  # What tables and charts are laid out for.
_MARGIN = Mm(22)
_CAPTION_ROOM = Pt(70)
_LONGEST_PROPERTY = 255


def to_docx(page: str, paper: str) -> bytes:
    """Convert a page that was rendered for paper. The same page always gives the same bytes."""
    tree: Element = tinyhtml5.parse(page, namespace_html_elements=False)
    document = _blank()
    section, (width, height) = document.sections[0], _PAPERS[paper]
    section.page_width, section.page_height = width, height
    section.left_margin = section.right_margin = Pt((width.pt - _TEXT_WIDTH.pt) / 2)
    section.top_margin = section.bottom_margin = _MARGIN
    footer: Xml = section.footer.part.element
    footer[:] = [paragraph("Footer", *field("PAGE", run("1")))]
    room = _TEXT_WIDTH.pt, height.pt - 2 * _MARGIN.pt - _CAPTION_ROOM.pt
    try:
        document.element.body[:0] = Body(tree, document.part, room).blocks()
    except RecursionError:
        raise InputError("the page is nested too deeply for a Word file. Close its tags.") from None
    title, author = tree.find(".//title"), tree.find(".//meta[@name='author']")
    if title is not None:
        document.core_properties.title = printable(text_of(title))[:_LONGEST_PROPERTY]
    if author is not None:
        document.core_properties.author = printable(author.get("content", ""))[:_LONGEST_PROPERTY]
    return _undated(document)


def _blank() -> Document:
    """Return python-docx's empty document, with our styles and lists in place of its own."""
    document = docx.Document()
    part, package = document.part, document.part.package
    assert package is not None
    parts: dict[str, Xml] = {
        "styles": document.styles.element,
        "numbering": part.numbering_part.element,
    }
    for name, root in parts.items():
        root[:] = parse_xml(text_file(f"word/{name}.xml.j2"))
    for relations in (part.rels, package.rels):
        for key, relation in list(relations.items()):
            if relation.reltype.endswith(("thumbnail", "stylesWithEffects", "customXml")):
                del relations[key]
    properties: Xml = document.core_properties._element
    properties[:] = []
    for setting in document.settings.element.iter(qn("w:compatSetting")):
        if setting.get(qn("w:name")) == "compatibilityMode":
            setting.set(qn("w:val"), "15")  # Below this, Word opens it in compatibility mode.
    return document


def _undated(document: Document) -> bytes:
    """Save it without the times that python-docx stamps on the files of the archive."""
    dated, undated = io.BytesIO(), io.BytesIO()
    document.save(dated)
    with ZipFile(dated) as source, ZipFile(undated, "w") as target:
        for name in source.namelist():
            target.writestr(ZipInfo(name), source.read(name), ZIP_DEFLATED)
    return undated.getvalue()
