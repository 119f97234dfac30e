"""A real scheduler and worker processes, on loopback."""

import json
import logging
import os
import pickle
import signal
import socket
import sqlite3
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from typer.testing import CliRunner

from regpipe.cli.app import app
from regpipe.data.reader import read
from regpipe.errors import RegpipeError
from regpipe.report.export.results_json import as_json
from regpipe.runner import run
from regpipe.runs.execute import execute
from regpipe.sample import cluster
from regpipe.sample.blocks import Sample
from regpipe.sample.messages import pack
from regpipe.study.data_keys import DataSource
from regpipe.study.study import load_study
from tests.helpers import slow, write_study

pytestmark = pytest.mark.system


def start(workers):
    return LocalCluster(
        host="127.0.0.1", n_workers=workers, threads_per_worker=1, dashboard_address=None
    )


@pytest.fixture(scope="module")
def local():
    with start(2) as running:
        yield running


def rows(n):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    data["w"], data["firm"] = rng.uniform(0.5, 2, n), rng.integers(30, size=n)
    data["y"] = np.exp(0.3 * data.x + 0.05 * np.sin(data.firm) + rng.normal(0, 0.3, n))
    data["k"] = rng.poisson(data.y**2)
    data["g"] = np.array(["b", "c", "a"])[rng.integers(2, size=n) + (data.index > n / 2)]
    return data.assign(z=data.z.mask(rng.random(n) < 0.02))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("cluster"), rows(160_000)
    data.to_parquet(folder / "data.parquet", row_group_size=35_000)
    data.to_parquet(folder / "parts", partition_cols=["g"])
    return folder


STUDIES = {
    "squares": {
        "models": {"curve": "y ~ poly(x, 2) + ns(z, 3) + g", "line": "y ~ x + I(z > median(z))"},
        "filter": "x > -2", "weights": "w", "standardize": ["x"], "responses": ["identity", "log"],
        "standard_errors": "hc3", "report": {"detail": 1},
    },
    "counts": {
        "data": "parts", "models": {"m": "k ~ g"}, "family": "negative_binomial",
        "standard_errors": {"cluster": "firm"},
    },
    "folds": {
        "data": "parts/*/*.parquet", "models": {"m": "y ~ x + z"}, "criteria": ["cv"],
        "cv": {"folds": 2, "repeats": 1}, "test": 0.2,
    },
    "another kind": {"models": {"m": "y ~ x | firm"}},
}  # fmt: skip


def study_of(folder, name):
    keys = {"data": "data.parquet", "stability": "off", **STUDIES[name]}
    (folder / "study.yaml").write_text(json.dumps(keys))
    return load_study(folder / "study.yaml")


@pytest.mark.parametrize("name", ["squares", slow("counts"), slow("folds"), "another kind"])
def test_a_cluster_gives_the_bytes_that_one_process_does(local, folder, name):
    study = study_of(folder, name)
    with cluster.connect(local.scheduler_address):
        result = run(study)
        shared = as_json(result)
    assert (result.dataset.sample.cluster is None) == (name == "another kind")
    assert shared == as_json(run(study))


@pytest.mark.slow
def test_a_worker_that_is_killed_midway_changes_nothing(folder, monkeypatch):
    study, spread, passes = study_of(folder, "counts"), cluster._Dask.spread, []
    with start(2) as local, Client(local) as client:
        victim = next(iter(client.run(os.getpid).values()))

        def kill_then_spread(*arguments):
            passes.append(1)
            if len(passes) == 15:
                os.kill(victim, signal.SIGKILL)
            return spread(*arguments)

        monkeypatch.setattr(cluster._Dask, "spread", kill_then_spread)
        with cluster.connect(local.scheduler_address):
            shared = as_json(run(study))
    assert len(passes) > 15
    assert shared == as_json(run(study))


def test_more_rows_cost_the_workers_time_and_not_the_network_or_the_driver(
    local, tmp_path, monkeypatch
):
    submit, costs = cluster._Dask._submit, []

    def weigh(self, seat, function, *given):
        future = submit(self, seat, function, *given)
        future.add_done_callback(lambda _: sent.append(len(pickle.dumps((given, future.result())))))
        return future

    monkeypatch.setattr(cluster._Dask, "_submit", weigh)
    for n in (200_000, 1_000_000):
        sent, data = [], rows(n).drop(columns=["firm", "k", "w"])
        data.to_parquet(tmp_path / "data.parquet", row_group_size=100_000, use_dictionary=["g"])
        models = {"a": "log(y) ~ poly(x, 2) + g", "b": {"formula": "y ~ z", "family": "gamma"}}
        keys = {
            "data": "data.parquet",
            "models": models,
            "filter": "x > -3",
            "report": {"detail": 1},
        }
        (tmp_path / "study.yaml").write_text(json.dumps({**keys, "stability": "off"}))
        with cluster.connect(local.scheduler_address) as workers:
            there, here = sum(workers.client.run(time.process_time).values()), time.thread_time()
            execute(load_study(tmp_path / "study.yaml"), tmp_path / str(n), ["json"])
            here = time.thread_time() - here
            there = sum(workers.client.run(time.process_time).values()) - there
        costs.append([(tmp_path / "data.parquet").stat().st_size, sum(sent), here, there])
    size, network, here, there = np.subtract(costs[1], costs[0])
    assert network < size / 100
    assert here < there / 4


def test_the_labels_of_rows_travel_once(local, tmp_path):
    data = rows(160_000)
    data.assign(id=data.x.astype(str)).to_parquet(tmp_path / "data.parquet")
    with cluster.connect(local.scheduler_address) as workers:
        table = read(DataSource(path="data.parquet"), tmp_path, cluster=workers)
        assert pack(Sample(table, labels=table.columns["id"]), workers.catalogue).size < 1_000


def test_calls_that_are_made_together_share_their_tasks_and_their_faults(local):
    def stepping(steps):
        for _ in range(steps):
            found = workers.spread(lambda own: [steps * i for i in own], range(3), [0, 0.6, 0.7])
        return found

    with cluster.connect(local.scheduler_address) as workers:
        with get_task_stream(workers.client) as stream:
            found = workers.together(stepping, [1, 3, 2] * 10)
        assert found == [[[0], [1, 2]], [[0], [3, 6]], [[0], [2, 4]]] * 10
        assert sum(task["key"].startswith("answer") for task in stream.data) == 3 * 2
        with pytest.raises(ZeroDivisionError):
            workers.together(lambda by: workers.spread(lambda _: 1 / by, [0], [0]), [1, 0, 2])


def test_a_call_that_fails_at_once_leaves_none_of_the_others_waiting(local, monkeypatch):
    class Slow(cluster.ThreadPoolExecutor):
        """Starts only the first two calls before a result is asked for."""

        def submit(self, work, *given):
            if given[-1] < 2:
                return super().submit(work, *given)
            future = Future()

            def start():
                if not future.set_running_or_notify_cancel():
                    cancelled.append(given[-1])
                work(*given)  # Even if cancelled, so that the test ends.

            threading.Timer(0.5, start).start()
            return future

    cancelled = []
    monkeypatch.setattr(cluster, "ThreadPoolExecutor", Slow)
    with cluster.connect(local.scheduler_address) as workers, pytest.raises(ZeroDivisionError):
        workers.together(lambda by: workers.spread(list, [1 / by], [0]), [0, 1, 2])
    assert not cancelled


@pytest.mark.slow
def test_workers_that_lack_the_files_leave_the_reading_to_this_process(
    local, folder, monkeypatch, caplog
):
    study = study_of(folder, "counts")
    with cluster.connect(local.scheduler_address) as workers:
        assert workers.sees([folder / "data.parquet"])
        monkeypatch.setattr(workers, "sees", lambda files: False)
        result = run(study)
    assert result.dataset.sample.cluster is None
    assert "not every worker has parts" in caplog.text
    assert as_json(result) == as_json(run(study))


def test_faults_in_cells_are_reported_as_in_one_process(local, tmp_path):
    data = rows(160_000)
    data.loc[150_000, "x"], data.loc[90_000:90_005, "z"] = np.inf, -9999
    data["firm"] = data.firm.astype(str).mask(data.index < 100_000, "2020-01-01")  # Read twice.
    data.to_parquet(tmp_path / "data.parquet", row_group_size=70_000)
    source = DataSource(path="data.parquet")
    with cluster.connect(local.scheduler_address) as workers:
        there, here = read(source, tmp_path, cluster=workers), read(source, tmp_path)
        assert "row 150001" in there.faults["x"]
        assert -9999 in there.missing_codes["z"]
        assert replace(there, columns={}).__repr__() == replace(here, columns={}).__repr__()
        for name, column in there.columns.items():
            assert column.levels == here.columns[name].levels
            np.testing.assert_array_equal(column.values, here.columns[name].values)


def test_a_file_that_changes_before_it_is_read_again_ends_the_run(local, tmp_path):
    rows(160_000).to_parquet(tmp_path / "data.parquet")
    with cluster.connect(local.scheduler_address) as workers:
        table = read(DataSource(path="data.parquet"), tmp_path, cluster=workers)
        rows(160_001).to_parquet(tmp_path / "data.parquet")
        workers.run = "another"  # As for a new worker, which has read nothing.
        with pytest.raises(RegpipeError, match="changed while being read"):
            table.columns["x"].values.sum()


def test_url_env_reaches_its_job_and_no_log(local, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "s3cret.db")) as database:
        rows(50).to_sql("t", database)
    monkeypatch.setenv("SHOP_URL", f"sqlite:///{tmp_path}/s3cret.db")
    for name, table in {"good": "t", "bad": "absent"}.items():
        data = {"url_env": "SHOP_URL", "query": f"SELECT x, y FROM {table}"}
        (tmp_path / f"{name}.yaml").write_text(json.dumps({"data": data, "models": {"m": "y ~ x"}}))
    monkeypatch.chdir(tmp_path)
    arguments = ["run", "good.yaml", "bad.yaml", "--format", "json"]
    done = CliRunner().invoke(app, [*arguments, "--cluster", local.scheduler_address])
    assert "absent" in done.output
    assert "is not set" not in done.output
    with Client(local) as client:
        assert set(client.run(os.getenv, "SHOP_URL").values()) == {None}
        logs = client.get_worker_logs(), client.get_scheduler_logs(), client.get_events()
    results = (tmp_path / "reports/good/results.json").read_text()
    assert "s3cret" not in f"{logs}{local.scheduler.transition_log}{done.output}{results}"


def test_url_env_reaches_the_groups_of_by(local, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "s3cret.db")) as database:
        rows(200).to_sql("t", database)
    monkeypatch.setenv("SHOP_URL", f"sqlite:///{tmp_path}/s3cret.db")
    source = {"url_env": "SHOP_URL", "query": "SELECT x, y, g FROM t"}
    new = source | {"query": "SELECT x, g FROM t WHERE x > 1"}
    keys = {"data": source, "predict": new, "by": "g", "models": {"m": "y ~ x"}}
    (tmp_path / "study.yaml").write_text(json.dumps(keys))
    monkeypatch.chdir(tmp_path)
    arguments = ["run", "study.yaml", "--format", "json", "--cluster", local.scheduler_address]
    done = CliRunner().invoke(app, arguments)
    assert done.exit_code == 0, done.output


def test_the_groups_of_by_spread_over_the_workers(local, tmp_path, monkeypatch):
    rows(600).assign(firm=lambda data: data.firm % 6).to_csv(tmp_path / "data.csv", index=False)
    keys = {"data": "data.csv", "by": "firm", "models": {"m": "y ~ x"}}
    (tmp_path / "study.yaml").write_text(json.dumps(keys))
    monkeypatch.chdir(tmp_path)
    arguments = ["run", "study.yaml", "--format", "json", "--out"]
    with Client(local) as client, get_task_stream(client) as stream:
        shared = CliRunner().invoke(app, [*arguments, "far", "--cluster", local.scheduler_address])
    assert shared.exit_code == CliRunner().invoke(app, [*arguments, "near"]).exit_code == 0
    groups = [task["worker"] for task in stream.data if task["key"].startswith("call")]
    assert (len(groups), len(set(groups))) == (6, 2)
    far, near = (tmp_path / out / "study/results.json" for out in ("far", "near"))
    assert far.read_bytes() == near.read_bytes()


def test_losing_every_worker_ends_the_run_with_a_message(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    with start(1) as local, cluster.connect(local.scheduler_address) as pool:
        local.scale(0)
        with pytest.raises(RegpipeError, match="no workers"):
            pool.submit(time.sleep, 20).result(timeout=30)


@pytest.mark.slow  # A cluster without its scheduler takes half a minute to close.
def test_losing_the_scheduler_is_named_and_logs_no_traceback(monkeypatch, caplog):
    log = logging.getLogger("distributed.client")
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    with start(1) as local, cluster.connect(local.scheduler_address) as pool:
        task = pool.submit(time.sleep, 1)
        for stream in list(local.scheduler.client_comms.values()):
            local.loop.add_callback(local.scheduler.stop)
            local.loop.add_callback(stream.abort)
        with pytest.raises(RegpipeError, match="its scheduler has stopped answering"):
            task.result(timeout=30)
    assert not [record for record in caplog.records if record.name == log.name]


def test_a_pass_goes_on_when_the_only_worker_dies_and_is_restarted(tmp_path):
    def die_once(items):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return items

    with (
        ThreadPoolExecutor(1) as thread,
        start(1) as local,
        cluster.connect(local.scheduler_address) as workers,
    ):
        assert thread.submit(workers.spread, die_once, [7], [0]).result(timeout=60) == [[7]]


def test_leaving_with_tasks_under_way_blocks_nothing_afterwards(local):
    for turn in range(30):
        with cluster.connect(local.scheduler_address) as workers:
            assert workers.submit(abs, -turn).result(timeout=30) == turn
            for _ in range(3):
                workers.submit(time.sleep, 0.002 * (turn % 5))


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:  # Bound but not listening, so nothing else can answer.
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(RegpipeError, match="cannot reach") as caught, cluster.connect(address):
            pass
    assert caught.value.exit_code == 1
    assert address in str(caught.value)


def test_several_studies_spread_over_workers_that_started_elsewhere(local, tmp_path, monkeypatch):
    for name, formula in {"line": "dist ~ speed", "curve": "dist ~ poly(speed, 2)"}.items():
        write_study(tmp_path, "cars", models={"m": formula}).rename(tmp_path / f"{name}.yaml")
    monkeypatch.chdir(tmp_path)
    arguments = ["run", "line.yaml", "curve.yaml", "--format", "json", "--out"]
    shared = CliRunner().invoke(app, [*arguments, "far", "--cluster", local.scheduler_address])
    assert shared.exit_code == CliRunner().invoke(app, [*arguments, "near"]).exit_code == 0
    for name in ("line", "curve"):
        far, near = (tmp_path / out / name / "results.json" for out in ("far", "near"))
        assert far.read_bytes() == near.read_bytes()
