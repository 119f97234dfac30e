"""Everything that running a study found. Reports, history and the API read only this."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from regpipe.errors import StudyWarning
from regpipe.formula import Expression
from regpipe.frozen import frozen
from regpipe.inference import anova_types
from regpipe.inference.anova import AnovaRow
from regpipe.inference.assumptions import AssumptionCheck
from regpipe.inference.coefficients import Coefficient, coefficients, listed
from regpipe.inference.dropped_rows import Contrast
from regpipe.inference.effects.summary import EffectSummary, summarise_effects
from regpipe.inference.effects.survival import survivors
from regpipe.inference.nested import NestedTest, Test
from regpipe.inference.predictions import PredictionRule, Predictions, rule_for
from regpipe.inference.residuals import Diagnostics
from regpipe.inference.safeguards import Safeguards
from regpipe.inference.shrunken_effects import ShrunkenEffect, shrunken_effects
from regpipe.inference.vif import Inflation
from regpipe.models import Covariance, Fit, Penalised, SharedQR, fit_all
from regpipe.planning.new_rows import notation_of, types_of
from regpipe.planning.plan import Plan
from regpipe.planning.scopes import chosen_from
from regpipe.planning.scoring import ScoringModel
from regpipe.planning.subject import subject_of
from regpipe.sample.dataset import Dataset
from regpipe.selection import averaging
from regpipe.selection.comparison import Comparison
from regpipe.selection.quantiles import by_quantile
from regpipe.selection.ranking import RankedModel
from regpipe.selection.searching import Searched
from regpipe.selection.stability import Stability
from regpipe.selection.subset_weights import SubsetWeights
from regpipe.study.study import Study
from regpipe.table import Array, Table
from regpipe.workers import one_blas_thread

if TYPE_CHECKING:
    from regpipe.inference.questions.adjustment import Adjuster
    from regpipe.inference.questions.focus import Focus
    from regpipe.inference.questions.hypotheses import HypothesisTest
    from regpipe.inference.test_errors import Yardstick


@frozen(eq=False)
class Detail:
    """What is worked out only for the leading candidates and the chosen one."""

    anova: tuple[AnovaRow, ...]  # Sequential.
    diagnostics: Diagnostics
    vif: tuple[Inflation, ...]
    predictions: Predictions | None = None


@frozen(eq=False)
class ModelResult:
    """One candidate. All but `standing` is absent where it could not be fitted."""

    standing: RankedModel
    covariance: Covariance | None = None
    coefficients: tuple[Coefficient, ...] = ()
    overall: Test | None = None  # Classical, as in R's summary().
    robust_overall: Test | None = None
    detail: Detail | None = None
    safeguards: Safeguards | None = None  # With the detail, for a kind that can be checked.
    test: Mapping[str, float] | None = None  # Its errors on the test rows.

    @property
    def name(self) -> str:
        return self.standing.name

    @property
    def fit(self) -> Fit | None:
        return self.standing.fit

    def rule(self, plan: Plan, qr: SharedQR) -> PredictionRule:
        """Return how this candidate predicts new rows. It must have its `detail`."""
        assert self.fit is not None
        assert self.detail is not None
        leverage, time = self.detail.diagnostics.max_leverage, plan.selection.splitting.time
        return rule_for(self.fit, self.covariance, self.safeguards, qr, leverage, time)


@frozen(eq=False)
class StudyResult:
    plan: Plan
    qr: SharedQR  # For further fits on the same rows.
    comparison: Comparison
    models: tuple[ModelResult, ...]  # The ranked, best first, then the unranked.
    chosen: ModelResult | None  # The study's `choose`, or else the best.
    stability: Stability
    nested_tests: tuple[NestedTest, ...]
    new_rows: Table | None  # The study's `predict`.
    averaged: Array | None  # Mean predictions for those rows, averaged by Akaike weight.
    warnings: tuple[StudyWarning, ...]
    assumptions: tuple[AssumptionCheck, ...] = ()  # Of the chosen model's assumptions.
    subset_weights: tuple[SubsetWeights, ...] = ()  # Of each search's subsets that are not shown.
    test: "Yardstick | None" = None  # What the chosen model's test errors are held against.
    dropped: tuple[Contrast, ...] = ()  # How the rows that gaps cost compare with those used.

    @property
    def study(self) -> Study:
        return self.plan.study

    @property
    def dataset(self) -> Dataset:
        return self.plan.dataset

    @property
    def searches(self) -> tuple[Searched, ...]:
        return self.comparison.searches

    @property
    def ranked(self) -> list[ModelResult]:
        return [model for model in self.models if model.standing.rank]

    @property
    def best(self) -> ModelResult | None:
        return next(iter(self.ranked), None)

    def reworded(self, study: Study) -> "StudyResult":
        """Return the result of a study with the same `analysis`, with all that is worked out."""
        # Planning may have set the group.
        spec = study.spec.model_copy(update={"group": self.study.spec.group})
        result = copy(self)
        object.__setattr__(result, "plan", replace(self.plan, study=replace(study, spec=spec)))
        return result

    @cached_property
    @one_blas_thread()
    def quantiles(self) -> dict[float, list[RankedModel]]:
        """The fits of each quantile, where they are shown side by side."""
        return by_quantile([model.standing for model in self.models])

    def scoring_model(self, model: ModelResult, rule: PredictionRule | None = None) -> ScoringModel:
        """Return what scores new rows by a candidate, which needs its `detail` or a `rule`."""
        rule = rule or model.rule(self.plan, self.qr)
        specs = types_of(self.study, self.dataset.table)
        subject = subject_of(self.study, self.dataset.table)
        return ScoringModel(
            name=model.name,
            formula=model.standing.candidate.text,
            rule=rule,
            specs={name: specs[name] for name in (*rule.domain.columns, *subject.constants)},
            subject=subject,
            notation=notation_of(self.study),
            lags=self.dataset.sample.lags if rule.domain.lags else None,
            bounds=[
                b for b in self.dataset.bounds if {*b.expression.columns} <= {*rule.domain.columns}
            ],
        )

    def weight_of(self, standing: RankedModel) -> float:
        """Give a candidate's Akaike weight together with its copies'."""
        name, all_ = standing.same_as or standing.name, (model.standing for model in self.models)
        return sum(s.weight for s in all_ if (s.same_as or s.name) == name)

    @cached_property
    @one_blas_thread()
    def effects(self) -> EffectSummary | None:
        """The chosen model's effects, if it has a linear predictor and a covariance."""
        if not (self.chosen and self.chosen.covariance) or self._is_filled:
            return None
        safeguards, candidate = self.chosen.safeguards, self.chosen.standing.candidate
        covariance = safeguards.covariance if safeguards else self.chosen.covariance
        scope = chosen_from(candidate, self.comparison, self.study, self.dataset)
        summary = summarise_effects(
            covariance,
            self.dataset,
            self.qr,
            self.described,
            limits=lambda: safeguards.limits if safeguards else None,
            survivors=survivors(*scope, covariance, self.qr) if scope else None,
        )
        if not self.focus:
            return summary
        from regpipe.inference.questions.focus import leading

        return leading(summary, self.focus)

    @cached_property
    @one_blas_thread()
    def focus(self) -> list["Focus"]:
        """The study's `focus`, crude and adjusted."""
        names, chosen = list(dict.fromkeys(self.study.spec.focus)), self.chosen
        if not (names and chosen and chosen.fit):
            return []
        from regpipe.inference.questions.focus import examine, without_estimates

        if self._adjuster:
            return examine(names, self._adjuster, self.described)
        return without_estimates(names, chosen.fit, self.dataset)

    @cached_property
    @one_blas_thread()
    def hypotheses(self) -> list["HypothesisTest"]:
        if not self.plan.hypotheses:
            return []
        from regpipe.inference.questions.hypotheses import tested

        return [tested(hypothesis, self._adjuster) for hypothesis in self.plan.hypotheses]

    @cached_property
    @one_blas_thread()
    def _adjuster(self) -> "Adjuster | None":
        chosen = self.chosen
        if not (chosen and chosen.covariance) or self._is_filled:
            return None
        from regpipe.inference.questions.adjustment import Adjuster

        return Adjuster(
            chosen.standing.candidate,
            chosen.covariance,
            chosen.safeguards,
            self.plan.selection,
            self.study.spec.choose is not None,
            self.dataset,
            self.plan.errors,
            self.qr,
            self.plan.imputations.samples if self.plan.imputations else (),
        )

    @cached_property
    @one_blas_thread()
    def shrunken_effects(self) -> list[ShrunkenEffect]:
        """What stands in for `effects` where the chosen model is penalised."""
        fit = self.chosen and self.chosen.fit
        if not isinstance(fit, Penalised) or self._is_filled:
            return []
        return shrunken_effects(fit, fit.path(self.qr), self.dataset, self.described)

    @property
    def _is_filled(self) -> bool:
        """Whether a predictor had its gaps filled. Not really held fixed, it biases the others."""
        fit = self.chosen.fit if self.chosen else None
        return bool(fit and self.dataset.filled_in(fit.model.design.inputs))

    @cached_property
    @one_blas_thread()
    def marginal_anova(self) -> tuple[AnovaRow, ...]:
        """The chosen model's type II tests. Empty if it has no deviance, or they cost too much."""
        covariance = self.chosen and self.chosen.covariance
        return anova_types.type2(covariance, self.qr, anova_types.MOST_WORK) if covariance else ()

    @one_blas_thread()
    def anova_by_type(self, model: ModelResult) -> tuple[tuple[AnovaRow, ...], ...]:
        """Give a candidate's type II and type III tests."""
        if model.covariance is None:
            return (), ()
        is_chosen = model is self.chosen
        most = anova_types.MOST_WORK if is_chosen else anova_types.MOST_WORK_UNASKED
        second = (
            self.marginal_anova if is_chosen else anova_types.type2(model.covariance, self.qr, most)
        )
        return second, anova_types.type3(model.covariance, second, self.qr, most)

    @cached_property
    @one_blas_thread()
    def complete_cases(self) -> tuple[Coefficient, ...]:
        """The chosen model's coefficients without the imputed rows. Empty if it then has none."""
        sample = self.dataset.complete_cases
        if not (self.chosen and self.chosen.fit and self.plan.imputations and sample.rows):
            return ()
        [fit] = fit_all([self.chosen.fit.model], SharedQR(sample))
        if not isinstance(fit, Fit) or fit.flaw:
            return ()
        return listed(fit, coefficients(fit, fit.covariance(self.plan.errors, sample), sample))

    @property
    def described(self) -> list[str]:
        """The columns that the author labels or makes the focus, and so thinks in terms of."""
        spec = self.study.spec
        return [*spec.focus, *(name for name, own in spec.columns.items() if own.label or own.unit)]

    @cached_property
    def variables(self) -> dict[str, Expression]:
        """List the response, then the predictors in their own units, the chosen ones first."""
        target, originals = self.plan.target, self.dataset.originals
        candidates = [m.standing.candidate for m in filter(None, [self.chosen, *self.models])]
        found = {target.label: originals.get(target.label, target.expression)}
        for candidate in [*candidates, *(searched.search.scope for searched in self.searches)]:
            found |= {n: originals[n] for n in candidate.formula.names if n in originals}
        return found

    @property
    def term_weights(self) -> dict[str, float]:
        """The Akaike weight of all the candidates and subsets that have each term."""
        return averaging.term_weights([m.standing for m in self.ranked], self.subset_weights)

    @cached_property
    @one_blas_thread()
    def averaged_coefficients(self) -> tuple[averaging.AveragedCoefficient, ...]:
        # Their standard errors would be those of a single completed data set.
        ranked = [] if self.plan.imputations else [model.standing for model in self.ranked]
        return averaging.averaged_coefficients(ranked, self.subset_weights)
