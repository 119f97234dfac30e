"""One comparison for each of 500 groups, and a million rows scored from stored models."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import REGPIPE, measure, table, write_study

MODELS = ["y ~ x1", "y ~ x1 + x2", "y ~ x1 + x2 + x3 + x4"]
FAMILIES = {"gaussian": "y", "binomial": "high", "negative_binomial": "count"}


def main(folder: Path) -> None:
    def timed(job: str, *arguments: str) -> None:
        print(f"| {job} | {measure([*REGPIPE, *arguments], folder)[0]:.1f} |", flush=True)

    rng, rows = np.random.default_rng(0), table(100_000, 4)
    rows["high"] = (rows.y > rows.y.median()).astype(int)
    rows["count"] = rng.poisson(rows.y * rng.gamma(5, 0.02, len(rows)))
    rows.assign(shop=np.arange(len(rows)) % 500).to_csv(folder / "data.csv", index=False)
    new = table(1_000_000, 4, seed=1).drop(columns="y")
    new.assign(shop=np.arange(len(new)) % 500).to_csv(folder / "new.csv", index=False)

    print("| Job | Seconds |\n|---|---|")
    write_study(folder, name="shops", models=MODELS, by="shop")
    for job in ("500 groups of 200 rows, to JSON", "The same again, unchanged"):
        timed(job, "run", "shops.yaml", "--format", "json")
    timed("Scoring by the groups' models", "predict", "reports/shops", "new.csv", "--out", "p.csv")
    for family, response in FAMILIES.items():
        models = [response + formula[1:] for formula in MODELS]
        write_study(folder, name=family, models=models, family=family)
        measure([*REGPIPE, "run", f"{family}.yaml", "--format", "json"], folder)
        timed(f"Scoring, {family}", "predict", f"reports/{family}", "new.csv", "--out", "p.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
