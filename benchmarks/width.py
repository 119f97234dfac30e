"""Files, least squares and GLMs at two sizes, by the command line and by the API.

python -m benchmarks width [WORD]      only the cases whose names have that word
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice
from pathlib import Path

import pandas as pd
import pyreadstat
import rdata

import regpipe
from benchmarks.common import REGPIPE, growing, measure, run_study, table, write_study

BOTH = {"responses": ["identity", "log"]}
WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "txt": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "dat": lambda frame, path: frame.to_csv(path, index=False, sep=" "),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "rds": lambda frame, path: rdata.write_rds(path, frame),
}


@dataclass(frozen=True)
class Case:
    name: str
    data: pd.DataFrame
    study: dict[str, object] = field(default_factory=lambda: {"models": growing(5)})
    formats: str = "html"
    file: str = "csv"


def cases(scale: int) -> Iterator[Case]:
    rows = 10_000 * scale
    medium = table(rows, 8, (6,))
    for kind in WRITERS:
        yield Case(f"read {kind}, {rows:,} rows", medium, formats="json", file=kind)
    yield Case(
        f"report, {rows * 10:,} rows", table(rows * 10, 8, (6,)), {"models": growing(6), **BOTH}
    )
    count = 3 if scale == 1 else 8
    right = " + ".join(f"x{j}" for j in range(1, count + 1))
    yield Case(
        f"ladder of {count}",
        table(1000, 8),
        {"models": {"all": {"ladder": f"y ~ ({right})^3"}}, **BOTH},
    )
    triples = islice(combinations(range(1, 17), 3), 50 * scale)
    many = {f"m{i}": "y ~ x{} + x{} + x{}".format(*three) for i, three in enumerate(triples)}
    yield Case(f"{len(many)} candidates", table(1000, 16), {"models": many})
    yield Case(
        f"{30 * scale} predictors", table(5000, 30 * scale), {"models": {"all": "y ~ ."}, **BOTH}
    )
    yield Case(f"{50 * scale} levels", table(10_000, 3, (50 * scale,)), {"models": growing(3)})
    yield Case(
        f"cv, {rows:,} rows", medium, {"models": growing(6), "criteria": ["cv"], **BOTH}, "json"
    )
    step = {"models": {"step": {"stepwise": "y ~ .^2", "start": "y ~ ."}}}
    firm = {"stability": {"resamples": 100 * scale, "budget": 1000}}
    yield Case(f"{100 * scale} resamples of stepwise", table(300, 6), step | firm, "json")
    yield Case(f"Box-Cox, {rows:,} rows", medium, {"models": growing(6), "responses": ["boxcox"]})
    yield Case(
        f"robust errors, {rows:,} rows", medium, {"models": growing(6), "standard_errors": "hc3"}
    )
    counts = medium.assign(y=(medium.y / 10).round())
    for family in ("poisson", "negative_binomial", "gamma"):
        yield Case(f"{family}, {rows:,} rows", counts, {"models": growing(4), "family": family})
    yield Case(
        f"exports, {scale * 2} models",
        table(200, 20, (3,)),
        {"models": growing(2 * scale)},
        "csv,md,tex,figures,r",
    )
    yield Case(
        f"PDF, {scale * 2} models", table(200, 20, (3,)), {"models": growing(2 * scale)}, "pdf"
    )


def show(name: str, command_line: tuple[float, float], call: Callable[[], object]) -> None:
    start = time.perf_counter()
    call()
    seconds, peak = command_line
    print(
        f"| {name} | {seconds:.1f} s | {peak:,.0f} MB | {time.perf_counter() - start:.2f} s |",
        flush=True,
    )


def time_study(case: Case, folder: Path) -> None:
    WRITERS[case.file](case.data, folder / f"data.{case.file}")
    write_study(folder, f"data.{case.file}", **case.study)
    formats = case.formats.split(",")

    def call() -> None:
        regpipe.run(folder / "study.yaml").write(folder / "api", formats)

    show(case.name, run_study(folder, case.formats), call)


def time_commands(scale: int, folder: Path) -> None:
    rows, studies = 100_000 * scale, 5 * scale
    table(rows, 8, (6,)).to_csv(folder / "new.csv", index=False)
    table(1000, 8, (6,)).to_csv(folder / "data.csv", index=False)
    write_study(folder, models=growing(5), **BOTH)
    timed = measure([*REGPIPE, "predict", "study.yaml", "new.csv"], folder)
    show(
        f"predict {rows:,} rows",
        timed,
        lambda: regpipe.run(folder / "study.yaml").predict(folder / "new.csv"),
    )
    for seed in (0, 1):
        table(rows // 10, 8, (6,), seed).to_csv(folder / "weekly.csv", index=False)
        measure([*REGPIPE, "run", "study.yaml", "--data", "weekly.csv", "--format", "json"], folder)
    timed = measure([*REGPIPE, "diff", "study.yaml"], folder)
    show(f"diff, {rows // 10:,} rows", timed, lambda: regpipe.diff(folder / "reports/study"))
    for i in range(studies):
        write_study(folder, name=f"part{i}", models=growing(2 + i % 5), seed=i, **BOTH)
    (folder / "pipeline.yaml").write_text("studies: [part*.yaml]\nformats: html")
    timed = run_study(folder, "html", file="pipeline.yaml")
    show(f"pipeline of {studies}", timed, lambda: regpipe.run_pipeline(folder / "pipeline.yaml"))


def main(word: str = "") -> None:
    print("| Case | Command line | Peak memory | API, once imported |\n|---|---|---|---|")
    for scale in (1, 10):
        for case in cases(scale):
            if word in case.name:
                with tempfile.TemporaryDirectory() as name:
                    time_study(case, Path(name))
        if word in "predict diff pipeline":
            with tempfile.TemporaryDirectory() as name:
                time_commands(scale, Path(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
