"""Renew the sample report and the pictures of docs/reading.md. `make pictures` runs this."""

import io
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from pypdf import PdfReader

import regpipe
from regpipe.report import outline
from regpipe.report.render.pages import to_html
from tests.helpers import ROOT, STUDIES, example
from tests.report.render.chromium import chromium

# Each picture runs from the top of one element to the bottom of another.
PICTURES = {
    "answer": ("#answer .lead", "#answer .strip"),
    "ranking": ("#table-ranking", "#table-ranking ~ div tbody tr:nth-child(5)"),
    "coefficients": ("#table-coefficients", "#table-coefficients ~ .scroll"),
    "checks": ("#checks .verdict:nth-of-type(1)", "#checks .verdict:nth-of-type(3)"),
    "residuals": ("#checks figure div",),
}
SAMPLE = ROOT / "reports" / "sample"
# The README shows the pages on which these sections start, at 110 dpi and without their margins.
SECTIONS = ("The answer", "Checking the model")
LEFT, TOP, WIDTH, HEIGHT, GAP = 60, 50, 790, 1150, 3


def save_small(picture: Image.Image, file: Path) -> None:
    rgb = picture.convert("RGB")
    small = rgb.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(file, optimize=True)


def draw_parts(folder: Path) -> None:
    page = folder / "parts.html"
    page.write_text(to_html(outline.report(example("ozone"))), "utf-8")
    with chromium(folder / "profile") as tab:
        tab.open(page)
        tab.run("every('.tools').forEach((buttons) => buttons.remove());")
        for name, ends in PICTURES.items():
            picture = Image.open(io.BytesIO(tab.picture(*ends)))
            save_small(picture, Path(__file__).with_name(f"{name}.png"))


def draw_sample(folder: Path) -> None:
    regpipe.run(STUDIES / "ozone.yaml").write(folder / "ozone", ["pdf"])
    pdf = shutil.copyfile(folder / "ozone" / "report.pdf", SAMPLE / "ozone.pdf")
    texts = [page.extract_text().splitlines() for page in PdfReader(pdf).pages]
    spread = Image.new("RGB", (2 * WIDTH + GAP, HEIGHT), "lightgrey")
    for place, heading in enumerate(SECTIONS):
        number = next(n for n, lines in enumerate(texts, 1) if heading in map(unnumbered, lines))
        command = ["pdftoppm", "-r", "110", "-f", str(number), "-singlefile", str(pdf)]
        page = Image.open(io.BytesIO(subprocess.check_output(command)))
        spread.paste(page.crop((LEFT, TOP, LEFT + WIDTH, TOP + HEIGHT)), (place * (WIDTH + GAP), 0))
    save_small(spread, SAMPLE / "ozone.png")


def unnumbered(line: str) -> str:
    return line.lstrip("0123456789 ")


def main() -> None:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draw_parts(Path(folder))
        draw_sample(Path(folder))


if __name__ == "__main__":
    main()
