"""The appendix of candidates other than the chosen one."""

from itertools import accumulate

from regpipe.formatting import DASH, number, p_value
from regpipe.report.content import Column, Data, Table
from regpipe.report.context import ranking_section
from regpipe.report.context.model import identity, summary
from regpipe.report.figures.residual_plots import diagnostic_figure
from regpipe.report.phrases.equation import centring
from regpipe.result import ModelResult, StudyResult
from regpipe.text import abridged

MOST_UNRANKED = 12
MOST_FURTHER = 3_000  # Coefficients, in all, of the candidates that have no summary.
MOST_LISTED = 300  # Thousands of rows would take minutes to typeset.


def section(result: StudyResult) -> Data | None:
    others = [model for model in result.models if model is not result.chosen]
    if not others:
        return None
    unranked = [model for model in others if model.fit and not model.standing.rank]
    noted = [model for model in others if _has_note(result, model) and model.fit]
    shown = [m for m in others if m.detail or m in noted or m in unranked[:MOST_UNRANKED]]
    told = {result.chosen, *shown}
    rest = [model for model in result.ranked[:MOST_LISTED] if model not in told]
    formulas = [model.standing.candidate.formula for model in shown]
    long = len(result.ranked) > ranking_section.MOST_ROWS
    return {
        "formulas": _formulas(result),
        "ranking": ranking_section.table(result, MOST_LISTED, "full-ranking") if long else None,
        "centring": centring(result, formulas),
        "interactions": any(len(term) > 1 for formula in formulas for term in formula.terms),
        "models": [
            _one(result, model) | {"anchor": anchor}
            for model, anchor in zip(shown, ranking_section.anchors(result, shown), strict=True)
        ],
        "further": _further(result, rest),
        "further_centring": centring(result, [m.standing.candidate.formula for m in rest]),
        "without_detail": any(model.standing.rank and not model.detail for model in others),
    }


def _further(result: StudyResult, models: list[ModelResult]) -> list[Data]:
    """Give the coefficients of as many of these as the page has room for, the best first."""
    totals = accumulate(len(model.coefficients) for model in models)
    kept = [
        model
        for model, total in zip(models, totals, strict=True)
        if model.coefficients and total <= MOST_FURTHER
    ]
    return [
        identity(model) | {"anchor": anchor, "cells": _cells(model)}
        for model, anchor in zip(kept, ranking_section.anchors(result, kept), strict=True)
    ]


def _cells(model: ModelResult) -> str:
    """Write a table of coefficients as tab-separated lines, which the page's script sets."""
    rows = [("Term", "Estimate", "Std. error", "p")]
    rows += [
        (" ".join(row.term.split()), number(row.estimate, 4), number(row.se, 4), p_value(row.p))
        for row in model.coefficients
    ]
    has_tests = any(row[2] != DASH for row in rows[1:])
    return "\n".join("\t".join(row if has_tests else row[:2]) for row in rows)


def _has_note(result: StudyResult, model: ModelResult) -> bool:
    """Tell whether it is the best-placed candidate of an entry on which the author wrote."""
    entry = model.standing.candidate.entry
    if not result.study.spec.models[entry].note:
        return False
    return model is next(m for m in result.models if m.standing.candidate.entry == entry)


def _formulas(result: StudyResult) -> Table:
    standings = [model.standing for model in result.models[:MOST_LISTED]]
    columns = [
        Column("Rank", [standing.rank for standing in standings], "count"),
        Column("Candidate", [standing.name for standing in standings], "text"),
        Column("Formula", [abridged(standing.candidate.text) for standing in standings], "code"),
    ]
    if not all(standing.candidate.estimator.is_default for standing in standings):
        columns.append(Column("Fitted by", [s.candidate.fitted_by for s in standings], "text"))
    return Table("formulas", columns, {"shown": len(standings), "total": len(result.models)})


def _one(result: StudyResult, model: ModelResult) -> Data:
    plots = diagnostic_figure(result, model, small=True) if model.detail else None
    return summary(result, model) | {"diagnostics": plots}
