"""How the leading candidates differ: their terms, their coefficients, and tests between them."""

from collections.abc import Sequence

from regpipe.errors import listing
from regpipe.formatting import counted
from regpipe.report.content import Block, Bullets, Column, Paragraph, Subsection, Table
from regpipe.report.naming import named
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.stability import Bootstrap
from regpipe.text import Text, em, see

MOST_IN_GRID = 12
MOST_SIDE_BY_SIDE = 3
MOST_ROWS = 30


def blocks(result: StudyResult) -> list[Block]:
    distinct = [model for model in result.ranked if not model.standing.same_as]
    found: list[Block] = []
    if len(distinct) > 1:
        found += filter(None, [_grid(result, distinct[:MOST_IN_GRID])])
        leading = distinct[:MOST_SIDE_BY_SIDE]
        if result.chosen and result.chosen not in leading:
            leading = [*leading[: MOST_SIDE_BY_SIDE - 1], result.chosen]
        found.append(_side_by_side(leading))
        pointers = (
            ("The leading candidates are compared by their terms", see("terms")),
            (" and by their coefficients", see("side-by-side"), "."),
        )
        found.insert(0, Paragraph(pointers))
    found += _nested(result)
    return [Subsection("How the candidates differ", found)] if found else []


def _key(label: str) -> frozenset[str]:
    """Make a:b and b:a one row."""
    return frozenset(label.split(":"))


def _grid(result: StudyResult, models: Sequence[ModelResult]) -> Table | None:
    terms = [set(map(_key, model.standing.candidate.formula.labels)) for model in models]
    weights = result.term_weights
    labels = [label for label in weights if any(_key(label) in own for own in terms)]
    shown = sorted(
        sorted(labels, key=lambda t: -round(weights[t], 9))[:MOST_ROWS], key=labels.index
    )
    shown.sort(key=lambda label: len(_key(label)))
    columns = [Column("Term", shown, "code")]
    columns += [
        Column(str(model.standing.rank), [_key(t) in own for t in shown], "mark", group="Rank")
        for model, own in zip(models, terms, strict=True)
    ]
    columns.append(Column("Weight", [weights[label] for label in shown], decimals=2))
    note = "Weight adds up the Akaike weights of all the candidates that have the term."
    if isinstance(drawn := result.stability.bootstrap, Bootstrap):
        kept = {_key(label): share for label, share in drawn.terms.items()}
        columns.append(Column("Kept", [kept.get(_key(label), 0.0) for label in shown], "percent"))
        note += " Kept is how often the winner of a resample has it."
    if len(labels) > len(shown):
        note += f" {len(labels) - len(shown):,} terms of less weight are not shown."
    caption = "The terms of the leading candidates."
    return Table("terms", caption, columns, footnote=note) if shown else None


def _side_by_side(models: Sequence[ModelResult]) -> Table:
    tables = [{_key(row.term): row for row in model.coefficients} for model in models]
    labels: dict[frozenset[str], str] = {}
    for table in tables:
        labels |= {key: row.term for key, row in table.items() if key not in labels}
    shown = sorted(labels, key=lambda key: labels[key] != "(Intercept)")[:MOST_ROWS]
    columns = [Column("Coefficient", [labels[key] for key in shown], "code")]
    for model, table in zip(models, tables, strict=True):
        for heading, field in (("Estimate", "estimate"), ("Std. error", "se")):
            values = [getattr(table[key], field) if key in table else "" for key in shown]
            columns.append(Column(heading, values, "each", group=model.name))
    notes = ["A coefficient's meaning depends on the other terms beside it."]
    scales: dict[str, list[str]] = {}
    for model in models:
        scales.setdefault(_scale(model), []).append(named(model.name))
    if len(scales) > 1:
        each = (f"{scale} in {listing(names)}" for scale, names in scales.items())
        notes.append(f"The scales differ: {'; '.join(each)}.")
    if any(model.standing.candidate.was_searched for model in models):
        notes.append("Standard errors after a search are optimistic.")
    if len(labels) > len(shown):
        notes.append(f"{len(labels) - len(shown):,} more coefficients are in each model's summary.")
    caption = "Coefficients of the leading candidates, side by side."
    return Table("side-by-side", caption, columns, footnote=" ".join(notes))


def _scale(model: ModelResult) -> str:
    assert model.fit is not None
    left, link = model.fit.model.response.label, model.fit.model.family.link
    return left if link == "identity" else f"the {link} of mean {left}"


def _nested(result: StudyResult) -> list[Block]:
    # A ladder is tested on every scale. Only the chosen or best-placed scale is worth the room.
    scales = {model.name: model.standing.candidate.scale for model in result.models}
    stepped = {
        name for t in result.nested_tests if not t.requested for name in (t.smaller, t.larger)
    }
    order = [result.chosen, *result.models] if result.chosen else result.models
    scale = next((scales[model.name] for model in order if model.name in stepped), None)
    wanted = [t for t in result.nested_tests if t.requested or scales[t.larger] == scale]
    done = [(pair, pair.test) for pair in wanted if pair.test]
    shown = done[: max(MOST_ROWS, sum(pair.requested for pair in wanted))]
    found: list[Block] = []
    if shown:
        kinds = {test.kind for _, test in shown}
        columns = [
            Column("Smaller", [pair.smaller for pair, _ in shown], "text"),
            Column("Larger", [pair.larger for pair, _ in shown], "text"),
            Column("df", [test.df for _, test in shown], "count"),
            Column(" or ".join(sorted(kinds)), [test.statistic for _, test in shown], decimals=2),
            Column(em("p"), [test.p for _, test in shown], "p"),
        ]
        notes = ["Each F test uses its larger model's residual variance."] if "F" in kinds else []
        searched = {m.name for m in result.models if m.standing.candidate.was_searched}
        if any({pair.smaller, pair.larger} & searched for pair, _ in shown):
            notes.append("A p-value is optimistic where a search picked either model.")
        if len(shown) < sum(pair.test is not None for pair in result.nested_tests):
            notes.append("results.json has the other tests.")
        clear = sum(test.p < 0.05 for _, test in shown)
        outcome = (
            "Where one candidate is a special case of another, a small p favours the larger",
            see("nested"),
            f". Here p is below 0.05 in {counted(clear, 'test') if clear else 'no test'}.",
        )
        found.append(Paragraph(outcome))
        found.append(
            Table("nested", "Tests of nested candidates.", columns, footnote=" ".join(notes))
        )
    refused: list[Text] = [
        (
            "There is no test of ",
            named(pair.smaller),
            " against ",
            named(pair.larger),
            f": {pair.reason}",
        )
        for pair in wanted
        if pair.reason
    ]
    return found + ([Bullets(refused)] if refused else [])
