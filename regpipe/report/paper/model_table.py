"""A journal's table: the author's models side by side, with their fit below."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import field

import numpy as np

from regpipe import formatting
from regpipe.errors import InputError, require_known
from regpipe.frozen import frozen
from regpipe.inference.coefficients import Coefficient, unbounded
from regpipe.report import naming
from regpipe.report.content import Column, Data, RowStyle, Table
from regpipe.report.paper.model_column import Entry, ModelColumn
from regpipe.report.phrases.equation import centring
from regpipe.report.phrases.phrasing import capital
from regpipe.report.tables.coefficient_table import has_interacting_main_effect
from regpipe.result import ModelResult, StudyResult
from regpipe.study.table_keys import ModelTableSpec
from regpipe.text import em

MOST_MODELS = 6  # Unless the author lists them.
STARS = (0.05, 0.01, 0.001)
_STATISTICS = {  # Each one's label and decimals.
    "n": ("Observations", 0), "r2": ("R²", 3), "adj_r2": ("Adjusted R²", 3),
    "r2_within": ("Within R²", 3), "r2_marginal": ("Marginal R²", 3),
    "r2_conditional": ("Conditional R²", 3), "sigma": ("Residual SD", None),
    "log_likelihood": ("Log-likelihood", 1), "aic": ("AIC", 1), "aicc": ("AICc", 1),
    "bic": ("BIC", 1), "qaic": ("QAIC", 1),
}  # fmt: skip


@frozen
class _Cell:
    text: str = ""
    uncertainty: str = ""
    value: float | str = ""
    # These are on the scale of `value`, except the standard error, which is the coefficient's.
    inference: Coefficient | None = None


@frozen
class _Row:
    title: str
    level: str = ""
    cells: dict[ModelColumn, _Cell] = field(default_factory=dict)  # Empty for a heading.
    is_ruled: bool = False


def model_table(result: StudyResult, spec: ModelTableSpec) -> Table:
    for name in spec.collapse or ():
        require_known(name, result.dataset.observed, "column")
    offered = [] if spec.models else _default_models(result)
    kept = [model for model in result.models if model in offered][:MOST_MODELS]
    headings = spec.models or {model.name: model.name for model in offered if model in kept}
    models = [
        ModelColumn(result, spec, heading, model, model.fit)
        for name, heading in headings.items()
        if (model := fitted(result, name)).fit
    ]
    rows = [*_coefficient_rows(models, spec), *_fit_rows(models, spec)]
    columns, styles = _shown(models, rows, spec)
    about = _about(result, models, spec) | {"left_out": len(offered) - len(kept)}
    return Table("models", columns, about, rows=styles, numbers=_numbers(models, rows))


def fitted(result: StudyResult, name: str) -> ModelResult:
    """Return the candidate of this name, or raise an `InputError` if it has no fit."""
    models = {model.name: model for model in result.models}
    require_known(name, models, "candidate")
    if models[name].fit is None:
        raise InputError(f"'{name}' could not be fitted: {models[name].standing.reason}")
    return models[name]


def _default_models(result: StudyResult) -> list[ModelResult]:
    """List the fitted candidates in the study's order, with only the best of each search."""
    best: dict[object, ModelResult] = {}
    for model in (model for model in result.models if model.fit):
        own = model.standing.candidate
        best.setdefault((own.entry, own.scale) if own.was_searched else own, model)
    order = {name: place for place, name in enumerate(result.plan.names)}
    return sorted(best.values(), key=lambda model: order.get(model.name, len(order)))


def _coefficient_rows(models: Sequence[ModelColumn], spec: ModelTableSpec) -> Iterator[_Row]:
    blocks: dict[tuple[int, Hashable], dict[Hashable, dict[ModelColumn, Entry]]] = {}
    for model in models:
        for entry in model.entries():
            block = blocks.setdefault((entry.part, entry.block), {})
            block.setdefault(entry.key, {})[model] = entry
    for _, block in sorted(blocks.items(), key=lambda item: item[0][0]):
        for place, entries in enumerate(block.values()):
            first = next(iter(entries.values()))
            if first.level and not place:
                yield _Row(first.title)
            cells = {model: _cell(entry, entries, spec) for model, entry in entries.items()}
            if any(entry.value == "Yes" for entry in entries.values()):
                cells = dict.fromkeys(models, _Cell("No", value="No")) | cells
            yield _Row(first.title, first.level, cells)


def _on_its_scale(entry: Entry) -> Coefficient | None:
    """Return the entry's numbers as they are shown, or None if it has none."""
    if isinstance(row := entry.value, str) or np.isnan(row.estimate):
        return None
    if not entry.is_ratio:
        return row
    with np.errstate(over="ignore"):
        estimate, low, high = np.exp([row.estimate, row.ci_low, row.ci_high]).tolist()
    return Coefficient(row.term, estimate, row.se, row.t, row.p, low, high)


def _cell(entry: Entry, neighbours: dict[ModelColumn, Entry], spec: ModelTableSpec) -> _Cell:
    if (row := _on_its_scale(entry)) is None:
        text = entry.value if isinstance(entry.value, str) else "Not estimable"
        return _Cell(text, value=text)
    # Estimates of like precision in one row get the same decimals.
    own, others = _margin(row), filter(None, map(_on_its_scale, neighbours.values()))
    margin = min((m for m in map(_margin, others) if m >= own / 4), default=own)

    def written(value: float) -> str:
        if spec.decimals is not None:
            return formatting.fixed(value, spec.decimals)
        if entry.is_ratio and not 0.1 <= value < 10 and margin > value / 10:
            return formatting.number(value, 2 if value < 1 else 3)
        return formatting.to_precision(value, min(2 * margin, 0.5) if entry.is_ratio else margin)

    stars = "*" * sum(row.p < limit for limit in STARS) if spec.stars else ""
    ends = [row.se] if spec.uncertainty == "se" else [row.ci_low, row.ci_high]
    has_any = spec.uncertainty != "none" and not np.isnan(ends).all()
    uncertainty = f"({', '.join(map(written, ends))})" if has_any else ""
    return _Cell(written(row.estimate) + stars, uncertainty, row.estimate, row)


def _margin(row: Coefficient) -> float:
    """Return the size whose first two figures matter: about one standard error."""
    sides = (row.estimate - row.ci_low, row.ci_high - row.estimate)
    known = [side / 2 for side in sides if 0 < side < np.inf]
    return min(known, default=abs(row.estimate) / 10)


def _fit_rows(models: Sequence[ModelColumn], spec: ModelTableSpec) -> Iterator[_Row]:
    rows: list[tuple[str, dict[ModelColumn, _Cell]]] = []
    described = {
        "Response": {model: model.fit.model.response.label for model in models},
        "Model": {model: capital(model.model.standing.candidate.fitted_by) for model in models},
    }
    for title, texts in described.items():
        if len(set(texts.values())) > 1:
            rows.append((title, {model: _Cell(text, value=text) for model, text in texts.items()}))
    for name in dict.fromkeys(spec.statistics):
        title, decimals = _STATISTICS[name]
        cells = {
            model: _Cell(_statistic(value, decimals), value=value)
            for model in models
            if np.isfinite(value := model.statistics.get(name, np.nan))
        }
        rows.append((title, cells))
        if name == "n":
            for grouping in dict.fromkeys(name for model in models for name in model.groups):
                sizes = {m: m.groups[grouping] for m in models if grouping in m.groups}
                cells = {model: _Cell(f"{size:,}", value=size) for model, size in sizes.items()}
                rows.append((f"Groups: {grouping}", cells))
    for place, (title, cells) in enumerate(row for row in rows if row[1]):
        yield _Row(title, cells=cells, is_ruled=not place)


def _statistic(value: float, decimals: int | None) -> str:
    return formatting.number(value) if decimals is None else formatting.fixed(value, decimals)


def _measure(model: ModelColumn) -> str:
    return capital(model.ratio or "estimate")


def _shown(
    models: Sequence[ModelColumn], rows: Sequence[_Row], spec: ModelTableSpec
) -> tuple[list[Column], dict[int, RowStyle]]:
    is_below = spec.position == "below"
    lines: list[tuple[_Row, bool]] = []  # Each row, and whether this is the line below it.
    styles: dict[int, RowStyle] = {}
    for row in rows:
        if row.level or row.is_ruled:
            styles[len(lines)] = "level" if row.level else "ruled"
        lines.append((row, False))
        if is_below and any(cell.uncertainty for cell in row.cells.values()):
            styles[len(lines)] = "continued"
            lines.append((row, True))
    titles = ["" if below else row.level or row.title for row, below in lines]
    columns = [Column("", titles, "text")]
    for model in models:
        cells = [(row.cells.get(model, _Cell()), below) for row, below in lines]
        heading, group = _measure(model), model.heading + ("†" if model.searched else "")
        if any(cell.uncertainty for cell, _ in cells):
            name = "SE" if spec.uncertainty == "se" else model.phrasing.interval_name()
            heading += f" ({name.replace(' ', formatting.SPACE)})"
        if is_below:
            texts = [cell.uncertainty if below else cell.text for cell, below in cells]
        else:
            texts = [f"{cell.text} {cell.uncertainty}".rstrip() for cell, _ in cells]
        columns.append(Column(heading, texts, "centred", group=group))
        p = [cell.inference.p if cell.inference and not below else np.nan for cell, below in cells]
        if spec.p_values and not np.isnan(p).all():
            columns.append(Column(em("p"), ["" if np.isnan(v) else v for v in p], "p", group=group))
    return columns, styles


def _numbers(models: Sequence[ModelColumn], rows: Sequence[_Row]) -> list[Column]:
    rows = [row for row in rows if row.cells]
    columns = [
        Column("Term", [row.title for row in rows], "text"),
        Column("Level", [row.level for row in rows], "text"),
    ]
    for model in models:
        cells, group = [row.cells.get(model, _Cell()) for row in rows], model.heading
        columns.append(Column(_measure(model), [c.value for c in cells], "brief", 4, group=group))
        headings = {
            "se": "SE of log" if model.ratio else "SE",
            "ci_low": f"{model.phrasing.interval_name()} low",
            "ci_high": f"{model.phrasing.interval_name()} high",
            "p": "p",
        }
        for name, heading in headings.items():
            values = [getattr(cell.inference, name, np.nan) for cell in cells]
            if not np.isnan(values).all():
                columns.append(Column(heading, values, "p" if name == "p" else "each", group=group))
    return columns


def _about(result: StudyResult, models: Sequence[ModelColumn], spec: ModelTableSpec) -> Data:
    errors: dict[str, Data] = {}
    scales: dict[str, list[str]] = {}
    for model in models:
        own = errors.setdefault(repr(model.errors), {"errors": model.errors, "models": []})
        own["models"].append(model.heading)
        if not model.ratio and (scale := model.phrasing.eta_scale):
            scales.setdefault(scale, []).append(model.heading)
    formulas = [model.fit.model.design.formula for model in models]
    standings = [model.model.standing for model in models]
    likelihoods = [s.fit.likelihood for s in standings if s.fit and s.fit.likelihood]
    has_criteria = bool({"log_likelihood", "aic", "aicc", "bic"} & {*spec.statistics})
    is_tested = any(np.isfinite(row.p) for model in models for row in model.coefficients)
    inputs = [part for model in models for part in model.fit.model.design.inputs]
    phrasing = models[0].phrasing
    return {
        "caption": spec.caption,
        "response": naming.with_unit(result, result.plan.target.label),
        "event": phrasing.subject() if phrasing.event else None,
        "count": len(models),
        "fitted_by": list(dict.fromkeys(s.candidate.fitted_by for s in standings)),
        "uncertainty": spec.uncertainty,
        "errors": list(errors.values()),
        "scales": list(scales.items()),
        "tested": is_tested and (spec.stars or spec.p_values),
        "stars": STARS if spec.stars and is_tested else (),
        "searched": any(model.searched for model in models),
        "interactions": any(map(has_interacting_main_effect, formulas)),
        "offsets": [model.heading for model, f in zip(models, formulas, strict=True) if f.offsets],
        "firth": [model.heading for model in models if unbounded(model.fit)],
        "flawed": [
            (model.heading, naming.inline(model.fit.flaw)) for model in models if model.fit.flaw
        ],
        "centring": centring(result, formulas),
        "imputations": len(models[0].fit.completions),
        "filled": [naming.label(result, name) for name in result.dataset.filled_in(inputs)],
        "weights": result.study.spec.weights,
        "transformed": has_criteria and any(own.has_jacobian for own in likelihoods),
        "incomparable": has_criteria and len({s.measure for s in standings if s.measure}) > 1,
    }
