"""The candidates of a study, named and made ready to fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from regpipe.criteria import CRITERIA, CriterionName, for_quasi
from regpipe.errors import Faults, InputError, StudyWarning, Unfittable, located
from regpipe.formula import Designer, Formula, parse
from regpipe.formula.syntax import Call, Name, deparse, names_in, walk
from regpipe.inference.imputation.chains import Imputations
from regpipe.inference.questions.hypotheses import Hypothesis
from regpipe.models import ErrorSpec, MinimisesSquares, Model, Target, estimator_for, family
from regpipe.planning import generators
from regpipe.planning.loading import Entry, load
from regpipe.planning.parsed import SHAPES
from regpipe.planning.questions import check_focus, focus_terms, read_hypotheses
from regpipe.planning.references import check_folds, check_references
from regpipe.planning.responses import Responses
from regpipe.planning.scopes import coded_in_full, space_and_start
from regpipe.planning.standard_errors import error_spec, with_group
from regpipe.planning.test_rows import predictable
from regpipe.sample.dataset import Dataset
from regpipe.sample.filling import with_indicators
from regpipe.selection.candidates import Candidate, Search, Selection, Splitting
from regpipe.selection.comparability import made_comparable, without_idle_repeats
from regpipe.selection.cross_validation import units
from regpipe.selection.first_window import first_share
from regpipe.selection.inner_folds import InnerFolds
from regpipe.selection.mallows import check_cp
from regpipe.selection.quantiles import CHECK_LOSS, at_one_quantile
from regpipe.study.model_keys import Ladder, Polynomial, Stepwise, Subsets, Transform, kind_of
from regpipe.study.study import Study
from regpipe.table import Table
from regpipe.templating import warning

MAX_CANDIDATES = 5_000


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    dataset: Dataset
    target: Target
    selection: Selection
    warnings: tuple[StudyWarning, ...]
    errors: ErrorSpec  # Of the coefficient tables.
    hypotheses: tuple[Hypothesis, ...] = ()
    imputations: Imputations | None = None  # Made when it is run. `dataset` then has the first.

    @property
    def names(self) -> list[str]:
        """List every name that a candidate can have."""
        return [name for entrant in self.selection.entrants for name in _names(entrant)]

    @property
    def wants_cv(self) -> bool:
        if self.selection.criteria == (CHECK_LOSS,):  # Squared error would judge the mean.
            return False
        return "cv" in self.selection.criteria or self.study.spec.cv is not None


def plan(study: Study, table: Table | None = None) -> Plan:
    """Check a study against its data, and fit nothing."""
    dataset, entries = load(study, table)
    study = with_group(study, dataset, [entry.formula for entry in entries])
    faults, wholes = Faults(), dict[Entry, Candidate]()
    for entry in entries:
        key = "link" if entry.written.spec.link else "method"
        with faults.at(study.where("models", entry.written.name, key)):
            wholes[entry] = _whole(study, entry)
    faults.raise_any()
    responses = Responses(study, dataset, [(e.written, c.family) for e, c in wholes.items()])
    designer = Designer(responses.compiler)
    drafts, warnings = _scaled(
        study, _drafts(study, wholes, designer, dataset, faults), responses.target
    )
    if len(drafts) > MAX_CANDIDATES:
        faults.add(
            study.where("models"),
            f"these make {len(drafts):,} candidates; the limit is {MAX_CANDIDATES:,}. "
            "Use `stepwise` or `subsets` in place of a long ladder.",
        )
    faults.raise_any()
    by_name, entrants = {entry.written.name: entry for entry in entries}, []
    folds = InnerFolds(_splitting(study, dataset, []))
    for draft in drafts:
        with faults.at(by_name[draft.entry].written.where):
            entry = by_name[draft.entry]
            entrants.append(_ready(study, draft, entry, responses, designer, folds, faults))
    faults.raise_any()
    criteria = _criteria(study, drafts)
    largest = (entrant.scope if isinstance(entrant, Search) else entrant for entrant in entrants)
    models = [candidate.model for candidate in largest if candidate.model]
    with located(study.where("test")):
        dataset = predictable(dataset, models)
    selection = Selection(tuple(entrants), criteria, _splitting(study, dataset, models))
    selection = without_idle_repeats(selection)
    with located(study.where("criteria")):
        check_cp(selection)
        is_named = "criteria" in study.spec.model_fields_set
        pairs = zip(selection.largest, map(_names, entrants), strict=True)
        chosen = next((own for own, names in pairs if study.spec.choose in set(names)), None)
        selection = at_one_quantile(selection, chosen, is_named)
        selection, notes = made_comparable(selection, responses.target, dataset.sample, is_named)
    warnings += notes
    warnings += [
        StudyWarning("formula", f"{entry.written.name}: {text}", entry.written.name)
        for entry in entries
        for text in entry.formula.warnings
    ]
    made = Plan(
        study,
        dataset,
        responses.target,
        selection,
        (*dataset.warnings, *warnings),
        error_spec(study, dataset, faults),
        read_hypotheses(study, selection.largest, faults),
    )
    check_focus(study, selection.largest, designer.compiler, faults)
    faults.raise_any()
    check_references(study, made.names, faults)
    named = [
        n
        for n in study.spec.criteria
        if CRITERIA[n].always_by_folds or not selection.splitting.test
    ]
    named += [entrant.by for entrant in entrants if isinstance(entrant, Search)]
    if study.spec.cv or any(CRITERIA[name].loss for name in named):
        check_folds(study, dataset.sample, selection.splitting, faults)
    faults.raise_any()
    return made


def _whole(study: Study, entry: Entry) -> Candidate:
    """Return the candidate for an entry's formula as it is written."""
    name, spec, right = entry.written.name, entry.written.spec, entry.written.right_text
    given = spec.family or study.spec.family
    family_ = family(given, spec.link or (study.spec.link if given == study.spec.family else None))
    estimator = estimator_for(spec.method, family_, entry.formula).with_options(spec.options)
    return Candidate(name, name, kind_of(spec), entry.formula, right, family_, estimator)


def _criteria(study: Study, drafts: list[Candidate]) -> tuple[CriterionName, ...]:
    """Take the study's criteria. Where every family is quasi, QAIC stands in for AIC and BIC."""
    criteria: Sequence[CriterionName] = study.spec.criteria
    if all(draft.family.is_quasi for draft in drafts):
        named = "criteria" in study.spec.model_fields_set
        criteria = [*map(for_quasi, criteria)] if named else ["qaic"]
    return tuple(dict.fromkeys(criteria))


def _drafts(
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


def _scaled(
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


def _if_centred(study: Study, formula: Formula) -> str:
    """Point out a log or a root of a centred column: the file's own values do not explain it."""
    inside = {
        name
        for node in formula.variables.values()
        for part, _ in walk(node)
        if isinstance(part, Call) and part.function.startswith(("log", "sqrt"))
        for name in names_in(part)
    }
    return "".join(
        f" `{key}` makes some values of {name} negative, so take {name} out of it first."
        for key in ("center", "standardize")
        for name in getattr(study.spec, key)
        if name in inside
    )


def _ready(
    study: Study,
    draft: Candidate,
    entry: Entry,
    responses: Responses,
    designer: Designer,
    folds: InnerFolds,
    faults: Faults,
) -> Candidate | Search:
    spec = entry.written.spec
    if draft.was_searched and not draft.estimator.can_be_searched:
        raise InputError(
            f"`method: {spec.method}` weighs all its terms at once, so it takes no search. "
            f"Write `formula` in place of `{draft.kind}`, or remove `method`."
        )
    try:
        formula = draft.formula
        in_full = coded_in_full(formula) if draft.was_searched else None
        design = designer.design(formula, in_full, draft.estimator.max_width)
        left = responses.response(formula.left, draft.family)
        model = Model(
            design, left, draft.family, draft.estimator, level=study.spec.level, folds=folds
        )
    except Unfittable as error:
        return replace(draft, obstacle=f"{error}{_if_centred(study, draft.formula)}")
    target, leak = responses.target, None
    if any(target.expression in expression for expression in design.inputs):
        leak = (
            f"its right side is computed from the response {target.label}, so it predicts nothing. "
            "If the response is really a derived column, name it with the `response` key."
        )
    candidate = replace(draft, model=model, disqualified=leak)
    if not isinstance(spec, Stepwise | Subsets):
        return candidate
    by = spec.by or study.spec.criteria[0]
    if draft.estimator.quantile:
        if spec.by not in (None, "cv", CHECK_LOSS):
            raise InputError(f"a quantile is searched by check loss. Write `by: {CHECK_LOSS}`.")
        by = CHECK_LOSS
    if CRITERIA[by].penalty and not draft.estimator.has_likelihood:
        if spec.by:
            raise InputError(f"{draft.fitted_by} has no likelihood. Search with `by: cv`.")
        by = "cv"
    if CRITERIA[by].penalty and CRITERIA[by].is_quasi != draft.family.is_quasi:
        suited = for_quasi(by) if draft.family.is_quasi else by.removeprefix("q")
        if spec.by:
            raise InputError(
                f"{CRITERIA[by].label} does not suit this family. Write `by: {suited}`."
            )
        by = suited
    if by == "cp" and (
        draft.scale == "boxcox" or not isinstance(draft.estimator, MinimisesSquares)
    ):
        raise InputError("Cp is for least squares with no Box-Cox power. Search with `by: aic`.")
    if by == "adj_r2" and draft.family.is_discrete:
        raise InputError("adjusted R² has no meaning for this family. Search with `by: aic`.")
    focus = focus_terms(study, entry.formula, designer.compiler)
    space, start = space_and_start(entry, spec, focus, faults)
    return Search(candidate, spec, by, space, start, designer, entry.written.where)


def _splitting(study: Study, dataset: Dataset, models: Sequence[Model]) -> Splitting:
    spec = study.spec.folds
    group, time = (dataset.originals[name] if name else None for name in (spec.group, spec.time))
    made = Splitting(
        spec, study.spec.seed, group, time, test=None if study.spec.cv else dataset.test
    )
    if time is None:
        return made
    return replace(made, first=first_share(models, dataset.sample, units(dataset.sample, made)))


def _names(entrant: Candidate | Search) -> Iterator[str]:
    if isinstance(entrant, Candidate):
        yield entrant.name
        return
    yield entrant.scope.name
    for place in range(2, 1 + (entrant.spec.top if isinstance(entrant.spec, Subsets) else 1)):
        yield replace(entrant.scope, stem=f"{entrant.scope.stem}-{place}").name
