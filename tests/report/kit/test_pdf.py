import io
import os
import pickle
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from regpipe.report.kit.chart import Axis, Band, Chart, Line, Panel, Points
from regpipe.report.kit.document import Column, Figure, Report, Section, Table
from regpipe.report.kit.drawing import to_image
from regpipe.report.kit.render import to_pdf


@pytest.fixture(scope="module")
def pdf(report):
    return to_pdf(report)


def read(data):
    return PdfReader(io.BytesIO(data), strict=True)


def alone(block):
    return Report("Title", [Section("data", "Data", [block])])


def run(script, report, **variables):
    start = "import pickle, sys\nfrom regpipe.report.kit.render import *\n"
    command = [sys.executable, "-c", f"{start}report = pickle.load(sys.stdin.buffer)\n{script}"]
    environment = {**os.environ, **variables}
    return subprocess.run(command, input=pickle.dumps(report), env=environment, capture_output=True)


def test_page_one_has_the_title_then_the_answer_then_the_contents(pdf):
    text = " ".join(read(pdf).pages[0].extract_text().split())
    assert re.match(r"Ozone A\. Student Answer Model b wins .* Contents 1 Comparison[ .]+1 ", text)


def test_the_pdf_is_tagged_and_bookmarked_with_folded_parts_open(pdf):
    reader = read(pdf)
    assert reader.root_object["/MarkInfo"]["/Marked"].value
    titles = [entry.title for entry in reader.outline if not isinstance(entry, list)]
    assert titles == ["Answer", "1 Comparison", "2 Checks", "A Others"]
    assert "Folded away." in reader.pages[-1].extract_text()


def test_the_paper_can_be_letter(report, pdf):
    assert round(read(pdf).pages[0].mediabox.width) == 595
    assert read(to_pdf(replace(report, paper="letter"))).pages[0].mediabox.width == 612


def test_another_process_gives_the_same_bytes_and_keeps_its_environment(report, pdf):
    script = (
        "sys.stdout.buffer.write(to_pdf(report))\n"
        "import os; assert os.environ['SOURCE_DATE_EPOCH'] == '1700000000'"
    )
    done = run(script, report, SOURCE_DATE_EPOCH="1700000000")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == pdf


def test_without_pango_the_message_gives_the_install_line(report, tmp_path):
    (tmp_path / "weasyprint.py").write_text("print('banner')\nraise OSError('cannot load library')")
    done = run(f"sys.path.insert(0, {str(tmp_path)!r})\nto_html(report)\nto_pdf(report)", report)
    assert done.stdout == b""
    assert re.search(r"RegpipeError: A PDF needs .*\n.* apt install libpango", done.stderr.decode())


def test_a_template_cannot_pull_local_files_into_the_pdf(report, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    link = f'<link rel="attachment" href="{(tmp_path / "private.txt").as_uri()}">'
    (tmp_path / "report.html.j2").write_text(f"<title>T</title>{link}<p>Text</p>")
    assert not read(to_pdf(report, tmp_path)).attachments


def test_a_wide_long_table_keeps_every_value_on_the_page_under_repeated_heads():
    names = [f"household_disposable_income_after_tax_and_transfers_{i} [log]" for i in range(40)]
    values = 1_000_000 + np.arange(40 * 12).reshape(12, 40)
    columns = [Column("Model", names, "text"), *(Column("Criterion", row) for row in values)]
    pages = read(to_pdf(alone(Table("t", "Wide", columns)))).pages
    texts = [page.extract_text() for page in pages]
    steps = [step for page in pages for step in page.get_contents().operations]
    starts = [place[4] for place, verb in steps if verb == b"Tm" and place[5] < 1047]  # No footer.
    assert all("Criterion" in text for text in texts)
    assert sorted(re.findall(r"1,000,\d{3}", "".join(texts))) == [f"{v:,}" for v in values.flat]
    assert 600 < max(starts) < 672  # The right margin is at 710 px, and a value is 39 px wide.


@pytest.mark.system
def test_a_chart_in_the_pdf_looks_like_its_image_file(tmp_path):
    x, y = np.random.default_rng(1).exponential(size=(2, 5000))
    layers = [Band([0, 9], [1, 2], [3, 20]), Points(x, y), Line([0, 9], [8, 1], "Trend")]
    chart = Chart([Panel(layers, Axis("Wind"), Axis("Ozone"), "Title")])
    (tmp_path / "report.html.j2").write_text(
        "{% set image = sections.data.blocks[0].images[0] %}<title>T</title><style>"
        "@page { margin: 0; size: {{ image.width }}pt {{ image.height }}pt }"
        "img { position: fixed; top: 0; left: 0; width: 100%; height: 100% }</style>"
        '<img src="{{ image.uri }}" alt="Chart">'
    )
    pdf = to_pdf(alone(Figure("f", "", "", chart)), tmp_path)
    printed = subprocess.run(["pdftoppm", "-r", "288"], input=pdf, capture_output=True, check=True)
    found, expected = (
        np.asarray(Image.open(io.BytesIO(data)).convert("L").reduce(16), dtype=float)
        for data in (printed.stdout, to_image(chart, "png"))
    )
    assert expected.min() < 100
    assert np.abs(found - expected).max() < 40
