"""python -m benchmarks.calibration [--runs N] [--seed N] [MODULE or part of a name ...]"""

import argparse
import pkgutil
from importlib import import_module

import numpy as np

import regpipe
from benchmarks import calibration

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("--runs", type=int, default=300)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("only", nargs="*")
options = parser.parse_args()

print("| Data and study | Share of runs |\n|---|---|")
for module in (found.name for found in pkgutil.iter_modules(calibration.__path__)):
    if module.startswith("_"):
        continue
    for scenario in import_module(f"benchmarks.calibration.{module}").SCENARIOS:
        if options.only and not any(w == module or w in scenario.name for w in options.only):
            continue
        rng, scores = np.random.default_rng([options.seed, *scenario.name.encode()]), []
        for _ in range(options.runs):
            results = regpipe.compare(
                scenario.draw(rng), scenario.models, **scenario.keys
            ).to_dict()
            scores.append([rate(results) for rate in scenario.rates.values()])
        means = np.ma.masked_invalid(np.array(scores, dtype=float)).mean(axis=0).filled(np.nan)
        cells = (f"{name} {mean:.1%}" for name, mean in zip(scenario.rates, means, strict=True))
        print(f"| {scenario.name} | {'; '.join(cells)} |", flush=True)
