"""The history keeps to its own files, and knows them after damage or a trip through git."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from regpipe.errors import RegpipeError
from regpipe.runs.review import runs
from regpipe.runs.store.history import History
from tests.runs.weekly import Project, contents, weeks


@pytest.mark.parametrize(
    "name",
    [
        "202401/notes.txt", "202401/results.json", "202401/run.json", "202401", "000002/notes.txt",
        "000001/notes.txt", "000001/mine/notes.txt", "000001/results.json", ".letter.draft",
    ],
)  # fmt: skip
def test_a_retention_deletes_nothing_of_the_users(project, name):
    project.run(weeks(1), history={"keep": 1})
    mine = project.out / "history" / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    numbers = [project.run(weeks(count)).run for count in (2, 3, 4, 5)]
    assert mine.read_text() == "mine"
    assert numbers[-1] < 7
    assert [number for number in History(project.out).numbers() if number > 1] == numbers[-2:]


def test_a_users_copy_of_a_run_is_not_deleted(project):
    project.run(weeks(1), history={"keep": 1})
    copy = shutil.copytree(project.out / "history/000001", project.out / "history/202401")
    before = contents(copy)
    for count in (2, 3, 4):
        project.run(weeks(count))
    assert contents(copy) == before


def test_damage_to_the_owner_neither_moves_the_study_nor_clears_its_checks(project):
    project.run(checks={"changes": "none"})
    file = project.out / "history" / "owner.json"
    good = file.read_bytes()
    harms = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, 1, 9, 17, 32, 33)]
    for rows, harm in enumerate([*harms, good[:12], good[:3], b"", b"{}", b"\0" * 34], 40):
        file.write_bytes(harm)
        outcome = project.run(weeks(1)[:rows])
        assert (outcome.folder, outcome.exit_code, file.read_bytes()) == (project.out, 3, good)


def test_a_history_whose_owner_cannot_be_told_is_not_taken_over(project):
    project.run()
    (project.out / "history" / "owner.json").write_text("")
    with pytest.raises(RegpipeError, match=r"owner\.json is damaged.*delete the file"):
        project.run(weeks(3), models={"other": "ads ~ price"})
    (project.out / "history" / "owner.json").unlink()
    assert project.run().run == 2


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("attributes", [True, False])
def test_a_clone_with_windows_line_ends_is_whole(project, tmp_path, attributes):
    formats = ["html", "csv"]
    project.run(formats=formats)
    if not attributes:  # Release 0.1.0 wrote none.
        (project.out / "history" / ".gitattributes").unlink()
    git = ["git", "-c", "core.autocrlf=true", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "a"], ["clone", ".", "../clone"]):
        subprocess.run([*git, *words], cwd=project.folder, check=True, capture_output=True)
    clone = Project(tmp_path / "clone")
    assert b"\r\n" in (clone.out / "results.json").read_bytes()
    assert (b"\r\n" in (clone.out / "history/000001/results.json").read_bytes()) != attributes
    assert [run.rows_used for run in runs(clone.out)] == [120]
    outcome = clone.run(weeks(3))
    assert (outcome.run, outcome.notes) == (2, ())
    assert "60 added, 0 removed" in clone.said("Rows")


@pytest.mark.skipif(os.name != "posix", reason="folders cannot be synced")
def test_all_that_is_renamed_into_place_is_on_the_disk_first(project, monkeypatch):
    synced, moved, fsync = [], [], os.fsync

    def recorded(descriptor):
        synced.append(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def rename(source, target, rename=Path.rename):
        if source.name in (".adding", "staged"):
            assert {path.stat().st_ino for path in (source, *source.rglob("*"))} <= {*synced}
            moved.append(source.name)
            if source.name == "staged":
                assert (project.out / "history").stat().st_ino in synced
            synced.clear()
        return rename(source, target)

    monkeypatch.setattr(os, "fsync", recorded)
    monkeypatch.setattr(Path, "rename", rename)
    project.run(formats=["csv"])
    assert moved == [".adding", "staged"]
    assert project.out.stat().st_ino in synced
