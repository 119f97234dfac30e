"""Draw a chart as the bytes of an SVG or PNG image.

The scene is painted straight onto matplotlib's renderers. This needs no pyplot, and the
user's matplotlibrc neither affects it nor is changed by it.
"""

# matplotlib's renderers carry no type hints.
# mypy: allow-untyped-calls

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text as TextArtist
from matplotlib.transforms import Affine2D, Bbox, IdentityTransform
from PIL import Image

from regpipe.charts.fast import text_metrics
from regpipe.charts.fast.layout import lay_out
from regpipe.charts.fast.scatter import PIXELS_PER_POINT
from regpipe.charts.fast.scene import Raster, Scene, Shape, Text, rectangles
from regpipe.charts.spec import Chart

_DPI = 288
_SETTINGS = {
    **{
        key: matplotlib.rcParamsDefault[key]
        for key in matplotlib.rcParamsDefault
        if key.startswith(("agg.", "font.", "path.", "svg.", "text."))
    },
    "font.sans-serif": ["Arial"],
    "svg.fonttype": "none",  # The viewer sets the text, in whatever script.
    "svg.hashsalt": "regpipe",
    "text.hinting": "no_hinting",
}


def to_image(chart: Chart, format: Literal["svg", "png"] = "svg") -> bytes:
    """Draw a chart as an image file. The same chart always gives the same bytes."""
    scene = lay_out(chart)
    return svg(scene) if format == "svg" else png(scene)


def svg(scene: Scene) -> bytes:
    file = io.StringIO()
    with _settings():
        renderer = RendererSVG(
            scene.width,
            scene.height,
            file,
            image_dpi=72 * PIXELS_PER_POINT,
            metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]),
        )
        page = Affine2D().scale(1, -1).translate(0, scene.height)
        # Without a background, the labels vanish on a dark page.
        paper = Shape(rectangles(0, 0, scene.width, scene.height), fill="#ffffff")
        _paint_shape(paper, renderer, page, 1)
        _paint_scene(scene, renderer, page)
        renderer.finalize()
    return file.getvalue().encode()


def png(scene: Scene) -> bytes:
    zoom, file = _DPI / 72, io.BytesIO()
    size = round(scene.width * zoom), round(scene.height * zoom)
    renderer = RendererAgg(*size, _DPI)
    pixels = np.asarray(renderer.buffer_rgba())
    pixels.fill(255)
    with _settings():
        _paint_scene(scene, renderer, Affine2D().scale(zoom, -zoom).translate(0, size[1]))
    Image.fromarray(pixels).convert("RGB").save(file, "png", compress_level=3, dpi=(_DPI, _DPI))
    return file.getvalue()


@contextmanager
def _settings() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # A letter that no installed font holds shows as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _paint_scene(scene: Scene, renderer: RendererBase, page: Affine2D) -> None:
    """Draw a scene, which `page` maps to the renderer's coordinates."""
    zoom = float(page.get_matrix()[0, 0] / renderer.points_to_pixels(1))
    anchor = TextArtist(transform=IdentityTransform(), rotation_mode="anchor")
    for mark in scene.marks:
        if isinstance(mark, Shape):
            _paint_shape(mark, renderer, page, zoom)
        elif isinstance(mark, Text):
            _paint_text(mark, renderer, page, zoom, anchor)
        else:
            _paint_picture(mark, renderer, page)


def _paint_shape(shape: Shape, renderer: RendererBase, page: Affine2D, zoom: float) -> None:
    points, starts = shape.vertices()
    if not len(points):
        return
    path = Path(points, np.where(starts, Path.MOVETO, Path.LINETO))
    path.should_simplify = shape.cap == "butt" and len(path) > 500
    pen = renderer.new_gc()
    pen.set_snap(False)
    pen.set_linewidth(zoom * shape.width if shape.stroke else 0)
    pen.set_foreground(_rgba(shape.stroke or "none"), isRGBA=True)
    pen.set_capstyle(shape.cap)
    if shape.dashed:
        pen.set_dashes(0, [zoom * length for length in shape.dashes])
    if box := shape.clip:
        corners = page.transform([(box.left, box.bottom), (box.right, box.top)])
        pen.set_clip_rectangle(Bbox(corners.round(1)))
    renderer.draw_path(pen, path, page, _rgba(shape.fill) if shape.fill else None)
    pen.restore()


def _paint_text(
    word: Text, renderer: RendererBase, page: Affine2D, zoom: float, anchor: TextArtist
) -> None:
    x, y = page.transform((word.x, word.y)).round(1).tolist()
    anchor.set_position((x, y))
    anchor.set_horizontalalignment(word.align)
    size = round(zoom * word.size, 1)
    if isinstance(renderer, RendererSVG):  # The viewer aligns the text on its anchor.
        font = _font(text_metrics.BROWSER_FONTS, size, word.bold)
    else:
        font = _font(text_metrics.installed_fonts(word.text), size, word.bold)
        if word.align != "left":
            length = renderer.get_text_width_height_descent(word.text, font, ismath=False)[0]
            shift = length if word.align == "right" else length / 2
            x, y = (x, y - shift) if word.rotated else (x - shift, y)
    if renderer.flipy():
        y = renderer.get_canvas_width_height()[1] - y
    pen = renderer.new_gc()
    pen.set_foreground(_rgba(word.colour), isRGBA=True)
    renderer.draw_text(pen, x, y, word.text, font, 90 * word.rotated, ismath=False, mtext=anchor)
    pen.restore()


def _paint_picture(picture: Raster, renderer: RendererBase, page: Affine2D) -> None:
    box, detail = picture.box, renderer.get_image_magnification()
    (left, bottom), (right, top) = page.transform([(box.left, box.bottom), (box.right, box.top)])
    size = round((right - left) * detail), round((top - bottom) * detail)
    image = Image.fromarray(picture.pixels[::-1]).resize(size, Image.Resampling.BILINEAR)
    pen = renderer.new_gc()
    renderer.draw_image(pen, left, bottom, np.array(image))
    pen.restore()


@cache
def _font(families: tuple[str, ...], size: float, bold: bool) -> FontProperties:
    return FontProperties(family=list(families), size=size, weight="bold" if bold else "normal")


@cache
def _rgba(colour: str) -> tuple[float, float, float, float]:
    return to_rgba(colour)
