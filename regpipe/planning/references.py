"""Checks on the keys that refer to candidates or rows, once those are known."""

from collections import Counter
from collections.abc import Sequence

from regpipe.criteria import CRITERIA
from regpipe.errors import Faults, suggestion
from regpipe.sample.blocks import Sample
from regpipe.selection.candidates import Search, Selection
from regpipe.selection.cross_validation import units
from regpipe.study.study import Study


def check_references(study: Study, names: Sequence[str], faults: Faults) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            message = f"two candidates would be called '{name}'. Rename one of the models."
            faults.add(study.where("models", name), message)
    references = [(study.where("choose"), study.spec.choose)] + [
        (study.where("nested_tests", i, j), name)
        for i, pair in enumerate(study.spec.nested_tests)
        for j, name in enumerate(pair)
    ]
    for key, table in study.spec.report.tables:
        where = study.where("report", "tables", key, "models")
        references += [(where, name) for name in getattr(table, "models", ())]
    for where, given in references:
        if given is not None and given not in names:
            faults.add(where, f"there is no candidate '{given}'. {suggestion(given, names)}")


def check_folds(study: Study, sample: Sample, selection: Selection, faults: Faults) -> None:
    """Refuse more folds than the rows allow, if the study asks for cross-validation."""
    splitting, spec = selection.splitting, selection.splitting.spec
    named = [n for n in study.spec.criteria if CRITERIA[n].always_by_folds or not splitting.test]
    named += [entrant.by for entrant in selection.entrants if isinstance(entrant, Search)]
    if not (study.spec.cv or any(CRITERIA[name].loss for name in named)):
        return
    count = int(units(sample, splitting).max()) + 1
    most = count - bool(spec.time)
    if spec.folds > most:
        what = f"values of {spec.time or spec.group}" if spec.time or spec.group else "rows"
        fix = f"Write `cv: {{folds: {most}}}`, or use" if most > 1 else "Use"
        faults.add(
            study.where("cv", "folds") if study.spec.cv else study.where("criteria"),
            f"{count:,} {what} are too few for {spec.folds} folds. {fix} the criterion `loocv`.",
        )
