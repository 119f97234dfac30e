"""Whether a count is zero as often as the model expects."""

from scipy.special import bdtr, bdtrc

from regpipe.inference.assumptions import remedies
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.outcomes import outcomes
from regpipe.inference.assumptions.trials import Fault
from regpipe.inference.assumptions.verdict import Finding, Limits

ZEROS = Limits(0.02, 0.10)  # The surplus or shortfall of zeros, as a share of the rows.


def check(context: CheckContext) -> Finding:
    fit, rows = context.fit, outcomes(context.fit, context.sample, context.diagnostics.rows)
    n, seen = len(rows.observed), int((rows.observed == 0).sum())
    chance = float(rows.law.pmf(0).mean())
    # A sum of unequal chances varies less than a binomial, so this errs towards passing.
    p = float(min(1, 2 * min(bdtr(seen, n, chance), bdtrc(seen - 1, n, chance))))
    measures = {"observed": seen, "expected": n * chance, "p": p}
    details = {
        "response": fit.model.response.label,
        "limit": ZEROS.look,
        "sampled": n if context.diagnostics.sampled else None,
    }
    level = ZEROS.level(abs(seen / n - chance), p)
    remedy = {} if level == "fine" else remedies.other_family(context, Fault(check, level))
    return Finding(level, measures, details, remedy)
