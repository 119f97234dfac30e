"""Rubin's rules: one fit and one covariance from those of several completed data sets."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self, TypeVar

import numpy as np

from regpipe.errors import Unfittable, listing
from regpipe.formula import Design
from regpipe.frozen import frozen
from regpipe.models.base import Fit
from regpipe.models.capabilities import LinearPredictor, WeightedQR
from regpipe.models.covariance import Covariance, ErrorSpec
from regpipe.models.group_effects import GroupEffects, GroupTable, VarianceComponent
from regpipe.models.linear_algebra import norms, triangle
from regpipe.models.penalty import Penalised
from regpipe.models.qr import SharedQR
from regpipe.models.response.smearing import AdditiveErrors
from regpipe.sample.blocks import Sample
from regpipe.table import Array, Indices

T = TypeVar("T")


def averaged(records: Sequence[T], arrays: Sequence[str] = ()) -> T:
    """Return the first dataclass, with the mean of each float and of the named arrays."""
    first: Any = records[0]
    means = {}
    for name in (field.name for field in fields(first)):
        values = [getattr(record, name) for record in records]
        if all(isinstance(value, float) for value in values) and len(set(values)) > 1:
            means[name] = float(np.mean(values))
        elif name in arrays:
            means[name] = np.mean(values, axis=0)
    return replace(first, **means)  # type: ignore[no-any-return]


def pool(fits: Sequence[Fit]) -> Fit:
    """Average the estimates, and each figure such as the deviance. The rest is the first's."""
    linear = [fit for fit in fits if isinstance(fit, LinearPredictor)]
    if not linear:
        raise Unfittable(f"{fits[0].model.label} has no coefficients to pool over imputations.")
    if isinstance(fits[0], Penalised):
        raise Unfittable(
            f"{fits[0].model.label} has no standard errors for Rubin's rules to pool. "
            "Write `impute: simple`."
        )
    kept = [set(fit.kept.tolist()) for fit in linear]
    if unsure := set.union(*kept) - set.intersection(*kept):
        names = listing((fits[0].model.design.names[j] for j in sorted(unsure)), most=3)
        raise Unfittable(
            f"{names} can be estimated in only some of the completed data sets. "
            "Merge rare levels, or leave that term out."
        )
    more: dict[str, Any] = {"completions": tuple(fits)}
    more["diverged"] = tuple(sorted({j for fit in linear for j in fit.diverged}))
    if likelihoods := [fit.likelihood for fit in fits if fit.likelihood]:
        more["likelihood"] = averaged(likelihoods)
    if smearings := [f.smearing for f in fits if isinstance(f, AdditiveErrors) and f.smearing]:
        alike = [own for own in smearings if own.points.shape == smearings[0].points.shape]
        more["smearing"] = replace(averaged(alike, ("points", "shares")), squared_error=np.nan)
    if grouped := [fit.tables for fit in fits if isinstance(fit, GroupEffects)]:
        more["tables"] = tuple(map(_pooled_table, zip(*grouped, strict=True)))
    return replace(averaged(linear, ["estimates", "further"]), **more)


def added_parameters(fit: Fit) -> float:
    """Return tr(W⁻¹B): how many parameters' worth of variance the gaps add to a pooled fit.

    W is the covariance of the estimates within a data set, and B that between data sets.
    """
    if not (isinstance(fit, WeightedQR) and fit.rank):
        return 0.0
    each = [one for one in fit.completions if isinstance(one, WeightedQR)]
    moves = np.array([one.all_estimates for one in each]) - fit.all_estimates
    root = np.nan_to_num(each[0].classical().root(np.eye(moves.shape[1])))
    units = norms(root).clip(1e-300)
    scores = np.linalg.lstsq((root / units).T, (moves / units).T, rcond=1e-9)[0]
    return float(np.square(scores).sum()) / (len(each) - 1)


def _pooled_table(tables: Sequence[GroupTable]) -> GroupTable:
    mean = averaged(tables, ("effects", "covariance", "variances", "pulls", "penalties"))
    m = len(tables)
    moves = np.array([table.effects for table in tables]) - mean.effects
    between = np.einsum("mga,mgb->gab", moves, moves) * (1 + 1 / m) / (m - 1)
    return replace(mean, variances=mean.variances + between)


def pooled_components(fits: Sequence[Fit]) -> list[VarianceComponent]:
    """Average the variance components. Their intervals cannot be pooled, and are left out."""
    each = (fit.components() for fit in fits if isinstance(fit, GroupEffects))
    return [
        replace(
            averaged(parts),
            ci_low=np.nan,
            ci_high=np.nan,
            correlations={
                name: float(np.mean([part.correlations.get(name, np.nan) for part in parts]))
                for name in parts[0].correlations
            },
        )
        for parts in zip(*each, strict=True)
    ]


@frozen(eq=False, kw_only=True)
class PooledCovariance(Covariance):
    """The mean covariance within the completed data sets, plus that between their estimates."""

    each: tuple[Covariance, ...]
    samples: tuple[Sample, ...]
    within: Array  # Like `middle`, which is the root of this one's square plus the next one's.
    between: Array  # With its factor of 1 + 1/m.

    @property
    def is_classical(self) -> bool:
        """Tests of deviances and profiles would rest on a single data set, so all are Wald's."""
        return False

    def degrees(self, contrasts: Array) -> Array:
        """Return Barnard and Rubin's df for each contrast."""
        share = self._share_between(contrasts)
        complete = np.mean([np.fmin(c.degrees(contrasts), self.df) for c in self.each], axis=0)
        observed = (complete + 1) / (complete + 3) * complete * (1 - share)
        with np.errstate(all="ignore"):
            return np.asarray(1 / (share**2 / (len(self.each) - 1) + 1 / observed))

    def information_lost(self, contrasts: Array) -> Array:
        """Return each contrast's fraction of missing information: `fmi` in mice."""
        share = self._share_between(contrasts)
        return np.asarray(share + (1 - share) * 2 / (self.degrees(contrasts) + 3))

    def _share_between(self, contrasts: Array) -> Array:
        with np.errstate(all="ignore"):
            between = norms(self.between @ self._rotated(contrasts))
            return np.nan_to_num(np.square(between / self.se(contrasts)))

    def wald(self, contrasts: Array, departures: Array) -> tuple[float, int]:
        """Return D1 times its df. A few imputations are too few for the whole of `between`."""
        within = Covariance(self.fit, self.spec, self.df, self.inverse_factor, self.within)
        chi2, df = within.wald(contrasts, departures)
        if not df:
            return chi2, df
        moves = (self.between @ self._rotated(contrasts)).T
        increase = np.square(np.linalg.lstsq(within.root(contrasts).T, moves, rcond=1e-9)[0]).sum()
        return chi2 / (1 + float(increase) / df), df

    def of_part(self, fit: LinearPredictor, places: Indices) -> Self:
        each = tuple(one.of_part(fit, places) for one in self.each)
        return replace(super().of_part(fit, places), each=each)

    def under(self, spec: ErrorSpec, sample: Sample) -> "Covariance | None":
        return pooled_covariance(self.fit, spec, self.samples)

    def refit(self, design: Design, qr: SharedQR) -> "Covariance | None":
        samples = [replace(qr.sample, filled=sample.filled) for sample in self.samples]
        fits = [c.fit.refit(design, SharedQR(s)) for c, s in zip(self.each, samples, strict=True)]
        is_flawed = any(fit.flaw for fit in fits)
        return None if is_flawed else pooled_covariance(pool(fits), self.spec, samples)


def information_lost(covariance: Covariance | None) -> dict[str, float]:
    """Return each coefficient's fraction of missing information, if the covariance is pooled."""
    if not isinstance(covariance, PooledCovariance):
        return {}
    contrasts, places = covariance.fit.tabulated()
    parameters, shares = covariance.fit.parameters(), covariance.information_lost(contrasts)
    return {parameters[j][0]: share for j, share in zip(places, shares.tolist(), strict=True)}


def pooled_covariance(
    fit: Fit, spec: ErrorSpec, samples: Sequence[Sample]
) -> PooledCovariance | None:
    """Pool the covariances of a fit's `completions`, if its kind has any."""
    pairs = zip(fit.completions, samples, strict=True)
    each = [found for one, sample in pairs if (found := one.covariance(spec, sample))]
    if len(each) < len(samples) or not (isinstance(fit, LinearPredictor) and fit.rank):
        return None
    first, m = each[0], len(each)
    factor = np.linalg.inv(first.inverse_factor).astype(float)
    within = triangle(np.vstack([one.root(factor) for one in each]) / np.sqrt(m))
    moves = np.array([one.fit.all_estimates for one in each]) - fit.all_estimates
    between = moves @ factor.T * np.sqrt((1 + 1 / m) / (m - 1))
    return PooledCovariance(
        fit,
        first.spec,
        first.df if np.isfinite(first.df) else fit.df_resid,  # As mice takes it for a GLM.
        first.inverse_factor,
        triangle(np.vstack([within, between])),
        units=first.units,
        parts=first.parts,
        each=tuple(each),
        samples=tuple(samples),
        within=within,
        between=between,
    )
