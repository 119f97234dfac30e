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
