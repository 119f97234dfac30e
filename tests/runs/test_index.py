import re

import pytest

import regpipe
from tests.helpers import STUDIES
from tests.report.pages import words


def test_a_study_whose_answer_is_in_doubt_is_not_plainly_done(tmp_path):
    studies = {"sound": "", "doubtful": ", failed: dist ~ log(speed - 4)"}
    for name, rival in studies.items():
        (tmp_path / f"{name}.yaml").write_text(
            f"data: {STUDIES / 'data' / 'cars.csv'}\nreport: {{sections: [answer]}}\n"
            f"models: {{line: sqrt(dist) ~ speed{rival}}}\n"
        )
    (tmp_path / "pipeline.yaml").write_text("studies: [sound.yaml, doubtful.yaml]\nformats: html\n")
    regpipe.run_pipeline(tmp_path / "pipeline.yaml")
    text = words((tmp_path / "reports" / "index.html").read_text("utf-8"))
    assert "soundDone50" in text
    assert "doubtfulDone, with doubts50" in text
    assert "“failed” could not be ranked, and might have won." in text


@pytest.mark.parametrize("formats", ["[html]", "[html, pdf]"])
def test_the_index_is_dated_and_pages_link_to_a_pdf_only_if_there_is_one(tmp_path, formats):
    study = f"data: {STUDIES / 'data' / 'cars.csv'}\nreport: {{sections: [methods]}}\n"
    for name in "ab":
        (tmp_path / f"{name}.yaml").write_text(f"{study}models: [dist ~ speed]\n")
    (tmp_path / "pipeline.yaml").write_text(f"studies: [a.yaml, b.yaml]\nformats: {formats}\n")
    regpipe.run_pipeline(tmp_path / "pipeline.yaml")
    index, report = tmp_path / "reports" / "index.html", tmp_path / "reports" / "a" / "report.html"
    assert re.search(r"Latest results: 2\d{3}-\d\d-\d\d \d\d:\d\d UTC", index.read_text("utf-8"))
    for page, count in ((index, 2), (report, 1)):
        links = re.findall(r'href="([^"]*\.pdf)"', page.read_text("utf-8"))
        assert len(links) == (count if "pdf" in formats else 0)
        assert all((page.parent / link).is_file() for link in links)
