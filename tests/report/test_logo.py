"""The image above a report's title."""

import io
import zipfile

import pytest
from PIL import Image
from pypdf import PdfReader

import regpipe
from regpipe.errors import InputError
from regpipe.report.files import render
from regpipe.runs.execute import execute
from regpipe.study.study import load_study
from tests.helpers import result_of, write_study


def keys(logo="crest.png"):
    return {"models": ["dist ~ speed"], "report": {"logo": logo, "sections": ["methods"]}}


def test_the_logo_reaches_the_page_the_pdf_and_the_word_file(tmp_path):
    Image.new("RGB", (300, 100), "red").save(tmp_path / "crest.png")
    files, _ = render(result_of(tmp_path, "cars", **keys()), ["html", "pdf", "docx"])
    assert b'alt="Logo" style="--width: 108.0pt; --height: 36.0pt"' in files["report.html"]
    (printed,) = PdfReader(io.BytesIO(files["report.pdf"])).pages[0].images
    assert printed.image.getpixel((0, 0)) == (255, 0, 0)
    document = zipfile.ZipFile(io.BytesIO(files["report.docx"])).read("word/document.xml")
    assert f'cx="{108 * 12700}"'.encode() in document  # A point is 12,700 of Word's units.


def test_a_changed_logo_causes_a_rerun(tmp_path):
    study, skipped = write_study(tmp_path, "cars", **keys()), []
    for colour in ("red", "red", "blue"):
        Image.new("RGB", (8, 8), colour).save(tmp_path / "crest.png")
        skipped.append(execute(load_study(study), tmp_path / "out", ["html"]).skipped)
    assert skipped == [False, True, False]


@pytest.mark.parametrize(
    ("logo", "message"),
    [
        ("../outside.png", "lies outside the project"),
        ("link.png", "lies outside the project"),
        (".hidden.png", "is a hidden file"),
        ("notes.png", "is not a whole PNG"),
        ("absent.png", "there is no image"),
    ],
)
def test_a_logo_must_be_an_image_inside_the_project(tmp_path, logo, message):
    (project := tmp_path / "project").mkdir()
    for file in (tmp_path / "outside.png", project / ".hidden.png"):
        Image.new("RGB", (8, 8)).save(file)
    (project / "link.png").symlink_to(tmp_path / "outside.png")
    (project / "notes.png").write_text("Private words.")
    with pytest.raises(InputError, match=rf"study\.yaml:\d+: .*{message}"):
        regpipe.check(write_study(project, "cars", **keys(logo)))
