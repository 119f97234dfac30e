"""A real scheduler and worker processes, on loopback."""

import os
import signal
import socket
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from typer.testing import CliRunner

from regpipe.cli.app import app
from regpipe.errors import RegpipeError
from regpipe.report.export.results_json import as_json
from regpipe.runner import run
from regpipe.sample import cluster
from regpipe.study.study import load_study
from tests.helpers import write_study

pytestmark = pytest.mark.system


def start(workers):
    return LocalCluster(
        host="127.0.0.1", n_workers=workers, threads_per_worker=1, dashboard_address=None
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng, n = np.random.default_rng(1), 150_000
    data = pd.DataFrame({"x": rng.normal(size=n), "g": rng.integers(40, size=n)})
    data["w"] = rng.uniform(0.5, 2, n)
    data["y"] = np.exp(0.3 * data.x + 0.01 * data.g + rng.normal(0, 0.3, n))
    folder = tmp_path_factory.mktemp("cluster")
    data.to_parquet(folder / "data.parquet")
    models = {"curve": "y ~ poly(x, 2) + factor(g)", "slopes": "y ~ x * factor(g)"}
    models["gamma"] = {"formula": "y ~ x + factor(g)", "family": "gamma", "link": "log"}
    keys = {"models": models, "weights": "w", "responses": ["identity", "log"]}
    return load_study(write_study(folder, folder / "data.parquet", **keys))


def test_a_cluster_gives_the_same_bytes_even_when_a_worker_is_killed_midway(study, monkeypatch):
    alone, submit, sent = as_json(run(study)), cluster._Cluster.submit, []
    with start(2) as local, Client(local) as client:
        victim = next(iter(client.run(os.getpid).values()))

        def submit_then_kill(*arguments):
            sent.append(submit(*arguments))
            if len(sent) == 6:
                os.kill(victim, signal.SIGKILL)
            return sent[-1]

        monkeypatch.setattr(cluster._Cluster, "submit", submit_then_kill)
        with cluster.connect(local.scheduler_address):
            assert as_json(run(study)) == alone
    assert len(sent) > 6


def test_losing_every_worker_ends_the_run_with_a_message(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    with start(1) as local, cluster.connect(local.scheduler_address) as pool:
        local.scale(0)
        with pytest.raises(RegpipeError, match="no workers"):
            pool.executor.submit(time.sleep, 20).result(timeout=30)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:  # Bound but not listening, so nothing else can answer.
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(RegpipeError, match="cannot reach") as caught, cluster.connect(address):
            pass
    assert caught.value.exit_code == 1
    assert address in str(caught.value)


def test_several_studies_spread_over_workers_that_started_elsewhere(tmp_path, monkeypatch):
    for name, formula in {"line": "dist ~ speed", "curve": "dist ~ poly(speed, 2)"}.items():
        write_study(tmp_path, "cars", models={"m": formula}).rename(tmp_path / f"{name}.yaml")
    with start(2) as local:
        monkeypatch.chdir(tmp_path)
        arguments = ["run", "line.yaml", "curve.yaml", "--format", "json", "--out"]
        shared = CliRunner().invoke(app, [*arguments, "far", "--cluster", local.scheduler_address])
    assert shared.exit_code == CliRunner().invoke(app, [*arguments, "near"]).exit_code == 0
    for name in ("line", "curve"):
        far, near = (tmp_path / out / name / "results.json" for out in ("far", "near"))
        assert far.read_bytes() == near.read_bytes()
