import io
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from PIL import Image
from pypdf import PdfReader

from regpipe.charts import fonts
from regpipe.charts.fast.layout import lay_out
from regpipe.charts.fast.paint import to_image
from regpipe.charts.spec import Axis, Band, Chart, Line, Panel, Points
from regpipe.report import outline
from regpipe.report.content import Column, Figure, Report, Table
from regpipe.report.render.pages import to_html, to_pdf
from regpipe.report.render.pdf import PdfWriter
from regpipe.text import Span, code, em
from tests.helpers import example, template_in
from tests.report.pages import holding


@pytest.fixture(scope="module")
def pdf(report):
    return to_pdf(report)


def read(data):
    return PdfReader(io.BytesIO(data), strict=True)


def run(script, report, **variables):
    start = "import pickle, sys\nfrom regpipe.report.render.pages import *\n"
    command = [sys.executable, "-c", f"{start}report = pickle.load(sys.stdin.buffer)\n{script}"]
    environment = {**os.environ, **variables}
    return subprocess.run(command, input=pickle.dumps(report), env=environment, capture_output=True)


def machine(folder, rules=""):
    """Give the environment of a machine whose only fonts are in the folder."""
    folder.mkdir(exist_ok=True)
    (folder / "fonts.conf").write_text(
        f"<fontconfig><dir>{folder}</dir><cachedir>{folder}/cache</cachedir>{rules}</fontconfig>"
    )
    return {"FONTCONFIG_FILE": str(folder / "fonts.conf"), "MPLCONFIGDIR": str(folder / "mpl")}


def install(folder, family, letters=""):
    """Save a typewriter font under another family's name, with an X for each of the letters."""
    font = TTFont(fonts.font_file(fonts.MONO))
    for record in font["name"].names:
        if record.nameID in (1, 4, 6, 16):
            record.string = family
    font["head"].fontRevision = 99
    for table in font["cmap"].tables:
        if table.format == 12:
            table.cmap |= dict.fromkeys(map(ord, letters), "X")
    font.save(folder / f"{family}.ttf")


def words(pdf):
    return [word for page in read(pdf).pages for word in page.extract_text().split()]


def test_page_one_has_the_title_then_the_answer_then_the_contents(pdf):
    text = " ".join(read(pdf).pages[0].extract_text().split())
    assert re.match(r"Cars A\. Student The answer .* Contents 1 The comparison[ .]+1 ", text)


def test_the_pdf_is_tagged_and_bookmarked_with_folded_parts_open(pdf):
    reader = read(pdf)
    assert reader.root_object["/MarkInfo"]["/Marked"].value
    titles = [entry.title for entry in reader.outline if not isinstance(entry, list)]
    assert titles == ["The answer", "1 The comparison", "A The other candidates"]
    assert "Folded away." in " ".join(words(pdf))


def test_the_paper_can_be_letter(pdf):
    assert round(read(pdf).pages[0].mediabox.width) == 595
    assert read(to_pdf(Report("Title", {}, paper="letter"))).pages[0].mediabox.width == 612


def test_another_process_gives_the_same_bytes_and_keeps_its_environment(report, pdf):
    script = (
        "sys.stdout.buffer.write(to_pdf(report))\n"
        "import os; assert os.environ['SOURCE_DATE_EPOCH'] == '1700000000'"
    )
    done = run(script, report, SOURCE_DATE_EPOCH="1700000000")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == pdf


PRINT = "sys.stdout.buffer.write(to_pdf(report))"
RULES = """
<match><edit name="family" mode="prepend_first" binding="strong"><string>Arial</string></edit>
  <edit name="weight"><const>bold</const></edit><edit name="dpi"><double>200</double></edit></match>
<match target="font"><edit name="hintstyle"><const>hintfull</const></edit>
  <edit name="autohint"><bool>true</bool></edit><edit name="embolden"><bool>true</bool></edit>
  <edit name="fontfeatures"><string>kern off</string></edit></match>
<selectfont><rejectfont><glob>*Liberation*-*</glob></rejectfont></selectfont>
"""


@pytest.fixture(scope="module")
def lettered():
    """A report in every face, with signs that only some of our fonts have."""
    text = "AVa 1.5 × 10⁻⁷ βж ✓ ⚠ ∝ ⟨x⟩ ℝ 😀 "
    faces = (text, em(text), code(text))
    faces += (Span("strong", faces),)
    chart = Chart([Panel([Points([1, 2], [3, 4])], Axis(text), Axis("Ozone"), text)])
    table = Table("faces", [Column(faces, [faces], "text")])
    report = holding(faces, table, Figure("signs", chart))
    return report, to_pdf(report)


@pytest.mark.parametrize(
    ("families", "rules"),
    [
        ([], ""),
        ([*fonts.FAMILIES, "Arial", "Helvetica", "Times New Roman", "Menlo", "emoji"], ""),
        (["Arial"], RULES),
    ],
    ids=["no fonts", "fonts with our names", "rules"],
)
def test_the_machines_fonts_and_rules_change_no_byte(lettered, tmp_path, families, rules):
    for family in families:
        install(tmp_path, family, "✓⟨ℝ😀")
    done = run(PRINT, lettered[0], **machine(tmp_path, rules))
    assert done.returncode == 0, done.stderr
    assert b"ugly" not in done.stderr
    assert done.stdout == lettered[1]


def test_the_machines_fonts_serve_for_other_scripts_and_where_a_template_names_them(tmp_path):
    install(tmp_path, "Eastern", "山")
    install(tmp_path, "Corporate")
    (tmp_path / "report.html.j2").write_text(
        '<title>T</title><p>a 山</p><p style="font-family: Corporate">b</p>', "utf-8"
    )
    script = (
        "from tests.helpers import Path, template_in\n"
        f"sys.stdout.buffer.write(to_pdf(report, template_in(Path({str(tmp_path)!r}))))\n"
        "from regpipe.charts.fast.text_metrics import installed_fonts\n"
        "assert len(installed_fonts('a 山')) == len(installed_fonts('a')) + 1"
    )
    done = run(script, holding(""), **machine(tmp_path))
    assert done.returncode == 0, done.stderr
    used = read(done.stdout).pages[0]["/Resources"]["/Font"].values()
    names = {font["/BaseFont"].split("+")[1] for font in used}
    assert names == {"Liberation-Serif", "Eastern", "Corporate"}


def test_the_html_embeds_no_font(report):
    assert "@font-face" not in to_html(report)


@pytest.mark.parametrize("label", ["Größe in $ and $", "Ширина ∝ fit", "(a\\b)"])
def test_the_text_of_a_chart_is_text_in_embedded_subsets_of_fonts(label):
    chart = Chart([Panel([Points([1, 2], [3, 4])], Axis(label), Axis("Upwards"), "Heading")])
    pdf = to_pdf(holding(figure=Figure("f", chart)))
    assert {*label.split(), "Upwards", "Heading"} <= set(words(pdf))
    for font in read(pdf).pages[0]["/Resources"]["/Font"].values():
        file = font["/DescendantFonts"][0]["/FontDescriptor"]["/FontFile2"].get_data()
        assert len(file) < fonts.font_file(fonts.SANS).stat().st_size / 4


def test_arabic_in_a_chart_is_joined_as_in_a_paragraph():
    def glyphs(page):
        steps = read(to_pdf(page)).pages[0].get_contents().operations
        shown = (parts[0] for parts, verb in steps if verb == b"TJ")
        return {b"".join(getattr(p, "original_bytes", b"") for p in parts) for parts in shown}

    (joined,) = glyphs(holding("حرارة")) - glyphs(holding(""))
    chart = Chart([Panel([Points([1], [1])], Axis("حرارة"))])
    assert joined in glyphs(holding(figure=Figure("f", chart)))


def test_a_template_may_hide_the_charts(report, tmp_path):
    (tmp_path / "report.html.j2").write_text(
        '{% extends "regpipe/report.html.j2" %}'
        "{% block style %}figure { display: none }{% endblock %}"
    )
    assert "Figure 1." not in " ".join(words(to_pdf(report, template_in(tmp_path))))


@pytest.mark.parametrize("count", [4, 9])
def test_a_crowded_table_breaks_no_number_and_no_word_of_a_heading(count):
    heads = [
        "Weight",
        "WOMMWOMM",
        "Körpergrößenveränderung",
        "Ширина",
        "household_income_after_tax",
    ]
    label = "from 1,234,567,890,123,456,789,012.5"
    columns = [
        Column("Model", ["a long name that takes all the room there is " * 3] * 2, "text"),
        Column(code("illicit_trill_fill"), [1, 2]),
        Column("Range", [label] * 2, "text"),
        Column("n", [1, 2], group="Heteroscedasticity"),
        *(Column(heads[i % 5], [1005.1, -98765432.1], decimals=1) for i in range(count)),
    ]
    found = words(to_pdf(holding(table=Table("t", columns, highlight=1))))
    assert {*heads[:count], "illicit_trill_fill", "Heteroscedasticity", *label.split()} <= {*found}
    assert found.count("1,005.1") == found.count("−98,765,432.1") == count


def test_the_strip_of_key_figures_breaks_no_number(small):
    report = outline.report(small)
    report.sections["answer"] |= {"rows_used": 123_456_789_012_345}
    report.sections["answer"]["figures"] |= {"apparent": "1", "honest": "1"}
    assert "123,456,789,012,345" in words(to_pdf(report))


@pytest.mark.skipif(sys.platform == "win32", reason="a list of paths has colons")
def test_on_macos_homebrews_libraries_are_found_while_weasyprint_is_imported(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libexample.dylib").touch()
    # This is how cffi finds a library on macOS.
    (tmp_path / "weasyprint.py").write_text(
        "from ctypes.macholib.dyld import dyld_find\nfound = dyld_find('libexample.dylib')"
    )
    script = (
        f"sys.path.insert(0, {str(tmp_path)!r})\nsys.platform = 'darwin'\nPdfWriter()\n"
        "print(sys.modules['weasyprint'].found, end='')"
    )
    done = run(script, None, HOMEBREW_PREFIX=str(tmp_path))
    assert done.stdout.decode() == str(tmp_path / "lib" / "libexample.dylib"), done.stderr


def test_without_pango_the_message_gives_the_install_line(report, tmp_path):
    (tmp_path / "weasyprint.py").write_text("print('banner')\nraise OSError('cannot load library')")
    done = run(f"sys.path.insert(0, {str(tmp_path)!r})\nto_html(report)\nto_pdf(report)", report)
    assert done.stdout == b""
    assert re.search(r"RegpipeError: A PDF needs .*\n.* apt install libpango", done.stderr.decode())


def test_a_template_cannot_pull_local_files_into_the_pdf(report, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    link = f'<a rel="attachment" href="{(tmp_path / "private.txt").as_uri()}">A</a>'
    (tmp_path / "report.html.j2").write_text(f"<title>T</title>{link}<p>Text</p>")
    assert not read(to_pdf(report, template_in(tmp_path))).attachments


def test_a_wide_long_table_keeps_every_value_on_the_page_under_repeated_heads():
    names = [f"household_disposable_income_after_tax_and_transfers_{i} [log]" for i in range(40)]
    values = 1_000_000 + np.arange(40 * 12).reshape(12, 40)
    columns = [Column("Model", names, "text"), *(Column("Criterion", row) for row in values)]
    pages = read(to_pdf(holding(table=Table("t", columns)))).pages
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
    scene = lay_out(chart)
    (tmp_path / "report.html.j2").write_text(
        f"<title>T</title><style>@page {{ margin: 0; size: {scene.width}pt {scene.height}pt }}"
        "img { position: fixed; top: 0; left: 0; width: 100%; height: 100% }"
        'figcaption { display: none }</style><rp-figure id="f"></rp-figure>'
    )
    pdf = to_pdf(holding(figure=Figure("f", chart)), template_in(tmp_path))
    printed = subprocess.run(["pdftoppm", "-r", "288"], input=pdf, capture_output=True, check=True)
    found, expected = (
        np.asarray(Image.open(io.BytesIO(data)).convert("L").reduce(16), dtype=float)
        for data in (printed.stdout, to_image(chart, "png"))
    )
    assert expected.min() < 100
    assert np.abs(found - expected).max() < 40


@pytest.mark.parametrize("end", ["", "<em>x</em>"])
def test_no_word_is_stranded_where_a_line_is_just_full(end):
    text = "one two three four five six seven"
    blocks = (f'<p style="width: {width}px">{text} {end}</p>' for width in range(150, 260, 2))
    pdf = PdfWriter().print(f"<html lang='en'><title>t</title>{''.join(blocks)}")
    lines = [
        line
        for page in PdfReader(io.BytesIO(pdf)).pages
        for line in page.extract_text().splitlines()
    ]
    assert len(lines) > 55
    assert "one" not in map(str.strip, lines)


def test_the_shortcuts_of_a_standard_page_change_no_byte(report, pdf, monkeypatch):
    print_page = PdfWriter.print
    monkeypatch.setattr(PdfWriter, "print", lambda self, page, **_: print_page(self, page))
    assert to_pdf(report) == pdf


def test_an_equation_keeps_the_space_after_its_sign():
    pdf = to_pdf(outline.report(example("ozone")))
    words = subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True).stdout
    assert b"log(E[Ozone]) = 3.532" in words


@pytest.mark.parametrize("length", [20, 50])
def test_the_last_page_never_holds_only_a_few_lines_of_the_study_file(length):
    listing = "\n".join(f"key{i}: value" for i in range(length))
    provenance = {"source": "a.csv", "sha256": "0", "versions": {}, "added": "", "study": listing}
    for lines in (3, 7, 21, 30, 39):  # The section starts ever lower on its page.
        sections = {"warnings": {"texts": ["Mind."] * lines}, "provenance": provenance}
        pages = [page.extract_text() for page in read(to_pdf(Report("Title", sections))).pages]
        assert pages[-1].count(": value") >= 12
        assert "Provenance" in pages[-1 if length == 20 else 0] or lines == 39
