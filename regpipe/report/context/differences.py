"""How the leading candidates differ: their terms, their coefficients, and tests between them."""

from collections.abc import Sequence

from regpipe.inference.nested import NestedTest
from regpipe.models import Penalised
from regpipe.report.content import Column, Data, Table
from regpipe.report.naming import errors_used
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.candidates import Candidate
from regpipe.selection.stability import Bootstrap
from regpipe.text import em

MOST_IN_GRID = 12
MOST_SIDE_BY_SIDE = 3
MOST_ROWS = 30


def subsection(result: StudyResult) -> Data:
    distinct = [model for model in result.ranked if not model.standing.same_as]
    leading = distinct[:MOST_SIDE_BY_SIDE]
    if result.chosen and result.chosen not in leading:
        leading = [*leading[: MOST_SIDE_BY_SIDE - 1], result.chosen]
    pairs = _wanted_pairs(result)
    return {
        "terms": _grid(result, distinct[:MOST_IN_GRID]) if distinct[1:] else None,
        "side_by_side": _side_by_side(leading) if distinct[1:] else None,
        "averaged": _averaged(result) if result.subset_weights else None,
        "nested": _nested(result, pairs),
        "untested": [(pair.smaller, pair.larger, pair.reason) for pair in pairs if pair.reason],
    }


def _key(label: str) -> frozenset[str]:
    """Make a:b and b:a one row."""
    return frozenset(label.split(":"))


def _grid(result: StudyResult, models: Sequence[ModelResult]) -> Table | None:
    terms = [set(map(_key, _terms_in_use(model))) for model in models]
    weights = result.term_weights
    labels = [label for label in weights if any(_key(label) in own for own in terms)]
    heaviest = sorted(labels, key=lambda label: -round(weights[label], 9))[:MOST_ROWS]
    shown = sorted(heaviest, key=lambda label: (len(_key(label)), labels.index(label)))
    bars = [_random_terms(model.standing.candidate) for model in models]
    random = sorted({text for own in bars for text in own}, key=lambda text: (len(text), text))
    columns = [Column("Term", shown + random, "code")]
    for model, own, own_bars in zip(models, terms, bars, strict=True):
        marks = [_key(t) in own for t in shown] + [text in own_bars for text in random]
        columns.append(Column(str(model.standing.rank), marks, "mark", group="Rank"))
    sums = [weights[label] for label in shown] + [_weight(result, text) for text in random]
    if is_weighed := any(model.standing.weight >= 0 for model in models):
        columns.append(Column("Weight", sums, decimals=2))
    if isinstance(drawn := result.stability.bootstrap, Bootstrap):
        kept = {_key(label): share for label, share in drawn.terms.items()}
        shares = [*(kept.get(_key(label), 0.0) for label in shown), *[""] * len(random)]
        columns.append(Column("Kept", shares, "percent"))
    about = {"resampled": isinstance(drawn, Bootstrap), "left_out": len(labels) - len(shown)}
    about |= {"subsets": bool(result.subset_weights), "weighed": is_weighed}
    return Table("terms", columns, about) if shown or random else None


def _random_terms(candidate: Candidate) -> list[str]:
    formula = candidate.formula
    return [*(t.text for t in formula.random), *(f"| {g.right}" for g in formula.absorbed)]


def _weight(result: StudyResult, random_term: str) -> float:
    parts = [(model.standing.candidate, model.standing.weight) for model in result.ranked]
    parts += [(others.searched.search.scope, others.weight) for others in result.subset_weights]
    return sum(weight for candidate, weight in parts if random_term in _random_terms(candidate))


def _averaged(result: StudyResult) -> Table | None:
    rows, best = result.averaged_coefficients, result.ranked[0].fit
    if not (rows and best):
        return None
    shown = rows[:MOST_ROWS]
    columns = [
        Column("Coefficient", [row.name for row in shown], "code"),
        Column("Average", [row.estimate for row in shown], "each"),
        Column("Std. error", [row.se for row in shown], "each"),
        Column("Where present", [row.conditional for row in shown], "each"),
    ]
    about = {"left": best.model.response.label, "left_out": len(rows) - len(shown)}
    return Table("averaged", columns, about)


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
    scales: dict[tuple[str, str], list[str]] = {}
    for model in models:
        assert model.fit is not None
        scale = model.fit.model.response.label, model.fit.family.link
        scales.setdefault(scale, []).append(model.name)
    about = {
        "scales": list(scales.items()),
        "searched": any(model.standing.candidate.was_searched for model in models),
        "left_out": len(labels) - len(shown),
    }
    return Table("side-by-side", columns, about)


def _wanted_pairs(result: StudyResult) -> list[NestedTest]:
    # A ladder is tested on every scale. Only the chosen or best-placed scale is worth the room.
    scales = {model.name: model.standing.candidate.scale for model in result.models}
    stepped = {
        name for t in result.nested_tests if not t.requested for name in (t.smaller, t.larger)
    }
    order = [result.chosen, *result.models] if result.chosen else result.models
    scale = next((scales[model.name] for model in order if model.name in stepped), None)
    return [t for t in result.nested_tests if t.requested or scales[t.larger] == scale]


def _nested(result: StudyResult, pairs: Sequence[NestedTest]) -> Table | None:
    done = [(pair, pair.test) for pair in pairs if pair.test]
    shown = done[: max(MOST_ROWS, sum(pair.requested for pair in pairs))]
    kinds = sorted({test.kind for _, test in shown})
    columns = [
        Column("Smaller", [pair.smaller for pair, _ in shown], "text"),
        Column("Larger", [pair.larger for pair, _ in shown], "text"),
        Column("df", [test.df for _, test in shown], "count"),
        Column(" or ".join(kinds), [test.statistic for _, test in shown], decimals=2),
        Column(em("p"), [test.p for _, test in shown], "p"),
    ]
    mixed = {m.name for m in result.models if m.standing.candidate.formula.random}
    searched = {m.name for m in result.models if m.standing.candidate.was_searched}
    alpha = 1 - result.study.spec.level
    about = {
        "kinds": kinds,
        "random": any(pair.larger in mixed for pair, _ in shown),
        "errors": errors_used(result),
        "significant": sum(test.p < alpha for _, test in shown),
        "alpha": f"{alpha:.10g}",
        "searched": any({pair.smaller, pair.larger} & searched for pair, _ in shown),
        "left_out": sum(pair.test is not None for pair in result.nested_tests) - len(shown),
    }
    return Table("nested", columns, about) if shown else None


def _terms_in_use(model: ModelResult) -> list[str]:
    """List a model's terms, less any that a penalty set to zero."""
    labels = model.standing.candidate.formula.labels
    if not isinstance(fit := model.fit, Penalised):
        return labels
    used = {fit.model.design.assign[j] for j in fit.kept}
    return [label for term, label in enumerate(labels) if term in used]
