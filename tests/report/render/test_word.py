import io
from base64 import b64encode
from zipfile import ZipFile

import docx
import pytest
from docx.oxml.ns import qn
from PIL import Image

from regpipe.errors import InputError
from regpipe.report.export.word.equations import from_tex
from regpipe.report.export.word.package import to_docx
from regpipe.report.files import render
from regpipe.report.render.mathematics import symbols
from tests.helpers import result_of


def opened(body, paper="a4"):
    return docx.Document(io.BytesIO(to_docx(f"<body>{body}</body>", paper)))


def styled(document):
    return [(paragraph.style.name, paragraph.text) for paragraph in document.paragraphs]


def found(document, path):
    return document.element.xpath(path)


def uri(kind):
    Image.new("RGB", (4000, 2000)).save(file := io.BytesIO(), kind)
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    report = {"paper": "letter", "sections": ["ranking", "model"]}
    models = {"a": "mpg ~ wt", "b": "mpg ~ wt + I(hp^2)"}
    folder = tmp_path_factory.mktemp("word")
    return result_of(folder, "mtcars", title="Cars", models=models, report=report, stability="off")


def test_a_report_has_its_paper_equation_tables_and_figures(result):
    content = render(result, ["docx"])[0]["report.docx"]
    assert content == render(result, ["docx"])[0]["report.docx"]
    assert {item.date_time[0] for item in ZipFile(io.BytesIO(content)).infolist()} == {1980}
    document = docx.Document(io.BytesIO(content))
    assert document.sections[0].page_width.inches == 8.5
    assert "PAGE" in document.sections[0].footer.part.element.xml
    assert styled(document)[0] == ("Title", document.core_properties.title) == ("Title", "Cars")
    assert "".join(found(document, "//m:oMath//m:t/text()")).startswith("E[mpg]=")
    assert found(document, "//m:sSup/m:sup//m:t/text()") == ["2"]
    assert len(found(document, "//w:tr[1]/w:trPr/w:tblHeader")) == len(document.tables) > 2
    assert {table.style.name for table in document.tables} == {"Journal Table"}
    alts = found(document, "//wp:docPr/@descr")
    assert len(alts) == len(document.inline_shapes) > 1
    assert all(alts)
    used = set(found(document, "//w:pStyle/@w:val | //w:rStyle/@w:val"))
    assert used <= {style.style_id for style in document.styles}


def test_a_reference_is_a_field_that_points_at_the_captions_number():
    document = opened(
        '<p>See <a href="#f">Figure 1</a>.</p><figure id="f"><p>x</p>'
        "<figcaption><strong>Figure 1.</strong> Dots.</figcaption></figure>"
    )
    reference, counter = (text.split() for text in found(document, "//w:instrText/text()"))
    assert counter[:2] == ["SEQ", "Figure"]
    assert reference[:2] == ["REF", *found(document, "//w:p[3]/w:bookmarkStart/@w:name")]
    assert styled(document)[::2] == [
        ("Body Text", "See Figure 1."),
        ("Caption", "Figure\xa01. Dots."),
    ]


def test_blocks_get_styles_and_white_space_collapses():
    body = (
        "<h1>T</h1><h3>A</h3><h4>B</h4>\n loose\n <em> x </em> y <p hidden>no</p><style>p{}</style>"
    )
    expected = [("Title", "T"), ("Heading 1", "A"), ("Heading 2", "B"), ("Body Text", "loose x y")]
    assert styled(opened(body)) == expected


def test_lists_nest_and_each_numbering_starts_anew():
    document = opened("<ol><li>a<ul><li>b</li></ul></li></ol><ol start=4><li><p>c</p><p>d</p></ol>")
    assert [style for style, _ in styled(document)] == [
        "List Number", "List Bullet", "List Number", "List Continue",
    ]  # fmt: skip
    assert found(document, "//w:ilvl/@w:val") == ["0", "1", "0"]
    assert len(set(found(document, "//w:numId/@w:val"))) == 3
    numbering = document.part.numbering_part.element
    assert numbering.xpath("//w:startOverride/@w:val") == ["1", "4"]


def test_cells_that_span_keep_their_neighbours_in_place():
    body = (
        "<table><tr><td rowspan=2>a<td colspan=2>b<tr><td>c<td style='text-align:right'>d</table>"
    )
    table = opened(body).tables[0]
    assert [[cell.text for cell in row.cells] for row in table.rows] == [[*"abb"], [*"acd"]]
    assert table.cell(1, 2).paragraphs[0].alignment.name == "RIGHT"


@pytest.mark.parametrize(
    ("tex", "path", "text"),
    [
        (r"\hat\beta_1", "m:sSub/m:e/m:acc", "β"),
        (r"\frac{a}{b}", "m:f/m:den", "b"),
        (r"\sum_{i=1}^n (x-y)^2 + c", "m:nary/m:e", "x−y2"),
        (r"\sqrt[3]{n}", "m:rad/m:deg", "3"),
        (r"\left[ a \right.", "m:d/m:e", "a"),
        (r"\bar{x}", "m:bar", "x"),
        (r"\begin{pmatrix}a&b\\c&d\end{pmatrix}", "m:d/m:e/m:m/m:mr[2]", "cd"),
        (r"\text{<w:p>}", "m:r", "<w:p>"),
        (r"a^*", "m:sSup/m:sup/m:r[m:rPr/m:nor]", "∗"),
        (r"x^", "m:r", "x^"),
        (r"\mathbf{X}y", "m:r[m:rPr/m:sty/@m:val='b']", "X"),
        (r"\boldsymbol\beta", "m:r[m:rPr/m:sty/@m:val='bi']", "β"),
        (r"\mathbb{R} \not= \arg", "m:r", "ℝ≠arg\N{THIN SPACE}"),
        (r"12.5\mathrm{kg}", "m:r[1]", "12.5"),
        (r"\boxed{x}", "m:borderBox", "x"),
        (r"\operatorname*{sup}_b", "m:limLow/m:lim", "b"),
        (r"\begin{align}a\\b\nonumber\end{align}", "m:m", "ab"),
        (r"\text{a\textbackslash{}b \{c\}}", "m:r", r"a\b {c}"),
    ],
)
def test_tex_becomes_words_own_equation(tex, path, text):
    document = opened(f'<p>So <span class="math" data-tex="{tex}"><img alt="drawn"></span>.</p>')
    assert "".join(found(document, f"//w:p/m:oMath/{path}//m:t/text()")) == text
    assert document.paragraphs[0].text == "So ."


def test_word_gets_every_sign_that_the_page_can_draw():
    for name, sign in symbols.SYMBOLS.items():
        assert "".join(node.text or "" for node in from_tex(f"a \\{name} b").iter()) == f"a{sign}b"


def test_a_power_of_a_bracket_is_a_power_of_all_that_it_holds():
    document = opened(r'<p><span class="math" data-tex="(a - (b))^2 \sim \text{c\_d}"></span></p>')
    assert found(document, "//m:sSup/m:e/m:d//m:t/text()") == ["a", "−", "b"]
    assert found(document, "//m:oMath/m:r/m:t/text()") == ["∼", "c_d"]


def test_a_displayed_formula_has_a_paragraph_of_its_own():
    document = opened('<p>a <span class="math display" data-tex="x"></span> b</p>')
    assert styled(document) == [("Body Text", "a"), ("Equation", ""), ("Body Text", "b")]
    assert found(document, "//m:oMathPara/m:oMath")


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp"])
def test_a_large_picture_shrinks_to_the_text(kind):
    picture = opened(f'<img src="{uri(kind)}">').inline_shapes[0]
    assert (picture.width.pt, picture.height.pt) == pytest.approx((470, 235))


def test_an_svg_keeps_its_shape_and_its_vectors():
    svg = b64encode(b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 80 40"/>').decode()
    document = opened(f'<img src="data:image/svg+xml;base64,{svg}">')
    assert document.inline_shapes[0].width.pt == 2 * document.inline_shapes[0].height.pt == 60
    vector = document.part.related_parts[found(document, "//a:ext/*")[0].get(qn("r:embed"))]
    assert vector.blob.startswith(b"<svg")


def test_no_file_is_read_and_only_web_addresses_are_links(tmp_path):
    Image.new("RGB", (1, 1)).save(path := tmp_path / "own.png")
    document = opened(
        f'<img src="{path}" alt="a"><img src="data:image/png;base64,AAAA" alt="b">'
        '<a href="own.png">c</a><a href="https://example.org/">d</a>'
    )
    assert document.paragraphs[0].text == "abcd"
    outside = [r.target_ref for r in document.part.rels.values() if r.is_external]
    assert outside == ["https://example.org/"]


def test_endless_nesting_gets_a_message():
    with pytest.raises(InputError, match="nested too deeply"):
        opened("<span>" * 1000)
