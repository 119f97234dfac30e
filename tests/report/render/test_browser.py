"""The page in real Chromium, which is launched once."""

import csv
import io
import re
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from regpipe.report import outline
from regpipe.report.content import Column, Table
from regpipe.report.render.pages import to_html
from tests.helpers import result_of
from tests.report.pages import holding
from tests.report.render.chromium import chromium

pytestmark = pytest.mark.system

IN_VIEW = """const inView = (node) => {
    const box = node.getBoundingClientRect();
    return node.checkVisibility() && box.top >= 0 && box.top < innerHeight && box.left >= 0;
};"""
CLIPBOARD = """const pasted = async (type) => (await navigator.clipboard.read())[0].getType(type);
const press = async (selector) => {
    one(selector).click();
    while (one(selector).textContent === "Copy") await new Promise((go) => setTimeout(go, 10));
};"""
COEFFICIENTS = "#table-coefficients ~"
HEADINGS = "Term\tEstimate\tStd. error\t95% CI Low\t95% CI High\tt\tp"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        tab.send(
            "Browser.grantPermissions",
            permissions=["clipboardReadWrite", "clipboardSanitizedWrite"],
        )
        yield tab


@pytest.fixture
def tab(browser):
    yield browser
    assert browser.errors() == []


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """A ranking longer than a page, with two candidates in detail and a failed check."""
    models = {f"power {k}": f"mpg ~ I(wt^{k / 20}) + I(hp^3) + qsec" for k in range(60, 105)}
    keys = {"models": models, "report": {"detail": 2}, "standard_errors": "classical"}
    return result_of(tmp_path_factory.mktemp("study"), "mtcars", **keys)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    return saved(tmp_path_factory.mktemp("page"), outline.report(result))


def saved(folder, report):
    (folder / "report.html").write_text(to_html(report), encoding="utf-8")
    return folder / "report.html"


def greys(png):
    return np.array(Image.open(io.BytesIO(png)).convert("L"))


def test_a_table_sorts_by_value_with_gaps_last(tab, tmp_path):
    columns = [Column("Model", ["b", "a", "d", "c"], "text"), Column("AIC", [-9.5, 1e3, None, -20])]
    tab.open(saved(tmp_path, holding(table=Table("t", columns, sortable=True))))
    script = """return [1, 1, 0].map((column) => {
        every(".sortable button")[column].click();
        return [...one(".sortable tbody").rows].map((row) => row.cells[0].textContent).join("");
    });"""
    assert tab.run(script) == ["cbad", "abcd", "abcd"]


def test_a_first_click_puts_the_best_first(tab, page):
    tab.open(page)
    script = """return ["Adj. R²", "Weight", "AIC"].map((name) => {
        every("#table-ranking ~ div button").find((head) => head.textContent === name).click();
        return one("#table-ranking ~ div tbody td").textContent;
    });"""
    assert tab.run(script) == ["1", "1", "1"]


def test_contents_stand_beside_the_text_and_a_link_unfolds_the_appendix(tab, page):
    tab.open(page)
    script = """const shown = () => one("#table-formulas").checkVisibility();
        const before = shown();
        one("a[href='#candidates']").click();
        const beside = one("nav").getBoundingClientRect().right < one("main").offsetLeft;
        const dead = every("a[href^='#']").filter((a) => !document.getElementById(a.hash.slice(1)));
        return [before, shown(), beside, one("img").naturalWidth > 0, dead.length];"""
    assert tab.run(script) == [False, True, True, True, 0]


@pytest.mark.parametrize("rank", [1, 2, 30])
def test_a_ranking_row_opens_its_coefficients_with_a_way_back(tab, page, result, rank):
    tab.open(page)
    script = f"""const row = every("#table-ranking ~ div tbody tr")[{rank - 1}];
        row.cells[3].click();
        const model = one(":target"), opened = inView(model) && inView(one(".back"));
        const cells = model.querySelector("tbody tr").cells;
        one(".back").click();
        return [opened, cells[1].checkVisibility() && cells[1].textContent, inView(row)];"""
    opened, intercept, is_back = tab.run(IN_VIEW + script)
    assert opened
    assert intercept == f"{result.ranked[rank - 1].coefficients[0].estimate:#.4g}"
    assert is_back


def test_the_page_never_scrolls_sideways_on_a_phone(tab, tmp_path):
    long = "x" * 80
    data = {"y": [1, 3, 2, 5, 4, 7], long: [1, 2, 3, 4, 5, 6]}
    models = {long: f"y ~ {long}", "null": "y ~ 1"}
    crowded = outline.report(result_of(tmp_path, data, models=models, title=long))
    tab.open(saved(tmp_path, crowded), width=360)
    assert tab.run("return one('html').scrollWidth - one('html').clientWidth;") == 0


def test_a_phone_pins_the_names_stacks_the_panels_and_offers_the_contents(tab, page):
    tab.open(page, width=375)
    script = """const box = one("#table-ranking ~ .scroll"), name = box.querySelector("td.text");
        box.parentNode.querySelector(".columns").click();
        box.scrollIntoView();
        box.scrollLeft = 1000;
        const panels = every("#checks figure")[0].querySelectorAll(".stacked > div");
        return {
            pinned: box.scrollLeft > 50 && inView(name),
            contents: inView(one(".to-contents")) && !inView(one("nav")),
            rows: new Set([...panels].slice(0, 6).map((panel) => panel.offsetTop)).size,
            scrolling: every("figure, figure div").filter((f) => f.scrollWidth > 376).length,
        };"""
    found = tab.run(IN_VIEW + script)
    assert found == {"pinned": True, "contents": True, "rows": 6, "scrolling": 0}
    assert greys(tab.picture("#checks .stacked > div:nth-child(5)")).min() < 100  # It is drawn.


@pytest.mark.parametrize("key", ["ranking", "coefficients"])
def test_a_phone_fits_the_main_columns_of_the_main_tables(tab, tmp_path, key):
    models = ["log(mpg) ~ wt + qsec", "mpg ~ wt"]
    page = saved(tmp_path, outline.report(result_of(tmp_path, "mtcars", models=models)))
    script = f"""const box = one("#table-{key} ~ .scroll");
        const shown = [...box.querySelector("tbody tr").cells].filter((c) => c.offsetWidth > 9);
        return [box.scrollWidth - box.clientWidth, shown.length];"""
    tab.open(page, width=375)
    assert tab.run(script) == [0, 5]
    tab.open(page)
    assert tab.run(script)[1] > 5


def test_a_dark_page_has_light_text_and_figures_with_a_background_of_their_own(tab, page):
    tab.open(page, scheme="dark")
    for part in ("h1", ".callout.answer", "#table-ranking ~ .scroll"):
        shades = greys(tab.picture(part))
        assert np.median(shades) < 60
        assert shades.max() > 190
    tab.run("one('.chart').style.background = 'black';")  # As an extension might darken it.
    shades = greys(tab.picture(".chart"))
    assert np.median(shades) > 200
    assert shades.min() < 100


def test_print_repeats_headings_keeps_captions_with_tables_and_keeps_colours(tab, page):
    tab.open(page, scheme="dark")
    printed = tab.send("Page.printToPDF", paperHeight=6)["data"]  # Short pages break often.
    texts = [p.extract_text() for p in PdfReader(io.BytesIO(b64decode(printed))).pages]
    ranked = [text for text in texts if re.search(r"^\d+ power \d+ 5 ", text, re.MULTILINE)]
    assert len(ranked) > 2
    assert [text[:60] for text in ranked if "Rank Candidate k" not in text] == []
    heads = """return every(".table:has(.caption)").map((holder) =>
        [holder.querySelector("strong"), holder.querySelector("th[scope=col]")].map((e) => e.textContent));"""  # noqa: E501
    for label, heading in tab.run(heads):
        own = next(
            found
            for t in texts
            if (found := re.split(re.escape(label).replace("\xa0", r"\s"), t)[1:])
        )
        assert heading in own[0]
    assert not re.search("Download|Back to", " ".join(texts))
    assert tab.run("return every('details[open]').length;") == 0
    tab.send(
        "Emulation.setEmulatedMedia",
        media="print",
        features=[{"name": "prefers-color-scheme", "value": "dark"}],
    )
    style = "const s = getComputedStyle(one('.badge')); return [s.printColorAdjust, getComputedStyle(one('h1')).color];"  # noqa: E501
    assert tab.run(style) == ["exact", "rgb(29, 35, 41)"]


@pytest.mark.parametrize("by", ["button", "selection"])
def test_a_copied_table_has_each_heading_over_its_own_column(tab, page, by):
    tab.open(page)
    copying = {
        "button": f'await press("{COEFFICIENTS} .tools button");',
        "selection": f"""const table = one("{COEFFICIENTS} div table");
            const [from, to] = [table.querySelector("th div"), table.rows[table.rows.length - 1]];
            getSelection().setBaseAndExtent(from.firstChild, 0, to, to.childNodes.length);
            document.execCommand("copy");""",
    }[by]
    read = "return [await (await pasted('text/plain')).text(), await (await pasted('text/html')).text()];"  # noqa: E501
    text, html = tab.run(CLIPBOARD + copying + read)
    head, *rows = text.splitlines()
    assert head == HEADINGS
    assert [row.count("\t") for row in rows] == [6] * 4
    assert float(rows[1].split("\t")[1]) < 0
    assert re.findall(r"<th[ >][^<]*?([^<>]*)</th>", html) == HEADINGS.split("\t")


def test_a_copied_figure_is_a_whole_picture(tab, page):
    tab.open(page)
    script = """await press("figure .tools button");
        const picture = await createImageBitmap(await pasted("image/png"));
        getSelection().selectAllChildren(one("figure"));
        document.execCommand("copy");
        const html = await (await pasted("text/html")).text(), chart = one(".chart");
        return [picture.width / chart.naturalWidth, picture.height / chart.naturalHeight, html];"""
    *zoom, html = tab.run(CLIPBOARD + script)
    assert zoom == [2, 2]
    assert re.search(r'<img src="data:image/png[^>]* width="\d{3}" height="\d{3}"', html)


def test_a_downloaded_table_has_numbers_as_numbers_and_text_as_text(tab, tmp_path):
    columns = [Column("Name", ["=1+1", 'a, "b"'], "text"), Column("x", [-1234.5, 2e-12], "each")]
    tab.open(saved(tmp_path, holding(table=Table("t", columns))))
    place = {"behavior": "allow", "downloadPath": str(tmp_path), "eventsEnabled": True}
    tab.send("Browser.setDownloadBehavior", **place)
    tab.run("every('.tools button')[1].click();")
    tab.wait("Browser.downloadProgress", state="completed")
    rows = csv.reader((tmp_path / "table-t.csv").read_text("utf-8-sig").splitlines())
    assert list(rows) == [["Name", "x"], ["'=1+1", "-1234"], ['a, "b"', "2.00e-12"]]
