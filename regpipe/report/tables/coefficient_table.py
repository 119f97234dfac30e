"""One fit as R's summary() prints it: the coefficients, and the figures under them."""

import numpy as np

from regpipe import formatting
from regpipe.criteria import CRITERIA
from regpipe.inference.nested import Test
from regpipe.models.base import Fit
from regpipe.report import naming
from regpipe.report.content import Column, Facts, Table
from regpipe.report.phrases.phrasing import CONFIDENCE, Phrasing, series, spaced
from regpipe.result import ModelResult
from regpipe.text import Text, code, em, sup

MOST_ROWS = 100
INTERACTIONS = (
    "The coefficient of a term that is also in an interaction holds only where the other terms "
    "there are zero or at their baselines (or averaged over the levels, for contrasts that sum to "
    "zero)."
)


def coefficient_table(phrasing: Phrasing, model: ModelResult) -> Table:
    """Only the chosen model's has intervals and ratios, which R's summary() leaves out."""
    fit, every = phrasing.fit, model.coefficients
    strongest = np.argsort([-abs(row.t) for row in every[1:]], kind="stable")[: MOST_ROWS - 1]
    rows = [*every[:1], *(every[1 + j] for j in sorted(strongest))]
    family, interval = fit.model.family, f"{CONFIDENCE} CI"
    estimates = np.array([row.estimate for row in rows])
    columns = [
        Column("Term", [row.term for row in rows], "code"),
        Column("Estimate", ["aliased" if np.isnan(e) else e for e in estimates], "each", 4),
        Column("Std. error", [row.se for row in rows], "each", 4),
        Column("Low", [row.ci_low for row in rows], "each", 4, group=interval),
        Column("High", [row.ci_high for row in rows], "each", 4, group=interval),
        Column(em("t" if family.has_dispersion else "z"), [row.t for row in rows], decimals=2),
        Column(em("p"), [row.p for row in rows], "p"),
    ]
    chosen = model is phrasing.result.chosen
    if not chosen:
        columns = [column for column in columns if not column.group]
    elif phrasing.ratio:
        with np.errstate(over="ignore"):
            columns.append(Column("exp(Estimate)", np.exp(estimates), "each"))
    scale = f", on the {phrasing.eta_scale}" if phrasing.eta_scale else ""
    return Table(
        "coefficients" if chosen else f"coefficients-{model.name}",
        ("Coefficients of ", naming.named(model.name), f"{scale}."),
        columns,
        footnote=spaced(_notes(phrasing, model)),
    )


def _notes(phrasing: Phrasing, model: ModelResult) -> list[Text]:
    spec, notes = phrasing.result.study.spec, list[Text]()
    if model.standing.candidate.was_searched:
        notes.append(
            "A search chose these terms on the same data, so the p-values are optimistic and the "
            "intervals too narrow."
        )
    terms, chosen = phrasing.fit.model.design.formula.terms, model is phrasing.result.chosen
    if chosen and any(
        frozenset([label]) in terms for term in terms if len(term) > 1 for label in term
    ):
        notes.append(INTERACTIONS)
    if model.covariance and not model.covariance.is_classical:
        notes.append(f"Standard errors are robust ({spec.standard_errors.upper()}).")
    if spec.weights:
        notes.append(("Rows are weighted by ", code(spec.weights), "."))
    if chosen and phrasing.fit.model.estimator.name == "glm":
        notes.append(
            ("These are Wald intervals; R's ", code("confint"), " profiles the likelihood.")
        )
    if aliased := [code(row.term) for row in model.coefficients if np.isnan(row.estimate)]:
        notes.append(("Aliased with earlier columns, and so not estimated: ", series(aliased), "."))
    if (extra := len(model.coefficients) - MOST_ROWS) > 0:
        notes.append(
            (
                f"The {formatting.counted(extra, 'row')} with the largest p can be found in ",
                code("results.json"),
                ".",
            )
        )
    return notes


def facts(phrasing: Phrasing, model: ModelResult) -> Facts:
    fit, items = phrasing.fit, list[tuple[Text, Text]]()
    family, freedom = fit.model.family, _freedom(fit.df_resid)
    figures = fit.statistics()
    if not fit.df_resid and family.has_dispersion:
        items.append(("Residuals", "none, since no degrees of freedom are left"))
    elif "r2" in figures:
        if model.detail:
            items.append(_residuals(phrasing, model))
        r2, adjusted = (formatting.fixed(figures[key], 3) for key in ("r2", "adj_r2"))
        origin = (
            ""
            if fit.model.design.formula.intercept
            else ", measured from zero as there is no intercept"
        )
        scale = f", on the {phrasing.eta_scale}" if phrasing.eta_scale else ""
        items += [
            (
                "Residual standard error",
                f"{formatting.number(figures['sigma'], 4)} {freedom}",
            ),
            ((em("R"), sup("2")), f"{r2}, adjusted {adjusted}{scale}{origin}"),
        ]
    elif "deviance" in figures:
        null = "undefined, as this link has no model without an intercept or terms"
        if np.isfinite(figures["null_deviance"]):
            df = fit.n - fit.model.design.formula.intercept
            null = f"{formatting.number(figures['null_deviance'], 5)} {_freedom(df)}"
        items += [
            ("Null deviance", null),
            ("Residual deviance", f"{formatting.number(figures['deviance'], 5)} {freedom}"),
            ("θ", f"{formatting.number(figures['theta'], 4)}; the variance is μ + μ²/θ")
            if "theta" in figures
            else (
                "Dispersion",
                formatting.number(figures["dispersion"], 4)
                if family.has_dispersion
                else "taken to be 1",
            ),
        ]
    for name, test in (
        ("Test of all terms", model.overall),
        ("The same, robust", model.robust_overall),
    ):
        if test and np.isfinite(test.statistic):
            items.append((name, _test(test, fit)))
    if fit.likelihood and not fit.flaw:
        items.append(("AIC", _aic(fit)))
    return Facts(items)


def _freedom(df: int) -> str:
    return f"on {formatting.counted(df, 'degree')} of freedom"


def _residuals(phrasing: Phrasing, model: ModelResult) -> tuple[Text, Text]:
    assert model.detail is not None
    diagnostics = model.detail.diagnostics
    residuals = diagnostics.rows.residual
    quartiles = np.quantile(residuals[diagnostics.rows.typical], [0.25, 0.5, 0.75])
    values = map(formatting.number, [residuals.min(), *quartiles, residuals.max()])
    names = ("min", "Q1", "median", "Q3", "max")
    text = ", ".join(f"{name} {value}" for name, value in zip(names, values, strict=True))
    weighted = phrasing.result.dataset.sample.weights is not None
    sampled = " (from a sample of the rows)" if diagnostics.sampled else ""
    return "Weighted residuals" if weighted else "Residuals", text + sampled


def _test(test: Test, fit: Fit) -> str:
    df = (
        f"{test.df:,} and {_freedom(fit.df_resid)[3:]}"
        if "F" in test.kind
        else _freedom(test.df)[3:]
    )
    statistic = formatting.number(test.statistic, 4)
    return f"{test.kind} = {statistic} on {df}, {formatting.p_clause(test.p)}"


def _aic(fit: Fit) -> str:
    assert fit.likelihood is not None
    ranked = float(CRITERIA["aic"].of(fit.likelihood.value, fit.k, fit.n))
    shared, own = formatting.fixed(ranked, 1), formatting.fixed(fit.as_r_prints("aic"), 1)
    if shared == own:
        return shared
    return f"{shared} in original units, as ranked; {own} as R prints it"
