"""The candidates that a study's entries stand for, on each response scale, before their designs."""

from dataclasses import replace

from regpipe.errors import Faults, StudyWarning, Unfittable
from regpipe.formula import Designer, Formula, parse
from regpipe.formula.syntax import Name, deparse
from regpipe.models import Target
from regpipe.planning import generators
from regpipe.planning.entries import Entry
from regpipe.planning.parsed import SHAPES
from regpipe.planning.questions import focus_terms
from regpipe.sample.dataset import Dataset
from regpipe.sample.filling import with_indicators
from regpipe.selection.candidates import Candidate
from regpipe.study.model_keys import Ladder, Polynomial, Transform
from regpipe.study.study import Study
from regpipe.templating import warning


def drafts_of(
    study: Study,
    wholes: dict[Entry, Candidate],
    designer: Designer,
    dataset: Dataset,
    faults: Faults,
) -> list[Candidate]:
    """List the candidates before response scales. A ladder repeats none that the study has."""
    groups = []
    for entry, whole in wholes.items():
        with faults.at(entry.written.where):
            made = _generate(study, entry, designer)
            made = {name: with_indicators(f, dataset.filled) for name, f in made.items()}
            steps = [replace(whole, stem=n, formula=f, right=f.right) for n, f in made.items()]
            groups.append(steps or [whole])
    taken = {c.stem: c.identity for group in groups for c in group if c.kind != "ladder"}
    drafts = []
    for candidate in (c for group in groups for c in group):
        if candidate.kind == "ladder":
            if taken.get(candidate.stem) == candidate.identity:
                continue
            if candidate.stem in taken:
                candidate = replace(candidate, stem=f"{candidate.entry} {candidate.stem}")
            taken[candidate.stem] = candidate.identity
        drafts.append(candidate)
    return drafts


def _generate(study: Study, entry: Entry, designer: Designer) -> dict[str, Formula]:
    spec, formula = entry.written.spec, entry.formula

    def is_binary(label: str) -> bool | None:
        try:
            variable = designer.variable(label, formula.variables[label])
        except Unfittable:
            return None
        count = len(designer.compiler.rows.distinct(variable.expression))
        return None if variable.levels and count > 2 else count == 2

    if isinstance(spec, Ladder):
        return generators.ladder(formula, is_binary, focus_terms(study, formula, designer.compiler))
    made = {}
    if isinstance(spec, Polynomial):
        made = generators.polynomial(formula, spec.degrees)
    elif isinstance(spec, Transform):
        made = generators.transform(formula, spec.tried)
    return {f"{entry.written.name} {name}": formula for name, formula in made.items()}


def on_each_scale(
    study: Study, drafts: list[Candidate], target: Target
) -> tuple[list[Candidate], list[StudyWarning]]:
    """Repeat the least-squares models of the bare response on each scale."""
    squares = (c for c in drafts if c.estimator.takes_any_scale(c.family))
    bare = [c for c in squares if isinstance(c.formula.left, Name)]
    own = {c for c in bare if deparse(c.formula.left).strip("`") == target.label.strip("`")}
    varied = own or set(bare)  # Where all model a derived column, that is what the user means.
    scales = list(dict.fromkeys(study.spec.responses))
    candidates = []
    for scale in scales:
        for draft in drafts:
            if draft in varied:
                # Box-Cox starts from the log, and finds its power when it is fitted.
                shape = SHAPES["log" if scale == "boxcox" else scale]
                left = parse(shape.format(deparse(draft.formula.left)))
                candidates.append(
                    replace(draft, scale=scale, formula=replace(draft.formula, left=left))
                )
            elif scale == scales[0]:
                candidates.append(draft)
    return candidates, [] if varied or scales == ["identity"] else [warning("responses")]
