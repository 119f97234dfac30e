"""Whole processes, side by side with the tool that a user would pick instead.

Needs Rscript and pandoc on PATH, with MASS, MuMIn, leaps, rmarkdown, data.table, fixest and
glmnet.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.common import growing, measure, run_study, table, write_study

RIGHT_SIDES = ("1", "x1", "x1 + x2", "x1 + x2 + x3", "x1 * x2 + x3", "x1 * x2 * x3")
COURSEWORK = {
    "models": {f"model {i}": f"y ~ {right}" for i, right in enumerate(RIGHT_SIDES, 1)},
    "responses": ["identity", "log"],
}
NOTEBOOK = f"""---
title: Coursework
output: html_document
---
```{{r}}
rows <- read.csv("data.csv")
plot(rows)
for (left in c("y", "log(y)")) for (right in c{RIGHT_SIDES}) {{
  model <- lm(reformulate(right, str2lang(left)), rows)
  print(summary(model)); print(c(AIC(model), BIC(model)))
  layout(matrix(1:4, 2)); plot(model)
}}
```
"""
SCRIPT = f"""
import matplotlib.pyplot as plt, numpy as np, pandas as pd, weasyprint
from statsmodels.formula.api import ols
from statsmodels.graphics.gofplots import qqplot
rows, html = pd.read_csv("data.csv"), ""
for i, formula in enumerate(f"{{a}} ~ {{b}}" for a in ("y", "np.log(y)") for b in {RIGHT_SIDES}):
    model = ols(formula, rows).fit()
    frame = model.get_influence()
    _, ((a, b), (c, d)) = plt.subplots(2, 2, layout="constrained")
    a.plot(model.fittedvalues, model.resid, "o")
    qqplot(frame.resid_studentized, ax=b)
    c.plot(model.fittedvalues, abs(frame.resid_studentized) ** 0.5, "o")
    d.plot(frame.hat_matrix_diag, frame.resid_studentized, "o")
    plt.savefig(f"{{i}}.png")
    html += f"{{model.summary().as_html()}}<img src='{{i}}.png'>"
weasyprint.HTML(string=html, base_url=".").write_pdf("rival.pdf")
"""
SUBSETS = {"models": {"best": {"subsets": "y ~ .", "top": 5}}, "criteria": ["bic"]}
STEPWISE = {"models": {"step": {"stepwise": "y ~ .^2", "start": "y ~ ."}}, "criteria": ["bic"]}
LASSO = {"models": {"lasso": {"formula": "y ~ .", "method": "lasso"}}, "criteria": ["cv"]}
LARGE = {"models": growing(20), "responses": ["identity", "log"], "report": {"detail": 1}}


def in_r(code: str, reader: str = "rows <- read.csv") -> list[str]:
    return ["Rscript", "-e", f"{reader}('data.csv'); {code}"]


# The job, the shape of its data, our study and format, and the rival.
RACES = [
    ("HTML report, 12 models", (111, 3), COURSEWORK, "html", "R Markdown",
     ["Rscript", "-e", "rmarkdown::render('notebook.Rmd')"]),
    ("PDF report, 12 models", (111, 3), COURSEWORK, "pdf", "statsmodels and WeasyPrint",
     [sys.executable, "-c", SCRIPT]),
    ("Stepwise, 50,000 rows", (50_000, 3, (5, 7, 8)), STEPWISE, "json", "MASS::stepAIC",
     in_r("MASS::stepAIC(lm(y ~ ., rows), y ~ .^2, trace = FALSE, k = log(50000))")),
    ("Subsets of 14", (500, 14), SUBSETS, "json", "MuMIn::dredge",
     in_r("options(na.action = 'na.fail'); MuMIn::dredge(lm(y ~ ., rows), rank = BIC)[1:5]")),
    ("Subsets of 40", (1000, 40), SUBSETS, "json", "leaps::regsubsets",
     in_r("leaps::regsubsets(y ~ ., rows, nvmax = 40)")),
    ("Lasso, 50,000 rows of 200 columns", (50_000, 200), LASSO, "json", "glmnet::cv.glmnet",
     in_r("glmnet::cv.glmnet(as.matrix(rows[, 1:200]), rows$y)", "rows <- data.table::fread")),
    ("40 models, 2,000,000 rows", (2_000_000, 20, (8,)), LARGE, "json", "data.table and fixest",
     in_r("library(fixest); setFixest_nthreads(0); steps <- toString(names(rows)[1:20]);"
          "fits <- feols(xpd(c(y, log(y)) ~ .[sprintf('csw(%s)', steps)] | f1), rows, lean = TRUE);"
          "lapply(fits, AIC)", "data.table::setDTthreads(0); rows <- data.table::fread")),
]  # fmt: skip


def main() -> None:
    if not shutil.which("Rscript"):
        sys.exit(str(__doc__))
    print("| Job | regpipe | Rival | Its time | Ratio |\n|---|---|---|---|---|")
    for job, shape, study, formats, rival, command in RACES:
        times = []
        for seed in range(3):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                table(*shape, seed=seed).to_csv(folder / "data.csv", index=False)
                (folder / "notebook.Rmd").write_text(NOTEBOOK)
                write_study(folder, **study)
                times.append((run_study(folder, formats)[0], measure(command, folder)[0]))
        ours, theirs = map(statistics.median, zip(*times, strict=True))
        print(f"| {job} | {ours:.1f} s | {rival} | {theirs:.1f} s | {theirs / ours:.1f}× |")


if __name__ == "__main__":
    main()
