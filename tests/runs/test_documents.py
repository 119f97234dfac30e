import json
import re
import shutil
import zipfile
from datetime import UTC, datetime
from functools import partial
from html import unescape
from pathlib import Path
from threading import Event, Timer

import pytest
from PIL import Image
from pypdf import PdfReader

import regpipe
from regpipe import runner
from regpipe.errors import InputError
from regpipe.report import on_request
from regpipe.report.content import Column, Table
from regpipe.report.document.offers import Offers
from regpipe.report.render import pages, sandbox
from regpipe.report.render.environment import standard
from regpipe.runs import rerun_checks, watching
from tests.helpers import STUDIES

ODD = "*a* <b>{{7*7}}</b> $x$ | [l](u) \\_"
STUDY = f"""\
data: cars.csv
columns: {{speed: {{label: '{ODD}'}}}}
title: '{ODD}'
models: {{line: dist ~ speed, curve: dist ~ I(speed^2), flat: dist ~ 1}}
report: {{detail: 1}}
predict: [{{speed: 20}}]
"""
TOP = "---\ntitle: Homework\nstudies: {cars: cars.yaml}\n---\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    shutil.copy(STUDIES / "data" / "cars.csv", folder)
    (folder / "cars.yaml").write_text(STUDY)
    for place in (folder / "a.png", folder / ".hidden.png", tmp_path / "outside.png"):
        Image.new("RGB", (30, 20), "teal").save(place)
    monkeypatch.chdir(folder)
    return folder


def run(body=None, formats=("html",), file="hw.md"):
    if body is not None:
        Path("hw.md").write_text(TOP + body)
    return regpipe.run_pipeline(file, formats=formats)[file]


def page(body):
    if isinstance(outcome := run(body), Exception):
        raise outcome
    return outcome.page.read_text().partition("<main>")[2].partition("</main>")[0]


def words(html):
    html = re.sub(r"<svg.*?</svg>|<[^>]*>", "", html)
    return " ".join(unescape(html).split())


def test_numbers_of_any_candidate_are_those_of_r():
    text = words(page("""{% set m = cars.model("line") %}
{{ m.coefficients.speed.estimate }} {{ m.coefficients["(Intercept)"].se | fixed(3) }}
{% if m.r2 %}{{ m.r2 | round(6) }}{% endif %}
{{ m.coefficients[1].p | p_clause }} {{ m.diagnostics.max_cooks_distance | fixed }}
{{ m.predictions[0].pi_low_as_fitted | fixed(1) }} {{ cars.results.data.rows_used }}
"""))  # fmt: skip
    assert text == "3.932 6.758 0.651079 p < 0.001 0.34 29.6 50"


def test_a_candidate_past_detail_is_as_if_the_study_chose_it():
    other = Offers(runner.run(regpipe.load("cars.yaml"))).of("line")
    Path("cars.yaml").write_text(STUDY + "choose: line\n")
    assert other.results == Offers(runner.run(regpipe.load("cars.yaml"))).results


def test_all_that_a_report_shows_can_be_placed():
    offers = Offers(runner.run(regpipe.load("cars.yaml")))
    asked = {*on_request.TABLES, *on_request.FIGURES}
    names = {
        kind: [name for name in offers.names(kind) if name not in asked]
        for kind in ("table", "figure", "section", "text")
    }
    assert {"ranking", "coefficients", "anova", "formulas"} <= {*names["table"]}
    assert {"effects", "diagnostics"} <= {*names["figure"]}
    assert {"equation", "normality_reason"} <= {*names["text"]}
    html = page("\n".join(f'{{{{ cars.{k}("{n}") }}}}' for k in names for n in names[k]))
    assert "<rp-" not in html
    for kind in ("Table", "Figure"):
        numbers = re.findall(rf"<strong>{kind}\s(\d+)\.", html)
        assert numbers == [str(n) for n in range(1, len(numbers) + 1)]
        assert len(numbers) >= len(names[kind.lower()])


def test_references_follow_the_order_of_the_page_and_the_candidate():
    text = words(page(r"""{{ ref("own") }}, {{ ref("b") }},
{{ cars.ref("anova", model="line") }}, {{ ref("i") }}.
{{ cars.table("anova", label="b", caption="*Mine*, $\beta$ " ~ 2, note="") }}
{{ cars.table("anova", model="line") }}

Table: Own. {{ label("own") }}

| a |
|---|
| b |

![Drawn. {{ label("i") }}](a.png)

{{ cars.section("checks", model="line", without="further-checks") }}"""))  # fmt: skip
    assert text.startswith("Table 3, Table 1, Table 2, Figure 1. Table 1. Mine, 2")
    assert "Table 3. Own." in text
    assert "Normality (Figure 2)" in text
    assert "Figure 2. Residuals of “line”" in text
    assert "Figure 3" not in text


@pytest.mark.parametrize(
    "body",
    [
        "{{ v }}", "{{ v | safe }}", "# {{ v }}", "`{{ v }}`", "```\n{{ v }}\n```",
        "| h |\n|-|\n| {{ v }} |", "![{{ v }}](a.png)", '{{ cars.table("anova", caption=v) }}',
        '{{ cars.table("anova", caption="Of " ~ v) }}',
        "{% macro m(x) %}{{ x }}{% endmacro %}{{ m(1) ~ v }}{{ m(v) }}",
        '{{ cars.section("meaning") }}',
    ],
)  # fmt: skip
def test_data_stays_text(body):
    html = page("{% set v = cars.results.title %}\n" + body)
    assert ODD in words(html)
    assert not re.search('<b>|<em>a|data-tex|href="u"', html)


def test_values_in_a_formula_are_numbers_or_text():
    html = page(r"$\frac{{{ -1234.5 | fixed(1) }}}{2} x^{{ 12 }} {{ 'a_$\\b' }}$ ${{ 5 }}-${{ 6 }}")
    (tex,) = re.findall('data-tex="(.*?)"', html)
    assert (
        tex.replace(" ", "")
        == r"\frac{-1{,}234.5}{2}x^{12}\text{a\_\$\textbackslash{}\textbackslash{}b}"
    )
    assert words(html) == "$5-$6"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{{ car.results }}", "Did you mean 'cars'"),
        ("{{ cars.model('lin').r2 }}", "Did you mean 'line'.*curve"),
        ("{{ cars.model().coefficients.x.p }}", r"The names are \(Intercept\) and I"),
        ("{{ cars.table('anva') }}", "Did you mean 'anova'.*ranking"),
        ("{{ cars.table('effects') }}", "It is a figure"),
        ("{{ cars.table('ranking', starz=true) }}", "no option 'starz'"),
        ("{{ cars.results.data }}", "several parts.*rows_used"),
        ("{{ 1 | fixd }}", "Did you mean 'fixed'"),
        ("{{ ref('x') }}", "nothing has the label"),
        ("{{ cars.ref('anova') }}", "no 'anova' is placed"),
        ("{{ label('x') }}", "belongs in the caption"),
        ("# {{ cars.table('anova') }}", "a line of its own"),
        (r"$\bar{{x}$", "space between two opening braces"),
        (r"$\betta$", "in the formula"),
        ("{{ cars.table('anova', caption=cars.table('ranking')) }}", "a line of its own"),
        ("{{ cars._place }}", "there is no '_place'"),
        ("{{ cars.table.__globals__ }}", "unsafe"),
        ("[a]({{ cars.results.title }})", "part of an address"),
        ("![](b.png)", "there is no image"),
        ("![](cars.csv)", "not a whole PNG"),
        ("![](../outside.png)", "outside the project"),
        ("![](.hidden.png)", "hidden"),
        ("![](https://example.org/a.png)", "fetches nothing"),
        ("{% include '../outside.png' %}", "outside the project"),
    ],
)
def test_a_fault_names_its_line(body, message):
    with pytest.raises(InputError, match=rf"^hw\.md:7: .*{message}"):
        page("Text.\n\n" + body)
    assert not Path("reports").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_reads_as_windows_editors_save_it(encoding):
    text = TOP + "Café “au lait”\n\n{{ cars.results.data.rows_used }}\n"
    Path("hw.md").write_text(text, encoding, newline="\r\n")
    assert "<p>Café “au lait”</p>\n<p>50</p>" in run().page.read_text()


def test_a_document_cannot_loop_for_ever(monkeypatch):
    monkeypatch.setattr(sandbox, "SECONDS", 1)
    loops = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    assert "needs more than 1 seconds" in str(run(loops))


def test_studies_and_listed_documents_lie_in_the_project(folder):
    (folder.parent / "cars.yaml").write_text(STUDY)
    Path("hw.md").write_text(TOP.replace("cars.yaml", "../cars.yaml"))
    assert re.match(r"hw\.md:3: .*outside the project", str(run()))
    (folder.parent / "diary.md").write_text("Private.")
    Path("pipeline.yaml").write_text("studies: [../diary.md]\n")
    (error,) = regpipe.run_pipeline().values()
    assert "outside the project" in str(error)


def test_a_builder_gets_its_options_checked(monkeypatch):
    def names(result, *, models: list[str], loud: bool = False):
        rows = [name.upper() if loud else name for name in (result.chosen.name, *models)]
        return Table("names", [Column("Name", rows, "text")])

    block = '{% block b %}<rp-table id="{{ t.id }}">Names.</rp-table>{% endblock %}'
    blocks = standard().get_template("regpipe/report.html.j2").blocks
    monkeypatch.setitem(blocks, "some_names_table", standard().from_string(block).blocks["b"])
    monkeypatch.setitem(on_request.TABLES, "some-names", names)
    call = '{{ cars.table("some-names", model="line", %s) }}'
    assert words(page(call % 'models=["a"], loud=true')) == "Table 1. Names. Name LINE A"
    assert "hw.md:5: models=3 does not suit" in str(run(call % "models=3"))
    assert "needs the option 'models'" in str(run(call % "loud=true"))


def test_it_is_skipped_until_a_file_that_it_read_changes():
    Path("part.md").write_text("![](a.png)")
    assert not run('{% include "part.md" %}').skipped
    for change in (
        lambda: Image.new("RGB", (9, 9)).save("a.png"),
        lambda: Path("part.md").write_text("Other."),
        lambda: Path("cars.csv").write_text(Path("cars.csv").read_text() + "9,9\n"),
        lambda: Path("reports/hw/report.html").unlink(),
    ):
        assert run().skipped
        change()
        assert not run().skipped


def test_a_pipeline_lists_it_in_its_index():
    Path("hw.md").write_text(TOP)
    Path("pipeline.yaml").write_text("studies: [cars.yaml, hw.md]\nformats: html\n")
    assert [outcome.exit_code for outcome in regpipe.run_pipeline().values()] == [0, 0]
    assert '<a href="hw/report.html">Homework</a>' in Path("reports/index.html").read_text()
    assert len(regpipe.history("pipeline.yaml")) == 1


def test_watching_keeps_results_and_renews_the_page_before_the_pdf(monkeypatch):
    runs, run_study, stop = [], runner.run, Event()
    monkeypatch.setattr(runner, "run", lambda *given: runs.append(1) or run_study(*given))
    monkeypatch.setattr(pages, "to_pdf", lambda report, *_: report.front["on_paper"].encode())
    monkeypatch.setattr(watching, "PAUSE", 0)
    monkeypatch.setattr(watching, "INTERVAL", 0.02)
    Path("hw.md").write_text(TOP + "First")
    rounds, out = regpipe.watch("hw.md", stop=stop), Path("reports/hw")
    (guard := Timer(120, stop.set)).start()
    try:
        next(rounds)
        Path("hw.md").write_text(TOP + "Second ![](new.png)")
        assert "there is no image" in str(next(rounds)[0])
        shutil.copy("a.png", "new.png")
        next(rounds)
        assert "Second" in (out / "report.html").read_text()
        assert "First" in (out / "report.pdf").read_text()
        next(rounds)
        assert "Second" in (out / "report.pdf").read_text()
        assert len(runs) == 1
        Path("cars.csv").write_text(Path("cars.csv").read_text() + "9,9\n")
        assert next(rounds)[0].results["studies"]["cars"]["data"]["rows_used"] == 51
    finally:
        guard.cancel()
        rounds.close()


def test_every_format_has_the_mathematics_and_the_tables():
    body = '$H_0: \\beta = 0$\n\n![Drawn.](a.png)\n\n{{ cars.table("anova", caption="Mine.") }}'
    folder = run(body, ("pdf", "docx", "md")).folder
    assert "β" in PdfReader(folder / "report.pdf").pages[0].extract_text()
    word = zipfile.ZipFile(folder / "report.docx").read("word/document.xml").decode()
    assert all(part in word for part in ("<m:oMath", "<w:drawing", "<w:tbl>", "Mine."))
    assert (folder / "tables" / "cars-anova.md").read_text().startswith("Table: Mine.")
    assert json.loads((folder / "results.json").read_text())["studies"]["cars"]["chosen"] == "curve"


def test_a_studys_texts_have_mathematics_and_images_within_its_project():
    note = STUDY.replace("dist ~ I(speed^2)", "{formula: dist ~ I(speed^2), note: '$v^2$'}")
    Path("cars.yaml").write_text(note.replace("detail: 1", "text: {introduction: intro.md}"))
    Path("intro.md").write_text("![Drawn.](a.png)")
    html = run(file="cars.yaml").page.read_text()
    assert all(part in html for part in ('data-tex="v^2"', "data:image/png", "</strong> Drawn."))
    Image.new("RGB", (9, 9)).save("a.png")
    assert not run(file="cars.yaml").skipped
    Path("intro.md").write_text("![](../outside.png)")
    assert "outside the project" in str(run(file="cars.yaml"))


@pytest.mark.parametrize(("source", "out"), [(None, None), ("cars.csv", "new/a.md"), (None, "new")])
def test_a_first_document_runs_and_overwrites_nothing(source, out):
    file = regpipe.init_document(source, out)
    assert "The estimates" in run(file=str(file)).page.read_text()
    with pytest.raises(InputError, match="already exists"):
        regpipe.init_document(source, out)


def test_the_example_is_sound():
    assert len(regpipe.check(STUDIES / "stopping_homework.md")) == 5


def test_a_studys_failed_check_fails_the_document_even_when_it_is_skipped():
    Path("cars.yaml").write_text(STUDY + "checks: {min_rows: 51, winner: unchanged}\n")
    first, second = run("Text."), run()
    assert (first.exit_code, second.exit_code, second.skipped) == (3, 3, True)
    assert first.problems == second.problems
    assert second.problems[0].startswith("cars.yaml:7: check failed: min_rows")
    assert "cannot judge winner" in second.notes[0]
    assert "Check min_rows failed" in words(page(None))
    Path("cars.yaml").write_text(STUDY + "checks: {min_rows: 50}\n")
    assert run().exit_code == 0
    assert "failed" not in page(None)


def test_its_data_can_grow_too_old_while_nothing_changes(monkeypatch):
    Path("cars.csv").write_text(
        "speed,dist,day\n" + "".join(f"{i},{i * i % 7},2024-03-0{i}\n" for i in range(1, 10))
    )
    Path("cars.yaml").write_text(STUDY + "checks: {max_age: {column: day, days: 8}}\n")
    for day, expected in ((10, (False, 0)), (30, (True, 3))):
        monkeypatch.setattr(rerun_checks, "now", partial(datetime, 2024, 3, day, tzinfo=UTC))
        outcome = run("Text.")
        assert (outcome.skipped, outcome.exit_code) == expected


def test_a_studys_text_with_what_cannot_be_set_still_runs():
    Path("cars.yaml").write_text(STUDY.replace("detail: 1", "text: {introduction: intro.md}"))
    Path("a.svg").write_text("<svg/>")
    Path("intro.md").write_text(
        r"![Gone](b.png) ![Drawn](a.svg) ![Far](https://example.org/a.png) $\wp<b>$"
    )
    outcome = run(file="cars.yaml")
    assert outcome.exit_code == 0
    assert r"<p>Gone Drawn Far $\wp&lt;b&gt;$</p>" in outcome.page.read_text()
    assert [note.partition(" ")[0] for note in outcome.notes] == ["intro.md:1:"] * 3
    assert len(regpipe.check("cars.yaml")) == 3
    shutil.copy("a.png", "b.png")
    assert len(run(file="cars.yaml").notes) == 2


@pytest.mark.parametrize(
    ("repeated", "limit"),
    [
        ("$" + "x" * 200 + "$ ", "100,000 pieces"),
        ("|a" * 200 + "\n" + "|-" * 200 + "\n" + "|\n" * 200 + "\n", "100,000 pieces"),
        ("![](a.png)", "500 images"),
    ],
    ids=["formulas", "unfilled tables", "images"],
)
def test_a_loop_cannot_ask_for_endless_typesetting(repeated, limit):
    assert f"hw.md: it has over {limit}" in str(
        run(f"{{% for i in range(999) %}}{repeated}{{% endfor %}}")
    )


def test_a_word_too_long_to_print_is_refused():
    assert "a word of over 5,000" in str(run('{{ "a" * 3000 }}*{{ "a" * 3000 }}*'))


def test_the_contents_hold_no_link_within_a_link():
    Path("hw.md").write_text("---\ncontents: true\n---\n# See [R](https://example.org)")
    assert re.search(r'<li><a href="#[^"]*">See R</a></li>', page(None))


def test_a_name_takes_a_hyphen_or_an_underscore():
    body = """{{ cars.ref("further_checks") }} {{ cars.ref("anova-type2") }}
{{ cars.ref("anova_type2") }}

{{ cars.figure("further_checks") }} {{ cars.table("anova-type2") }}
{{ cars.section("checks", without="further_checks") }} {{ cars.text("checks-intro") }}"""
    text = words(page(body))
    assert text.startswith("Figure 1 Table 1 Table 1 Figure 1.")
    assert "Figure 2." in text
    assert "Figure 3." not in text


def test_a_sentence_that_only_points_to_a_figure_goes_with_it():
    assert "drawn over the data (Figure 1)" in words(page('{{ cars.section("meaning") }}'))
    assert "drawn over" not in words(page('{{ cars.section("meaning", without="effects") }}'))
