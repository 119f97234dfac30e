"""Imports are part of the run time."""

import subprocess
import sys

from tests.helpers import write_study

UNASKED = ("inference.imputation", "inference.questions", "selection.pooled_ranking")


def test_a_plain_study_imports_nothing_for_imputation_or_questions(tmp_path):
    study = write_study(tmp_path, {"x": [1, 2, 3, 4, 5], "y": [2, 1, 4, 3, 6]}, models=["y ~ x"])
    code = (
        "import sys, regpipe; "
        "regpipe.run_pipeline(sys.argv[1], out=sys.argv[2], formats=['html']); "
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, study, tmp_path / "out"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "regpipe.runner" in imported
    assert [name for name in UNASKED if f"regpipe.{name}" in imported] == []
