"""What each part of a zero-inflated model says, beside the findings on the overall mean."""

import numpy as np
from scipy.special import expit

from regpipe import formatting
from regpipe.inference.effects.summary import EffectSummary
from regpipe.report.content import Data
from regpipe.report.phrases import sentences
from regpipe.report.phrases.two_parts import is_in_doubt, part_effects
from regpipe.result import StudyResult


def subsection(result: StudyResult, summary: EffectSummary) -> Data | None:
    if not summary.parts:
        return None
    surface, doubt = summary.parts["zero"][0], is_in_doubt(result)
    share = np.average(expit(surface.fit.eta(surface.rows)), weights=surface.rows.weights)
    return {
        "doubt": doubt,
        "share": None if doubt or share < 0.01 else formatting.percent(share),
        "shared": any(e.predictor not in summary.surface.elsewhere for e in summary.effects),
        "sentences": [sentences.compare(*pair, alone=True) for pair in part_effects(result)],
    }
