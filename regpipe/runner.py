"""Run a study. This is the pipeline's table of contents, and it writes nothing."""

from collections.abc import Sequence
from dataclasses import replace

from threadpoolctl import threadpool_limits

from regpipe import progress
from regpipe.errors import Caution, Faults, InputError, RegpipeError
from regpipe.fitting.factors import Factors
from regpipe.inference import anova
from regpipe.inference.checks import Check, Evidence, check_model
from regpipe.inference.coefficients import coefficients, uncertainty
from regpipe.inference.collinearity import inflation
from regpipe.inference.predictions import averaged, inputs, predict
from regpipe.inference.residuals import diagnose
from regpipe.inference.steps import nested_tests
from regpipe.planning.new_rows import new_rows, require
from regpipe.planning.plan import Plan, plan
from regpipe.result import Detail, ModelResult, StudyResult
from regpipe.selection.candidates import Candidate
from regpipe.selection.cautions import cautions
from regpipe.selection.comparison import Comparison, compare
from regpipe.selection.ranking import Standing, weigh
from regpipe.selection.stability import stability
from regpipe.study.models import CriterionName
from regpipe.study.study import Study
from regpipe.table import Array, Table

ALWAYS: tuple[CriterionName, ...] = ("aic", "aicc", "bic", "adj_r2")
NEGLIGIBLE = 1e-4  # An Akaike weight too small to matter in an average.


def run(study: Study, table: Table | None = None) -> StudyResult:
    """Run on `table` if it is given, and otherwise on the study's `data`."""
    # Blocks of rows share out the cores. One thread each also keeps the last digits repeatable.
    with threadpool_limits(1, "blas"):
        return _run(plan(study, table))


def _run(planned: Plan) -> StudyResult:
    study, contest, sample = planned.study, planned.contest, planned.dataset.sample
    new, factors = new_rows(study, sample.table), Factors(sample)
    cv: tuple[CriterionName, ...] = ("cv",) if planned.wants_cv else ()
    comparison = compare(contest, factors, dict.fromkeys((*ALWAYS, *contest.criteria, *cv)))
    standings = weigh(comparison.standings, contest.criteria, sample)
    if not any(standing.fit for standing in standings):
        reasons = "".join(f"\n  {s.name}: {s.reason}" for s in standings[:20])
        raise RegpipeError(f"{study.where('models')}: no candidate could be fitted.{reasons}")
    chosen, notes = _choose(study, standings)
    if new is not None and chosen and chosen.fit:
        faults = Faults()
        with faults.at(study.where("predict")):
            require(new, inputs(chosen.fit), sample.table)
        faults.raise_any()
    limit, models = study.spec.report.detail, []
    with progress.track("Diagnosing", len(standings)) as advance:
        for standing in standings:
            leading = standing.rank is not None and (limit == "all" or standing.rank <= limit)
            models.append(infer(study, standing, factors, new, leading or standing is chosen))
            advance(1)
    weighed = replace(comparison, standings=tuple(standings))
    firmness = stability(comparison.repeatable, weighed, sample, study.spec.stability)
    tests = nested_tests(
        study.spec.nested_tests,
        [entrant for entrant in contest.entrants if isinstance(entrant, Candidate)],
        {model.name: model.errors for model in models if model.errors},
        factors,
    )
    notes += [
        Caution("nested test", f"There is no test of {test.name}: {test.reason}", test.name)
        for test in tests
        if test.reason
    ]
    final = next((model for model in models if model.standing is chosen), None)
    checks = _check(planned, comparison, final)
    notes += [check.caution() for check in checks if check.level == "problem"]
    return StudyResult(
        plan=planned,
        factors=factors,
        models=tuple(models),
        chosen=final,
        searches=comparison.searches,
        stability=firmness,
        nested_tests=tests,
        new_rows=new,
        averaged=None if new is None else average(models, new, factors),
        cautions=(*planned.cautions, *notes, *cautions(standings, firmness, sample)),
        checks=checks,
    )


def _check(planned: Plan, comparison: Comparison, model: ModelResult | None) -> tuple[Check, ...]:
    if not (model and model.fit and model.detail):
        return ()
    evidence = Evidence(
        spec=planned.study.spec,
        dataset=planned.dataset,
        contest=comparison.repeatable,
        comparison=comparison,
        candidate=model.standing.candidate,
        fit=model.fit,
        coefficients=model.coefficients,
        diagnostics=model.detail.diagnostics,
        vif=model.detail.vif,
    )
    return check_model(evidence)


def _choose(study: Study, standings: Sequence[Standing]) -> tuple[Standing | None, list[Caution]]:
    best, name = standings[0] if standings[0].rank else None, study.spec.choose
    if name is None:
        return best, []
    named = next((standing for standing in standings if standing.name == name), None)
    if named and named.fit and not named.fit.flaw:
        return named, []
    reason = named.reason if named else "the search found fewer models than that."
    raise InputError(f"{study.where('choose')}: '{name}' cannot be the final model: {reason}")


def infer(
    study: Study, standing: Standing, factors: Factors, new: Table | None, detailed: bool
) -> ModelResult:
    fit = standing.fit
    if fit is None:
        return ModelResult(standing)
    errors = uncertainty(fit, factors.sample, study.spec.standard_errors)
    model = ModelResult(standing, errors, coefficients(errors), anova.overall(fit))
    if not detailed:
        return model
    diagnostics = diagnose(fit, factors.sample, study.spec.seed)
    predictions = None if new is None else predict(errors, new, factors, diagnostics.reach)
    return replace(
        model,
        robust_overall=None if errors.meat is None else anova.robust_overall(errors, factors),
        detail=Detail(anova.sequential(fit, factors), diagnostics, inflation(fit), predictions),
    )


def average(models: Sequence[ModelResult], new: Table, factors: Factors) -> Array | None:
    """Average the candidates' mean predictions for new rows, by their Akaike weights."""
    weighted = [
        (model.standing.weight, predict(model.errors, new, factors, float("inf")))
        for model in models
        if model.errors and model.standing.weight > NEGLIGIBLE
    ]
    return averaged(weighted) if weighted else None
