"""The checks of the chosen model: each with its verdict, reason, remedy and plot."""

import re

from regpipe.errors import listing
from regpipe.inference.checks import Check
from regpipe.inference.checks.verdict import CLEAR
from regpipe.numbers import brief
from regpipe.report.diagnostics.figures import check_figure, column_figure, scale_figure
from regpipe.report.diagnostics.panels import Plots, diagnostic_figure
from regpipe.report.kit.document import Block, Paragraph, Section, Verdict
from regpipe.report.kit.text import Text, code, see
from regpipe.report.naming import named
from regpipe.result import StudyResult

_LINE = re.compile(r"`` (.+?) ``|`([^`]+)`")


def section(result: StudyResult) -> Section | None:
    chosen = result.chosen
    if not (chosen and chosen.fit and chosen.detail):
        return None
    checks: dict[str, Check] = {check.name: check for check in result.checks}
    plots = Plots(chosen.fit, chosen.detail.diagnostics, result.dataset.sample)
    six = diagnostic_figure(result, chosen)
    columns, further = column_figure(result, plots, checks), check_figure(plots, checks)
    shown_in = {
        "linearity": columns or six,
        "collinearity": further if checks["collinearity"].measures["real"] else None,
        "sample_size": None,
        **dict.fromkeys(("overdispersion", "zeros", "calibration"), further),
    }
    blocks: list[Block] = [Paragraph(_opening(result, chosen.name))]
    for check in result.checks:
        figure = shown_in.get(check.name, six)
        subject = (check.title, see(figure.key) if figure else "", ".")
        blocks.append(Verdict(check.level, subject, styled(check.reason), styled(check.remedy)))
    blocks += filter(None, [six, columns, further, scale_figure(result, chosen)])
    return Section("checks", "Checking the model", blocks)


def styled(sentences: str) -> Text:
    """Set the lines for the study, which a check puts in backticks, as code."""
    parts: list[Text] = []
    start = 0
    for match in _LINE.finditer(sentences):
        parts += [sentences[start : match.start()], code(match[1] or match[2])]
        start = match.end()
    return (*parts, sentences[start:]) if parts else sentences


def _opening(result: StudyResult, name: str) -> Text:
    problems, looks = (
        [check.title.lower() for check in result.checks if check.level == level]
        for level in ("problem", "look")
    )
    passed, findings = len(result.checks) - len(problems) - len(looks), []
    if problems:
        findings.append(f"there is a problem with {listing(problems)}")
    if looks:
        findings.append(f"{listing(looks)} deserve{'s' * (len(looks) == 1)} a look")
    tally = f"{passed} of {len(result.checks)}" if findings else f"all {passed}"
    quantile = result.chosen and not result.chosen.standing.candidate.family.is_least_squares
    return (
        (
            "The chosen model, ",
            named(name),
            f", passes {'; '.join([f'{tally} checks', *findings])}.",
        ),
        f" A departure counts only if it is both beyond chance (p\N{NO-BREAK SPACE}<\N{NO-BREAK SPACE}"
        f"{brief(CLEAR)}, corrected for the number of columns or rows tested) and large enough "
        "to matter.",
        " The plots show quantile residuals, which are normal if the model is right."
        if quantile
        else "",
    )
