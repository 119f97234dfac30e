"""What a block costs to send to a Dask worker, beside what it costs to factorise."""

import tempfile
import time
from concurrent.futures import Future
from pathlib import Path

import cloudpickle
from distributed import LocalCluster

from benchmarks.common import growing, run_study, table, write_study
from regpipe.models.qr import SharedQR
from regpipe.planning.plan import plan
from regpipe.study.study import load_study
from regpipe.workers import Pool, remote

STUDIES = {"narrow": growing(20), "wide": {"all": "y ~ f1 * (.)"}}


class Meter:
    """Stands in for a cluster, and weighs what would travel."""

    def __init__(self) -> None:
        self.blocks: list[tuple[int, int, int, float]] = []

    def submit(self, function, block):
        sent, start, future = (
            len(cloudpickle.dumps((function, block))),
            time.perf_counter(),
            Future(),
        )
        future.set_result(function(block))
        seconds = time.perf_counter() - start
        self.blocks.append((block.rows, sent, len(cloudpickle.dumps(future.result())), seconds))
        return future


def main() -> None:
    print("| Design columns | Rows a block | Sent | Returned | Work | One process | Two workers |")
    print("|---|---|---|---|---|---|---|")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with tempfile.TemporaryDirectory() as name, LocalCluster(n_workers=2, **options) as cluster:
        folder = Path(name)
        table(1_000_000, 20, (20,)).to_parquet(folder / "data.parquet")
        for models in STUDIES.values():
            write_study(folder, "data.parquet", models=models, report={"detail": 0})
            planned, meter = plan(load_study(folder / "study.yaml")), Meter()
            columns = planned.selection.entrants[-1].model.columns
            token = remote.set(Pool(meter, 1))
            SharedQR(planned.dataset.sample.thinned(100_000)).of(columns)
            remote.reset(token)
            rows, sent, returned, seconds = meter.blocks[1]
            alone = run_study(folder, "json")[0]
            shared = run_study(folder, "json", "--cluster", cluster.scheduler_address)[0]
            print(
                f"| {len(columns)} | {rows:,} | {sent / 1e6:.2f} MB | {returned / 1e6:.2f} MB "
                f"| {1000 * seconds:.0f} ms | {alone:.1f} s | {shared:.1f} s |"
            )


if __name__ == "__main__":
    main()
