import numpy as np
import pytest

from regpipe.report.export.results_json import as_data
from tests.helpers import result_of


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def effects(tmp_path):
    def found(data, formula, **keys):
        summary = result_of(tmp_path, data, models={"m": formula}, **keys).effects
        return {effect.predictor.name: effect for effect in summary.effects}

    return found


def numbers(effect):
    return np.array([(c.start, c.end, c.estimate, c.low, c.high) for c in effect.known])


@pytest.mark.parametrize("codes", [(0, 1), ("no", "yes"), (True, False)])
def test_a_stored_flag_for_any_dose_changes_with_the_dose(effects, rng, codes):
    dose = np.where(rng.random(200) < 0.3, 0, rng.uniform(1, 10, 200).round(1))
    data = {"dose": dose, "y": 3 * (dose > 0) + dose / 2 + rng.normal(size=200)}
    stored = effects(data | {"any": np.where(dose > 0, codes[1], codes[0])}, "y ~ any + dose")
    derived = effects(data, "y ~ any + dose", derive={"any": "dose > 0"})
    assert list(stored) == ["dose"]
    assert numbers(stored["dose"]) == pytest.approx(numbers(derived["dose"]))
    none = stored["dose"].comparisons[0]
    assert none.end == 0
    assert none.low < -3 - none.start / 2 < none.high


@pytest.mark.parametrize(
    ("written", "compute"),
    [
        ("I(x^2)", lambda x, z: (x - 40) ** 2 / 100),
        ("log(x)", lambda x, z: np.log10(x)),
        ("x:z", lambda x, z: x * z),
    ],
)
def test_a_stored_function_reads_as_if_the_formula_had_it(effects, rng, written, compute):
    x, z = rng.uniform(20, 70, (2, 150))
    data = {"x": x, "z": z, "y": np.sin(x / 20) + z / 30 + rng.normal(size=150)}
    stored = effects(data | {"extra": compute(x, z)}, "y ~ x + z + extra")
    assert stored.keys() == {"x", "z"}
    assert numbers(stored["x"]) == pytest.approx(
        numbers(effects(data, f"y ~ x + z + {written}")["x"])
    )


def test_columns_that_are_only_closely_related_stay_apart(effects, rng):
    x = np.arange(1.0, 41)
    data = {"x": x, "twin": x + rng.normal(0, 0.01, 40), "grows": x**2 + rng.normal(0, 8, 40)}
    assert len(effects(data | {"y": rng.normal(size=40)}, "y ~ .")) == 3


def test_levels_that_meet_at_a_threshold_are_compared_there(effects, rng):
    x = rng.uniform(0, 100, 400).round(1)
    over = (x >= 60) * 1
    data = {"x": x, "over": over, "y": over * (2 + (x - 60) / 10) + rng.normal(size=400)}
    jump = effects(data, "y ~ x * over")["over"]
    assert ([c.at for c in jump.known], jump.apart) == ([60], None)
    assert jump.known[0].low < 2 < jump.known[0].high
    assert all(c.end < 60 for c in effects(data, "y ~ poly(x, 2) + over")["x"].known)


def test_a_curve_is_read_only_where_related_predictors_allow(effects, rng):
    x = rng.normal(size=300)
    z = x + rng.normal(0, 0.15, 300)
    found = effects({"x": x, "z": z, "y": x * x + rng.normal(size=300)}, "y ~ poly(x, 2) + z")
    assert len(found["x"].known) == 2
    assert max(abs(c.end - np.median(z)) for c in found["x"].known) < np.abs(x - z).max()


def test_levels_with_no_common_range_are_said_to_extrapolate(effects):
    assert effects("iris", "Sepal.Width ~ Petal.Width + Species")["Species"].apart
    assert not effects("iris", "Sepal.Length ~ Sepal.Width + Species")["Species"].apart


@pytest.fixture
def monthly(rng):
    t = np.arange(1, 61)
    season = 0.5 * np.cos(2 * np.pi * t / 12)
    return {"t": t, "y": 1.086 ** (t / 12) * np.exp(season + rng.normal(0, 0.01, 60))}


WAVES = "sin(2*pi*t/12) + cos(2*pi*t/12)"


@pytest.mark.parametrize("seasons", [WAVES, "factor(t %% 12)", "factor(t - 12 * floor(t / 12))"])
def test_a_trend_with_seasons_is_stated_as_its_trend(tmp_path, monthly, seasons):
    result = result_of(tmp_path, monthly, models={"m": f"log(y) ~ t + {seasons}"})
    (finding,) = as_data(result)["findings"]
    assert finding["estimate"] == pytest.approx(1.086, abs=0.003)
    assert finding["text"].startswith("Where t is 12\xa0units higher")


@pytest.mark.parametrize("formula", ["log(y) ~ poly(t, 2)", "log(y) ~ log(t)", "sqrt(y) ~ t"])
def test_a_curved_trend_is_compared_whole_periods_apart(effects, monthly, formula):
    found = effects(monthly, f"{formula} + {WAVES}")["t"]
    assert {(c.end - c.start) % 12 for c in found.known} == {0}
    assert all((c.estimate > found.scale.is_ratio) == (c.end > c.start) for c in found.known)


def test_seasons_alone_are_compared_within_one_cycle(effects, monthly):
    found = effects(monthly, f"log(y) ~ {WAVES}")["t"]
    assert [(c.start, c.end) for c in found.known] == [(1, 4), (1, 7)]
