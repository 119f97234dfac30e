"""What one group's results.json holds so that it can be set beside the other groups'."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from regpipe.formula import Expression
from regpipe.inference.coefficients import coefficients, listed, unbounded
from regpipe.models import Covariance, ErrorSpec, Fit, Model, WeightedQR, fit_all
from regpipe.result import StudyResult
from regpipe.sample.dataset import Dataset
from regpipe.selection.candidates import Candidate

MOST_STEPS = 40  # Of longer ladders, only the largest step is compared.


def group_json(result: StudyResult) -> dict[str, Any]:
    """Return the field `by`, or nothing for a study that is not one group of several."""
    study, chosen = result.study, result.chosen and result.chosen.standing.candidate
    if study.part is None:
        return {}
    fixed, models = _fixed_candidates(result), []
    for candidate in fixed:
        peers = [c for c in fixed if (c.entry, c.scale) == (candidate.entry, candidate.scale)]
        is_own = chosen and (chosen.entry, chosen.scale) == (candidate.entry, candidate.scale)
        is_chosen = chosen and is_own and (chosen.name == candidate.name or not peers[1:])
        if found := _fitted(candidate, result):
            models.append(
                {
                    "name": candidate.name,
                    "formula": candidate.text,
                    "rows": found[0].n,
                    "searched": candidate.was_searched,
                    "chosen": bool(is_chosen),
                    "coefficients": list(_rows(*found, result)),
                }
            )
    return {"by": {"column": study.spec.by, "value": study.part, "models": models}}


def _fixed_candidates(result: StudyResult) -> list[Candidate]:
    """List the candidates that the data did not pick. A search stands as its largest model."""
    found = [c for c in result.plan.selection.largest if c.model]
    steps = [c for c in found if c.kind == "ladder"]
    if len(steps) <= MOST_STEPS:
        return found
    widest = {(c.entry, c.scale): c for c in sorted(steps, key=lambda c: len(c.formula.terms))}
    return [*(c for c in found if c.kind != "ladder"), *widest.values()]


def _fitted(candidate: Candidate, result: StudyResult) -> tuple[Fit, Covariance | None] | None:
    if not candidate.was_searched:
        own = next((model for model in result.models if model.name == candidate.name), None)
        is_sound = own and own.fit and not own.fit.flaw and not candidate.disqualified
        return (own.fit, own.covariance) if own and own.fit and is_sound else None
    assert candidate.model is not None
    if result.plan.imputations or candidate.scale == "boxcox":  # It was not fitted as it stands.
        return None
    [fit] = fit_all([candidate.model], result.qr)
    if not isinstance(fit, Fit) or fit.flaw:
        return None
    return fit, fit.covariance(result.plan.errors, result.qr.sample)


def _errors(stated: Covariance, result: StudyResult) -> list[Covariance]:
    """List the errors of which the largest counts.

    A flaw too slight for one group's checks to find adds up over many groups, so with
    `standard_errors: auto` robust errors always compete.
    """
    if result.study.spec.standard_errors != "auto" or not isinstance(stated.fit, WeightedQR):
        return [stated]
    specs = {ErrorSpec("hc2", small_sample=True)}
    if stated.fit.model.design.random:  # It has no errors by row, and z tests are too bold.
        specs = {ErrorSpec("satterthwaite")} if np.isinf(stated.df) else set()
    guards = result.chosen and result.chosen.safeguards
    if guards and guards.covariance.spec.by:
        specs.add(guards.covariance.spec)
    return [stated, *filter(None, (stated.under(spec, result.qr.sample) for spec in specs))]


def _rows(fit: Fit, stated: Covariance | None, result: StudyResult) -> Iterator[dict[str, Any]]:
    rows, errors = listed(fit, coefficients(fit, None)), list[Covariance]()
    if stated and not result.dataset.filled_in(fit.model.design.inputs):
        errors = _errors(stated, result)
    se, df = np.full(len(rows), np.nan), np.full(len(rows), np.inf)
    for covariance in errors:
        own = listed(fit, coefficients(fit, covariance))
        se = np.fmax(se, [row.se for row in own])
        df = np.fmin(np.fmin(df, covariance.df), [row.df for row in own])
    aliased, separated = [row.term for row in rows if np.isnan(row.estimate)], unbounded(fit)
    for row, error, degrees in zip(rows, se.tolist(), df.tolist(), strict=True):
        meaning = repr([aliased, *_meaning(row.term, fit.model, result.dataset)])
        yield {
            "term": row.term,
            "estimate": row.estimate,
            "se": error if error > 0 and row.term not in separated else None,
            "df": degrees,
            "coding": hashlib.sha256(meaning.encode()).hexdigest()[:12],
        }


def _meaning(name: str, model: Model, dataset: Dataset) -> Iterator[object]:
    """Yield all that was learnt from the rows and bears on what a coefficient means."""
    design, terms = model.design, model.design.formula.terms
    place = design.assign[design.names.index(name)] if name in design.names else -1

    def sources(labels: Iterable[str]) -> set[str]:
        return {column for label in labels for column in design.variables[label].expression.columns}

    related, uncentred = list(terms), dict[Expression, Expression]()
    if place >= 0:
        own = sources(terms[place])
        related = [term for term in terms if own & sources(term)]
        if all({*term} <= {*terms[place]} for term in related):  # Then no shift moves it.
            centred = (n for n, moved in dataset.centring.items() if moved.scale is None)
            uncentred = {dataset.names[n]: dataset.originals[n] for n in centred}
    yield _recipe(uncentred.get(model.response.expression, model.response.expression))
    for label in sorted({label for term in related for label in term}):
        variable = design.variables[label]
        yield variable.levels or _recipe(uncentred.get(variable.expression, variable.expression))
    if place < 0 and design.zero:
        yield [own.levels or _recipe(own.expression) for own in design.zero.variables.values()]


def _recipe(expression: Expression) -> list[str]:
    return [re.sub(r" at 0x\w+", "", repr(part.operation)) for part in expression.walk()]
