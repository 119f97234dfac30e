import json
import subprocess

import pandas as pd
import pytest

from regpipe.formula.parser import parse
from regpipe.report.export.r.code import code, name, string
from regpipe.report.export.r.script import r_files
from tests.helpers import EXAMPLES, ROOT, example, models_of, result_of

MIXED = ROOT / "tests" / "golden" / "mixed.csv"
HOSTILE = '"); quit(status = 3) #`\\ é'
AWKWARD = {
    "gaps, weights and Box-Cox": {
        "derive": {"z": "gappy - mean(gappy)", "c": "ifelse(k > 3, 'big', f)", "l": "log(y / x)"},
        "columns": {"c": {"reference": "p"}},
        "filter": "a > -1.5",
        "weights": "w",
        "standardize": ["z"],
        "standard_errors": "hc1",
        "responses": ["identity", "inverse", "boxcox"],
        "models": {
            "plain": "y ~ z * c + log(ifelse(is.na(patchy), 1, x)) + poly(b, 2, raw = T)",
            "derived": "l ~ `body mass` + größe + flag",
            "scaled": "I(y / 0.7) ~ 0 + ns(x, 2) + offset(a)",
            "gamma": {"formula": "y ~ x + f", "family": "gamma"},
        },
    },
    "counts that R finds hard": {
        "derive": {"even": "round(20 + x)"},
        "family": "negative_binomial",
        "models": {
            "limit": "even ~ x",
            "root": {"formula": "even ~ x + g", "link": "sqrt"},
            "empty": "even ~ 0 + offset(log(3 * x))",
        },
    },
    "quasi": {
        "family": "quasipoisson",
        "weights": "w",
        "models": {"line": "y ~ x", "more": "y ~ x + f"},
    },
    "lags": {
        "derive": {"change": "diff(x)", "known": "ifelse(is.na(gappy), 0, gappy)"},
        "filter": "a > -1.5",
        "center": ["x"],
        "test": {"last": 3},
        "models": {
            "earlier": "y ~ lag(y, 2) + lag(f) + trailing_mean(x, 2) + lag(known) + change",
            "growth": "diff(log(y)) ~ lag(x) + fourier(day, 2, period = 7) + month(day)",
        },
    },
    "lags and filled gaps": {
        "impute": "simple",
        "lump": 25,
        "models": {"m": "y ~ diff(gappy) + lag(f) + patchy"},
    },
    "robust": {"weights": "1 / x", "models": {"m": {"formula": "y ~ x + f", "method": "robust"}}},
    "trials": {
        "family": "binomial",
        "weights": "repeats",
        "models": {"all": {"ladder": "cbind(hits, trials - hits) ~ (x > 5) * g"}},
    },
}


def hostile(folder):
    frame = pd.read_csv(MIXED)[["y", "x", "g"]].replace({"yes": HOSTILE, "no": "=1+1\nb"})
    frame.columns = ["if", HOSTILE, "data"]
    return result_of(folder, frame, title=HOSTILE + "\n", models={HOSTILE: "`if` ~ ."})


def test_text_and_names_cannot_end_their_quotes():
    assert string('"); quit()\\\n\u202e') == r'"\"); quit()\\\x0a\xe2\x80\xae"'
    assert [name(n) for n in ("x.1", "if", "a`b", "é")] == ["x.1", "`if`", r"`a\`b`", "`é`"]


def test_code_keeps_every_digit_and_tells_columns_from_constants():
    tree = parse("mean(`NA`) * 0.12345678901234568 > NA | TRUE")
    assert (
        code(tree, ["TRUE"], True) == "mean(NA, na.rm = TRUE) * 0.12345678901234568 > NA | `TRUE`"
    )


def test_the_script_follows_the_study():
    script = r_files(example("fuel"))["reproduce.R"].decode()
    assert 'with(data, factor(am, labels = c("automatic", "manual")))' in script
    assert "data$disp <- drop(scale(as.numeric(data$disp), scale = FALSE))" in script
    assert "fit <- lm(mpg ~ disp * gearbox, data = data)" in script
    assert str(ROOT) not in script


def test_the_data_file_holds_no_text_of_the_users(tmp_path):
    header, *rows = r_files(hostile(tmp_path))["reproduce.csv"].decode().splitlines()
    assert header == "if,____quit_status___3_______,data"
    assert set("".join(rows)) <= set("0123456789.,")
    assert len(rows) == 90


UNGROUPED = [name for name in EXAMPLES if name != "sleep"]  # See test_r_script_groups.py.


@pytest.mark.r
@pytest.mark.parametrize("case", [*UNGROUPED, *AWKWARD, "hostile"])
def test_r_prints_our_numbers(case, tmp_path):
    if "lags" in case:  # Two series with a missing day, in no order.
        row = pd.Series(range(90))
        days = {"city": row % 2, "day": pd.Timestamp("2024-01-20") + pd.to_timedelta(row // 2, "D")}
        data = pd.read_csv(MIXED).assign(**days).drop(30).sample(frac=1, random_state=1)
        result = result_of(tmp_path, data, time="day", group="city", **AWKWARD[case])
    elif case in AWKWARD:
        result = result_of(tmp_path, MIXED, **AWKWARD[case])
    else:
        result = hostile(tmp_path) if case == "hostile" else example(case)
    for path, content in r_files(result).items():
        (tmp_path / path).write_bytes(content)
    export = """source("reproduce.R")
        ranking$estimates <- lapply(fits, function(fit) I(unname(coef(fit))))
        jsonlite::write_json(ranking, "r.json", digits = NA, na = "null")"""
    done = subprocess.run(["Rscript", "-e", export], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Error" not in done.stderr
    ours, theirs = models_of(result), json.loads((tmp_path / "r.json").read_bytes())
    assert [row["model"] for row in theirs] == [n for n, m in ours.items() if "aic" in m]
    for row in theirs:
        model = ours[row["model"]]
        keys = ("k", "AIC", "BIC", *([] if "hard" in case else ["AIC_as_fitted"]))
        for key in keys[:2] if case == "quasi" else keys:
            value = model["qaic" if (case, key) == ("quasi", "AIC") else key.lower()]
            assert row[key] == (value and pytest.approx(value, rel=1e-7)), (row["model"], key)
        estimates = [c["estimate"] for c in model["coefficients"]]
        assert row["estimates"] == pytest.approx(estimates, rel=1e-5, abs=1e-8)


@pytest.mark.r
@pytest.mark.parametrize(
    "keys",
    [
        {"standard_errors": "hc3"},
        {"standard_errors": {"cluster": ["Month", "Day"]}},
        {"standard_errors": "cluster", "group": "Month", "family": "poisson"},
        {"standard_errors": "hac"},
        {"standard_errors": {"hac": 2}, "time": "Day"},
    ],
)
def test_r_prints_our_robust_errors(keys, tmp_path):
    result = result_of(tmp_path, "airquality", models={"m": "Ozone ~ Temp + Wind"}, **keys)
    for path, content in r_files(result).items():
        (tmp_path / path).write_bytes(content)
    export = 'source("reproduce.R"); jsonlite::write_json(diag(covariance), "r.json", digits = NA)'
    subprocess.run(["Rscript", "-e", export], cwd=tmp_path, capture_output=True, check=True)
    ours = [row["se"] ** 2 for row in models_of(result)["m"]["coefficients"]]
    assert json.loads((tmp_path / "r.json").read_bytes()) == pytest.approx(ours, rel=1e-4)
