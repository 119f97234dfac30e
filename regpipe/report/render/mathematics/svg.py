"""A formula as inline SVG."""

from functools import lru_cache

from markupsafe import Markup

from regpipe.report.render.mathematics.boxes import UNITS, Box
from regpipe.report.render.mathematics.layout import DISPLAY, TEXT, Style, pieces
from regpipe.report.render.mathematics.parser import parse
from regpipe.report.render.mathematics.setting import atoms

_MARGIN = 0.15  # Ems around the drawing, for ink that leans out of its box.


@lru_cache(maxsize=4096)
def typeset(tex: str, display: bool = False) -> Markup:
    """Return the formula as a <span class="math">, or raise an `InputError` that says why not."""
    boxes = pieces(atoms(parse(tex), Style(DISPLAY if display else TEXT)))
    drawn = [_svg(box, "" if place else tex) for place, box in enumerate(boxes)]
    span = Markup('<span class="{}" data-tex="{}">{}</span>')
    return span.format("math display" if display else "math", tex, Markup().join(drawn))


def _svg(box: Box, title: str) -> Markup:
    width, height = max(box.width, 0) + 2 * _MARGIN, box.height + box.depth + 2 * _MARGIN
    view = (-_MARGIN, -box.height - _MARGIN, width, height)
    return Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="{view}" fill="currentColor" '
        'font-family="Liberation Serif, Times New Roman, Times, serif" style="width: {width:.3f}em;'
        ' height: {height:.3f}em; margin: -{margin}em; vertical-align: {drop:.3f}em">'
        "<title>{title}</title>{ink}</svg>"
    ).format(
        view=" ".join(f"{UNITS * value:.1f}" for value in view),
        width=width,
        height=height,
        margin=_MARGIN,
        drop=-box.depth,
        title=title,
        ink=Markup(box.svg()),
    )
