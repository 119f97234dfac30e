import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from regpipe.errors import InputError, RegpipeError
from regpipe.runs import batch
from regpipe.runs.batch import exit_code, run_pipeline
from regpipe.study.pipeline import load_pipeline
from tests.runs.weekly import Project, contents, week


def pipeline_of(folder, studies, formats="json"):
    (folder / "pipeline.yaml").write_text(f"studies: {studies}\nformats: {formats}\n")
    return load_pipeline(folder / "pipeline.yaml")


def results_of(pipeline, **options):
    return [result for _, result in run_pipeline(pipeline, **options)]


@pytest.fixture
def three(tmp_path):
    for number, name in enumerate("abc", 1):
        Project(tmp_path / name).write(week(number, rows=10 * number + 20), title=f"<{name}>")
    return tmp_path


def test_namesakes_keep_their_folders_whatever_the_order(three):
    with ThreadPoolExecutor(3) as pool:
        first = results_of(pipeline_of(three, "'*/sales.yaml'"), executor=pool)
    assert [result.folder.name for result in first] == ["sales", "sales-2", "sales-3"]
    again = results_of(pipeline_of(three, "[c/sales.yaml, a/sales.yaml]"))
    assert [(r.folder.name, r.skipped) for r in again] == [("sales-3", True), ("sales", True)]


@pytest.mark.parametrize(
    ("error", "words"),
    [(MemoryError(), "not enough memory"), (KeyError("k"), "fault in regpipe.*KeyError")],
)
def test_one_job_that_breaks_does_not_stop_the_others(three, monkeypatch, error, words):
    execute = batch.execute

    def breaking(study, *arguments):
        if study.folder.name == "a":
            raise error
        return execute(study, *arguments)

    monkeypatch.setattr(batch, "execute", breaking)
    results = results_of(pipeline_of(three, "'*/sales.yaml'"))
    assert [result.exit_code for result in results] == [1, 0, 0]
    with pytest.raises(RegpipeError, match=words):
        raise results[0]


class Fatal:
    """Kills the worker that takes it, as the system does when memory runs out."""

    content = ()

    def __reduce__(self):
        return signal.raise_signal, (signal.SIGKILL,)


def test_a_worker_that_is_killed_costs_only_its_own_job(three):
    pipeline = pipeline_of(three, "[a/sales.yaml, b/sales.yaml]")
    object.__setattr__(pipeline.jobs[0], "defaults", Fatal())
    with batch.processes(2) as pool:
        killed, spared = results_of(pipeline, executor=pool)
    assert "was killed" in str(killed)
    assert spared.exit_code == 0


def test_a_mistake_outranks_a_failure():
    assert exit_code([RegpipeError(), InputError(), RegpipeError()]) == 2
    assert exit_code([]) == 0


def test_the_index_links_to_reports_and_says_what_failed(three):
    Project(three / "b").write(models={"m": "sales ~ prize"})
    pipeline = pipeline_of(three, "[a/sales.yaml, b/sales.yaml]", "html")
    results_of(pipeline)
    index = three / "reports" / "index.html"
    page, written = index.read_text(), index.stat().st_mtime_ns
    for words in ('href="sales/report.html"', "&lt;a&gt;", "Failed", "prize"):
        assert words in page
    assert os.fspath(three) not in page
    results_of(pipeline)
    assert index.stat().st_mtime_ns == written
    Project(three / "b").write()
    results_of(pipeline_of(three, "[a/sales.yaml, b/sales.yaml]", "json"))
    assert "prize" not in index.read_text()


def test_an_index_page_of_the_users_is_never_replaced(three):
    (three / "reports").mkdir()
    (three / "reports" / "index.html").write_text("mine")
    with pytest.raises(RegpipeError, match="not written by regpipe"):
        results_of(pipeline_of(three, "[x.yaml, y.yaml]", "html"))
    assert contents(three / "reports") == {"index.html": b"mine"}


def test_one_study_on_many_files_gets_a_folder_for_each_and_a_summary(three):
    (three / "c" / "sales.csv").write_text("")
    listed = "[{study: a/sales.yaml, data: '*/sales.csv'}]"
    results = results_of(pipeline_of(three, listed, "html"))
    assert [result.exit_code for result in results] == [0, 0, 2]
    assert [result.results["data"]["rows_read"] for result in results[:2]] == [30, 40]
    summary = (three / "reports" / "sales" / "index.html").read_text()
    for words in ('href="b-sales/report.html"', "is empty", "for 2 of 3 files", "regionnorth"):
        assert words in summary
    assert 'href="sales/index.html"' in (three / "reports" / "index.html").read_text()


def test_data_files_with_like_names_keep_folders_of_their_own(three):
    listed = "[{study: a/sales.yaml, data: 'week*'}]"
    for names in (["week-2.csv"], ["week.csv", "week.txt"]):
        for name in names:
            week(1, rows=30 + len(name) + name.count("t")).to_csv(three / name, index=False)
        results = results_of(pipeline_of(three, listed))
    for found in (results, results_of(pipeline_of(three, listed))):
        folders = {result.results["data"]["source"]: result.folder.name for result in found}
        assert folders == {"week-2.csv": "week-2", "week.csv": "week", "week.txt": "week-3"}
        assert [result.run for result in found] == [1, 1, 1]
