"""Checks of the chosen model's assumptions.

The check NAME is `check` in NAME.py, which returns a `Finding`, and templates/checks/NAME.txt.j2,
which words it.
"""

import json
from importlib import import_module

from regpipe.formatting import percentile
from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.verdict import ALPHA, FEW_DF, AssumptionCheck, Finding
from regpipe.study.assumptions import AssumptionName
from regpipe.templating import plain_text

__all__ = ["AssumptionCheck", "CheckContext", "check_model"]


def check_model(context: CheckContext) -> tuple[AssumptionCheck, ...]:
    """Run the checks that the fit names, in its order. One that returns None does not apply."""
    found = {n: import_module(f"{__name__}.{n}").check(context) for n in context.fit.checks}
    return tuple(_worded(context, name, finding) for name, finding in found.items() if finding)


def _worded(context: CheckContext, name: AssumptionName, finding: Finding) -> AssumptionCheck:
    level, case = finding.level, finding.case or name
    variables = {
        "level": level,
        "alpha": ALPHA,
        "n": context.fit.n,
        "df_resid": context.fit.df_resid,
        "binary": context.once(remedies.suits_binomial),
        "few_df": context.fit.df_resid < FEW_DF,
        "allowed_for": context.spec.standard_errors == "auto" or context.is_robust,
        "random": bool(context.fit.model.design.random),
        "quantile": (tau := context.fit.model.estimator.quantile) and percentile(tau),
        "residuals": context.fit.residual_type,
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
