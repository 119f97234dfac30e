"""The comparison: the ranking, and how to read it."""

from collections.abc import Sequence

import numpy as np

from regpipe import formatting
from regpipe.charts.spec import Axis, Chart, Intervals, Layer, Line, Panel, Rule
from regpipe.criteria import CRITERIA, CriterionName
from regpipe.models.response.boxcox import POWERS
from regpipe.report.content import Block, Bullets, Column, Figure, Paragraph, Section, Table
from regpipe.report.figures.curves import candidate_curves
from regpipe.report.naming import inline, label, named
from regpipe.report.sections import rivals, stability
from regpipe.result import ModelResult, StudyResult
from regpipe.selection.ranking import ABOUT_AS_GOOD, weighing_criterion
from regpipe.selection.ranking_warnings import disagreement
from regpipe.selection.scoring import why_no_loocv
from regpipe.text import Text, em, see

MOST_ROWS = 40  # The rest are in the appendix.
MOST_DRAWN = 12
FAR_BEHIND = 100  # Drawing such a candidate would squeeze the leaders together.


def section(result: StudyResult) -> Section:
    ranked, blocks = result.ranked, list[Block]()
    if ranked:
        shown = [m for place, m in enumerate(ranked) if place < MOST_ROWS or m is result.chosen]
        blocks += [Paragraph(_reading(result)), table(result, shown, "ranking")]
    if unranked := [model for model in result.models if model.standing.reason]:
        reasons = [
            (named(m.name), " is not ranked: ", inline(str(m.standing.reason))) for m in unranked
        ]
        more = [f"Nor are {len(reasons) - 12:,} more, listed with the warnings."]
        blocks.append(Bullets([*reasons[:12], *(more if len(reasons) > 12 else [])]))
    if len(ranked) > 1:
        blocks.append(_plot(result))
    blocks += filter(None, [candidate_curves(result), _boxcox(result)])
    return Section(
        "ranking", "The comparison", [*blocks, *rivals.blocks(result), *stability.blocks(result)]
    )


def _is_transformed(result: StudyResult) -> bool:
    fits = (model.fit for model in result.ranked if model.fit)
    return any(own.value != own.as_fitted for fit in fits if (own := fit.likelihood))


def _reading(result: StudyResult) -> Text:
    criteria = result.plan.selection.criteria
    first, response = CRITERIA[criteria[0]], label(result, result.plan.target.label)
    way = "lower" if first.sign > 0 else "higher"
    weighs = ", which weighs fit against the number of parameters" if first.penalty else ""
    parts: list[Text] = [
        f"Candidates are ranked by {first.label}{weighs}; {way} is better",
        see("ranking"),
        ". ",
    ]
    if first.penalty and len(result.ranked) > 1:
        parts.append(
            (
                f"A candidate within {ABOUT_AS_GOOD:g} of the best is about as good",
                see("criteria"),
                ". ",
            )
        )
    if _is_transformed(result):
        parts += [
            ("All criteria are on the original scale of ", em(response), ". "),
            "For a transformed response, R prints another number (“AIC in R”), which cannot be "
            "compared across scales. ",
        ]
    standings = [model.standing for model in result.models]
    if note := disagreement(standings, criteria):
        parts.append(f"{note} {_why_they_differ(criteria)}")
    elif len(criteria) > 1 and len(result.ranked) > 1:
        parts.append("The criteria agree on the best candidate.")
    return tuple(parts)


def _why_they_differ(criteria: Sequence[CriterionName]) -> str:
    told = "; ".join([CRITERIA[name].emphasis for name in criteria if CRITERIA[name].emphasis][:2])
    return f"{told[0].upper()}{told[1:]}." if told else ""


def table(result: StudyResult, models: Sequence[ModelResult], key: str) -> Table:
    criteria, standings = list(result.plan.selection.criteria), [model.standing for model in models]
    fits = [model.fit for model in models if model.fit]
    names = [(s.name, f" (= {s.same_as})" if s.same_as else "") for s in standings]
    columns = [
        Column("Rank", [s.rank for s in standings], "count"),
        Column("Candidate", names, "text"),
        Column("k", [fit.k for fit in fits], "count"),
    ]
    extra: list[CriterionName] = ["cv"] if result.plan.wants_cv else []
    for name in dict.fromkeys([*criteria, *extra, "loocv"]):
        values = [_value(model, name) for model in models]
        decimals = CRITERIA[name].decimals
        if np.isfinite(values).any() or name in criteria:
            columns.append(Column(CRITERIA[name].heading, values, decimals=decimals))
        if name == criteria[0]:
            columns.append(Column("Δ", [s.delta for s in standings], digits=2, decimals=decimals))
        if name == "cv":
            columns.append(Column("CV SE", [s.cv_se for s in standings], digits=2))
    columns.append(Column("Weight", [s.weight for s in standings], decimals=2))
    if _is_transformed(result):
        columns.append(Column("AIC in R", [fit.as_r_prints("aic") for fit in fits], decimals=1))
    count = len(result.ranked)
    caption = (
        f"The best {MOST_ROWS} of {count:,} candidates." if len(models) < count else "The ranking."
    )
    highlight = models.index(result.chosen) if result.chosen in models else None
    return Table(key, caption, columns, highlight, _footnote(result, models), sortable=True)


def _value(model: ModelResult, name: CriterionName) -> float:
    if name == "loocv" and model.detail:
        return model.detail.diagnostics.loocv_rmse
    return model.standing.values.get(name, np.nan)


def _footnote(result: StudyResult, models: Sequence[ModelResult]) -> Text:
    criteria = result.plan.selection.criteria
    weigher = CRITERIA[weighing_criterion(criteria)].label
    notes = [
        "k counts all estimated parameters. Δ is the distance from the best. Weight is the Akaike "
        f"weight: a candidate's share of the support, by {weigher}. LOO (leave-one-out) error is "
        "the root mean squared error of predicting each row from the others, in original units."
    ]
    if not (all(m.detail for m in models) or "loocv" in criteria):
        notes.append("It is worked out only for the leaders.")
    if result.plan.wants_cv:
        notes.append("CV error is the same by cross-validation, and CV SE its standard error.")
    if any(model.standing.same_as for model in models):
        notes.append("Copies of one model (=) share its weight.")
    if any(model.standing.candidate.was_searched for model in models):
        notes.append(
            "These figures flatter a searched model, whose terms were picked on these rows."
        )
    if len({model.standing.candidate.family.is_discrete for model in models}) > 1:
        notes.append("A likelihood for counts cannot be compared with one for measurements.")
    gaps = {
        model.standing.undefined.get(name)
        or f"{CRITERIA[name].label} {why_no_loocv(model.fit)}": None
        for model in models
        for name in (*criteria, "loocv")
        if model.fit and np.isnan(_value(model, name)) and (model.detail or name in criteria)
    }
    notes += [f"Dash: {reason}" for reason in list(gaps)[:3]]
    return " ".join(notes)


def _plot(result: StudyResult) -> Figure:
    standings, panels = [model.standing for model in result.ranked[:MOST_DRAWN]], list[Panel]()
    if CRITERIA[result.plan.selection.criteria[0]].penalty:
        standings[3:] = [s for s in standings[3:] if s.delta < FAR_BEHIND]
    for name in result.plan.selection.criteria[:3]:
        criterion = CRITERIA[name]
        values = np.array([s.values[name] for s in standings])
        if not np.isfinite(values).any():
            continue
        names = Axis(categories=[s.name for s in standings])
        if criterion.penalty:
            kinds = [s.candidate.family.is_discrete for s in standings]
            values[np.not_equal(kinds, kinds[0])] = np.nan
            least = np.nanmin(
                [
                    m.standing.values[name]
                    for m in result.ranked
                    if m.standing.candidate.family.is_discrete == kinds[0]
                ]
            )
            layers: list[Layer] = [Rule(x=ABOUT_AS_GOOD), Intervals(values - least)]
            panels.append(Panel(layers, Axis(f"Δ {criterion.label}"), names))
        else:
            se = np.array([s.cv_se for s in standings]) if name == "cv" else np.nan
            panels.append(
                Panel([Intervals(values, values - se, values + se)], Axis(criterion.heading), names)
            )
    caption = "The leading candidates by each criterion."
    if any(CRITERIA[name].penalty for name in result.plan.selection.criteria[:3]):
        caption += " Those left of the dashed line are about as good as the best."
    alt = f"Dot plots of each criterion; {standings[0].name} is ranked first."
    return Figure("criteria", caption, alt, Chart(panels, share_y=True))


def _boxcox(result: StudyResult) -> Figure | None:
    models = [result.chosen, *result.ranked] if result.chosen else result.ranked
    for model in models:
        if profile := model.standing.profile:
            rules = [Rule(x=profile.low, name="95% interval"), Rule(x=profile.high)]
            curve = Line(POWERS, profile.log_likelihoods, colour=0)
            panel = Panel([*rules, curve], Axis("Power λ"), Axis("Log-likelihood, less its peak"))
            caption = (
                "The Box-Cox profile of ",
                named(model.name),
                f": λ = {formatting.fixed(profile.power)} (95% interval "
                f"{formatting.fixed(profile.low)} to {formatting.fixed(profile.high)}). A power "
                "of 1 is no transformation, 0.5 the square root and 0 the log.",
            )
            return Figure("boxcox", caption, "Likelihood by power.", Chart([panel], width=0.55))
    return None
