"""A matplotlib renderer that draws into a PDF which WeasyPrint has built.

matplotlib's own PDF renderer can only write whole files. This one covers just what a scene
uses. Words become outlines, each stored once however many charts show it.
"""

from typing import Any

import numpy as np
import pydyf  # type: ignore[import-untyped]
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Transform

from regpipe.charts.fast import paint
from regpipe.charts.fast.scene import Scene

_CAPS = {"butt": 0, "round": 1, "projecting": 2}
_EM = 1500  # Outlines are stored in whole units, this many to the em.


class Library:
    """The words, images and opacities that the charts of one `pydyf.PDF` share."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._objects, self._opacities = pydyf.Dictionary(), pydyf.Dictionary()
        self._resources = pydyf.Dictionary({"XObject": self._objects, "ExtGState": self._opacities})
        self._words: dict[tuple[str, tuple[str, ...], object], tuple[str, float]] = {}
        file.add_object(self._resources)

    def replace(self, image: Any, scene: Scene) -> None:
        """Turn an image into a drawing of the scene, which fills the same unit square."""
        renderer = _Renderer(self)
        page = Affine2D().scale(1, -1).translate(0, scene.top + scene.height)
        paint.paint_scene(scene, renderer, page)
        image.stream, image.compress = ["1 j", *renderer.operators], True
        image.extra = {
            **_form([0, 0, scene.width, scene.height], self._resources.reference),
            "Matrix": f"[{1 / scene.width:.9f} 0 0 {1 / scene.height:.9f} 0 0]",
        }

    def word(self, text: str, font: FontProperties) -> tuple[str, float]:
        """Name the outline of some text, and give its width in ems."""
        key = text, tuple(font.get_family()), font.get_weight()
        if key not in self._words:
            vertices, codes = text_to_path.get_text_path(font, text)
            # On a grid of three units, quadratic curves turn into cubic ones without fractions.
            points = 3 * (np.reshape(vertices, (-1, 2)) * _EM / 3 / text_to_path.FONT_SCALE).round()
            right = float(points[:, 0].max(initial=0))
            outline = [_operators(Path(points, codes), Affine2D()), "f"] if len(points) else []
            entries = _form([-_EM, -_EM, right + _EM, 2 * _EM], pydyf.Dictionary())
            self._words[key] = self._add(pydyf.Stream(outline, entries, compress=True)), right / _EM
        return self._words[key]

    def image(self, pixels: Any) -> str:
        """Name an image, given as RGBA rows from the top."""
        height, width, _ = pixels.shape
        entries = {"Subtype": "/Image", "Width": width, "Height": height, "BitsPerComponent": 8}
        grey = {**entries, "ColorSpace": "/DeviceGray"}
        mask = pydyf.Stream([pixels[..., 3].tobytes()], grey, compress=True)
        self._file.add_object(mask)
        coloured = {**entries, "ColorSpace": "/DeviceRGB", "SMask": mask.reference}
        return self._add(pydyf.Stream([pixels[..., :3].tobytes()], coloured, compress=True))

    def opacity(self, stroke: float, fill: float) -> str:
        name = f"a{round(100 * stroke)}-{round(100 * fill)}"
        self._opacities[name] = f"<</CA {stroke:.2f}/ca {fill:.2f}>>"
        return name

    def _add(self, stream: Any) -> str:
        self._file.add_object(stream)
        name = f"x{len(self._objects)}"
        self._objects[name] = stream.reference
        return name


class _Renderer(RendererBase):
    def __init__(self, library: Library) -> None:
        super().__init__()
        self.library = library
        self.operators: list[str] = []

    def flipy(self) -> bool:
        return False

    def get_image_magnification(self) -> float:
        return 2.0

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: object
    ) -> tuple[float, float, float]:
        size = prop.get_size_in_points()
        return size * self.library.word(s, prop)[1], size, 0.0

    def draw_path(
        self, gc: GraphicsContextBase, path: Path, transform: Transform, rgbFace: Any = None
    ) -> None:
        stroke, fill = gc.get_rgb(), rgbFace or (0, 0, 0, 1)
        clip, dashes = gc.get_clip_rectangle(), gc.get_dashes()[1] or ()
        verb = "S" if rgbFace is None else "B" if gc.get_linewidth() else "f"
        self.operators += [
            "q" if clip is None else f"q {_join(clip.bounds)} re W n",
            f"/{self.library.opacity(stroke[3], fill[3])} gs",
            f"{_join(stroke[:3])} RG {_join(fill[:3])} rg {gc.get_linewidth():.2f} w",
            f"{_CAPS[gc.get_capstyle()]} J [{_join(dashes)}] 0 d",
            _operators(path, transform),
            f"{verb} Q",
        ]

    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: object = False,
        mtext: object = None,
    ) -> None:
        size = f"{prop.get_size_in_points() / _EM:.6f}"
        turn = f"0 {size} -{size} 0" if angle else f"{size} 0 0 {size}"
        name, _ = self.library.word(s, prop)
        colour = _join(gc.get_rgb()[:3])
        self.operators.append(f"q {colour} rg {turn} {x:.2f} {y:.2f} cm /{name} Do Q")

    def draw_image(
        self, gc: GraphicsContextBase, x: float, y: float, im: Any, transform: object = None
    ) -> None:
        height, width = np.divide(im.shape[:2], self.get_image_magnification())
        name = self.library.image(im[::-1])
        self.operators.append(f"q {_join([width, 0, 0, height, x, y])} cm /{name} Do Q")


def _form(bounds: list[float], resources: object) -> dict[str, object]:
    box = pydyf.Array(bounds)
    return {"Type": "/XObject", "Subtype": "/Form", "BBox": box, "Resources": resources}


def _operators(path: Path, transform: Transform) -> str:
    """Write a path in PDF's notation, which has cubic curves but no quadratic ones."""
    path = path.cleaned(transform, simplify=path.should_simplify, curves=True)
    points, codes = np.array(path.vertices)[:-1], np.asarray(path.codes)[:-1]  # Less the STOP.
    controls = np.flatnonzero(codes == Path.CURVE3)[::2]
    firsts = (points[controls - 1] + 2 * points[controls]) / 3
    points[controls] = (points[controls + 1] + 2 * points[controls]) / 3
    points, codes = np.insert(points, controls, firsts, 0), np.insert(codes, controls, Path.CURVE4)
    verbs = np.where(codes == Path.MOVETO, "%g %g m", "%g %g l")
    curves = np.flatnonzero((codes == Path.CURVE3) | (codes == Path.CURVE4))
    verbs[curves], verbs[curves[2::3]] = "%g %g", "%g %g c"
    kept = codes != Path.CLOSEPOLY  # Filling closes a glyph's outline anyway.
    return " ".join(verbs[kept].tolist()) % tuple(points[kept].round(2).ravel().tolist())


def _join(values: Any) -> str:
    return " ".join(f"{value:.3f}" for value in values)
