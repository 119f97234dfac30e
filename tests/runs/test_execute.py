import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from regpipe.data import hashing
from regpipe.errors import InputError, RegpipeError
from regpipe.runner import run
from regpipe.runs import head_start
from regpipe.runs.execute import execute, save
from regpipe.runs.store import inputs
from regpipe.runs.store.history import History
from regpipe.study.study import load_study
from tests.runs.weekly import Project, contents, week, weeks


def test_an_unchanged_study_is_skipped_whatever_the_modification_times(project):
    first = project.run()
    before = contents(project.out)
    os.utime(project.data, (1, 1))
    again = project.run()
    assert (first.skipped, again.skipped, again.run) == (False, True, 1)
    assert again.results == first.results
    assert contents(project.out) == before


def test_a_rerun_hashes_changed_large_data_once(project, monkeypatch):
    project.run()
    hashed, plain = [], hashing._sha256
    monkeypatch.setattr(hashing, "_sha256", lambda path: hashed.append(path.name) or plain(path))
    monkeypatch.setattr(head_start, "SMALL_BYTES", 0)
    monkeypatch.setattr(head_start, "is_allowed", lambda: True)
    project.data.write_text(project.data.read_text().replace("east", "west"))
    assert not project.run().skipped
    assert hashed.count(project.data.name) == 1


def test_an_edit_that_keeps_size_and_time_is_noticed(project):
    project.run()
    was = project.data.stat()
    project.data.write_text(project.data.read_text().replace("east", "west"))
    os.utime(project.data, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert not project.run().skipped


@pytest.mark.parametrize("name", ["intro.md", "own/report.html.j2", "own/parts/end.txt", "new.csv"])
def test_a_change_to_any_file_behind_the_report_reruns_it(project, name):
    (project.folder / "own" / "parts").mkdir(parents=True)
    files = {
        "intro.md": "Words.\n",
        "own/report.html.j2": '{% include "parts/end.txt" %}\n',
        "own/parts/end.txt": "End.\n",
        "new.csv": "price,ads,region\n9,1,east\n",
    }
    for file, text in files.items():
        (project.folder / file).write_text(text)
    project.run(report={"template": "own", "text": {"introduction": "intro.md"}}, predict="new.csv")
    assert project.run().skipped
    (project.folder / name).write_text(files[name] + "8,2,east\n")
    assert not project.run().skipped


def test_new_software_reruns_the_study_and_is_named(project, monkeypatch):
    project.run()
    upgraded = inputs.versions() | {"scipy": "99"}
    monkeypatch.setattr(inputs, "versions", lambda: upgraded)
    assert not project.run().skipped
    assert "to 99" in project.said("Inputs")


def test_force_runs_again_and_writes_the_same_bytes(project):
    project.run(formats=["html"])
    before = contents(project.out, history=False)
    assert project.run(formats=["html"], force=True).run == 2
    assert contents(project.out, history=False) == before


def test_a_first_run_is_the_same_in_any_folder(tmp_path):
    one, other = (Project(tmp_path / name) for name in ("one", "two/deeper"))
    for project in (one, other):
        project.run(weeks(1), formats=["html", "pdf"])
    assert contents(one.out, history=False) == contents(other.out, history=False)
    assert list(contents(one.out, history=False)) == ["report.html", "report.pdf", "results.json"]


def test_results_do_not_depend_on_history(project, tmp_path):
    project.run()
    project.run(weeks(3), checks={"winner": "unchanged"})
    fresh = Project(tmp_path / "fresh")
    fresh.run(weeks(3), checks={"winner": "unchanged"})
    assert contents(project.out, history=False) == contents(fresh.out, history=False)


def test_outputs_are_ordinary_files_that_share_nothing_with_the_history(project):
    project.run()
    project.run(weeks(3))
    assert not [path for path in project.out.rglob("*") if path.is_symlink()]
    assert (project.out / "results.json").stat().st_nlink == 1


def test_a_missing_output_is_put_back(project):
    project.run()
    before = contents(project.out)
    (project.out / "results.json").unlink()
    assert "put back" in project.run().notes[-1]
    assert contents(project.out) == before


def test_an_altered_output_is_rebuilt_and_the_altered_one_kept(project):
    project.run()
    good = (project.out / "results.json").read_bytes()
    (project.out / "results.json").write_text("my notes")
    project.run()
    assert (project.out / "results.json").read_bytes() == good
    assert list(contents(project.out / "history" / "set-aside").values()) == [b"my notes"]


def test_formats_no_longer_asked_for_leave_nothing_stale_and_spare_the_users_files(project):
    project.run(formats=["html", "csv", "md"])
    assert any(name.startswith("tables/") for name in contents(project.out))
    for name in ("notes.txt", "tables/mine.csv"):
        (project.out / name).write_text("mine")
    project.run(weeks(3))
    assert list(contents(project.out, False)) == ["notes.txt", "results.json", "tables/mine.csv"]
    assert (project.out / "history" / "000001" / "report.html").is_file()


def test_a_report_outlived_by_its_history_does_not_pass_for_current(project):
    project.run(formats=["html"])
    shutil.rmtree(project.out / "history")
    project.run(weeks(3))
    assert list(contents(project.out, history=False)) == ["results.json"]


def test_without_pango_the_page_is_written_and_the_pdf_is_tried_again(project, monkeypatch):
    def refuse(*arguments):
        raise RegpipeError("install Pango")

    with monkeypatch.context() as patch:
        patch.setattr("regpipe.report.render.pages.to_pdf", refuse)
        outcome = project.run(formats=["pdf"])
        assert (outcome.exit_code, outcome.problems) == (1, ("install Pango",))
        assert outcome.page == project.out / "report.html"
        again = project.run(formats=["pdf"])
        assert (again.exit_code, again.problems, again.run) == (1, ("install Pango",), 1)
        assert History(project.out).numbers() == [1]
    assert "report.pdf" in project.run(formats=["pdf"]).files


def test_nothing_is_deleted_unless_a_retention_is_set(project):
    for count in (1, 2, 3):
        project.run(weeks(count))
    assert History(project.out).numbers() == [1, 2, 3]
    project.run(weeks(4), history={"keep": 2})
    assert History(project.out).numbers() == [3, 4]


def test_namesakes_never_overwrite_each_other(tmp_path):
    out = tmp_path / "out" / "sales"
    east, west = (
        Project(tmp_path / "east").write(week(1)),
        Project(tmp_path / "west").write(week(2)),
    )
    first, second = (execute(load_study(p.study), out, ["json"]) for p in (east, west))
    assert (first.folder, second.folder) == (out, out.with_name("sales-2"))
    assert "another study" in second.notes[0]
    assert json.loads((out / "results.json").read_text()) == first.results
    shutil.rmtree(out)
    assert execute(load_study(west.write(week(3)).study), out, ["json"]).folder == second.folder


def test_a_project_that_is_moved_keeps_its_history(project, tmp_path):
    project.run()
    moved = Project(project.folder.rename(tmp_path / "elsewhere"))
    assert moved.run(weeks(3)).run == 2


def test_a_study_moved_away_from_its_reports_keeps_them(project, tmp_path):
    project.run()
    moved = Project(tmp_path / "elsewhere").write(weeks(2))
    assert execute(load_study(moved.study), project.out, ["json"]).skipped
    assert execute(load_study(moved.write(weeks(3)).study), project.out, ["json"]).run == 2


def test_a_faulty_study_leaves_no_folder(project):
    with pytest.raises(InputError, match="no column"):
        project.run(models={"a": "sales ~ prize"})
    assert not project.out.parent.exists()


def test_a_saved_result_counts_as_the_same_run(project):
    save(run(load_study(project.study)), project.out, ["json"])
    assert project.run().skipped


def test_the_history_names_no_folder(project):
    project.keys["data"] = str(project.data)
    project.run()
    project.run(weeks(3), checks={"min_rows": 1000})
    assert not [name for name, content in contents(project.out).items() if b"/shop" in content]


def test_a_web_source_is_fetched_to_see_if_it_changed_and_may_be_down(project):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=project.folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    project.keys["data"] = f"http://127.0.0.1:{server.server_port}/sales.csv?token=s3cret"
    try:
        assert [project.run().skipped for _ in range(2)] == [False, True]
        assert project.run(weeks(3)).run == 2
    finally:
        server.shutdown()
        server.server_close()
    before = contents(project.out)
    assert not [name for name, content in before.items() if b"s3cret" in content]
    with pytest.raises(RegpipeError, match="could not download"):
        project.run()
    assert contents(project.out) == before


def test_an_unchanged_rerun_imports_nothing_slow(project):
    project.run(formats=["html"])
    script = (
        "import atexit, sys; from regpipe.cli import main\n"
        "slow = {'numpy', 'scipy', 'pandas', 'jinja2', 'matplotlib', 'pyarrow', 'filelock'}\n"
        "atexit.register(lambda: print('imported', sorted(slow & {*sys.modules}))); main()"
    )
    arguments = [sys.executable, "-c", script, "run", "sales.yaml", "--format", "html"]
    done = subprocess.run(arguments, cwd=project.folder, capture_output=True, text=True)
    assert "Unchanged since run 1" in done.stdout
    assert done.stdout.endswith("imported []\n")


def test_paper_shows_the_changes_only_after_new_data_or_a_failed_check(tmp_path):
    def shown(*data, **keys):
        folder = project.run(*data, formats=("html", "docx"), **keys).folder
        word = zipfile.ZipFile(folder / "report.docx").read("word/document.xml").decode()
        return ["Since the last run" in own for own in ((folder / "report.html").read_text(), word)]

    project = Project(tmp_path)
    project.run(week(1), report={"sections": ["changes", "ranking"]})
    assert shown(models={"price": "sales ~ price"}) == [True, False]
    assert shown(checks={"min_rows": 100}) == [True, True]
    assert shown(weeks(2)) == [True, True]
