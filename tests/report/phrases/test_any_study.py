"""Whatever a study fits, these sections are built, and their words hold no stray values."""

import re
from dataclasses import replace

import numpy as np
import pytest

from regpipe.charts.fast.layout import lay_out
from regpipe.report.content import Report
from regpipe.report.context import meaning, model, other_candidates
from regpipe.report.figures.curves import candidate_curves
from regpipe.report.phrases.headline import headline
from regpipe.text import plain
from tests.helpers import EXAMPLES, example, result_of
from tests.report.pages import passages

TERMS = [
    "x", "z", "g", "h", "flag", "dummy", "day", "count", "tiny", "huge", "rare", "same", "twice",
    "log(x)", "log10(z)", "sqrt(x)", "I(x^2)", "I(1/z)", "poly(z, 3)", "ns(x, 3)", "scale(x)",
    "factor(count)", "ordered(g)", "cut(x, 3)", "I(x > 3)", "I(x - z)", "I(x * z)", "pmax(x, 3)",
    "x * z", "x * g", "g * h", "g:h", "x:g", "g / z", "log(z) * h", "poly(x, 2) * h", "x * z * h",
    "day * h", "dummy * x", "ratio", "log(ratio)", "big", "filled", "is.na(gappy)", "nested",
    "as.numeric(g)", "I(g == 'b')", "offset(log(z))", "many", "many * x", "log(x - z + 20)", "-1",
]  # fmt: skip
SIDES = [
    *((left, "gaussian", "identity") for left in (
        "y", "y", "log(y)", "log2(y)", "log1p(y)", "sqrt(y)", "I(1/y)", "I(-y/1000)", "log(y/z)",
        "I(y - x)", "I(y > 9)", "I(y + log(y))",
    )),
    ("y", "gaussian", "log"), ("y", "gamma", "log"), ("y", "gamma", "inverse"),
    ("sqrt(y)", "gamma", "log"), ("k", "poisson", "log"), ("k", "poisson", "sqrt"),
    ("k", "negative_binomial", "log"), ("answer", "binomial", "logit"),
    ("answer", "binomial", "probit"), ("cbind(k, k + 3)", "binomial", "logit"),
    ("cbind(k, 9)", "binomial", "cloglog"),
]  # fmt: skip
DERIVED = {"ratio": "x / z", "big": "x > 4", "filled": "ifelse(is.na(gappy), 0, gappy)"}
STRAY = re.compile(
    r"\bnan\b|\binf\b|None|(?<!\w)–|∞|  |\w [,.;](?!L|Q)|\.\.|(?<!summary)\(\)|−0(\.0+)?(?![.\d])"
)
CAUSAL = re.compile(r"\b(causes|increases|decreases|reduces|raises|lowers|leads to|impact)\b")


def odd_data(rng, n):
    x, z, g = rng.uniform(1, 6, n), rng.lognormal(0, 0.5, n), rng.choice(list("abc"), n)
    mean = np.exp(1.5 + 0.15 * x + 0.3 * (g == "b"))
    return {
        "x": x, "z": z, "g": g, "h": rng.choice(["no", "yes"], n), "flag": rng.random(n) < 0.4,
        "dummy": rng.integers(1, 3, n), "count": rng.integers(0, 4, n), "twice": 2 * x,
        "day": (np.datetime64("2020-01-01") + rng.integers(0, 900, n)).astype(str),
        "tiny": rng.normal(0, 1e-9, n), "huge": rng.normal(1e12, 1e9, n), "same": np.full(n, 7),
        "rare": np.r_[1.5, 4, np.zeros(n - 2)], "nested": np.where(g == "a", "one", "two"),
        "gappy": np.where(np.arange(n) % 5, rng.normal(size=n), np.nan),
        "many": [f"level {i % 14}" for i in range(n)], "w": rng.uniform(0.5, 2, n),
        "y": rng.gamma(20, mean / 20), "k": rng.poisson(mean),
        "answer": np.where(rng.random(n) < x / 7, "agree", "refuse"),
    }  # fmt: skip


def odd_study(folder, seed):
    rng = np.random.default_rng(seed)
    left, family, link = SIDES[seed % len(SIDES)]
    rights = [" + ".join(rng.choice(TERMS, rng.integers(0, 5))) or "1" for _ in range(2)]
    models = {f"m{i}": f"{left} ~ {right}" for i, right in enumerate([*rights, "1"])}
    keys = {"family": family, "link": link, "derive": DERIVED}
    if rng.random() < 0.3:
        keys[str(rng.choice(["center", "standardize"]))] = ["x", "day"]
    if rng.random() < 0.2 and family in ("gaussian", "gamma"):
        keys["weights"] = "w"
    if rng.random() < 0.3:
        keys["standard_errors"] = "hc3"
    data = odd_data(rng, int(rng.choice([12, 40, 150])))
    return result_of(folder, data, models=models, **keys)


def each_as_chosen(result):
    usable = [m for m in result.models if m.fit and not m.fit.flaw]
    return [replace(result, chosen=m) for m in usable]


def words_of(result):
    """Build everything, lay out every chart, and return all the running text."""
    parts = {"model": model, "meaning": meaning, "candidates": other_candidates}
    sections = {key: data for key, part in parts.items() if (data := part.section(result))}
    report = Report("", sections)
    figures = [f for f in report.figures.values() if not f.key.startswith("diagnostics")]
    for figure in [*figures, *filter(None, [candidate_curves(result)])]:
        lay_out(figure.chart)
    return [*map(plain, headline(result).sentences), *passages(report)]


def check(result):
    fewest = 0 if result.chosen.standing.candidate.was_searched or not result.effects else 1
    assert fewest <= len(headline(result).sentences) <= 3
    for text in words_of(result):
        assert not STRAY.search(text), text
        assert not CAUSAL.search(text), text


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_is_explained_in_clean_words(name):
    check(example(name))


@pytest.mark.parametrize("seed", range(2 * len(SIDES)))
def test_odd_formulas_scales_and_families_are_explained_in_clean_words(tmp_path, seed):
    results = each_as_chosen(odd_study(tmp_path, seed))
    assert results
    for result in results:
        check(result)


@pytest.mark.parametrize(
    ("formula", "keys"),
    [
        ("y ~ 0", {}),
        ("y ~ 0 + offset(x)", {}),
        ("y ~ same", {}),
        ("y ~ 0 + same + g", {}),
        ("y ~ factor(count) * x", {"center": ["count", "y"]}),
        ("y ~ 0 + x", {"family": "gamma", "standard_errors": "hc3"}),  # It has no null model.
    ],
)
def test_models_with_next_to_nothing_in_them_are_explained_too(tmp_path, formula, keys):
    data = odd_data(np.random.default_rng(0), 40)
    check(result_of(tmp_path, data, models={"m": formula}, **keys))
