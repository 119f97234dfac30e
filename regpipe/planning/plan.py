"""The candidates of a study, named and made ready to fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from regpipe.criteria import CriterionName, for_quasi
from regpipe.errors import Faults, InputError, StudyWarning, Unfittable, located
from regpipe.formula import Designer, Formula
from regpipe.formula.syntax import Call, names_in, walk
from regpipe.frozen import frozen
from regpipe.models import ErrorSpec, Model, Target, estimator_for
from regpipe.planning.drafts import drafts_of, on_each_scale
from regpipe.planning.entries import Entry, family_of
from regpipe.planning.loading import load
from regpipe.planning.questions import check_focus, focus_terms, read_hypotheses
from regpipe.planning.references import check_folds, check_references
from regpipe.planning.responses import Responses
from regpipe.planning.scopes import coded_in_full, search_criterion, space_and_start
from regpipe.planning.standard_errors import error_spec, with_group
from regpipe.planning.test_rows import predictable
from regpipe.sample.blocks import Sample
from regpipe.sample.dataset import Dataset
from regpipe.selection.candidates import Candidate, Search, Selection, Splitting
from regpipe.selection.comparability import made_comparable, without_idle_repeats
from regpipe.selection.cross_validation import units
from regpipe.selection.first_window import first_share
from regpipe.selection.inner_folds import InnerFolds
from regpipe.selection.mallows import check_cp
from regpipe.selection.quantiles import CHECK_LOSS, at_one_quantile
from regpipe.study.model_keys import Stepwise, Subsets, kind_of
from regpipe.study.study import Study
from regpipe.table import Table

if TYPE_CHECKING:
    from regpipe.inference.imputation.chains import Imputations
    from regpipe.inference.questions.hypotheses import Hypothesis

MAX_CANDIDATES = 5_000
ALWAYS: tuple[CriterionName, ...] = ("aic", "aicc", "bic", "adj_r2")


@frozen(eq=False)
class Plan:
    study: Study
    dataset: Dataset
    target: Target
    selection: Selection
    warnings: tuple[StudyWarning, ...]
    errors: ErrorSpec  # Of the coefficient tables.
    hypotheses: tuple["Hypothesis", ...] = ()
    imputations: "Imputations | None" = None  # Made when it is run. `dataset` then has the first.

    @property
    def wants_cv(self) -> bool:
        if self.selection.criteria == (CHECK_LOSS,):  # Squared error would judge the mean.
            return False
        return "cv" in self.selection.criteria or self.study.spec.cv is not None

    @property
    def computed_criteria(self) -> list[CriterionName]:
        """List the criteria that rank, and those that are only shown beside them."""
        ranking, candidates = self.selection.criteria, self.selection.largest
        quasi = ["qaic", "qaicc"] if any(c.family.is_quasi for c in candidates) else []
        held_out = ["cv"] if self.wants_cv else []
        held_out += [CHECK_LOSS] if any(c.is_aside for c in candidates) else []
        return list(dict.fromkeys([*ALWAYS, *quasi, *ranking, *held_out]))

    @property
    def names(self) -> list[str]:
        """List every name that a candidate can have."""
        return [name for entrant in self.selection.entrants for name in _names(entrant)]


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
    drafts = drafts_of(study, wholes, designer, dataset, faults)
    drafts, warnings = on_each_scale(study, drafts, responses.target)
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
        entry = by_name[draft.entry]
        with faults.at(entry.written.where):
            entrants.append(_ready(study, draft, entry, responses, designer, folds, faults))
    faults.raise_any()

    selection = Selection(tuple(entrants), _criteria(study, drafts), folds.splitting)
    with located(study.where("test")):
        dataset = predictable(dataset, selection.models)
    selection = replace(selection, splitting=_splitting(study, dataset, selection.models))
    with located(study.where("criteria")):
        selection, notes = _rankable(study, selection, responses.target, dataset.sample)
    notes += [
        StudyWarning("formula", f"{entry.written.name}: {text}", entry.written.name)
        for entry in entries
        for text in entry.formula.warnings
    ]
    made = Plan(
        study,
        dataset,
        responses.target,
        selection,
        (*dataset.warnings, *warnings, *notes),
        error_spec(study, dataset, faults),
        read_hypotheses(study, selection.largest, faults),
    )
    check_focus(study, selection.largest, designer.compiler, faults)
    faults.raise_any()
    check_references(study, made.names, faults)
    check_folds(study, dataset.sample, selection, faults)
    faults.raise_any()
    return made


def _rankable(
    study: Study, selection: Selection, target: Target, sample: Sample
) -> tuple[Selection, list[StudyWarning]]:
    """Settle which candidates are rivals, and by which criteria they can be ranked."""
    selection = without_idle_repeats(selection)
    check_cp(selection)
    is_named = "criteria" in study.spec.model_fields_set
    pairs = zip(selection.largest, map(_names, selection.entrants), strict=True)
    chosen = next((own for own, names in pairs if study.spec.choose in set(names)), None)
    return made_comparable(at_one_quantile(selection, chosen, is_named), target, sample, is_named)


def _whole(study: Study, entry: Entry) -> Candidate:
    """Return the candidate for an entry's formula as it is written."""
    name, spec, right = entry.written.name, entry.written.spec, entry.written.right_text
    family_ = family_of(study, spec)
    estimator = estimator_for(spec.method, family_, entry.formula).with_options(spec.options)
    return Candidate(name, name, kind_of(spec), entry.formula, right, family_, estimator)


def _criteria(study: Study, drafts: list[Candidate]) -> tuple[CriterionName, ...]:
    """Take the study's criteria. Where every family is quasi, QAIC stands in for AIC and BIC."""
    criteria: Sequence[CriterionName] = study.spec.criteria
    if all(draft.family.is_quasi for draft in drafts):
        named = "criteria" in study.spec.model_fields_set
        criteria = [*map(for_quasi, criteria)] if named else ["qaic"]
    return tuple(dict.fromkeys(criteria))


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
    by = search_criterion(draft, spec, study.spec.criteria[0])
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
