"""Predictions for the study's new rows."""

import numpy as np

from regpipe import formatting
from regpipe.inference.domain import inputs
from regpipe.inference.predictions import known_groups
from regpipe.models import AdditiveErrors, OrderedLevels, PredictiveDistribution
from regpipe.report.content import Column, Data, Table
from regpipe.report.context.kinds import random_effects
from regpipe.report.context.kinds.level_probabilities import probability_columns
from regpipe.report.figures.plot_parts import level_sets
from regpipe.report.naming import errors_used, with_unit
from regpipe.result import StudyResult

MOST_ROWS = 40
MOST_INPUTS = 6


def section(result: StudyResult) -> Data | None:
    chosen, new = result.chosen, result.new_rows
    if not (new and chosen and chosen.fit and chosen.detail and chosen.detail.predictions):
        return None
    found, count = chosen.detail.predictions, min(new.rows, MOST_ROWS)
    absorbed = (name for own in chosen.fit.model.design.absorbed for name in own.columns)
    given = (name for name in absorbed if name in new.columns)
    family, needed = chosen.fit.model.family, list(dict.fromkeys([*given, *inputs(chosen.fit)]))
    columns = [Column("Row", np.arange(count) + 1, "count")]
    columns += [
        Column(name, [new.columns[name].text(row) for row in range(count)], "text")
        for name in needed[:MOST_INPUTS]
    ]
    if mixed := random_effects.mixed(chosen.fit):
        known = known_groups(mixed, new, result.dataset.sample.table.columns)
        for table, is_known in zip(mixed.tables, known, strict=True):
            names = [
                ":".join(new.columns[name].text(row) for name in table.grouping.columns)
                if is_known[row]
                else "new"
                for row in range(count)
            ]
            columns.append(Column(table.grouping.label, names, "text"))
    bent = chosen.fit.model.response.shape != "linear"
    centre, tau = chosen.fit.model.statistic.capitalize(), chosen.fit.model.estimator.quantile
    if bent and not (isinstance(chosen.fit, AdditiveErrors) or mixed or tau):
        centre = "Centre"
    elif family.outcome == "proportion" and not bent:
        centre = "Probability"
    has_mean = bent or (mixed and family.link != "identity")
    level = formatting.level(chosen.fit.model.level)
    confidence, prediction = f"{level} confidence", f"{level} prediction"
    estimates = [
        (centre, found.fit, ""),
        ("Mean" if bent else "Population", found.mean if has_mean else None, ""),
        ("Low", found.ci_low, confidence),
        ("High", found.ci_high, confidence),
        ("Low", found.pi_low, prediction),
        ("High", found.pi_high, prediction),
        ("Averaged", result.averaged if len(result.ranked) > 1 else None, ""),
    ]
    shown = [(h, v[:count], g) for h, v, g in estimates if v is not None and not np.isnan(v).all()]
    columns += [Column(heading, values, "each", group=group) for heading, values, group in shown]
    headings, groups = {heading for heading, _, _ in shown}, {group for _, _, group in shown}
    if isinstance(chosen.fit, OrderedLevels):
        names, sets = level_sets(chosen.fit.labels)
        each = np.array([chances[:count] for chances in found.probabilities.values()])
        columns += probability_columns(names, sets @ each)
    about = {
        "levels": bool(found.probabilities),
        "name": chosen.name,
        "fitted_by": chosen.fit.model.label,
        "response": with_unit(result, result.plan.target.label),
        "centre": centre.lower(),
        "quantile": tau,
        "mean": "Mean" in headings,
        "random": bool(mixed),
        "population": "Population" in headings,
        "averaged": "Averaged" in headings,
        "confidence": confidence in groups,
        "prediction": prediction in groups,
        "lacks_limits": not isinstance(chosen.fit, PredictiveDistribution),
        "adjusted": bool(chosen.safeguards and chosen.safeguards.limits),
        "errors": errors_used(result),
        "weighted": result.dataset.sample.weights is not None and family.has_dispersion,
        "more_inputs": len(needed[MOST_INPUTS:]),
        "shown": count,
        "rows": new.rows,
    }
    rows = zip(range(1, count + 1), found.reasons, found.extrapolations, strict=False)
    return {
        "table": Table("predictions", columns, about),
        "flags": [(row, reason, beyond) for row, reason, beyond in rows if reason or beyond],
    }
