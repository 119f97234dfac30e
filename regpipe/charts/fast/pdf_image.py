"""Draw a scene on a WeasyPrint page, as vector shapes and text. Importing this needs Pango.

WeasyPrint sets the text of an SVG one letter at a time, which is slow and unjoins Arabic. Here
it sets whole lines, in the same embedded fonts as the rest of the document.
"""

from functools import cache
from hashlib import sha256
from typing import Any, TypeAlias

import numpy as np
import pydyf  # type: ignore[import-untyped]
from weasyprint.css import InitialStyle
from weasyprint.draw.text import draw_emojis, draw_first_line
from weasyprint.matrix import Matrix
from weasyprint.svg.text import TextBox
from weasyprint.text.line_break import Layout, line_size

from regpipe.charts.fast.scene import Raster, Scene, Shape, Text
from regpipe.charts.fonts import SANS
from regpipe.frozen import frozen

# For each text and weight: its PDF operators, its width and its coloured emoji.
TextCache: TypeAlias = dict[tuple[str, bool], tuple[list[bytes], float, list[Any]]]
_CAPS = {"butt": 0, "round": 1, "projecting": 2}
_ALIGN = {"left": 0, "center": 0.5, "right": 1}
_FONT_SIZE = 100  # Each text is set once at this size, and scaled wherever it appears.


@frozen
class SceneImage:
    """A scene with the methods of WeasyPrint's images. A document's scenes share `texts`."""

    scene: Scene
    texts: TextCache

    def get_intrinsic_size(self, _resolution: float, _font_size: float) -> tuple[float, ...]:
        width, height = self.scene.width, self.scene.height
        return width * 96 / 72, height * 96 / 72, width / height

    def draw(self, stream: Any, width: float, height: float, style: Any) -> None:
        scene = self.scene
        stream.transform(a=width / scene.width, d=height / scene.height)
        stream.stream.append(f"1 0 0 1 0 {-scene.top} cm 1 j")
        for mark in scene.marks:
            stream.push_state()
            if isinstance(mark, Shape):
                _draw_shape(stream, mark)
            elif isinstance(mark, Text):
                self._draw_text(stream, mark, style)
            else:
                box = mark.box
                stream.transform(a=box.width, d=-box.height, e=box.left, f=box.bottom)
                stream.draw_x_object(stream.add_image(_Bitmap(mark), False, 1))
            stream.pop_state()

    def _draw_text(self, stream: Any, word: Text, style: Any) -> None:
        key = word.text, word.bold
        if key not in self.texts:
            font = InitialStyle(style.font_config)
            font.update(font_family=[SANS], font_size=_FONT_SIZE, lang=style["lang"])
            font.update(font_weight=700 if word.bold else 400, font_variant_ligatures="none")
            layout, line = Layout(font), stream.clone()
            layout.set_text(word.text)
            emojis = draw_first_line(line, TextBox(layout, font), "clip", "none", Matrix(d=-1))
            self.texts[key] = line.stream, line_size(layout.get_first_line()[0], font)[0], emojis
        operators, width, emojis = self.texts[key]
        scale = word.size / _FONT_SIZE
        shift = scale * width * _ALIGN[word.align]
        if word.rotated:
            matrix = f"0 {-scale:.4f} {scale:.4f} 0 {word.x:.2f} {word.y + shift:.2f}"
        else:
            matrix = f"{scale:.4f} 0 0 {scale:.4f} {word.x - shift:.2f} {word.y:.2f}"
        _set_colour(stream, word.colour, stroke=False)
        stream.stream += [f"{matrix} cm BT", *operators, "ET"]
        draw_emojis(stream, {"font_size": _FONT_SIZE}, 0, 0, emojis)


class _Bitmap:
    """Pixels as a PDF image. WeasyPrint's own class would encode them as PNG several times."""

    def __init__(self, picture: Raster) -> None:
        self.pixels = picture.pixels
        self.id = sha256(picture.pixels.tobytes()).hexdigest()

    def get_x_object(self, _interpolate: bool, _dpi_ratio: float) -> Any:
        height, width, _ = self.pixels.shape
        entries = {"Subtype": "/Image", "Width": width, "Height": height, "BitsPerComponent": 8}
        grey = {**entries, "ColorSpace": "/DeviceGray"}
        mask = pydyf.Stream([self.pixels[..., 3].tobytes()], grey, compress=True)
        coloured = {**entries, "ColorSpace": "/DeviceRGB", "SMask": mask}
        return pydyf.Stream([self.pixels[..., :3].tobytes()], coloured, compress=True)


def _draw_shape(stream: Any, shape: Shape) -> None:
    points, starts = shape.vertices()
    if not len(points):
        return
    add = stream.stream.append
    if box := shape.clip:
        add(f"{box.left:.1f} {box.top:.1f} {box.width:.1f} {box.height:.1f} re W n")
    if shape.fill:
        _set_colour(stream, shape.fill, stroke=False)
    if shape.stroke:
        _set_colour(stream, shape.stroke, stroke=True)
        dashes = " ".join(f"{10 * length:.1f}" for length in shape.dashes)
        add(f"{10 * shape.width:.1f} w {_CAPS[shape.cap]} J [{dashes}] 0 d")
    add(b".1 0 0 .1 0 0 cm")
    # Whole tenths of a point are written much faster than decimals.
    tenths = np.rint(10 * points).astype(int).ravel().tolist()
    add(b" ".join([b"%d %d m" if start else b"%d %d l" for start in starts.tolist()]) % (*tenths,))
    add("S" if not shape.fill else "B" if shape.stroke else "f")


def _set_colour(stream: Any, colour: str, *, stroke: bool) -> None:
    alpha, operator = _colour(colour, stroke)
    stream.set_alpha(alpha, stroke)
    stream.stream.append(operator)


@cache
def _colour(colour: str, stroke: bool) -> tuple[float, bytes]:
    red, green, blue, alpha = (byte / 255 for byte in bytes.fromhex(colour[1:].ljust(8, "f")))
    return round(alpha, 2), b"%.3f %.3f %.3f %s" % (red, green, blue, b"RG" if stroke else b"rg")
