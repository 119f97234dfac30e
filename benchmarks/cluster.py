"""One large study on two Dask workers: what crosses the network, and who does the work."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

from benchmarks.common import REGPIPE, growing, table, write_study

PIECE = 500_000
FORMULA = growing(20)["first 20"]
STUDY = {
    "filter": "x1 > -3",
    "models": {
        "linear": FORMULA,
        "log": f"log(y) ~ f1 + ns(x1, 3) + {' + '.join(f'x{j}' for j in range(2, 21))}",
        "gamma": {"formula": "y ~ x1 + x4", "family": "gamma", "link": "log"},
    },
    "standard_errors": "hc3",
}


def write_data(path: Path, rows: int) -> None:
    """Write 22 columns at full precision, with a gap in one row of a hundred."""

    def piece(seed: int) -> pa.Table:
        frame = table(PIECE, 20, (8,), seed, digits=15)
        return pa.Table.from_pandas(frame.assign(x2=frame.x2.mask(frame.index % 100 == 7)))

    with pq.ParquetWriter(path, piece(0).schema, use_dictionary=["f1"]) as writer:
        for seed in range(rows // PIECE):
            writer.write_table(piece(seed))


def run(folder: Path, out: str, *more: str) -> tuple[float, bytes]:
    """Give the command's CPU seconds, and its results."""
    command = [*REGPIPE, "run", "study.yaml", "--format", "html", "--out", out, *more]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        usage = os.wait4(process.pid, 0)[2]  # The total for all children has a killed worker's too.
    return usage.ru_utime + usage.ru_stime, (folder / out / "study/results.json").read_bytes()


def loopback() -> int:
    """Count every byte on the interface, with TCP's headers and any other program's traffic."""
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def on_cluster(folder: Path, size: int, kill_after: float | None = None) -> tuple[float, bytes]:
    """Print the shares. With `kill_after`, kill a worker once it has used that many CPU seconds."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        with Client(cluster) as client:
            first = [*map(psutil.Process, client.run(os.getpid).values())]
        used, done = dict[int, float](), threading.Event()
        idle = {worker.pid: sum(worker.cpu_times()[:2]) for worker in first}

        def watch() -> None:  # A dead worker's time cannot be asked for afterwards.
            while not done.wait(0.25):
                for pid in [nanny.pid for nanny in cluster.workers.values() if nanny.pid]:
                    with suppress(psutil.NoSuchProcess):
                        used[pid] = sum(psutil.Process(pid).cpu_times()[:2]) - idle.get(pid, 0)
                        if kill_after and pid == first[0].pid and used[pid] > kill_after:
                            first[0].kill()

        before = loopback()
        time.sleep(5)
        heartbeats = (loopback() - before) / 5
        threading.Thread(target=watch).start()
        sent, own, start = loopback(), time.process_time(), time.monotonic()
        try:
            driver, results = run(folder, str(kill_after), "--cluster", cluster.scheduler_address)
        finally:
            done.set()
        wall = time.monotonic() - start
        sent, scheduler, workers = loopback() - sent, time.process_time() - own, sum(used.values())
        assert not kill_after or not first[0].is_running()
    print(
        f"{'One worker killed' if kill_after else 'Two workers'}: "
        f"{sent / 1e6:.1f} MB on the network, {sent / size:.2%} of the file. CPU seconds: "
        f"driver {driver:.1f} ({driver / (driver + workers + scheduler):.1%}), "
        f"scheduler {scheduler:.1f}, workers {workers:.1f}. It took {wall:.0f} s, "
        f"and an idle cluster sends {heartbeats / 1e3:.1f} kB a second.",
        flush=True,
    )
    return workers, results


def main(rows: int = 20_000_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_data(folder / "data.parquet", rows)
        write_study(folder, "data.parquet", **STUDY)
        size = (folder / "data.parquet").stat().st_size
        print(f"{rows:,} rows, {size / 1e9:.2f} GB of Parquet", flush=True)
        workers, shared = on_cluster(folder, size)
        _, survived = on_cluster(folder, size, kill_after=workers / 4)
        seconds, alone = run(folder, "alone")
        print(f"One process: {seconds:.1f} CPU seconds.")
        print(f"results.json is the same in all three: {shared == survived == alone}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
