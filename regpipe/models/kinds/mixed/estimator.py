"""Mixed models: criteria by maximum likelihood, and a linear model's estimates by REML."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regpipe.errors import InputError, Unfittable
from regpipe.formula import Grouping, apply
from regpipe.models import fitting
from regpipe.models.base import Likelihood, Model
from regpipe.models.capabilities import Restoring, WeightedQR, trials_of
from regpipe.models.families import NORMAL, Family, NegativeBinomial
from regpipe.models.kinds.mixed.fit import GeneralisedMixedFit, LinearMixedFit, MixedFit
from regpipe.models.kinds.mixed.laplace import Problem
from regpipe.models.kinds.mixed.layout import Layout
from regpipe.models.kinds.mixed.linear import Profiled
from regpipe.models.kinds.mixed.newton import P, minimise
from regpipe.models.kinds.mixed.solution import Solution
from regpipe.models.kinds.mixed.stored import StoredMixedFit, restore
from regpipe.models.kinds.mixed.system import CrossProducts
from regpipe.models.linear_algebra import back_substitute, triangle
from regpipe.models.qr import SharedQR
from regpipe.table import Array

MAX_CELLS = 100_000_000  # Rows times fixed and random columns, which are held in memory.
STARTS = (1.0, 0.1, 5.0)  # Multiples of the identity for Λ.
FEW_GROUPS = 30  # With fewer, the likelihood often has a second peak, so all starts are tried.
SINGULAR = 1e-3  # An entry of Λ below this is 0, if that fits as well.


class Mixed(Restoring):
    name = "mixed"

    def label(self, family: Family) -> str:
        return "linear mixed model" if family == NORMAL else f"mixed model, {family}"

    def validate(self, family: Family) -> None:
        if family != NORMAL and (family.has_dispersion or not family.is_concave):
            raise InputError(
                f"random terms are not offered for the {family.name} family with the {family.link} "
                "link. For a skewed measurement, model its log. For counts use `poisson` or "
                "`negative_binomial` with the log link, and for yes or no `binomial`."
            )

    def takes_any_scale(self, family: Family) -> bool:
        return family == NORMAL

    def restore(self, state: Mapping[str, Any], **fields: Any) -> StoredMixedFit:
        return restore(state, **fields)

    def cost(self, model: Model, rows: int) -> float:
        effects = sum(len(term.columns) for term in model.design.random)
        sizes = Counter[Grouping]()
        for term in model.design.random:
            sizes[term.grouping] += min(term.grouping.count, rows) * len(term.columns)
        dense, width = sizes.total() - max(sizes.values()), len(model.design.columns)
        each = effects * (8_000 + rows * effects) + 4e-4 * dense**3 + 0.02 * rows * width
        return (1 if model.family == NORMAL else 5) * each

    def fit(self, model: Model, qr: SharedQR) -> MixedFit:
        effects = sum(len(term.columns) for term in model.design.random)
        if qr.sample.n * (len(model.columns) + effects**2) > MAX_CELLS:
            raise Unfittable(f"a mixed model takes at most {MAX_CELLS:,} rows times columns.")
        if (key := ("layout", model.design.random)) not in qr.known:
            qr.known[key] = Layout(model.design.random, qr.sample.whole)
        layout = qr.known[key]
        _require_replicates(model, layout, qr)
        plain = fitting.fit(replace(model, estimator=fitting.estimator_for(None, model.family)), qr)
        assert isinstance(plain, WeightedQR)
        if plain.flaw:
            raise Unfittable(plain.flaw)
        with np.errstate(all="ignore"):  # Whatever is not finite is judged where it arises.
            return (_linear if model.family == NORMAL else _generalised)(model, plain, layout, qr)


ESTIMATOR = Mixed()


def _require_replicates(model: Model, layout: Layout, qr: SharedQR) -> None:
    """Counts and trials have a variance of their own, so that one row can show an effect."""
    n, family = len(layout.rows), model.family
    is_binary = family.outcome == "proportion" and (trials_of(model, qr.sample.whole) == 1).all()
    most = n - bool(family.has_dispersion or is_binary)
    for factor in layout.factors:
        label, widest = factor.grouping.label, max(len(term.columns) for term in factor.terms)
        if factor.groups > most:
            raise Unfittable(
                f"every row has a value of {label} of its own, so its effect cannot be told from "
                "the row's error. Group by a column whose values repeat."
            )
        if factor.groups * widest > most:
            raise Unfittable(
                f"{n:,} rows are too few for the {factor.groups * widest:,} random effects of "
                f"{label}. Drop a random slope."
            )


def _linear(model: Model, plain: WeightedQR, layout: Layout, qr: SharedQR) -> MixedFit:
    block, n = qr.sample.whole, qr.sample.n
    weights, matrix = block.precision[layout.rows], block.matrix(plain.columns)[layout.rows]
    if (key := ("products", model.design.random)) not in qr.known:
        qr.known[key] = CrossProducts(layout, weights)
    # What least squares leaves, scaled, loses no digits in cross-products.
    unit = float(np.sqrt(plain.dispersion * plain.df_resid))
    y = block.values(model.columns[-1])[layout.rows]
    columns = np.column_stack([plain.orthonormal(matrix), (y - matrix @ plain.estimates) / unit])
    sums, scale = layout.zt @ (columns * weights[:, None]), np.sqrt(weights.mean())
    by_ml, by_reml = (partial(Profiled, qr.known[key], sums, reml) for reml in (False, True))
    peak = _best(by_ml, lambda size: size / scale * layout.identity(), model, layout, qr)
    point = _best(by_reml, lambda size: size / scale * layout.identity(), model, layout, qr, peak)
    if point.squares < 1e-11:
        raise Unfittable(_PERFECT)
    precision = 0.0 if qr.sample.weights is None else qr.sum(apply("log", qr.sample.weights))
    variance = unit**2 * point.squares / point.df
    solution = Solution(
        point,
        by_reml,
        plain.factor,
        unit,
        variance,
        point.scores,
        sums[:, :-1],
        point.factor,
        point.df,
    )
    estimates = plain.estimates + unit * back_substitute(plain.factor, point.estimates)
    as_fitted = (precision - peak.deviance) / 2 - n * np.log(unit)
    fields = _fields(model, plain, solution, as_fitted, estimates, matrix, qr)
    return LinearMixedFit(
        **fields,
        factor=plain.factor,
        theta=None,
        mean_response=np.nan,
        mean_variance=float(np.mean(1 / weights)),
    )


def _generalised(model: Model, plain: WeightedQR, layout: Layout, qr: SharedQR) -> MixedFit:
    block, rows = qr.sample.whole, layout.rows
    matrix = block.matrix(plain.columns)[rows]
    basis = triangle(matrix) / np.sqrt(len(rows))
    problem = Problem(
        layout,
        model.family,
        matrix @ np.linalg.inv(basis),
        (np.zeros(block.rows) + plain.shift(block))[rows],
        block.values(model.response.expression)[rows],
        block.precision[rows],
        trials_of(model, block)[rows],
    )
    own = [0.5] if isinstance(model.family, NegativeBinomial) else []

    def start(size: float) -> Array:
        return np.concatenate([basis @ plain.estimates, 0.6 * size * layout.identity(), own])

    point = _best(problem.at, start, model, layout, qr, skip=plain.rank)
    information, sums = point.absorbed()
    values, vectors = np.linalg.eigh(information)  # Under separation, some are lost to rounding.
    factor = triangle((vectors * np.sqrt(values.clip(1e-13 * values.max(initial=1)))).T)
    solution = Solution(point, problem.at, basis, 1.0, 1.0, point.scores, sums, factor)
    estimates = back_substitute(basis, point.estimates)
    return GeneralisedMixedFit(
        **_fields(model, plain, solution, -point.deviance / 2, estimates, matrix, qr),
        factor=triangle(
            matrix
            * np.sqrt(point.family.terms(problem.y, point.eta).weight * problem.weights)[:, None]
        ),
        theta=getattr(point.family, "theta", None),
        mean_response=float(problem.y.mean()),
        is_separated=any(own.kind == "separation" for own in plain.warnings()),
    )


def _fields(
    model: Model,
    plain: WeightedQR,
    solution: Solution,
    as_fitted: float,
    estimates: Array,
    matrix: Array,
    qr: SharedQR,
) -> dict[str, Any]:
    assert plain.likelihood is not None
    value, k = as_fitted + model.response.log_jacobian(qr), len(solution.point.layout.identity())
    return {
        "model": model,
        "n": plain.n,
        "likelihood": Likelihood(value, as_fitted, plain.k + k, plain.likelihood.measure),
        "kept": plain.kept,
        "estimates": estimates,
        "dispersion": solution.variance,
        "tables": solution.tables(),
        "solution": solution,
        "fixed_variance": float(np.var(matrix @ estimates, ddof=1)),
    }


_PERFECT = (
    "the groups' effects fit every row, so its likelihood is infinite. If the response is the same "
    "throughout each group, keep one row for each and drop the random term."
)


def _best(
    at: Callable[[Array], P],
    start: Callable[[float], Array],
    model: Model,
    layout: Layout,
    qr: SharedQR,
    near: P | None = None,
    skip: int = 0,
) -> P:
    """Minimise from a neighbour's solution or the first start and, where in doubt, from the rest.

    θ follows the first `skip` parameters.
    """
    theta = slice(skip, skip + len(layout.identity()))
    key = ("mixed", model.design.random, model.response.expression, model.family)
    is_small = (
        min(factor.groups for factor in layout.factors) < FEW_GROUPS and len(layout.rows) < 5000
    )
    starts = [start(size) for size in STARTS]
    if near is not None:
        starts.insert(0, near.parameters)
    elif not is_small and key in qr.sample.starts:
        starts.insert(0, start(1))
        starts[0][skip:] = qr.sample.starts[key]
    best: P | None = None
    for parameters in starts:
        point = minimise(at, parameters)
        if point and (best is None or point.deviance < best.deviance - 1e-7):
            best = point
        roots = layout.roots(best.parameters[theta]) if best else []
        if best and not is_small and all(abs(root.diagonal()).min() > SINGULAR for root in roots):
            break
    if best is None:
        raise Unfittable(
            f"the fit did not converge from any of {len(starts)} starts. Check that the response "
            "varies within groups, or drop a random slope."
        )
    qr.sample.starts[key] = best.parameters[skip:]
    rounded = best.parameters.copy()
    rounded[theta][np.abs(rounded[theta]) < SINGULAR * np.abs(start(1)[theta]).max()] = 0
    edge = at(rounded) if (rounded != best.parameters).any() else best
    return edge if edge.deviance < best.deviance + 1e-6 else best
