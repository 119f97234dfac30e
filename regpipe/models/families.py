"""The families that a model can have, and the words that go with each."""

from dataclasses import dataclass

from regpipe.errors import InputError, listing
from regpipe.study.model_keys import FamilyName, LinkName

# R's default comes first.
LINKS: dict[FamilyName, tuple[LinkName, ...]] = {
    "gaussian": ("identity", "log", "inverse"),
    "gamma": ("inverse", "log", "identity"),
    "poisson": ("log", "identity", "sqrt"),
    "negative_binomial": ("log", "identity", "sqrt"),
    "binomial": ("logit", "probit", "cloglog", "log"),
}


@dataclass(frozen=True, slots=True)
class Family:
    name: FamilyName = "gaussian"
    link: LinkName = "identity"

    @property
    def is_least_squares(self) -> bool:
        return (self.name, self.link) == ("gaussian", "identity")

    @property
    def is_discrete(self) -> bool:
        """Tell whether its likelihood is a probability, which a density cannot be ranked with."""
        return self.name in ("poisson", "negative_binomial", "binomial")

    @property
    def has_dispersion(self) -> bool:
        return not self.is_discrete

    def __str__(self) -> str:
        if self.is_least_squares:
            return "least squares"
        name = self.name.replace("_", " ")
        return f"{name if 'binomial' in name else name.capitalize()}, {self.link} link"


def family(name: FamilyName, link: LinkName | None) -> Family:
    if link is not None and link not in LINKS[name]:
        allowed = listing(LINKS[name], last="or")
        raise InputError(f"the {name} family has no {link} link. Use {allowed}.")
    return Family(name, link or LINKS[name][0])
