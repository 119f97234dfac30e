"""The page in real Chromium, inside a frame of known width that a test's script can reach."""

import html
import json
import re
import subprocess

import pytest

from regpipe.report import outline
from regpipe.report.content import Column, Table
from regpipe.report.render.pages import to_html
from tests.helpers import result_of
from tests.report.pages import holding

pytestmark = pytest.mark.system


@pytest.fixture
def browse(tmp_path):
    def run(report, script, width=1300):
        (tmp_path / "report.html").write_text(to_html(report), encoding="utf-8")
        (tmp_path / "frame.html").write_text(
            f'<iframe src="report.html" width="{width}" height="800"></iframe><script>'
            "onload = () => { const page = frames[0].document;"
            "const one = (selector) => page.querySelector(selector);"
            f"document.title = JSON.stringify((() => {{ {script} }})()); }}</script>"
        )
        flags = "--headless --no-sandbox --disable-background-networking --dump-dom"
        command = ["chromium", *flags.split(), "--allow-file-access-from-files"]
        command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frame.html").as_uri()]
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
        return json.loads(html.unescape(re.search("<title>(.*)</title>", done.stdout)[1]))

    return run


def test_a_table_sorts_by_value_with_gaps_last(browse):
    columns = [Column("Model", ["b", "a", "d", "c"], "text"), Column("AIC", [-9.5, 1e3, None, -20])]
    report = holding(table=Table("t", columns, sortable=True))
    script = """return [1, 1, 0].map((column) => {
        page.querySelectorAll(".sortable button")[column].click();
        return [...one(".sortable tbody").rows].map((row) => row.cells[0].textContent).join("");
    });"""
    assert browse(report, script) == ["cbad", "abcd", "abcd"]


def test_contents_stand_beside_the_text_and_a_link_unfolds_the_appendix(report, browse):
    script = """const shown = () => one("#table-formulas").checkVisibility();
        const before = shown();
        one("a[href='#candidates']").click();
        const beside = one("nav").getBoundingClientRect().right < one("main").offsetLeft;
        return [before, shown(), beside, one("img").naturalWidth > 0];"""
    assert browse(report, script) == [False, True, True, True]


def test_the_page_never_scrolls_sideways_on_a_phone(tmp_path, browse):
    long = "x" * 80
    data = {"y": [1, 3, 2, 5, 4, 7], long: [1, 2, 3, 4, 5, 6]}
    models = {long: f"y ~ {long}", "null": "y ~ 1"}
    crowded = outline.report(result_of(tmp_path, data, models=models, title=long))
    script = "return page.documentElement.scrollWidth - page.documentElement.clientWidth;"
    assert browse(crowded, script, width=360) == 0
