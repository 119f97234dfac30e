"""A file larger than a laptop's memory would hold: time, peak memory, and the same answer."""

import json
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from benchmarks.common import REGPIPE, growing, measure, table, write_study

PIECE = 500_000
IN_MEMORY = (
    "from regpipe.data import spill; spill.MEMORY_BYTES = 8 * 10**9;"
    "from regpipe.cli import main; main()"
)


def numbers(value: object) -> list[float]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers(item)]
    return [value] if isinstance(value, float) else []


def main(rows: int = 20_000_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "data.csv").open("wb") as file:
            for seed in range(rows // PIECE):
                piece = pa.Table.from_pandas(table(PIECE, 20, (8,), seed).astype({"f1": str}))
                csv.write_csv(piece, file, csv.WriteOptions(include_header=not seed))
        write_study(folder, models=growing(20), responses=["identity", "log"])
        print(f"{rows:,} rows, {(folder / 'data.csv').stat().st_size / 1e9:.1f} GB of CSV")
        answers = []
        for way, program in (("streamed", REGPIPE), ("held", (sys.executable, "-c", IN_MEMORY))):
            command = [*program, "run", "study.yaml", "--format", "html", "--out", way]
            seconds, peak = measure(command, folder)
            size = (folder / way / "study/report.html").stat().st_size / 1e6
            print(f"{way}: {seconds:.0f} s, peak {peak:,.0f} MB, report {size:.1f} MB")
            answers.append(numbers(json.loads((folder / way / "study/results.json").read_text())))
        worst = max(abs(a - b) / (abs(b) or 1) for a, b in zip(*answers, strict=True))
        print(f"greatest relative difference among {len(answers[0]):,} numbers: {worst:.1e}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
