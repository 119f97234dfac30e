import numpy as np
import pandas as pd
import pytest
from scipy import stats

from regpipe.report.export.results_json import as_data
from tests.helpers import result_of

MODEL = {"m": "died ~ age + dose"}


def patients(seed, if_died=0.15, otherwise=0.15, n=1500):
    rng = np.random.default_rng(seed)
    age, dose = rng.normal(60, 10, n), rng.normal(size=n)
    died = (rng.random(n) < 0.2).astype(int)
    dose[rng.random(n) < np.where(died, if_died, otherwise)] = np.nan
    return pd.DataFrame({"died": died, "age": age, "dose": dose})


def kinds(result):
    return [warning.kind for warning in result.warnings]


def test_a_higher_mortality_in_the_dropped_rows_is_reported(tmp_path):
    data = patients(0, if_died=0.3)
    result = result_of(tmp_path, data, models=MODEL, family="binomial")
    died, age = as_data(result)["data"]["dropped_against_kept"]
    out = data.dose.isna()
    assert (died["column"], died["differs"], age["differs"]) == ("died", True, False)
    assert (died["dropped"], died["kept"]) == pytest.approx(
        (data.died[out].mean(), data.died[~out].mean())
    )
    wilcoxon = stats.mannwhitneyu(data.age[out], data.age[~out], use_continuity=False)
    assert age["p"] == pytest.approx(wilcoxon.pvalue, rel=0.01)
    [warning] = [w for w in result.warnings if w.kind == "dropped rows differ"]
    assert f"died is 1 in {died['dropped']:.0%} of them" in warning.text
    assert "impute: multiple" in warning.text


def test_rows_dropped_at_random_raise_no_alarm(tmp_path):
    result = result_of(tmp_path, patients(1), models=MODEL, family="binomial")
    assert len(result.dropped) == 2
    assert "dropped rows differ" not in kinds(result)


def test_whole_groups_dropped_at_random_count_once_each(tmp_path):
    rng, school = np.random.default_rng(3), np.repeat(np.arange(20), 50)
    x = np.where(school < 5, np.nan, rng.normal(size=1000))
    data = {"y": rng.normal(size=20)[school] + rng.normal(size=1000), "x": x, "school": school}
    data["y"] -= 0.3 * (school < 5)
    assert "dropped rows differ" in kinds(result_of(tmp_path, data, models={"m": "y ~ x"}))
    grouped = result_of(tmp_path, data, models={"m": "y ~ x"}, group="school")
    assert [one.column for one in grouped.dropped] == ["y"]
    assert "dropped rows differ" not in kinds(grouped)
