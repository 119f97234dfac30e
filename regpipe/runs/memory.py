"""What a job has read and worked out, which `watch` keeps from save to save."""

import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from regpipe.data.hashing import file_state, hash_file
from regpipe.errors import Faults, InputError
from regpipe.planning.faults import checked
from regpipe.report.kept_charts import Charts
from regpipe.runs.rerun_checks import failures, too_old
from regpipe.runs.store.inputs import inputs_now, sources, wording_files
from regpipe.runs.store.record import Inputs, Stored
from regpipe.study.pipeline import Job
from regpipe.study.study import Study

if TYPE_CHECKING:
    from regpipe.report.document.offers import Offers
    from regpipe.result import StudyResult
    from regpipe.table import Table

DEFERRED = "it is left to the full run, which follows a pause in the saves."


class Verdict(Stored):
    """How one study did in those of its checks that need no earlier run."""

    failed: dict[str, str]  # Why, by key. `max_age` is left out, since it depends on the clock.
    newest: datetime | None

    def failures(self, study: Study) -> dict[str, str]:
        return self.failed | too_old(study.spec.checks, self.newest)


class Fitted:
    """A study as it was when loaded. It is run when its results are first needed.

    It takes from an `earlier` state of the study whatever the edit since cannot have changed.
    """

    def __init__(self, study: Study, earlier: "Fitted | None" = None) -> None:
        self.study = study
        self.table: Table | None = None
        self._result: StudyResult | None = None
        self._wanted: set[str] | None = None  # The columns that `table` was read for.
        self._had_bootstrap: bool = earlier._had_bootstrap if earlier else False
        files = [(file, file_state(file)) for file in sources(study)]
        self._data = study.spec.data, study.spec.columns, study.spec.by, files
        texts = [(file, file_state(file)) for file in wording_files(study)]
        # The content has the pipeline's defaults. As text, the order of its keys counts.
        self.state = study.spec, study.document.text, repr(study.document.content), files, texts
        if earlier and earlier._data == self._data and not study.spec.by:
            self.table, self._wanted = earlier.table, earlier._wanted
            if earlier._result and earlier.study.spec.analysis == study.spec.analysis:
                self._result = earlier._result.reworded(study)

    @property
    def result(self) -> "StudyResult":
        from regpipe.runner import run

        self._result = self._result or run(self.study, self._read())
        self._had_bootstrap = not isinstance(self._result.stability.bootstrap, str)
        return self._result

    @property
    def is_ready(self) -> bool:
        return self._result is not None

    def preview(self) -> "StudyResult":
        """Return the result if it is ready, or else all of it but the bootstrap.

        That is half of a small run, and bears on no choice, finding or check. A user's template
        may count on it, though.
        """
        from regpipe.runner import run

        spec = self.study.spec
        is_wanted = spec.stability.resamples and spec.stability.budget
        if self.is_ready or not (is_wanted and self._had_bootstrap) or spec.report.template:
            return self.result
        settings = spec.stability.model_copy(update={"resamples": 0})
        study = replace(self.study, spec=spec.model_copy(update={"stability": settings}))
        found = run(study, self._read()).reworded(self.study)
        return replace(found, stability=replace(found.stability, bootstrap=DEFERRED))

    def forget(self) -> None:
        self.table = self._result = None

    def _read(self) -> "Table | None":
        """Return the data, or None if a fault stands in the way: the run reports those together."""
        from regpipe.planning.parsed import parse_study
        from regpipe.planning.reading import read_data

        faults = Faults()
        written = parse_study(self.study, faults)
        if faults.found:
            return None
        if (wanted := written.wanted(self.study)) != self._wanted or self.table is None:
            self.table, self._wanted = None, wanted
            with suppress(InputError):
                self.table = read_data(self.study, written, self.study.spec.columns)
        return self.table

    @cached_property
    def inputs(self) -> Inputs:
        if not self.study.spec.data.remote:
            return inputs_now(self.study)
        from regpipe.planning.groups import split
        from regpipe.planning.loading import load

        # Only fetching it tells whether it has changed.
        if self.study.spec.by:
            self.table = table = split(self.study).source
        else:
            table = self._read() or load(self.study)[0].table
        return inputs_now(self.study, table.sha256)

    @cached_property
    def offers(self) -> "Offers":
        from regpipe.report.document.offers import Offers

        if self.study.spec.by:
            from regpipe.planning.groups import split
            from regpipe.runs.groups.offers import GroupOffers

            return GroupOffers(split(self.study, self.table))
        return Offers(self.result)

    @cached_property
    def verdict(self) -> Verdict:
        from regpipe.runs.recording import newest_date

        by, failed, dates = self.study.spec.by, defaultdict[str, list[str]](list), []
        for value, own in (self.offers.groups or {"": self.offers}).items():
            dates.append(newest_date(own.result))
            for key, why in failures(self.study.spec.checks, json.loads(own.results), None).items():
                failed[key].append(f"{by} = {value}: {why}" if by else why)
        reasons = {key: " ".join(each) for key, each in failed.items()}
        return Verdict(failed=reasons, newest=min(filter(None, dates), default=None))


@dataclass
class Memory:
    """One job's studies and charts, and the state of its files as it read them, but for data."""

    studies: dict[str, Fitted] = field(default_factory=dict)
    charts: Charts = field(default_factory=dict)
    states: dict[Path, tuple[int, ...]] = field(default_factory=dict)
    hashes: dict[Path, str | None] = field(default_factory=dict)  # Of a document's own files.
    is_kept: bool = True  # Or else a study's results are not held, and only its files are noted.

    def start(self, file: Path) -> None:
        """Begin a run. Earlier files stay watched, since a fault may keep it from reaching them."""
        self.states, self.hashes = {own: file_state(own) for own in (file, *self.states)}, {}

    def reading(self, file: Path) -> None:
        """Note a file before it is read, so that a save during the run is not missed."""
        self.states.setdefault(file, file_state(file))
        if file not in self.hashes:
            self.hashes[file] = hash_file(file) if file.is_file() else None

    def load(self, jobs: Mapping[str, Job]) -> None:
        """Read these studies again, and keep what has not changed."""
        faults, loaded = list[str](), dict[str, Fitted]()
        for name, job in jobs.items():
            self.states.setdefault(job.path, file_state(job.path))
            try:
                study = checked(job)
            except InputError as error:
                faults += error.faults
                continue
            for file in wording_files(study):
                self.states.setdefault(file, file_state(file))
            same = (own for own in self.studies.values() if own.study.name == study.name)
            earlier = next((own for own in same if own.study.folder == study.folder), None)
            fresh = Fitted(study, earlier)
            loaded[name] = earlier if earlier and earlier.state == fresh.state else fresh
        if faults:
            raise InputError(*faults)
        self.studies = loaded

    def forget(self) -> None:
        self.charts.clear()
        for own in self.studies.values():
            own.forget()

    def look_for_new_files(self) -> None:
        """Count as saved each text, image or template of the studies that has appeared since."""
        for own in self.studies.values():
            self.states = dict.fromkeys(wording_files(own.study), ()) | self.states

    def changes(self) -> dict[Path, tuple[int, ...]]:
        return {f: now for f, then in self.states.items() if (now := file_state(f)) != then}
