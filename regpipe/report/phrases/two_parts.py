"""The effects within each part of a zero-inflated model, and how they are spoken of."""

from regpipe.frozen import frozen
from regpipe.inference.assumptions.overdispersion import may_be_overdispersed
from regpipe.inference.effects.comparisons import Effect
from regpipe.inference.effects.effect_scale import Scale
from regpipe.report.phrases.phrasing import Phrasing
from regpipe.result import StudyResult
from regpipe.text import Text, em

MOST_DESCRIBED = 6  # Of each part.


@frozen(eq=False, kw_only=True)
class PartPhrasing(Phrasing):
    part: str

    def subject(self, scale: Scale | None = None) -> Text:
        if self.part == "zero":
            return "the odds that ", em(self.response), " is always zero"
        return super().subject(scale), " in rows that are not always zero"


def part_effects(result: StudyResult) -> list[tuple[PartPhrasing, Effect]]:
    """List the effects within each part, unless overdispersion could have made them."""
    if result.effects is None or not result.effects.parts or is_in_doubt(result):
        return []
    return [
        (PartPhrasing(result, surface.fit, part=name), effect)
        for name, (surface, effects) in result.effects.parts.items()
        for effect in effects[:MOST_DESCRIBED]
        if effect.known
    ]


def is_in_doubt(result: StudyResult) -> bool:
    safeguards = result.chosen and result.chosen.safeguards
    return not safeguards or may_be_overdispersed(safeguards.context)
