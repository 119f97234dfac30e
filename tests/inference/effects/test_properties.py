"""What must hold of any reading, checked by predicting for rows of the file's own columns."""

from dataclasses import replace

import numpy as np
import pytest

from regpipe.formula.expression import Scope
from tests.helpers import result_of


def made(seed=0, n=120):
    rng = np.random.default_rng(seed)
    x, z, g = rng.uniform(1, 6, n), rng.uniform(2, 9, n), rng.choice(list("abc"), n)
    mean = np.exp(1.5 + 0.15 * x + 0.05 * z + 0.3 * (g == "b"))
    return {
        "x": x, "z": z, "g": g, "twice": 2 * x, "h": rng.choice(["no", "yes"], n),
        "y": rng.gamma(30, mean / 30), "k": rng.poisson(mean), "b": (rng.random(n) < x / 7) * 1,
    }  # fmt: skip


def read(folder, formula, data=None, **keys):
    summary = result_of(folder, data or made(), models={"m": formula}, **keys).effects
    return summary, {effect.predictor.name: effect for effect in summary.effects}


RIGHTS = [
    "x + g", "x * z * g", "log10(x) * z", "x + I(x^2) + z", "poly(x, 2) * g", "g / x + h",
    "I(x - z) + z", "x + offset(log(x))", "x + offset(log(z))", "lx + high + z", "0 + g:x",
]  # fmt: skip
LEFTS = [
    ("y", {"standardize": ["z"]}), ("I(3 - y/1000)", {}), ("log2(y)", {}), ("log1p(y)", {}),
    ("I(1/y)", {}), ("log(y/z)", {}), ("I(y/z)", {}), ("log(1/y)", {}),
    ("k", {"family": "poisson"}),
    ("b", {"family": "binomial"}), ("b", {"family": "binomial", "link": "cloglog"}),
    ("y", {"family": "gamma", "link": "log"}),
]  # fmt: skip


@pytest.mark.parametrize(("left", "keys"), LEFTS, ids=[f"{left}{keys}" for left, keys in LEFTS])
def test_every_comparison_is_the_difference_or_ratio_of_two_predictions(tmp_path, left, keys):
    models = {right: f"{left} ~ {right}" for right in RIGHTS}
    derive = {"lx": "log(x)", "high": "x > 3"}
    result = result_of(tmp_path, made(), models=models, derive=derive, **keys)
    table, checked = result.dataset.table, 0
    for model in result.ranked:
        summary = replace(result, chosen=model).effects
        for effect in summary.effects:
            for found in effect.known:
                # Where no condition is stated, any values of the others must do.
                stated = (
                    effect.moderators
                    if effect.scale.kind != "predicted"
                    else summary.surface.predictors
                )
                values = {name: column.values[[7, 7]] for name, column in table.columns.items()}
                values |= {p.name: np.full(2, p.typical) for p in stated}
                values |= {m.name: np.full(2, found.at) for m in effect.moderators[:1]}
                values[effect.predictor.name] = np.array([found.start, found.end])
                frame = {n: replace(table.columns[n], values=v) for n, v in values.items()}
                scope = Scope(frame, 2)
                pair = model.fit.centre(model.fit.eta(scope), scope)
                pair = pair / (1 - pair) if effect.scale.kind == "odds" else pair
                expected = pair[1] / pair[0] if effect.scale.is_ratio else pair[1] - pair[0]
                assert found.estimate == pytest.approx(expected, rel=1e-7, abs=1e-9), model.name
                assert found.low <= found.estimate <= found.high
                checked += 1
    assert checked > 40


@pytest.mark.parametrize(
    ("left", "kind"),
    [
        ("I(y/1000)", "difference"), ("log10(y)", "ratio"), ("log(y/z)", "ratio"),
        ("log1p(y)", "predicted"), ("log(y + 5)", "predicted"), ("I(y/z)", "predicted"),
    ],
)  # fmt: skip
def test_only_a_true_log_gives_percentages(tmp_path, left, kind):
    assert read(tmp_path, f"{left} ~ x")[1]["x"].scale.kind == kind


@pytest.mark.parametrize(
    ("right", "form", "moderators"),
    [
        ("scale(x)", "linear", []), ("poly(x, 1)", "linear", []), ("I(x - z) + z", "linear", []),
        ("lx", "log", []), ("log(x / z) + z", "log", []), ("log(x + 1)", "curved", []),
        ("x + I(x^2)", "curved", []), ("x + high", "curved", []), ("x + x:high", "curved", []),
        ("x + z + I(x * z)", "linear", ["z"]), ("x + I(x^2):g", "curved", ["g"]),
    ],
)  # fmt: skip
def test_all_the_terms_of_a_column_are_read_together(tmp_path, right, form, moderators):
    effect = read(tmp_path, f"y ~ {right}", derive={"lx": "log(x)", "high": "x > 3"})[1]["x"]
    assert (effect.form, [m.name for m in effect.moderators]) == (form, moderators)


def test_a_ratio_is_one_predictor_until_a_part_of_it_is_used_too(tmp_path):
    derive = {"ratio": "x / z"}
    assert set(read(tmp_path, "y ~ log(ratio)", derive=derive)[1]) == {"ratio"}
    assert set(read(tmp_path, "y ~ ratio + z", derive=derive)[1]) == {"x", "z"}


def test_bins_of_a_standardised_column_are_read_in_its_own_units(tmp_path):
    effect = read(tmp_path, "y ~ cut(z, 3)", standardize=["z"])[1]["z"]
    assert all(2 <= found.end <= 9 for found in effect.comparisons)
    assert effect.form == "curved"


@pytest.mark.parametrize("left", ["y", "sqrt(y)"])
def test_neither_of_two_aliased_columns_gets_an_effect_but_the_rest_do(tmp_path, left):
    _, effects = read(tmp_path, f"{left} ~ x + twice + z")
    assert [len(effects[name].known) for name in ("x", "twice", "z")] == [0, 0, 1]


def test_an_empty_cell_costs_only_the_comparisons_that_need_it(tmp_path):
    data = made()
    data["h"] = np.where(data["g"] == "c", "no", data["h"])
    effect = read(tmp_path, "y ~ g * h", data)[1]["h"]
    assert [found.at for found in effect.known] == [0, 1]


def test_a_parabola_turns_at_its_vertex(tmp_path):
    data = made()
    data["y"] = 50 - (data["x"] - 4) ** 2 + data["z"] / 1000
    shape = read(tmp_path, "y ~ poly(x, 2)", data)[1]["x"].shape
    assert (shape.rises, shape.turns) == (True, (4.0,))


@pytest.mark.parametrize(("factor", "step"), [(1, 1), (1e4, 1e4), (1e-3, 1e-3)])
def test_the_step_suits_the_units(tmp_path, factor, step):
    data = made()
    data["x"] = data["x"] * factor
    assert read(tmp_path, "y ~ x", data)[1]["x"].step == pytest.approx(step)


def test_groups_are_compared_where_both_have_data(tmp_path):
    effect = read(tmp_path, "mpg ~ disp * factor(am)", "mtcars")[1]["am"]
    assert [found.at for found in effect.comparisons][::2] == [120, 351]
    assert read(tmp_path, "Sepal.Width ~ Petal.Width * Species", "iris")[1]["Species"].apart


def test_groups_that_are_only_noise_reverse_nothing(tmp_path):
    for seed in range(15):
        assert not read(tmp_path, "z ~ x + g", made(seed, 40))[0].reversals
