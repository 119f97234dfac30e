"""Checks of the chosen model's assumptions.

The check NAME is `check` in NAME.py, which returns a `Finding`, and templates/checks/NAME.txt.j2,
which words it.
"""

import json
from importlib import import_module

from regpipe.formatting import percentile
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import ALPHA, FEW_DF, AssumptionCheck, Data, Finding
from regpipe.models import Fit, Penalised, PredictiveDistribution, SharedQR
from regpipe.study.assumptions import AssumptionName
from regpipe.templating import plain_text

__all__ = ["AssumptionCheck", "CheckContext", "check_model", "check_penalised"]


def check_model(context: CheckContext, robust_errors: bool) -> tuple[AssumptionCheck, ...]:
    """Run the checks that the fit names, in its order. One that returns None does not apply."""
    found = {n: import_module(f"{__name__}.{n}").check(context) for n in context.fit.checks}
    known = {
        "binary": context.once(remedies.suits_binomial),
        "allowed_for": context.spec.standard_errors == "auto" or context.is_robust,
        "robust_errors": robust_errors,
        "has_findings": not context.dataset.filled_in(context.fit.model.design.inputs),
    }
    return tuple(_worded(context.fit, name, own, known) for name, own in found.items() if own)


def check_penalised(fit: Penalised, qr: SharedQR, seed: int) -> tuple[AssumptionCheck, ...]:
    found = import_module(f"{__name__}.penalised").findings(fit, qr, seed)
    return tuple(_worded(fit, name, own, {}) for name, own in found.items() if own)


def _worded(fit: Fit, name: AssumptionName, finding: Finding, known: Data) -> AssumptionCheck:
    level, case = finding.level, finding.case or name
    variables = {
        "level": level,
        "alpha": ALPHA,
        "quantile": (tau := fit.model.estimator.quantile) and percentile(tau),
        "has_limits": isinstance(fit, PredictiveDistribution),
        "n": fit.n,
        "df_resid": fit.df_resid,
        "few_df": fit.df_resid < FEW_DF,
        "random": bool(fit.model.design.random),
        "residuals": fit.residual_type,
        **known,
        **finding.measures,
        **finding.details,
        **finding.remedy,
    }
    # Users' templates see these, and a NumPy scalar has methods that write files.
    variables = json.loads(json.dumps(variables, default=lambda scalar: scalar.item()))
    files = [f"checks/{name}.txt.j2", "checks/common.txt.j2"]
    title = plain_text(files, f"{name}_title", variables)
    reason = plain_text(files, f"{case}_reason", variables)
    has_remedy = level in ("look", "problem") or finding.remedy
    remedy = plain_text(files, f"{case}_remedy", variables) if has_remedy else ""
    return AssumptionCheck(name, level, title, reason, remedy, finding.measures, case, variables)
