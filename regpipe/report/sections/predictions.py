"""Predictions for the study's new rows."""

import numpy as np

from regpipe.inference.predictions import inputs
from regpipe.models.response.smearing import AdditiveErrors
from regpipe.report.content import Block, Bullets, Column, Paragraph, Section, Table
from regpipe.report.naming import named, with_unit
from regpipe.result import StudyResult
from regpipe.text import Text, see

MOST_ROWS = 40
MOST_INPUTS = 6


def section(result: StudyResult) -> Section | None:
    chosen, new = result.chosen, result.new_rows
    if not (new and chosen and chosen.fit and chosen.detail and chosen.detail.predictions):
        return None
    found, count = chosen.detail.predictions, min(new.rows, MOST_ROWS)
    family, needed = chosen.fit.model.family, inputs(chosen.fit)
    columns = [Column("Row", np.arange(count) + 1, "count")]
    columns += [
        Column(name, [new.columns[name].text(row) for row in range(count)], "text")
        for name in needed[:MOST_INPUTS]
    ]
    bent = chosen.fit.model.response.shape != "linear"
    centre = "Probability" if family.outcome == "proportion" else "Mean"
    if bent:
        centre = "Median" if isinstance(chosen.fit, AdditiveErrors) else "Centre"
    estimates = [
        (centre, found.fit, ""),
        ("Mean", found.mean if bent else None, ""),
        ("Low", found.ci_low, "95% confidence"),
        ("High", found.ci_high, "95% confidence"),
        ("Low", found.pi_low, "95% prediction"),
        ("High", found.pi_high, "95% prediction"),
        ("Averaged", result.averaged if len(result.ranked) > 1 else None, ""),
    ]
    shown = [(h, v[:count], g) for h, v, g in estimates if v is not None and not np.isnan(v).all()]
    columns += [Column(heading, values, "each", group=group) for heading, values, group in shown]
    notes = _notes({heading for heading, _, _ in shown}, {group for _, _, group in shown}, centre)
    if result.dataset.sample.weights is not None and family.has_dispersion:
        notes.append("The new row is taken to have a weight of 1.")
    if len(needed) > MOST_INPUTS:
        notes.append(f"{len(needed) - MOST_INPUTS:,} more inputs are not shown.")
    if new.rows > count:
        notes.append(
            f"These are the first {count} of {new.rows:,} rows; results.json has them all."
        )
    caption = (
        f"{with_unit(result, result.plan.target.label)}, as predicted by ",
        named(chosen.name),
        ".",
    )
    blocks: list[Block] = [
        Paragraph(("The model was applied to new rows", see("predictions"), ". ", " ".join(notes))),
        Table("predictions", caption, columns),
    ]
    flags: list[Text] = [
        f"Row {row + 1} has no prediction: {reason}."
        if reason
        else f"Row {row + 1} is an extrapolation: {beyond}."
        for row, (reason, beyond) in enumerate(
            zip(found.reasons[:count], found.extrapolations, strict=False)
        )
        if reason or beyond
    ]
    return Section("predictions", "Predictions", blocks + ([Bullets(flags)] if flags else []))


def _notes(headings: set[str], groups: set[str], centre: str) -> list[str]:
    notes = [f"The confidence interval is for the {centre.lower()} among rows with these values."]
    if "95% prediction" in groups:
        notes.append("The prediction interval is for one new row.")
    if centre == "Median":
        notes.append(
            "Undoing the transformation gives the median; the mean allows for the skew."
            if "Mean" in headings
            else "There is no mean, since a fitted value plus a residual can leave the range "
            "of the transformation."
        )
    if "Averaged" in headings:
        notes.append("“Averaged” combines all candidates' means by their Akaike weights.")
    return notes
