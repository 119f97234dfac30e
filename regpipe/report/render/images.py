"""The author's images, decoded and written anew, so that only their pixels reach a page."""

import io
import warnings
from base64 import b64encode
from functools import lru_cache
from pathlib import Path

from regpipe.errors import InputError
from regpipe.frozen import frozen

MOST_BYTES = 30_000_000
MOST_PIXELS = 80_000_000
LONGEST_SIDE = 2400  # In pixels: over 300 to the inch across a page.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


@frozen
class Picture:
    uri: str
    width: float  # In points, by the file's own resolution.
    height: float
    pixels: int  # In its file.


def read_picture(file: Path) -> Picture:
    """Return the image in a file that the caller may read, or raise an `InputError`."""
    if not file.is_file():
        raise InputError(f"there is no image {file}. Its path starts from the file that names it.")
    try:
        if file.stat().st_size > MOST_BYTES:
            raise InputError(f"{file.name} is over {MOST_BYTES // 10**6} MB. Save it smaller.")
        picture = _decoded(file.read_bytes())
    except OSError as error:
        raise InputError(f"{file.name} cannot be read: {error.strerror}.") from None
    if picture is None:
        raise InputError(
            f"{file.name} is not a whole PNG, JPEG, GIF or WebP image of at most "
            f"{MOST_PIXELS // 10**6} million pixels. Save it as one."
        )
    return picture


@lru_cache(maxsize=32)
def _decoded(content: bytes) -> Picture | None:
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore"):
            opened = Image.open(io.BytesIO(content), formats=_FORMATS)
            if opened.width * opened.height > MOST_PIXELS:
                return None
            upright = ImageOps.exif_transpose(opened)
            assert upright is not None
            if upright.mode.startswith("I"):  # Converting 16-bit greys would clip them to white.
                upright = upright.point(lambda value: value / 256)
            rgba = upright.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    points = 72 / max(float(opened.info.get("dpi", [96])[0]), 72)
    width, height = points * rgba.width, points * rgba.height
    rgba.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    # A new image has no metadata, such as the place where a photograph was taken.
    pixels, file = Image.new("RGB", rgba.size, "white"), io.BytesIO()
    pixels.paste(rgba, mask=rgba)
    kind = "jpeg" if opened.format in ("JPEG", "MPO") else "png"
    pixels.save(file, kind, quality=90)
    uri = f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"
    return Picture(uri, width, height, opened.width * opened.height)


def as_logo(picture: Picture | None) -> dict[str, str | float] | None:
    """Return the address of a logo and its size in points, at which it fits above a title."""
    if picture is None:
        return None
    scale = min(170 / picture.width, 36 / picture.height)
    width, height = (round(scale * side, 1) for side in (picture.width, picture.height))
    return {"uri": picture.uri, "width": width, "height": height}
