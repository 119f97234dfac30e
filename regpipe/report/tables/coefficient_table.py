"""One fit's coefficients, as R's summary() prints them."""

from dataclasses import replace

import numpy as np

from regpipe.formula import Formula
from regpipe.inference.coefficients import Coefficient, coefficients, profile_of, unbounded
from regpipe.models import CLASSICAL, Penalised
from regpipe.report.content import Column, Table, interval_columns
from regpipe.report.naming import errors_of, errors_used
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.tables.penalty_table import penalty_table
from regpipe.result import ModelResult
from regpipe.text import em

MOST_ROWS = 100


def coefficient_table(phrasing: Phrasing, model: ModelResult) -> Table:
    """Only the chosen model's has intervals and ratios, which R's summary() leaves out."""
    fit, every = phrasing.fit, model.coefficients
    if isinstance(fit, Penalised):
        return penalty_table(phrasing, model, fit)
    strongest = np.argsort([-abs(row.t) for row in every[1:]], kind="stable")[: MOST_ROWS - 1]
    rows = [*every[:1], *(every[1 + j] for j in sorted(strongest))]
    estimates = np.array([row.estimate for row in rows])
    lost = dict.fromkeys(fit.absorbed, "absorbed")
    shown_estimates = [
        lost.get(r.term, "aliased") if np.isnan(r.estimate) else r.estimate for r in rows
    ]
    is_t, chosen = fit.family.has_dispersion or fit.completions, model is phrasing.result.chosen
    columns = [
        Column("Term", [row.term for row in rows], "code"),
        Column("Estimate", shown_estimates, "each", 4),
        Column("Std. error", [row.se for row in rows], "each", 4, minor=chosen),
        *(_intervals(rows, phrasing.interval_name()) if chosen else ()),
        Column(em("t" if is_t else "z"), [row.t for row in rows], decimals=2, minor=True),
        Column(em("p"), [row.p for row in rows], "p"),
    ]
    has_df = not np.isnan([row.df for row in rows]).all()
    if has_df:
        columns.insert(-2, Column("df", [row.df for row in rows], decimals=1, minor=True))
    if chosen and phrasing.ratio:
        with np.errstate(over="ignore"):
            columns.append(Column("exp(Estimate)", np.exp(estimates), "each", minor=True))
    used = errors_used(phrasing.result) if chosen else {"reason": None}
    if used["reason"] and model.safeguards:
        held = coefficients(fit, model.safeguards.covariance, phrasing.result.qr.sample)
        own = {row.term: row for row in held}
        shown, group = [own[row.term] for row in rows], "Used in the text"
        columns[2:] = [replace(column, minor=True) for column in columns[2:]]
        columns += _intervals(shown, group)
        columns.append(Column(em("p"), [row.p for row in shown], "p", group=group))
    covariance = model.covariance
    robust = covariance.spec if covariance and covariance.spec != CLASSICAL else None
    about = {
        "interactions": has_interacting_main_effect(fit.model.design.formula),
        "robust": robust and errors_of(robust),
        "used": used,
        "has_errors": covariance is not None,
        "df": has_df,
        "aliased": [row.term for row in every if np.isnan(row.estimate) and row.term not in lost],
        "firth": unbounded(fit),
        "profiled": profile_of(covariance, phrasing.result.dataset.sample) is not None,
        "left_out": len(every) - len(rows),
    }
    return Table("coefficients" if chosen else f"coefficients-{model.name}", columns, about)


def _intervals(rows: list[Coefficient], group: str) -> list[Column]:
    return interval_columns([(row.ci_low, row.ci_high) for row in rows], group, 4)


def has_interacting_main_effect(formula: Formula) -> bool:
    """Tell whether a variable is both a term and part of an interaction, as x in x + x:z."""
    terms = formula.terms
    return any(frozenset([part]) in terms for term in terms if len(term) > 1 for part in term)
