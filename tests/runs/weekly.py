"""A small study whose data arrives week by week."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from regpipe.runs.execute import execute
from regpipe.runs.review import diff
from regpipe.study.study import load_study

MODELS = {"price": "sales ~ price", "full": "sales ~ price + ads + region"}


def week(number, rows=60, slope=-2.0, seed=0):
    random = np.random.default_rng([seed, number])
    price, ads = random.uniform(5, 15, rows).round(2), random.uniform(0, 10, rows).round(2)
    region = random.choice(["east", "north", "south"], rows)
    sales = 60 + slope * price + 0.8 * ads + 3 * (region == "north") + random.normal(0, 2, rows)
    return pd.DataFrame(
        {
            "order": [f"w{number}-{row}" for row in range(rows)],
            "week": number,
            "price": price,
            "ads": ads,
            "region": region,
            "sales": sales.round(2),
        }
    )


def weeks(count):
    return pd.concat([week(number) for number in range(1, count + 1)], ignore_index=True)


@dataclass
class Project:
    folder: Path
    keys: dict = field(default_factory=dict)

    @property
    def study(self):
        return self.folder / "sales.yaml"

    @property
    def data(self):
        return self.folder / "sales.csv"

    @property
    def out(self):
        return self.folder / "reports" / "sales"

    def write(self, data=None, **keys):
        """Change the data, some keys of the study, or both."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if data is not None:
            data.to_csv(self.data, index=False)
        self.keys |= keys
        settings = {"data": "sales.csv", "models": MODELS, "stability": "off", **self.keys}
        self.study.write_text(json.dumps(settings, indent=1))
        return self

    def run(self, data=None, formats=("json",), force=False, **keys):
        self.write(data, **keys)
        return execute(load_study(self.study), self.out, formats, force)

    def changes(self, *runs):
        return diff(self.out, *runs)

    def said(self, topic, *runs):
        return " ".join(f.text for f in self.changes(*runs).findings if f.topic == topic)


def contents(folder, history=True):
    """Give every file under a folder that can be opened, by relative path."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    return {n: p.read_bytes() for n, p in named.items() if history or "history/" not in n}


def start(folder, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "regpipe", *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def command(folder, *arguments):
    """Run the real program. Give its exit code, standard output and standard error."""
    process = start(folder, *arguments)
    out, errors = process.communicate(timeout=120)
    return process.returncode, out, errors
