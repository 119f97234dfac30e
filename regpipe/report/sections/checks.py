"""The checks of the chosen model: each with its verdict, reason, remedy and plot."""

from regpipe.errors import listing
from regpipe.formatting import brief
from regpipe.inference.assumptions import AssumptionCheck
from regpipe.inference.assumptions.verdict import CLEAR, LIKELY
from regpipe.report.content import Block, Figure, Paragraph, Section, Verdict
from regpipe.report.figures.assumption_plots import check_figure, scale_figure
from regpipe.report.figures.residual_plots import Plots, diagnostic_figure
from regpipe.report.naming import inline, named
from regpipe.result import ModelResult, StudyResult
from regpipe.text import Text, see


def section(result: StudyResult) -> Section | None:
    chosen = result.chosen
    if not (chosen and chosen.fit and chosen.detail):
        return None
    checks: dict[str, AssumptionCheck] = {check.name: check for check in result.assumptions}
    if not checks:
        text = f"There are no checks for {chosen.fit.model.label}, only plots of its residuals."
        bare: list[Block] = [Paragraph(text), diagnostic_figure(result, chosen)]
        return Section("checks", "Checking the model", bare)
    plots = Plots(chosen.fit, chosen.detail.diagnostics, result.dataset.sample)
    six, further = diagnostic_figure(result, chosen), check_figure(result, plots, checks)
    blocks: list[Block] = [Paragraph(_opening(result, chosen))]
    for check in result.assumptions:
        figure = _shown_in(check, six, further)
        subject = (check.title, see(figure.key) if figure else "", ".")
        reason, remedy = (inline(text, mentioned(check)) for text in (check.reason, check.remedy))
        blocks.append(Verdict(check.level, subject, reason, remedy))
    blocks += filter(None, [six, further, scale_figure(result, chosen)])
    return Section("checks", "Checking the model", blocks)


def mentioned(check: AssumptionCheck) -> list[str]:
    """List the columns and terms that a verdict may name."""
    measures = check.measures
    columns = [found.get("column") for found in (measures, *measures.get("patterns", ()))]
    terms = [term for key in ("real", "structural", "aliased") for term in measures.get(key, ())]
    return [*filter(None, columns), *terms]


def _shown_in(check: AssumptionCheck, six: Figure, further: Figure | None) -> Figure | None:
    match check.name:
        case "linearity":
            strongest = check.measures.get("patterns") or [{"column": None}]
            return further if strongest[0]["column"] else six
        case "constant_variance":
            return further if check.level != "fine" and check.measures.get("column") else six
        case "collinearity":
            return further if check.measures["real"] else None
        case "overdispersion" | "zeros" | "calibration":
            return further
        case "sample_size":
            return None
    return six


def _opening(result: StudyResult, chosen: ModelResult) -> Text:
    problems, looks, untested = (
        [check.title.lower() for check in result.assumptions if check.level == level]
        for level in ("problem", "look", "untested")
    )
    total, findings = len(result.assumptions) - len(untested), []
    passed = f"{total - len(problems) - len(looks)} of" if problems or looks else "all"
    if problems:
        findings.append(f". There is a problem with {listing(problems)}")
    if looks:
        verb = "deserves" if len(looks) == 1 else "deserve"
        findings.append(f"; {listing(looks)} {verb} a look")
    if untested:
        findings.append(f". {listing(untested).capitalize()} could not be tested")
    quantile = " The plots show quantile residuals, which are normal if the model is right."
    return (
        ("The chosen model, ", named(chosen.name), f", passes {passed} {total} checks"),
        f"{''.join(findings)}. A departure counts only if it is both large enough to matter and "
        f"beyond chance (p below {brief(CLEAR)}, or {brief(LIKELY)} for a large curve or change in "
        "spread). Each p is corrected for the number of columns or rows tested.",
        quantile if chosen.fit and chosen.fit.residual_type == "quantile" else "",
    )
