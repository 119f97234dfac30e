"""A second process saves time, and changes nothing else."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from regpipe import forks
from regpipe.charts.fast import text_metrics
from regpipe.errors import InputError
from regpipe.report.export.results_json import as_data
from regpipe.selection import subset_sums
from tests.helpers import result_of, slow, write_study

pytestmark = pytest.mark.skipif(sys.platform != "linux" or forks.CORES < 2, reason="needs to fork")


def test_items_are_shared_out_and_come_back_in_order():
    with forks.allowed():
        found = forks.shared(lambda i: (i, os.getpid()), range(7), lambda _: None, pays=True)
    assert [item for item, _ in found] == list(range(7))
    assert len({process for _, process in found}) > 1


def test_shared_work_is_not_shared_again():
    def is_alone(_):
        return forks.Fork(os.getpid).result() == os.getpid()

    with forks.allowed():
        assert all(forks.shared(is_alone, range(4), lambda _: None, pays=True))
        assert not is_alone(None)


def test_nothing_forks_unless_it_is_allowed():
    assert forks.Fork(os.getpid).result() == os.getpid()


def test_this_process_does_the_work_of_a_copy_that_dies():
    mine = os.getpid()

    def fragile(value):
        return value if os.getpid() == mine else os._exit(9)

    with forks.allowed(), forks.Fork(fragile, prepare=list) as fork:
        assert fork.result("done") == "done"


def test_a_fault_of_the_input_comes_back_and_is_not_met_twice():
    def refuse():
        raise InputError(str(os.getpid()))

    with forks.allowed(), forks.Fork(refuse) as fork, pytest.raises(InputError) as raised:
        fork.result()
    assert raised.value.faults != (str(os.getpid()),)


@pytest.mark.parametrize(
    ("family", "models"),
    [
        ("gaussian", {"s": {"subsets": "y ~ ."}}),
        slow("binomial", {"s": {"subsets": "y ~ ."}}),
        ("binomial", {"plain": "y ~ .", "lasso": {"formula": "y ~ .", "method": "lasso"}}),
    ],
)
def test_one_core_writes_the_same_bytes_as_two(tmp_path, family, models):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(300, 7)), columns=[*"abcdefg"])
    data["y"] = (data.a + 0.3 * data.b + rng.normal(size=300) > 0) * 1
    study = write_study(tmp_path, data, models=models, family=family, stability={"budget": 2})
    for name, cores in (("one", {min(os.sched_getaffinity(0))}), ("all", os.sched_getaffinity(0))):
        words = ["run", study, "--format", "html", "--out", tmp_path / name, "-q"]
        subprocess.run(
            [sys.executable, "-m", "regpipe", *words],
            check=True,
            preexec_fn=lambda own=cores: os.sched_setaffinity(0, own),
        )
    for file in ("results.json", "report.html"):
        one, other = ((tmp_path / name / "study" / file).read_bytes() for name in ("one", "all"))
        assert one == other


def test_a_wide_search_is_summed_by_a_copy_with_the_same_result(tmp_path, monkeypatch):
    data = pd.DataFrame(np.random.default_rng(4).normal(size=(90, 21))).add_prefix("x")
    keys = {"models": {"plain": "x0 ~ x20 + I(x1^2)", "s": {"subsets": "x0 ~ ."}}}
    wanted = as_data(result_of(tmp_path, data, stability="off", **keys))
    here, plain = [], subset_sums.sum_subsets
    monkeypatch.setattr(subset_sums, "sum_subsets", lambda *given: here.append(1) or plain(*given))
    with forks.allowed():
        assert as_data(result_of(tmp_path, data, stability="off", **keys)) == wanted
    assert not here


def test_copies_measure_letters_alike_after_this_process_has_opened_the_font():
    def widths(_):
        text_metrics._advance.cache_clear()
        return [text_metrics.width(chr(code), 10) for code in range(0x20, 0x2C00)]

    alone = widths(None)
    with forks.allowed():
        assert forks.shared(widths, range(6), lambda _: None, pays=True) == [alone] * 6


KILLED = """
import os, threading
from regpipe import forks
with forks.allowed():
    forks.Fork(lambda: bytes(1_000_000))  # It fills its pipe.
    forks.Fork(lambda: threading.Event().wait(60))
    os.kill(os.getpid(), 9)
"""


def test_no_copy_outlives_a_process_that_is_killed():
    # The output is read to its end, which comes only when every copy has let go of it.
    done = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, timeout=30)
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, b"")


def test_a_launcher_may_ignore_its_children():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with forks.allowed(), forks.Fork(os.getpid) as fork:
            assert fork.result() != os.getpid()
    finally:
        signal.signal(signal.SIGCHLD, before)


@pytest.mark.parametrize("last", ["2.5,1.5,end", "2.5,oops,end", "2.5,1.5,end,more"])
def test_a_large_file_that_is_read_early_gives_the_same_result_or_message(tmp_path, last):
    rows = np.random.default_rng(0).normal(size=(21_000, 2))
    lines = ["x,y,unused", *(f"{x:.3f},{y:.3f},{'a' * 1000}" for x, y in rows)]
    (tmp_path / "data.csv").write_text("\n".join([*lines[:9000], last, *lines[9000:], ""]))
    (tmp_path / "study.yaml").write_text("data: data.csv\nmodels: {m: y ~ x}\n")

    def run_on(cores):
        done = subprocess.run(
            [sys.executable, "-m", "regpipe", "run", "study.yaml", "--format", "json", "--force"],
            capture_output=True,
            cwd=tmp_path,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        written = [file.read_bytes() for file in tmp_path.glob("reports/study/results.json")]
        shutil.rmtree(tmp_path / "reports", ignore_errors=True)
        return done.returncode, done.stdout, done.stderr, written

    early = run_on(os.sched_getaffinity(0))
    assert early[0] == (0 if last == "2.5,1.5,end" else 2)
    assert early == run_on({min(os.sched_getaffinity(0))})
