"""The small pieces of WordprocessingML that paragraphs, tables and equations are made of."""

from collections.abc import Collection
from typing import Any, TypeAlias

from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement

from regpipe.text import printable

Xml: TypeAlias = Any  # An element of lxml, which has no type stubs.

TWIPS = 20  # In a point.
# The property of a run for each HTML tag, in the order that Word's schema demands.
_PROPERTIES = {
    "code": ("w:rStyle", "Code"),
    "a": ("w:rStyle", "Hyperlink"),
    "strong": ("w:b", "1"),
    "em": ("w:i", "1"),
    "s": ("w:strike", "1"),
    "u": ("w:u", "single"),
    "sub": ("w:vertAlign", "subscript"),
    "sup": ("w:vertAlign", "superscript"),
}


def element(tag: str, /, *children: Xml, **attributes: object) -> Xml:
    """Make an element whose attributes are in its own namespace. Children of None are left out."""
    prefix = tag.partition(":")[0]
    made = OxmlElement(tag, {qn(f"{prefix}:{k}"): str(value) for k, value in attributes.items()})
    made.extend(child for child in children if child is not None)
    return made


def characters(tag: str, text: str) -> Xml:
    made = element(tag)
    made.text = printable(text)
    made.set(qn("xml:space"), "preserve")
    return made


def run(content: str | Xml, styles: Collection[str] = ()) -> Xml:
    """Make a run of text, or of one element such as a tab. `styles` are HTML tags."""
    chosen = dict(found for tag, found in _PROPERTIES.items() if tag in styles)
    properties = [element(tag, val=value) for tag, value in chosen.items()]
    inner = characters("w:t", content) if isinstance(content, str) else content
    return element("w:r", element("w:rPr", *properties) if properties else None, inner)


def paragraph(style: str, *content: Xml) -> Xml:
    return element("w:p", element("w:pPr", element("w:pStyle", val=style)), *content)


def field(instruction: str, *shown: Xml, styles: Collection[str] = ()) -> list[Xml]:
    """Return the runs of a field that Word can update, with what it shows until then."""
    begin, separate, end = (
        run(element("w:fldChar", fldCharType=kind), styles) for kind in ("begin", "separate", "end")
    )
    code = run(characters("w:instrText", f" {instruction} "), styles)
    return [begin, code, separate, *shown, end]
