"""The whole of results.json, and the fields that are about the study and not one candidate."""

import json
from dataclasses import asdict
from typing import Any

from regpipe.criteria import CRITERIA
from regpipe.inference.coefficients import coefficients, listed
from regpipe.report.export.results_json import penalty
from regpipe.report.export.results_json.gaps import gaps_json, imputation_json
from regpipe.report.export.results_json.group import group_json
from regpipe.report.export.results_json.model import model_data
from regpipe.report.export.results_json.questions import questions_data
from regpipe.report.export.results_json.values import fields_of_test, strict
from regpipe.report.naming import errors_used
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.phrases.two_parts import part_effects
from regpipe.result import StudyResult
from regpipe.selection.ranking_warnings import disagreement
from regpipe.selection.search.stepwise import Step, Walk
from regpipe.selection.searching import Searched
from regpipe.text import plain
from regpipe.versions import versions
from regpipe.workers import one_blas_thread

FORMAT = 1
MOST_FINDINGS = 100  # For one predictor.


def as_json(result: StudyResult) -> bytes:
    text = json.dumps(as_data(result), indent=1, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode()


@one_blas_thread()
def as_data(result: StudyResult) -> dict[str, Any]:
    spec, criteria = result.study.spec, result.plan.selection.criteria
    stability = asdict(result.stability)
    for check in ("bootstrap", "validation"):
        if isinstance(stability[check], str):
            stability[check] = {"skipped": stability[check]}
    errors = "auto" if spec.standard_errors == "auto" else result.plan.errors.name
    is_unrivalled = bool(result.quantiles) and len(result.ranked) == 1
    data: dict[str, Any] = strict(
        {
            "format": FORMAT,
            "study": result.study.name,
            "title": spec.title,
            "response": result.plan.target.label,
            "criteria": criteria,
            "standard_errors": errors,
            "level": spec.level,
            "seed": spec.seed,
            "best": None if is_unrivalled else result.best and result.best.name,
            "quantiles": _quantiles(result),
            "chosen": result.chosen and result.chosen.name,
            "disagreement": disagreement([model.standing for model in result.models], criteria),
            "warnings": [asdict(warning) for warning in result.warnings],
            "assumptions": [
                {"name": c.name, "level": c.level, "reason": c.reason, "remedy": c.remedy}
                | dict(c.measures)
                for c in result.assumptions
            ],
            "findings": findings(result),
            "findings_errors": _findings_errors(result),
            **questions_data(result),
            "data": _data(result),
            **group_json(result),
            "imputation": imputation_json(result),
            "models": [model_data(model, result) for model in result.models],
            "nested_tests": [
                {"name": test.name, **fields_of_test(test.test), "reason": test.reason}
                for test in result.nested_tests
            ],
            "searches": [_search(searched, result) for searched in result.searches],
            "term_weights": result.term_weights,
            "averaged_coefficients": [asdict(row) for row in result.averaged_coefficients],
            "averaged_predictions": result.averaged,
            "stability": stability,
            "test": result.test and asdict(result.test),
            "versions": versions(),
        }
    )
    return data


def findings(result: StudyResult) -> list[dict[str, Any]]:
    """List each comparison that the report makes for the chosen model."""
    if (summary := result.effects) is None:
        return penalty.findings(result)
    phrasing, table = Phrasing(result, summary.surface.fit), result.dataset.table
    name = summary.surface.covariance.spec.name
    overall = [(phrasing, effect) for effect in summary.effects]
    return [
        {
            "predictor": effect.predictor.column_in(table.columns),
            "text": plain(sentences.one_comparison(own, effect, found)),
            "scale": effect.scale.kind,
            "estimate": found.estimate,
            "ci_low": found.low,
            "ci_high": found.high,
            "p": found.p,
            "errors": name if effect.level == result.study.spec.level else f"{name}+bonferroni",
            "clear": effect.is_finding(found),
        }
        | ({"part": getattr(own, "part", "overall")} if summary.parts else {})
        for own, effect in [*overall, *part_effects(result)]
        for found in effect.known[:MOST_FINDINGS]
    ]


def _quantiles(result: StudyResult) -> list[dict[str, Any]]:
    return [{"tau": tau, "models": [s.name for s in own]} for tau, own in result.quantiles.items()]


def _findings_errors(result: StudyResult) -> dict[str, Any] | None:
    """Say which errors the findings use and why, with the coefficients under those errors."""
    if (summary := result.effects) is None:
        return None
    covariance = summary.surface.covariance
    chosen = result.chosen
    stated = chosen.coefficients if chosen and covariance is chosen.covariance else ()
    rows = stated or listed(covariance.fit, coefficients(covariance.fit, covariance))
    return {**errors_used(result), "coefficients": [asdict(row) for row in rows]}


def _data(result: StudyResult) -> dict[str, Any]:
    dataset = result.dataset
    return {
        "source": dataset.table.name,
        "sha256": dataset.table.sha256,
        "rows_read": dataset.table.rows,
        "rows_used": dataset.sample.rows,
        "rows_filtered_out": dataset.filtered_out,
        "rows_incomplete": dataset.incomplete,
        "rows_of_weight_zero": dataset.weightless,
        "rows_held_back": dataset.held_back,
        "gaps": [asdict(gaps) for gaps in dataset.gaps],
        **gaps_json(result),
        "centring": {name: asdict(moved) for name, moved in dataset.centring.items()},
        "reading": dataset.table.notes,
    }


def _search(searched: Searched, result: StudyResult) -> dict[str, Any]:
    search, trace = searched.search, searched.trace
    labels, sign = search.scope.formula.labels, CRITERIA[search.by].sign

    def move(step: Step) -> dict[str, Any]:
        term = None if step.term is None else labels[step.term]
        kind = "start" if term is None else "add" if step.added else "drop"
        return {
            "move": kind,
            "term": term,
            "df": step.df,
            "rss": step.rss,
            "value": sign * step.score,
        }

    row = {"name": search.scope.name, "kind": search.scope.kind, "by": search.by}
    if isinstance(trace, Walk):
        return {
            **row,
            "steps": [*map(move, trace.steps)],
            "neighbours": [*map(move, trace.neighbours)],
        }
    sizes = [{"terms": s.terms, "value": sign * s.score, "exact": s.exact} for s in trace.by_size]
    weights = next((w for w in result.subset_weights if w.searched is searched), None)
    summed = weights and {
        "summed": weights.subsets,
        "left_out": weights.left_out_estimate,
        "left_out_at_most": weights.left_out,
    }
    return {**row, "by_size": sizes, "weights": summed}
