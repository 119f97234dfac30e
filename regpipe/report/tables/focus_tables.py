"""The focus, crude beside adjusted, and a factor's marginal means with their differences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from regpipe import formatting
from regpipe.inference.effects.comparisons import Comparison
from regpipe.report.content import Column, Table
from regpipe.report.figures.plot_parts import level_names
from regpipe.report.naming import errors_of, label
from regpipe.report.phrases.phrasing import Phrasing, capital, figures_needed
from regpipe.report.tables import effect_tables
from regpipe.result import StudyResult
from regpipe.text import em

if TYPE_CHECKING:
    from regpipe.inference.questions.marginal_means import MarginalMeans

MOST_ROWS = 12  # On the first page.
MOST_PAIRS = 66


def crude_and_adjusted(result: StudyResult) -> Table | None:
    every = [
        (focus, focus.adjusted, found)
        for focus in result.focus
        if focus.adjusted
        for found in focus.adjusted.effect.known[: max(3, MOST_ROWS // len(result.focus))]
    ]
    if not every:
        return None
    fitted = every[0][1].fitted
    phrasing = Phrasing(result, fitted.covariance.fit)
    rows = [(adjusted.effect, found) for _, adjusted, found in every]
    columns, measure = effect_tables.comparison_columns(phrasing, rows)
    crude = [focus.crude_for(found) for focus, _, found in every]
    sides: dict[str, Sequence[Comparison | None]] = {
        "Crude": crude,
        "Adjusted": [found for _, found in rows],
    }
    if not any(crude):
        sides = {"Adjusted" if every[0][0].adjusted_for else "": sides["Adjusted"]}
    digits = figures_needed(*np.array([(c.estimate, c.high - c.low) for _, c in rows]).T)
    for side, found in sides.items():
        values = [c.estimate if c else np.nan for c in found]
        spans = [_span(c, digits) for c in found]
        columns += [
            Column(measure, values, "each", digits, group=side),
            Column(phrasing.interval_name(), spans, group=side, minor=side == "Crude"),
        ]
    columns.append(Column(em("p"), [c.p for _, c in rows], "p", group=side, minor=any(crude)))
    fits = [("adjusted", fitted), *(("crude", f.crude.fitted) for f in result.focus if f.crude)]
    total = sum(len(focus.adjusted.effect.known) for focus in result.focus if focus.adjusted)
    about = {
        "subject": phrasing.subject(rows[0][0].scale),
        "crude": any(crude),
        "rows": fitted.covariance.fit.n,
        "odds": rows[0][0].scale.kind == "odds",
        "errors": {
            side: errors_of(own.covariance.spec)
            for side, own in fits
            if not own.covariance.is_classical
        },
        "left_out": total - len(rows),
    }
    return Table("focus", columns, about)


def _span(found: Comparison | None, digits: int) -> str:
    if found is None:
        return formatting.DASH
    return " to ".join(formatting.number(end, digits) for end in (found.low, found.high))


def means(phrasing: Phrasing, found: "MarginalMeans") -> Table:
    predictor, result = found.predictor, phrasing.result
    names = level_names(phrasing, predictor)
    heading = capital(phrasing.statistic)
    estimates = effect_tables.estimates(phrasing, heading, found.response.T.tolist())
    if not phrasing.eta_scale:
        estimates.insert(1, Column("Std. error", found.means.se, "each"))
    about = {
        "name": phrasing.label(predictor),
        "subject": phrasing.subject(),
        "is_quantile": bool(phrasing.fit.model.estimator.quantile),
        "scale": phrasing.eta_scale,
        "averaged_over": [em(label(result, p.name)) for p in found.averaged_over],
        "at_means": [em(label(result, p.name)) for p in found.at_means],
        "groups": bool(phrasing.fit.model.design.groupings),
        "dashes": np.isnan(found.means.estimate).any(),
    }
    columns = [Column(phrasing.label(predictor), names, "text"), *estimates]
    return Table(f"means-{predictor.name}", columns, about)


def pairwise(phrasing: Phrasing, found: "MarginalMeans") -> Table:
    predictor, differences, scale = found.predictor, found.differences, found.scale
    shown = np.sort(np.argsort(found.p, kind="stable")[:MOST_PAIRS])
    names = level_names(phrasing, predictor)
    pairs = [f"{names[i]} vs {names[j]}" for i, j in np.array(found.pairs).T[shown].tolist()]
    with np.errstate(over="ignore"):
        values = np.array(scale.express(differences.estimate, differences.margin))[:, shown]
    on_scale = phrasing.eta_scale if scale.kind == "predicted" else ""
    heading = "Difference" if on_scale else effect_tables.measure(phrasing, scale)
    columns = [
        Column("Comparison", pairs, "text"),
        *effect_tables.estimates(phrasing, heading, values.T.tolist()),
        Column(em("p"), found.p[shown], "p"),
    ]
    about = {
        "name": phrasing.label(predictor),
        "scale": on_scale,
        "left_out": len(found.p) - len(shown),
    }
    return Table(f"pairwise-{predictor.name}", columns, about)
