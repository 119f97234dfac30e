"""What each part of a zero-inflated model says, beside the findings on the overall mean."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from regpipe import formatting
from regpipe.inference.assumptions.overdispersion import may_be_overdispersed
from regpipe.inference.effects.comparisons import Effect
from regpipe.inference.effects.effect_scale import Scale
from regpipe.inference.effects.summary import EffectSummary
from regpipe.report.content import Data
from regpipe.report.phrases import sentences
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import StudyResult
from regpipe.text import Text, em

MOST_DESCRIBED = 6  # Of each part.


@dataclass(frozen=True, eq=False, kw_only=True)
class PartPhrasing(Phrasing):
    part: str

    def subject(self, scale: Scale | None = None) -> Text:
        if self.part == "zero":
            return "the odds that ", em(self.response), " is always zero"
        return super().subject(scale), " in rows that are not always zero"


def part_effects(result: StudyResult) -> list[tuple[PartPhrasing, Effect]]:
    """List the effects within each part, unless overdispersion could have made them."""
    if result.effects is None or not result.effects.parts or _is_in_doubt(result):
        return []
    return [
        (PartPhrasing(result, surface.fit, part=name), effect)
        for name, (surface, effects) in result.effects.parts.items()
        for effect in effects[:MOST_DESCRIBED]
        if effect.known
    ]


def subsection(result: StudyResult, summary: EffectSummary) -> Data | None:
    if not summary.parts:
        return None
    surface, doubt = summary.parts["zero"][0], _is_in_doubt(result)
    share = np.average(expit(surface.fit.eta(surface.rows)), weights=surface.rows.weights)
    return {
        "doubt": doubt,
        "share": None if doubt or share < 0.01 else formatting.percent(share),
        "shared": any(e.predictor not in summary.surface.elsewhere for e in summary.effects),
        "sentences": [sentences.compare(*pair, alone=True) for pair in part_effects(result)],
    }


def _is_in_doubt(result: StudyResult) -> bool:
    safeguards = result.chosen and result.chosen.safeguards
    return not safeguards or may_be_overdispersed(safeguards.context)
