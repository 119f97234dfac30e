"""The data: where it came from, which rows were used, and what the variables look like."""

from regpipe import formatting
from regpipe.errors import listing
from regpipe.inference.description import Summary, describe
from regpipe.report.content import Block, Bullets, Column, Paragraph, Section, Table
from regpipe.report.figures.overview import leading_variables, overview
from regpipe.report.naming import inline, label, unit
from regpipe.report.phrases.phrasing import series
from regpipe.result import StudyResult
from regpipe.text import Text, code, see

MOST_VARIABLES = 30
MOST_DERIVED = 100


def section(result: StudyResult) -> Section:
    variables = result.variables
    leading = dict(leading_variables(result)[:MOST_VARIABLES])
    shown = [
        describe(name, expression, result.dataset.sample)
        for name, expression in variables.items()
        if name in leading
    ]
    figures = overview(result)
    tables = see("variables") if any(not summary.counts for summary in shown) else see("factors")
    plots = (" and plotted", see(figures[0].key)) if figures else ""
    blocks: list[Block] = [
        Paragraph((_rows(result), " The variables are summarised", tables, plots, " below."))
    ]
    if steps := _preparation(result):
        blocks.append(Bullets(steps))
    if reading := " ".join(result.dataset.table.notes):
        blocks.append(Paragraph(inline(reading), "small"))
    if len(result.dataset.gaps) > 3:
        blocks.append(_gaps(result))
    omitted = formatting.counted(len(variables) - len(shown), "more variable")
    note = f"Not shown: {omitted}." if len(variables) > len(shown) else ""
    if numeric := [summary for summary in shown if not summary.counts]:
        blocks.append(_numeric(result, numeric, note))
    if qr := [summary for summary in shown if summary.counts]:
        blocks.append(_factors(result, qr))
    return Section("data", "The data", [*blocks, *figures])


def _rows(result: StudyResult) -> Text:
    dataset, table = result.dataset, result.dataset.table
    parts: list[Text] = [
        "The data come from ",
        code(table.name),
        f", which has {formatting.counted(table.rows, 'row')}. ",
    ]
    if dataset.filtered_out:
        gone = formatting.counted(dataset.filtered_out, "row")
        parts += ["The filter ", code(result.study.spec.filter or ""), f" left out {gone}. "]
    if dataset.incomplete:
        costs = listing(f"{gap.rows:,} in {gap.column}" for gap in dataset.gaps)
        detail = see("gaps") if len(dataset.gaps) > 3 else f" ({costs})"
        parts += [
            f"Missing values removed {formatting.counted(dataset.incomplete, 'row')}",
            detail,
            ". ",
        ]
    if dataset.weightless:
        parts.append(f"A weight of zero left out {formatting.counted(dataset.weightless, 'row')}. ")
    if dataset.sample.rows == table.rows:
        return (*parts, "Every candidate was fitted on all of them.")
    same = formatting.counted(dataset.sample.rows, "row")
    return (*parts, f"Every candidate was fitted on the same {same}, so that they can be compared.")


def _gaps(result: StudyResult) -> Table:
    gaps = sorted(result.dataset.gaps, key=lambda gap: -gap.rows)
    return Table(
        "gaps",
        "Rows lost to missing values, by column.",
        [
            Column("Column", [gap.column for gap in gaps], "code"),
            Column("Rows missing", [gap.rows for gap in gaps], "count"),
            Column("Missing only here", [gap.alone for gap in gaps], "count"),
        ],
        footnote="The last column is what leaving that column out of every model would win back.",
    )


def _preparation(result: StudyResult) -> list[Text]:
    spec = result.study.spec
    steps: list[Text] = [
        (code(name), " is derived as ", code(text), ".")
        for name, text in list(spec.derive.items())[:MOST_DERIVED]
    ]
    if len(spec.derive) > MOST_DERIVED:
        steps.append(f"The study derives {len(spec.derive) - MOST_DERIVED:,} more columns.")
    for scaled in (False, True):
        moved = [n for n, m in result.dataset.centring.items() if (m.scale is not None) == scaled]
        if moved:
            how = "centred on the mean" + " and divided by the standard deviation" * scaled
            verb = "is" if len(moved) == 1 else "are"
            names = series([code(name) for name in moved], 12)
            steps.append(("In the models, ", names, f" {verb} {how}."))
    if spec.weights:
        steps.append(("Rows are weighted by ", code(spec.weights), ". The summaries here are not."))
    return steps


def _names(result: StudyResult, summaries: list[Summary]) -> list[Column]:
    names = [summary.name for summary in summaries]
    labels = [label(result, name) for name in names]
    columns = [Column("Variable", names, "code")]
    if labels != names:
        columns.append(
            Column("Meaning", [b * (a != b) for a, b in zip(names, labels, strict=True)], "text")
        )
    if any(units := [unit(result, name) for name in names]):
        columns.append(Column("Unit", units, "text"))
    return columns


def _numeric(result: StudyResult, summaries: list[Summary], note: str) -> Table:
    def values(statistic: str) -> list[float | str]:
        cells = [(s, getattr(s, statistic)) for s in summaries]
        dated = statistic != "sd"
        return [
            s.kind.describe(round(v)) if dated and s.kind.kind == "date" else v for s, v in cells
        ]

    headings = {"mean": "Mean", "sd": "SD", "least": "Min", "median": "Median", "most": "Max"}
    statistics = [
        Column(heading, values(key), "each" if key in ("mean", "sd") else "brief")
        for key, heading in headings.items()
    ]
    caption = "Numeric variables in the rows used, in their own units."
    return Table("variables", caption, [*_names(result, summaries), *statistics], footnote=note)


def _factors(result: StudyResult, summaries: list[Summary]) -> Table:
    counts = [
        listing((f"{level} ({rows:,})" for level, rows in summary.counts.items()), most=10)
        for summary in summaries
    ]
    columns = [*_names(result, summaries), Column("Levels (rows)", counts, "text")]
    coded = any(summary.kind.ordered or summary.kind.contrasts for summary in summaries)
    unless = ", unless contrasts code the levels" if coded else ""
    caption = f"Factors in the rows used. The first level is the baseline{unless}."
    return Table("factors", caption, columns)
