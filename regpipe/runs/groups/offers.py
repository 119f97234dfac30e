"""What a study with `by` offers to a document: its summary, and each group as a study."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from regpipe.errors import InputError, RegpipeError
from regpipe.planning.groups import Split
from regpipe.report.document.offers import Offers, Part, Parts, parts_of
from regpipe.runs.groups.fitting import fit_groups
from regpipe.runs.groups.page import summary_report
from regpipe.runs.groups.running import lines
from regpipe.runs.groups.summary import summarise_fits


class GroupOffers(Offers):
    """Its `result` is the first group's, for the settings that all groups share."""

    def __init__(self, split: Split) -> None:
        fits = fit_groups(split)
        self.study, self.summary = split.study, summarise_fits(split, fits)
        groups = {v: Offers(own) for v, own in fits.items() if not isinstance(own, RegpipeError)}
        if not groups:
            raise InputError(*lines(self.summary, "problems"))
        super().__init__(next(iter(groups.values())).result)
        self.groups = groups

    @cached_property
    def results(self) -> str:
        return json.dumps(self.summary, ensure_ascii=False, allow_nan=False)

    def part(self, kind: str, name: str, options: Mapping[str, Any]) -> Part:
        if (kind, name) not in self._summary or options:
            own = ", ".join(key for of, key in self._summary if of == kind) or "none"
            raise InputError(
                f"a study with `by` offers its summary, whose {kind}s take no options and are: "
                f'{own}. For those of one group, write .group("{next(iter(self.groups))}") first.'
            )
        return self._summary[kind, name]

    @cached_property
    def _summary(self) -> Parts:
        return parts_of(summary_report(self.study, self.summary), "")
