"""Each kind of model and each option at two sizes, by the command line, the API and R.

python -m benchmarks features [WORD ...]      only the cases whose names have one of the words
"""

import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import regpipe
from benchmarks.common import REGPIPE, write_study
from regpipe.sklearn import StudyRegressor

CAP = 15  # Seconds of CPU, after which a run is stopped.
DOCUMENT = """---
studies: {s: study.yaml}
---
{% for model in s.results.models %}
## {{ model.name }}

We test $H_0: \\beta_1 = 0$, with $R^2$ = {{ model.r2 | fixed(2) }}.

{{ s.table("coefficients", model=model.name) }}

{{ s.figure("diagnostics", model=model.name) }}
{% endfor %}
"""


def survey(rows: int, predictors: int = 8, levels: int = 5, gaps: float = 0) -> pd.DataFrame:
    """Make skewed and correlated x1, x2, ..., a factor, groups, and a response of each kind."""
    rng = np.random.default_rng([rows, predictors, levels])
    x = rng.gamma(4, 0.5, (rows, predictors)) + 0.5 * rng.normal(size=(rows, 1))
    frame = pd.DataFrame(x.round(3), columns=[f"x{j}" for j in range(1, predictors + 1)])
    arm, unit, site = (rng.integers(n, size=rows) for n in (levels, rows // 20, rows // 200 + 5))
    signal = (x - 2)[:, ::3] @ rng.normal(0, predictors**-0.5, len(x.T[::3]))
    for codes in (arm, unit, site):
        signal += rng.normal(0, 0.25, codes.max() + 1)[codes]
    if gaps:
        frame[["x1", "x2", "x4"]] = frame[["x1", "x2", "x4"]].mask(rng.random((rows, 3)) < gaps)
    latent = signal + rng.logistic(size=rows)
    return frame.assign(
        arm=[f"a{code}" for code in arm],
        unit=unit,
        site=site,
        y=(20 + 2 * signal + rng.standard_t(5, rows)).round(3),
        yes=(latent > 0.5).astype(int),
        grade=np.digitize(latent, [-1.5, -0.3, 0.6, 2]) + 1,
        visits=rng.poisson(np.exp(0.7 + signal / 2)) * (rng.random(rows) > 0.2 + x[:, 1] / 20),
    )


def sales(rows: int) -> pd.DataFrame:
    """Make series of 2,000 days."""
    frame, row = survey(rows, 2)[["x1", "y"]], np.arange(rows)
    return frame.assign(shop=row // 2000, day=np.datetime64("2015-01-01") + row % 2000)


def xs(count: int) -> str:
    return " + ".join(f"x{j}" for j in range(1, count + 1))


@dataclass(frozen=True)
class Case:
    name: str
    data: Callable[[], pd.DataFrame]
    study: dict[str, Any] = field(default_factory=dict)
    peer: str = ""  # R code, with the data in `d`.
    formats: str = "html"
    command: Sequence[str] = ("run", "study.yaml")  # Empty for what only Python offers.
    call: Callable[[pd.DataFrame], object] | None = None  # By default, run and write the study.


def one(formula: str, kind: str = "formula", **keys: object) -> dict[str, Any]:
    return {"models": {"m": {kind: formula, **keys}}}


def kinds(scale: int) -> Iterator[Case]:
    rows, right = 5_000 * scale, f"arm + {xs(8)}"
    data, size = partial(survey, rows), f"{rows:,} rows"
    for name, formula, keys, peer in [
        ("Mixed, crossed", "y ~ {} + (1 | unit) + (1 | site)", {}, "lme4::lmer({}, d)"),
        ("Mixed, slopes", "y ~ {} + (x1 | unit)", {}, "lme4::lmer({}, d)"),
        (
            "Mixed, logistic",
            "yes ~ {} + (1 | unit)",
            {"family": "binomial"},
            "lme4::glmer({}, d, binomial)",
        ),
        ("Absorbed", "y ~ {} | unit + site", {}, "fixest::feols({}, d)"),
        ("Robust", "y ~ {}", {"method": "robust"}, "MASS::rlm({}, d)"),
        ("Quantile", "y ~ {}", {"method": "quantile"}, "quantreg::rq({}, data = d)"),
        (
            "Ordinal",
            "grade ~ {}",
            {"family": "ordinal"},
            "MASS::polr({}, transform(d, grade = factor(grade)), Hess = TRUE)",
        ),
        (
            "Zero-inflated",
            "visits ~ {}",
            {"family": "poisson", "zero_inflation": "~ x2"},
            "pscl::zeroinfl({} | x2, d)",
        ),
    ]:
        text = formula.format(right)
        yield Case(f"{name}, {size}", data, one(text, **keys), f"summary({peer.format(text)})")
    count = 20 * scale
    for name, y, family in [("Lasso", "y", "gaussian"), ("Lasso, logistic", "yes", "binomial")]:
        yield Case(
            f"{name}, 5,000 × {count}",
            partial(survey, 5_000, count),
            one(f"{y} ~ {xs(count)}", method="lasso", family=family),
            f"glmnet::cv.glmnet(as.matrix(d[1:{count}]), d${y}, family = '{family}')",
        )
    yield Case(
        f"Least squares, 5,000 × {199 * scale:,}",
        partial(survey, 5_000, 199 * scale),
        one(f"y ~ {xs(199 * scale)}"),
        f"m <- lm(y ~ ., d[c(1:{199 * scale}, match('y', names(d)))]); summary(m); plot(m)",
    )


def searches(scale: int) -> Iterator[Case]:
    rows, right = 1_000 * scale, f"arm + {xs(12)}"
    data, size = partial(survey, rows, 12), f"{rows:,} rows"
    by_cv = {"by": "cv"}
    for name, y, keys, peer in [
        ("ordinal", "grade", {"family": "ordinal"}, f"MASS::polr(factor(grade) ~ {right}, d)"),
        (
            "zero-inflated",
            "visits",
            {"family": "poisson", "zero_inflation": "~ 1"},
            "",
        ),
        ("robust", "y", {"method": "robust"} | by_cv, ""),
        ("quantile", "y", {"method": "quantile"}, ""),
        ("logistic by `cv`", "yes", {"family": "binomial"} | by_cv, ""),
    ]:
        study = one(f"{y} ~ {right}", "stepwise", **keys)
        yield Case(f"Stepwise, {name}, {size}", data, study, peer and f"MASS::stepAIC({peer})")
    study = one(f"grade ~ {xs(8)}", "subsets", family="ordinal")
    yield Case(f"Subsets of 8, ordinal, {size}", data, study)
    for name, kind, peer in [
        ("`impute: multiple`", "formula", "summary(mice::pool(with(i, lm(y ~ {}))))"),
        ("`impute: multiple`, stepwise", "stepwise", "with(i, step(lm(y ~ {})))"),
    ]:
        yield Case(
            f"{name}, {size}",
            partial(survey, rows, 12, gaps=0.1),
            one(f"y ~ {right}", kind) | {"impute": "multiple"},
            f"i <- mice::mice(d[all.vars(y ~ {right})], 20); {peer.format(right)}",
        )


def options(scale: int) -> Iterator[Case]:
    rows, right = 10_000 * scale, f"arm + {xs(8)}"
    data, size = partial(survey, rows), f"{rows:,} rows"
    three: dict[str, Any] = {"models": {f"m{k}": f"y ~ arm + {xs(k)}" for k in (2, 5, 8)}}
    yield Case(f"Three models, {size}", data, three)
    yield Case(f"`impute: simple`, {size}", partial(data, gaps=0.1), three | {"impute": "simple"})
    yield Case(
        f"`focus`, {5 * scale} levels",
        partial(survey, 5_000, levels=5 * scale),
        one(f"y ~ {right}") | {"focus": "arm"},
        f"confint(pairs(emmeans::emmeans(lm(y ~ {right}, d), 'arm')))",
    )
    hypotheses = {f"h{j}": f"x{j} = x{j + 1}" for j in range(1, 4 * scale + 1)}
    yield Case(
        f"`hypotheses`, {4 * scale}",
        partial(survey, 5_000, 41),
        one(f"y ~ {xs(41)}") | {"hypotheses": hypotheses},
    )
    extras = "anova_type2 anova_type3 correlations scatterplots partial_residuals added_variables"
    yield Case(f"All extras, {size}", data, three | {"report": {"extras": extras.split()}})
    logistic = {"models": {f"m{k}": f"yes ~ {xs(k)}" for k in (2, 5, 8)}, "family": "binomial"}
    yield Case(f"`test`, logistic, {size}", data, logistic | {"test": 0.25})
    yield Case(f"`auc` and `log_loss`, {size}", data, logistic | {"criteria": ["auc", "log_loss"]})
    lags = "y ~ x1 + lag(y, 1) + lag(y, 7) + trailing_mean(x1, 365) + fourier(day, 3)"
    yield Case(
        f"Lags, `trailing_mean(x, 365)`, {10 * rows:,} rows",
        partial(sales, 10 * rows),
        one(lags) | {"time": "day", "group": "shop"},
    )
    tables = {"table1": {"by": "arm", "compare": ["p", "smd"]}, "models": True, "aicc": True}
    yield Case(f"Tables for a paper, {size}", data, three | {"report": {"tables": tables}})
    yield Case(f"`brief`, {size}", data, three | {"report": {"brief": True}})
    count, small = 2 * scale, partial(survey, 500, 20)
    many = {"models": {f"m{k}": f"y ~ {xs(k)}" for k in range(1, count + 1)}}
    yield Case(f"Word and Excel, {count} models", small, many, formats="docx,xlsx")
    yield Case(
        f"A document, {count} models",
        small,
        many,
        command=("run", "document.md"),
        call=lambda _: regpipe.run_pipeline("document.md", out="api", formats=["html"]),
    )
    yield Case(
        f"`init`, {rows:,} × 47",
        partial(survey, rows, 40),
        command=("init", "data.csv", "--response", "y"),
        call=lambda _: regpipe.init("data.csv", "y", "api.yaml"),
    )
    yield Case(
        f"Polars, {size}",
        data,
        command=(),
        call=lambda d: regpipe.compare(pl.from_pandas(d), **three).write("api", ["html"]),
    )
    yield Case(
        f"scikit-learn, fit and predict, {size}",
        data,
        command=(),
        call=lambda d: StudyRegressor().fit(d.iloc[:, :9], d.y).predict(d.iloc[:, :9]),
    )


def cases(words: Sequence[str]) -> Iterator[tuple[Case, Case]]:
    for group in (kinds, searches, options):
        for pair in zip(group(1), group(10), strict=True):
            if not words or any(word in pair[0].name for word in words):
                yield pair


def process_seconds(*command: str) -> float:
    """Return the CPU time of a process and its children, or inf at the cap."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    limit = partial(resource.setrlimit, resource.RLIMIT_CPU, (CAP, CAP))
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    if done.returncode > 0:
        sys.exit(f"{' '.join(command[:4])} failed: {done.stderr[-900:]}")
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return np.inf if done.returncode else seconds


def call_seconds(call: Callable[[], object]) -> float:
    """Return the CPU time of a call, or inf at the cap."""
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, CAP)
    try:
        call()
    except KeyboardInterrupt:
        if signal.getitimer(signal.ITIMER_VIRTUAL)[0]:
            raise
        return np.inf
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - start


def prepare(case: Case) -> Callable[[], object]:
    """Write the case's files in this folder, and return its call of the API."""
    frame = case.data()
    pl.from_pandas(frame).write_csv("data.csv", datetime_format="%F")
    write_study(Path(), **case.study)
    Path("document.md").write_text(DOCUMENT)
    if case.call:
        return partial(case.call, frame)
    return lambda: regpipe.run("study.yaml").write("api", case.formats.split(","))


def measure(case: Case) -> list[float]:
    """Return the seconds of the command line, the API and R, with NaN for what is not run."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        api, command, peer = call_seconds(prepare(case)), np.nan, np.nan
        if case.command and api < CAP:
            formats = ("--format", case.formats) if case.command[0] == "run" else ()
            command = process_seconds(*REGPIPE, *case.command, *formats)
        if case.peer and shutil.which("Rscript"):
            read = "d <- data.table::fread('data.csv', data.table = FALSE, stringsAsFactors = TRUE)"
            peer = process_seconds("Rscript", "-e", f"{read}; {case.peer}")
        return [command, api, peer]


def cell(seconds: Sequence[float]) -> str:
    words = {"nan": "-", "inf": f"over {CAP}"}
    texts = (words.get(str(s), f"{s:.1f}") for s in seconds)
    return "" if np.isnan(seconds).all() else " / ".join(texts)


def main(*words: str) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads spin, and would count against R.
    measure(Case("The imports", partial(survey, 500), one("y ~ x1"), command=()))
    print("| Case | Command line | API | R |\n|---|---|---|---|")
    for small, large in cases(words):
        first = measure(small)
        second = measure(large) if first[1] < CAP / 3 else [np.nan] * 3
        cells = map(cell, zip(first, second, strict=True))
        print(f"| {small.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
