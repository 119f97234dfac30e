"""The study's `focus` and `hypotheses` in results.json."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from regpipe.inference.effects.comparisons import Comparison
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import StudyResult
from regpipe.text import plain

if TYPE_CHECKING:
    from regpipe.inference.questions.focus import Estimate
    from regpipe.inference.questions.hypotheses import HypothesisTest
    from regpipe.inference.questions.marginal_means import Contrasts

Row = dict[str, Any]


def questions_data(result: StudyResult) -> Row:
    return {
        "focus": [*_focus_rows(result)],
        "marginal_means": [*_mean_rows(result)],
        "pairwise": [*_pair_rows(result)],
        "hypotheses": [_hypothesis(result, found) for found in result.hypotheses],
    }


def _focus_rows(result: StudyResult) -> Iterator[Row]:
    """Yield one row for each comparison, or a bare one for a predictor that has none."""
    for focus in result.focus:
        row = {"predictor": focus.name, "in_chosen": focus.in_chosen}
        if not (focus.adjusted and focus.adjusted.effect.known):
            yield row | {"estimate": None, "clear": False}
            continue
        effect = focus.adjusted.effect
        phrasing = Phrasing(result, focus.adjusted.fitted.covariance.fit)
        for found in effect.known:
            yield {
                **row,
                "text": plain(sentences.one_comparison(phrasing, effect, found)),
                "scale": effect.scale.kind,
                **_estimate(focus.adjusted, found, ""),
                "clear": effect.is_finding(found),
                **_estimate(focus.crude, focus.crude_for(found), "crude_"),
                "adjusted_for": focus.adjusted_for,
                "movement": focus.movement,
            }


def _estimate(estimate: "Estimate | None", found: Comparison | None, prefix: str) -> Row:
    keys = [prefix + key for key in ("estimate", "ci_low", "ci_high", "p", "errors", "formula")]
    if not (estimate and found):
        return dict.fromkeys(keys)
    fitted = estimate.fitted
    numbers = found.estimate, found.low, found.high, found.p
    values = *numbers, fitted.covariance.spec.name, fitted.candidate.text
    return dict(zip(keys, values, strict=True))


def _mean_rows(result: StudyResult) -> Iterator[Row]:
    for name, found in ((focus.name, focus.means) for focus in result.focus if focus.means):
        for i, mark in enumerate(found.predictor.marks):
            ends = zip(("response", "response_low", "response_high"), found.response, strict=True)
            yield {
                "predictor": name,
                "name": found.predictor.column.describe(mark),
                **_contrast(found.means, i),
                **{key: values[i] for key, values in ends},
            }


def _pair_rows(result: StudyResult) -> Iterator[Row]:
    for name, found in ((focus.name, focus.means) for focus in result.focus if focus.means):
        levels = [found.predictor.column.describe(mark) for mark in found.predictor.marks]
        for i, (first, second) in enumerate(np.array(found.pairs).T.tolist()):
            pair = {"predictor": name, "name": f"{levels[first]} - {levels[second]}"}
            yield pair | _contrast(found.differences, i) | {"p": found.p[i]}


def _contrast(found: "Contrasts", i: int) -> Row:
    value, margin = found.estimate[i], found.margin[i]
    ends = {"ci_low": value - margin, "ci_high": value + margin}
    return {"estimate": value, "se": found.se[i], "df": found.df[i], **ends}


def _hypothesis(result: StudyResult, found: "HypothesisTest") -> Row:
    test, decisive = found.chosen.test, found.decisive.test
    estimate = found.chosen.estimate or [None] * 3
    return {
        "name": found.hypothesis.name,
        "equations": list(found.hypothesis.texts),
        **{key: test and getattr(test, key) for key in ("df", "f", "p", "statistic")},
        "test": test and test.kind,
        **dict(zip(("estimate", "ci_low", "ci_high"), estimate, strict=True)),
        "p_after_selection": decisive.p if decisive and found.widened else None,
        "rejected": found.is_rejected(result.study.spec.level),
        "reason": found.decisive.reason,
    }
