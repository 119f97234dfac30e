"""Work that WeasyPrint can be spared, with no change to the pages. Importing this needs Pango."""

import zlib
from copy import copy
from typing import Any

import pydyf  # type: ignore[import-untyped]
from weasyprint import CSS, HTML

from regpipe.workers import in_order


class StandardPage(HTML):  # type: ignore[misc]
    """A page whose styles are all our own, so that it needs fewer of them worked out."""

    def _ua_stylesheets(self, forms: bool = False) -> list[Any]:
        return [*map(_without_unused_markers, super()._ua_stylesheets(forms)), self._sizes()]

    def _sizes(self) -> Any:
        """Turn the sizes in `style` attributes into a style sheet.

        Elements share a computed style only if neither they nor an ancestor has that attribute.
        """
        classes = dict[str, str]()
        for element in self.etree_element.iter():
            if element.tag in ("table", "col", "img") and "style" in element.attrib:
                name = classes.setdefault(element.attrib.pop("style"), f"size-{len(classes)}")
                element.set("class", f"{element.get('class', '')} {name}")
        return CSS(string="".join(f".{name} {{{style}}}" for style, name in classes.items()))


def _without_unused_markers(sheet: Any) -> Any:
    """The default sheet styles six markers, of lists and footnotes, for every element."""
    sheet = copy(sheet)
    sheet.matcher = matcher = copy(sheet.matcher)
    rules, by_tag = matcher.other_selectors, matcher.lower_local_name_selectors
    matcher.other_selectors = [rule for rule in rules if rule[3] is None]  # No pseudo-element.
    bullets = [rule for rule in rules if rule[3] == "marker"]
    matcher.lower_local_name_selectors = by_tag | {"li": by_tag["li"] + bullets}
    return sheet


def compress(_document: object, pdf: Any) -> None:
    """Compress the streams on all cores. pydyf would use one, at zlib's slowest level."""
    streams = [own for own in pdf.objects if isinstance(own, pydyf.Stream) and own.compress]
    contents = (
        pydyf.Stream(stream.stream).data.partition(b"\nstream\n")[2].removesuffix(b"\nendstream")
        for stream in streams
    )
    for stream, packed in zip(streams, in_order(zlib.compress, contents), strict=True):
        stream.stream, stream.compress = [packed], False
        stream.extra = {**stream.extra, "Filter": "/FlateDecode"}
