"""What the author asked beforehand: the focus for page one, marginal means, and hypotheses."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from regpipe import formatting
from regpipe.report.content import Data
from regpipe.report.naming import errors_of, errors_used, label
from regpipe.report.phrases.headline import of_focus
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.report.tables import focus_tables
from regpipe.result import StudyResult
from regpipe.text import em

if TYPE_CHECKING:
    from regpipe.inference.questions.focus import Focus
    from regpipe.inference.questions.hypotheses import HypothesisTest


def focus(result: StudyResult) -> Data | None:
    """Give what the first page says of the study's `focus`."""
    if not result.focus:
        return None
    return {
        "predictors": [_predictor(result, found) for found in result.focus],
        "table": focus_tables.crude_and_adjusted(result),
    }


def _predictor(result: StudyResult, found: "Focus") -> Data:
    data = {"name": label(result, found.name), "in_chosen": found.in_chosen, "sentence": None}
    if not (found.adjusted and found.adjusted.effect.known):
        return data
    effect = found.adjusted.effect
    moderators = {moderator.name for moderator in effect.moderators}
    chosen = result.effects.effects if result.effects else ()
    own = (e for e in chosen if e.predictor.expression == effect.predictor.expression)
    picked = [m.name for e in own for m in e.moderators if m.name not in moderators]
    return data | {
        "sentence": of_focus(result, found.adjusted),
        "adjusted_for": [em(label(result, name)) for name in found.adjusted_for],
        "put_back": [em(label(result, name)) for name in found.put_back],
        "varies_with": [em(label(result, name)) for name in picked],
        "movement": found.movement,
        "holds": found.holds,
    }


def section(result: StudyResult) -> Data | None:
    factors = [data for found in result.focus if (data := _factor(result, found))]
    if not (factors or result.hypotheses):
        return None
    widened = [found.widened for found in result.hypotheses if found.widened]
    return {
        "factors": factors,
        "hypotheses": [_hypothesis(result, found) for found in result.hypotheses],
        "errors": errors_of(widened[0].covariance.spec) if widened else errors_used(result),
        "widened": bool(widened),
    }


def _factor(result: StudyResult, found: "Focus") -> Data | None:
    if not (found.adjusted and found.adjusted.effect.predictor.is_categorical):
        return None
    means, covariance = found.means, found.adjusted.fitted.covariance
    if means is None:
        zero_part = bool(covariance.fit.model.design.zero)
        return {"name": label(result, found.name), "means": None, "zero_part": zero_part}
    phrasing, marks = Phrasing(result, covariance.fit), means.predictor.marks
    names = [phrasing.quoted(means.predictor, mark) for mark in marks]
    pairs = zip(*means.pairs, means.p, strict=True)
    return {
        "name": label(result, found.name),
        "means": focus_tables.means(phrasing, means),
        # With two levels, the one comparison is on the first page.
        "pairwise": focus_tables.pairwise(phrasing, means) if len(marks) > 2 else None,
        "pairs": int((means.p >= 0).sum()),
        "differing": [(names[i], names[j]) for i, j, p in pairs if p < 1 - covariance.level],
        "holds": found.holds,
        "errors": errors_of(covariance.spec),
    }


def _hypothesis(result: StudyResult, found: "HypothesisTest") -> Data:
    hypothesis, estimate = found.hypothesis, None
    if found.decisive.estimate:
        value, low, high = found.decisive.estimate
        estimate = {
            "of": _written(hypothesis.forms[0]),
            "value": value,
            "interval": formatting.interval(low, high),
        }
    return {
        "name": hypothesis.name,
        "equations": [text if "=" in text else f"{text} = 0" for text in hypothesis.texts],
        "several": len(hypothesis.forms) > 1,
        "test": found.decisive.test and asdict(found.decisive.test),
        "rejected": found.is_rejected(result.study.spec.level),
        "alpha": formatting.level(1 - result.study.spec.level),
        "estimate": estimate,
        "reason": found.decisive.reason,
    }


def _written(form: dict[str, float]) -> str:
    """Write the coefficients' side of an equation: "wt - 2 * qsec"."""
    parts = (
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} * '}{name}"
        for name, weight in form.items()
        if name
    )
    return " ".join(parts).removeprefix("+ ")
