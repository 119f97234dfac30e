"""How often a summary across groups claims a difference or an effect that is not there.

    python -m benchmarks.group_claims [GROUPS]

Each case fits a pool of groups that share their coefficients, in which w has no effect. Summaries
are then made of random sets of them.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import regpipe
from regpipe.runs.groups.coefficients import compare_coefficients

DRAWS = {5: 400, 50: 200}  # By the number of groups in a summary.


def cases(groups: int) -> Iterator[tuple[str, pd.DataFrame, Any, str]]:
    rng = np.random.default_rng(1)

    def rows(each: int) -> pd.DataFrame:
        x, w, z = rng.normal(size=(3, groups * each))
        return pd.DataFrame({"g": np.arange(groups * each) // each, "x": x, "w": w, "z": z})

    d, line = rows(12), "y ~ x + w"
    yield "normal, 12 rows", d.assign(y=d.x + rng.normal(size=len(d))), line, "gaussian"
    d = rows(40)
    errors = (rng.exponential(size=len(d)) - 1) * np.exp(0.4 * d.w)
    yield "skewed and uneven, 40 rows", d.assign(y=d.x + errors), line, "gaussian"
    d = rows(80)
    yield "logistic, 80 rows", d.assign(y=1 * (d.x > rng.logistic(size=len(d)))), line, "binomial"
    d = rows(50)
    counts = rng.negative_binomial(8, 8 / (8 + np.exp(1 + d.x / 2)))
    yield "overdispersed, 50 rows", d.assign(y=counts), line, "poisson"
    d, search = rows(40), {"stepwise": "y ~ x + w + z"}
    yield "stepwise, 40 rows", d.assign(y=d.x + rng.normal(size=len(d))), search, "gaussian"


def claims(pool: dict[str, Any]) -> tuple[bool, bool]:
    """Tell whether the groups are said to differ, and whether w is said to matter in any."""
    across = compare_coefficients(pool, 0.95)
    assert across is not None
    terms = {term["term"]: term for term in across["coefficients"]}
    return any(t["differ"] for t in terms.values()), any(g["clear"] for g in terms["w"]["groups"])


def main(groups: int) -> None:
    rng = np.random.default_rng(2)
    for name, data, model, family in cases(groups):
        found = regpipe.compare(data, {"m": model}, by="g", family=family, stability="off")
        pool = {value: own.to_dict()["by"]["models"] for value, own in found.items()}
        cells = []
        for size, draws in DRAWS.items():
            sets = (rng.choice(list(pool), size, replace=False) for _ in range(draws))
            differ, effect = np.mean([claims({v: pool[v] for v in own}) for own in sets], axis=0)
            cells.append(f"{size} groups: differ {differ:.1%}, effect {effect:.1%}")
        print(name, *cells, f"all {len(pool)}: {claims(pool)}", sep=" | ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 600)
