"""Candidates ranked by AICc, as MuMIn's model.sel() and dredge() list them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regpipe.criteria import CRITERIA, CriterionName
from regpipe.errors import InputError
from regpipe.models import Fit
from regpipe.report import naming
from regpipe.report.content import Column, Table
from regpipe.report.paper.model_table import fitted
from regpipe.report.paper.terms import term_label
from regpipe.result import StudyResult
from regpipe.selection.ranking import RankedModel, comparable, rank, weigh, weighing_criterion
from regpipe.selection.subset_weights import weigh_subsets
from regpipe.study.table_keys import AiccTableSpec
from regpipe.text import Text, abridged, em


def aicc_table(result: StudyResult, spec: AiccTableSpec) -> Table:
    """Rank by AICc or, for quasi families, QAICc, whatever the study ranks by."""
    models = [fitted(result, name) for name in spec.models] or result.models
    standings = [model.standing for model in models]
    fits = [s.fit for s in standings if s.fit and s.fit.likelihood]
    name: CriterionName = "qaicc" if any(fit.family.is_quasi for fit in fits) else "aicc"
    label = CRITERIA[name].label
    usable = [s for s in standings if s.fit and not (s.fit.flaw or s.candidate.disqualified)]
    ranked = rank(comparable(usable, name), name)
    if not ranked:
        raise InputError(f"no candidate has an {label}, which needs a likelihood and n > K + 1.")
    weighed, subsets = weigh(ranked, [name], result.qr.sample), result.subset_weights
    if spec.models or result.plan.imputations:
        subsets = ()
    elif subsets and weighing_criterion(result.plan.selection.criteria) == name:
        shown = 1 - sum(others.weight for others in subsets)
        weighed = [replace(s, weight=s.weight * shown) for s in weighed]
    else:
        weighed, subsets = weigh_subsets(weighed, result.searches, name, result.qr, {})
    weights: dict[str, float] = {}
    for standing in weighed:  # Copies of one model are one row.
        original = standing.same_as or standing.name
        weights[original] = weights.get(original, 0) + standing.weight
    rows = [s for s in weighed if not s.same_as][: spec.top]
    fits = [s.fit for s in rows if s.fit]
    likelihoods = [fit.likelihood.value if fit.likelihood else np.nan for fit in fits]
    heading = "Log-likelihood" if name == "aicc" else "Log-likelihood / ĉ"
    columns = [
        Column("Model", [spec.models.get(s.name, s.name) for s in rows], "text"),
        Column("Terms", [_terms(result, fit) for fit in fits], "text"),
        *_differences(rows),
        Column(em("K"), [fit.k for fit in fits], "count"),
        Column(heading, likelihoods, decimals=2),
        Column(label, [s.values[name] for s in rows], decimals=2),
        Column(f"Δ{label}", [s.delta for s in rows], decimals=2),
        Column("Weight", [weights[s.name] for s in rows], decimals=3),
    ]
    if all(naming.is_its_formula(s.candidate) for s in rows) and not spec.models:
        del columns[0]
    names = {s.name for s in ranked}
    about = {
        "caption": spec.caption,
        "response": naming.label(result, result.plan.target.label),
        "criterion": label,
        "n": fits[0].n,
        "c_hat": fits[0].statistics().get("c_hat"),
        "imputations": len(fits[0].completions),
        "more": len(weights) - len(rows),
        "subsets": any(others.weight for others in subsets),
        "estimated": any(others.left_out >= 0.005 for others in subsets),
        "searched": any(s.candidate.was_searched for s in rows),
        "random": any(fit.model.design.random for fit in fits),
        "transformed": any(fit.likelihood and fit.likelihood.has_jacobian for fit in fits),
        "left_out": [s.name for s in standings if s.name not in names],
    }
    return Table("aicc", columns, about)


def _terms(result: StudyResult, fit: Fit) -> Text:
    design, formula = fit.model.design, fit.model.design.formula
    terms = [term_label(result, design, term) for term in formula.terms]
    terms += [term.text for term in formula.random]
    terms += [naming.label(result, grouping.label) for grouping in design.absorbed]
    return abridged(" + ".join(terms)) or ("Intercept only" if formula.intercept else "None")


def _differences(rows: Sequence[RankedModel]) -> list[Column]:
    """Return a column for the response and one for the way of fitting, where they differ."""
    described = {
        "Response": [s.fit.model.response.label for s in rows if s.fit],
        "Fitted by": [s.candidate.fitted_by for s in rows],
    }
    return [Column(name, texts, "text") for name, texts in described.items() if len({*texts}) > 1]
