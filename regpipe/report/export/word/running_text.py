"""The content of one paragraph: styled runs, equations, pictures, links and numbered captions."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element

from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import qn
from docx.parts.document import DocumentPart

from regpipe.report.export.word import equations
from regpipe.report.export.word.markup import Xml, element, field, run
from regpipe.report.export.word.pictures import Pictures

Content: TypeAlias = str | Element

_UNSEEN = {"head", "script", "style", "template", "button", "{http://www.w3.org/2000/svg}svg"}
_SYNONYMS = {"b": "strong", "i": "em", "cite": "em", "del": "s", "kbd": "code", "tt": "code"}
_LABEL = re.compile(r"(Table|Figure)\s(\d+)(\.?)")


def classes(node: Element) -> list[str]:
    return node.get("class", "").split()


def text_of(node: Element) -> str:
    return " ".join("".join(node.itertext()).split())


def contents(node: Element) -> Iterator[Content]:
    """Yield an element's text and its visible children, in order."""
    if node.text:
        yield node.text
    for child in node:
        hidden = "hidden" in child.attrib or re.search(r"display: *none", child.get("style", ""))
        if isinstance(child.tag, str) and child.tag not in _UNSEEN and not hidden:
            yield child
        if child.tail:
            yield child.tail


class RunningText:
    """Converts the running text of one page, whose links it resolves to bookmarks."""

    def __init__(self, page: Element, part: DocumentPart, pictures: Pictures) -> None:
        self._part, self._pictures, self._after_space = part, pictures, True
        self._targets = {name: node for node in page.iter() if (name := node.get("id"))}
        self._labels: set[Element] = set()
        for node in page.iter():
            is_caption = "caption" in classes(node) or node.tag in ("figcaption", "caption")
            if is_caption and len(node) and _LABEL.fullmatch(text_of(node[0])):
                self._labels.add(node[0])
        # A link to a table or a figure leads to the label in its caption.
        for name, node in self._targets.items():
            if node.tag == "figure" or "caption" in classes(node):
                self._targets[name] = next((n for n in node.iter() if n in self._labels), node)
        self._numbers = {node: n for n, node in enumerate(self._targets.values(), 1)}

    def runs(self, content: Iterable[Content], styles: Iterable[str] = ()) -> list[Xml]:
        """Convert a paragraph's content. White space collapses as it does in a browser."""
        self._after_space = True
        made = self._all(content, frozenset(styles))
        if made and made[-1].tag == qn("w:r") and (last := made[-1].find(qn("w:t"))) is not None:
            last.text = last.text.rstrip(" ")
        return made

    def bookmark(self, node: Element, *content: Xml) -> list[Xml]:
        """Put the bookmark of an element, if a link can lead to it, around `content`."""
        if not (number := self._numbers.get(node)):
            return [*content]
        start = element("w:bookmarkStart", id=number, name=self._name(node))
        return [start, *content, element("w:bookmarkEnd", id=number)]

    def _name(self, node: Element) -> str:
        return f"_Ref{self._numbers[node]:09}"

    def _all(self, content: Iterable[Content], styles: frozenset[str]) -> list[Xml]:
        return [made for part in content for made in self._one(part, styles)]

    def _one(self, node: Content, styles: frozenset[str]) -> list[Xml]:
        if isinstance(node, str):
            return self._text(node, styles)
        if node in self._labels and (label := _LABEL.fullmatch(text_of(node))):
            return self._label(node, label)
        if "math" in classes(node) and (tex := node.get("data-tex")):
            self._after_space = False
            return [equations.from_tex(tex)]
        if node.tag == "br":
            self._after_space = True
            return [run(element("w:br"))]
        if node.tag == "img":
            if (drawing := self._pictures.drawing(node)) is None:
                return self._text(node.get("alt", ""), styles)
            self._after_space = False
            return [run(drawing)]
        if node.tag == "a":
            return self.bookmark(node, *self._link(node, styles))
        style = "strong" if "badge" in classes(node) else _SYNONYMS.get(node.tag, node.tag)
        made = self.bookmark(node, *self._all(contents(node), styles | {style}))
        if {"badge", "number"} & {*classes(node)}:  # It hangs to the left of what follows.
            self._after_space = True
            made.append(run(element("w:tab")))
        return made

    def _text(self, text: str, styles: frozenset[str]) -> list[Xml]:
        text = re.sub(r"\s+", " ", text, flags=re.ASCII)
        if not (text := text.lstrip(" ") if self._after_space else text):
            return []
        self._after_space = text.endswith(" ")
        return [run(text, styles)]

    def _label(self, node: Element, label: re.Match[str]) -> list[Xml]:
        """Number a caption by a field, so that Word renumbers it among the author's own."""
        kind, number, stop = label.groups()
        bold, self._after_space = ["strong"], False
        counter = field(rf"SEQ {kind} \* ARABIC", run(number, bold), styles=bold)
        return [*self.bookmark(node, run(f"{kind}\xa0", bold), *counter), run(stop, bold)]

    def _link(self, node: Element, styles: frozenset[str]) -> list[Xml]:
        address = node.get("href", "")
        if re.match(r"https?://|mailto:", address, re.IGNORECASE):
            link = element("w:hyperlink", *self._all(contents(node), styles | {"a"}))
            address = quote(address, safe="%/:?#[]@!$&'()*+,;=")
            link.set(qn("r:id"), self._part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, True))
            return [link]
        shown = self._all(contents(node), styles)
        target = self._targets.get(unquote(address[1:])) if address.startswith("#") else None
        if target is None:
            return shown
        if target in self._labels and text_of(target).rstrip(".") == text_of(node):
            return field(rf"REF {self._name(target)} \h \* MERGEFORMAT", *shown, styles=styles)
        return [element("w:hyperlink", *shown, anchor=self._name(target))]
