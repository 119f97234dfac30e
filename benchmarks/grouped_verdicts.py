"""How often the checks fault sound mixed models: `python -m benchmarks.grouped_verdicts [SETS]`."""

import sys
from collections import Counter

import numpy as np
import pandas as pd

import regpipe

DESIGNS = ((12, 20), (100, 4), (1000, 3))  # Groups, and their mean size.


def simulate(family: str, groups: int, size: int, seed: int, slopes: float = 0.0) -> pd.DataFrame:
    """Draw unequal groups, with `x` varying within them and `z` between them."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), 1 + rng.poisson(size - 1, groups))
    x, (z, intercepts, tilts) = rng.normal(size=len(g)), rng.normal(size=(3, groups))[:, g]
    eta = (0.5 + slopes * tilts) * x + 0.3 * z + 0.8 * intercepts
    y = {
        "gaussian": eta + rng.normal(size=len(g)),
        "poisson": rng.poisson(np.exp(eta)),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-eta))),
    }[family]
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": [f"g{i}" for i in g]})


def main(sets: int) -> None:
    for family in ("gaussian", "poisson", "binomial"):
        for groups, size in DESIGNS:
            raised = Counter[str]()
            for seed in range(count := sets if groups < 1000 else sets // 5):
                result = regpipe.compare(
                    simulate(family, groups, size, seed),
                    ["y ~ x + z + (1 | g)"],
                    family=family,
                    stability="off",
                )
                checks = result.to_dict()["assumptions"]
                raised.update(c["name"] for c in checks if c["level"] in ("look", "problem"))
            print(f"{family}, {groups} groups of {size}, of {count}: {dict(raised)}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
