"""A page's embedded images as Word's pictures."""

import io
import re
from base64 import b64decode
from itertools import count
from xml.etree.ElementTree import Element

from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.part import Part
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml
from docx.oxml.shape import CT_Inline
from docx.parts.document import DocumentPart
from docx.shared import Pt
from PIL import Image, ImageDraw, ImageOps

from regpipe.report.export.word.markup import Xml, element
from regpipe.text import printable

_DATA = re.compile(r"data:image/([\w+.-]+);base64,(.*)", re.DOTALL)
_POINTS_PER_PIXEL = 0.75
_SVG = (
    '<a:extLst xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main">'
    '<a:ext uri="{96DAC541-7B7A-43D3-8B79-37D633B846F1}">'
    '<svgBlip xmlns="http://schemas.microsoft.com/office/drawing/2016/SVG/main"/>'
    "</a:ext></a:extLst>"
)


class Pictures:
    """Adds pictures to one document, none larger than `room`: a width and a height in points."""

    def __init__(self, part: DocumentPart, room: tuple[float, float]) -> None:
        self._part, self._room, self._ids = part, room, count(1)

    def drawing(self, node: Element) -> Xml | None:
        """Return the w:drawing of an <img>, or None unless it embeds an image."""
        if not (source := _DATA.match(node.get("src", ""))):
            return None
        is_svg = source[1] == "svg+xml"
        try:
            data = b64decode(source[2])
            bitmap, pixels = _stand_in(data) if is_svg else _bitmap(data)
        except (OSError, ValueError, Image.DecompressionBombError):
            return None
        width = _stated_width(node, self._room[0]) or pixels[0] * _POINTS_PER_PIXEL
        scale = min(width / pixels[0], self._room[0] / pixels[0], self._room[1] / pixels[1])
        relation, image = self._part.get_or_add_image(io.BytesIO(bitmap))
        size = Pt(scale * pixels[0]), Pt(scale * pixels[1])
        inline = CT_Inline.new_pic_inline(next(self._ids), relation, image.filename, *size)
        inline.docPr.set("descr", printable(node.get("alt", "")))
        inline.attrib.update({f"dist{side}": "0" for side in "TBLR"})  # LibreOffice assumes more.
        if is_svg:
            inline.xpath(".//a:blip")[0].append(self._vector(data))
        return element("w:drawing", inline)

    def _vector(self, svg: bytes) -> Xml:
        package, extension = self._part.package, parse_xml(_SVG)
        assert package is not None
        part = Part(package.next_partname("/word/media/drawing%d.svg"), "image/svg+xml", svg)
        extension[0][0].set(qn("r:embed"), self._part.relate_to(part, RELATIONSHIP_TYPE.IMAGE))
        return extension


def _stated_width(node: Element, room: float) -> float:
    """Return the width in points that the style or the attribute gives, or else 0."""
    stated = f"{node.get('style', '')}; width: {node.get('width', '').removesuffix('px')}px"
    found = re.search(r"(?:^|[ ;]|--)width: *(\d+\.?\d*)(pt|px|%|cm|mm|in)", stated)
    units = {"pt": 1, "px": _POINTS_PER_PIXEL, "%": room / 100, "cm": 28.35, "mm": 2.835, "in": 72}
    return float(found[1]) * units[found[2]] if found else 0


def _bitmap(data: bytes) -> tuple[bytes, tuple[int, int]]:
    """Return a PNG or an upright JPEG, which every Word reads, and its size in pixels."""
    image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"])
    if image.format == "PNG":
        image.verify()
        return data, image.size
    upright, file = ImageOps.exif_transpose(image), io.BytesIO()
    if image.format in ("JPEG", "MPO"):
        upright.convert("RGB").save(file, "jpeg", quality=95)
    else:
        upright.convert("RGBA").save(file, "png")
    return file.getvalue(), upright.size


def _stand_in(svg: bytes) -> tuple[bytes, tuple[int, int]]:
    """Return the PNG that programs without SVG show in its place, and the SVG's size in pixels."""
    number = rb"(\d+\.?\d*)"
    root = re.search(rb"<svg\b[^>]*", svg)
    opening = root[0] if root else b""
    sides = [
        re.search(rb"\s%b=.%b[a-z]*['\"]" % (s, number), opening) for s in (b"width", b"height")
    ]
    box = re.search(rb"viewBox=.\S+?[ ,]+\S+?[ ,]+%b[ ,]+%b" % (number, number), opening)
    found = [side[1] for side in sides if side]
    width, height = found if len(found) == 2 else box.groups() if box else (300, 150)
    image, file = Image.new("L", (300, 150), "white"), io.BytesIO()
    ImageDraw.Draw(image).text((10, 70), "This SVG picture needs Word 2016 or later.")
    image.save(file, "png")
    return file.getvalue(), (max(1, round(float(width))), max(1, round(float(height))))
