"""Renew the pictures of docs/reading.md from the ozone example. `make pictures` runs this."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from regpipe.report import outline
from regpipe.report.render.pages import to_html
from tests.helpers import example
from tests.report.render.chromium import chromium

# Each picture runs from the top of one element to the bottom of another.
PICTURES = {
    "answer": ("#answer .lead", "#answer .strip"),
    "ranking": ("#table-ranking", "#table-ranking ~ div tbody tr:nth-child(5)"),
    "coefficients": ("#table-coefficients", "#table-coefficients ~ .scroll"),
    "checks": ("#checks .verdict:nth-of-type(1)", "#checks .verdict:nth-of-type(3)"),
    "residuals": ("#checks figure div",),
}


def main() -> None:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "report.html")
        page.write_text(to_html(outline.report(example("ozone"))), "utf-8")
        with chromium(Path(folder, "profile")) as tab:
            tab.open(page)
            tab.run("every('.tools').forEach((buttons) => buttons.remove());")
            for name, ends in PICTURES.items():
                picture = Image.open(io.BytesIO(tab.picture(*ends))).convert("RGB")
                small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
                small.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


if __name__ == "__main__":
    main()
