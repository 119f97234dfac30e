"""Mixed models through the API: new rows, tables, displays and a first study."""

import numpy as np
import pandas as pd
import pytest

import regpipe
from regpipe.api.predicting import selection_only
from regpipe.data import reader
from tests.helpers import write_study


def growth(ids="Subject", label=lambda n: 300 + n):
    random, n = np.random.default_rng(2), np.repeat(np.arange(12), 5)
    week = np.arange(60) % 5
    y = 30 + (2 + random.normal(size=12)[n]) * week + 4 * random.normal(size=12)[n]
    return pd.DataFrame({"size": y + random.normal(size=60), "week": week, ids: [*map(label, n)]})


def best(data, formula="size ~ week + (1 | Subject)"):
    return regpipe.compare(data, [formula], stability="off").best


@pytest.mark.parametrize("label", [lambda n: 300 + n, lambda n: f"s{n}" if n != 3 else "303"])
def test_a_known_group_gets_its_effect_and_any_other_a_wider_interval(label):
    model = best(growth(label=label))
    found = model.predict({"week": [2, 2, 2], "Subject": [303, 999, None]})
    known, unseen, gap = (row for _, row in found.iterrows())
    absent = model.predict({"week": 2}).iloc[0]
    effect = model.group_effects.effect["Subject", "303", "(Intercept)"]
    assert absent.fit == pytest.approx(model.coefficients.estimate @ [1, 2])
    assert known.fit == pytest.approx(absent.fit + effect)
    assert unseen.pi_low == gap.pi_low == absent.pi_low
    assert known.pi_high - known.pi_low < 0.7 * (absent.pi_high - absent.pi_low)
    assert found.new_group.fillna("").tolist() == ["", "Subject", "Subject"]


def test_a_faulty_id_is_refused_and_not_taken_for_a_new_group():
    with pytest.raises(regpipe.InputError, match="new group, leave Subject empty"):
        best(growth()).predict({"week": [1, 2], "Subject": ["303", "3o4"]})


def test_a_gap_in_a_random_slope_is_a_reason():
    found = best(growth(), "size ~ 1 + (week | Subject)").predict({"week": [1, None]})
    assert found.reason.fillna("").tolist() == ["", "week is missing"]


def test_the_groups_of_a_large_file_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "SMALL_BYTES", 0)
    study = regpipe.load(write_study(tmp_path, growth(), models=["size ~ week + (1 | Subject)"]))
    assert regpipe.predict(study, tmp_path / "data.csv")["new_group"].isna().tolist() == [True] * 60


def test_the_displays_give_the_standard_deviations():
    result = regpipe.compare(growth(), ["size ~ week + (week | Subject)", "size ~ week"])
    sd = result.best.random_effects.sd
    assert sd.index.tolist() == [("Subject", "(Intercept)"), ("Subject", "week"), ("Residual", "")]
    for text in (str(result), result._repr_html_(), result.best._repr_html_()):
        assert f"Subject (Intercept) {sd.iloc[0]:.2f}" in text
    assert "estimates are REML" in str(result)
    assert result["size ~ week"].random_effects.empty
    assert result["size ~ week"].group_effects.empty


def first_study(folder, data):
    data.to_csv(folder / "data.csv", index=False)
    return regpipe.init(folder / "data.csv", out=folder)


@pytest.mark.parametrize(
    ("ids", "label"), [("Subject", lambda n: 7 * n), ("pet_id", "p{}".format), ("Chick", int)]
)
def test_a_first_study_groups_by_an_id_that_repeats(tmp_path, ids, label):
    path = first_study(tmp_path, growth(ids, label))
    result = regpipe.run(selection_only(regpipe.load(path)))
    assert result.ranking["rank"].notna().all()
    assert result.best.formula.endswith(f"~ week + (week | {ids})")


@pytest.mark.parametrize(
    "data",
    [
        growth("dose", lambda n: 5 * n),
        growth("year", int),
        growth().assign(size=lambda d: d.Subject**2),
    ],
)
def test_a_first_study_does_not_group_by_a_dose_a_time_or_the_response(tmp_path, data):
    assert "|" not in first_study(tmp_path, data).read_text("utf-8")
