"""Box and Cox's power for a model, by profile likelihood."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfinv

from regpipe.errors import Unfittable
from regpipe.formula import Expression, apply, parse
from regpipe.frozen import frozen
from regpipe.models.base import Model
from regpipe.models.linear_algebra import independent, triangle
from regpipe.models.qr import SharedQR
from regpipe.models.response.transform import response
from regpipe.table import Array

POWERS = np.linspace(-2, 2, 41)  # The range of MASS::boxcox.


@frozen(eq=False)
class Profile:
    power: float
    low: float  # The confidence interval, cut off at the ends of the range.
    high: float
    log_likelihoods: Array  # At POWERS, less the greatest.


def transformed(y: Expression, power: float) -> Expression:
    """Give (y^λ − 1) / λ, in a form that keeps its digits when λ is near 0."""
    logged = apply("log", y)
    return apply("/", apply("expm1", apply("*", power, logged)), power) if power else logged


def boxcox(model: Model, qr: SharedQR) -> tuple[Model, Profile]:
    """Transform the left side of `model`, which is the logarithm of what is to be transformed."""
    if model.design.offset is not None or not model.design.formula.intercept:
        raise Unfittable(
            "a Box-Cox power needs an intercept and no offset, or it depends on units."
        )
    y, n = model.response.expression.arguments[0], qr.sample.n
    matrix = model.estimator.reduced(model, qr).of(profile_columns(model, qr))
    kept, _ = independent(matrix[:, : -len(POWERS)])
    residuals = triangle(np.hstack([matrix[:, kept], matrix[:, -len(POWERS) :]]))
    # Divided by its geometric mean, the response has a Jacobian of 1 at every power.
    centre = _centre(model, qr)
    residuals = residuals[len(kept) :, len(kept) :] * (_round_unit(centre) / centre) ** POWERS
    squares = np.einsum("ij,ij->j", residuals, residuals)
    if not squares.min() > 0:
        raise Unfittable("it fits perfectly at every Box-Cox power. Drop terms.")
    power, least = _refine(residuals, int(squares.argmin()))
    heights = n / 2 * np.log(least / squares)
    qr.work += 1_800 + 0.1 * qr.sample.rows
    name, decades = model.response.label[4:-1], round(np.log10(centre))
    if power * decades < -4:  # y^λ would vanish beside the 1 that is taken from it.
        name, y = f"({name}/1e{decades})", apply("/", y, 10.0**decades)
    label = f"boxcox({name}, {power:.3g})"
    left = response(label, transformed(y, power), model.response.target, qr.sample)
    written = parse(f"I(({name}^{power} - 1)/{power})" if power else f"log({name})")
    design = replace(model.design, formula=replace(model.design.formula, left=written))
    profile = _profile(power, heights, model.level)
    return replace(model, design=design, response=left, estimated=1), profile


def profile_columns(model: Model, qr: SharedQR) -> list[Expression]:
    """List the design, then the response at each power."""
    y = model.response.expression.arguments[0]
    return [*model.design.columns, *_at_each_power(y, _round_unit(_centre(model, qr)))]


@lru_cache(maxsize=8)
def _at_each_power(y: Expression, unit: float) -> tuple[Expression, ...]:
    scaled = apply("/", y, unit)
    return tuple(transformed(scaled, round(power, 9)) for power in POWERS)


def _round_unit(centre: float) -> float:
    """Pick a unit near the response's size that folds and resamples will mostly share."""
    return float(2.0 ** round(np.log2(centre)))


def _centre(model: Model, qr: SharedQR) -> float:
    return float(np.exp(qr.sum(model.response.expression) / qr.sample.n))


def _refine(residuals: Array, best: int) -> tuple[float, float]:
    """Find the least RSS between grid points. Residuals are smooth in λ, so they interpolate."""
    start = int(np.clip(best - 5, 0, len(POWERS) - 11))
    curves = chebyshev.chebfit(np.linspace(-1, 1, 11), residuals[:, start : start + 11].T, 10)
    nodes = chebyshev.chebpts1(21)
    rss = chebyshev.chebfit(nodes, np.square(chebyshev.chebval(nodes, curves)).sum(axis=0), 20)
    turns = chebyshev.chebroots(chebyshev.chebder(rss))
    places = np.append(turns[np.abs(turns.imag) < 1e-9].real, (best - start) / 5 - 1)
    places = places[(np.abs(places) <= 1) & (np.abs(5 * (places + 1) + start - best) <= 1)]
    squares = np.square(chebyshev.chebval(places, curves)).sum(axis=0)
    power = POWERS[start + 5] + places[squares.argmin()] / 2
    return round(float(power), 9), float(squares.min())


def _profile(power: float, heights: Array, level: float) -> Profile:
    # The signed root of the fall in likelihood is nearly straight, so it interpolates well.
    roots = np.maximum.accumulate(np.sign(POWERS - power) * np.sqrt(np.maximum(-heights, 0)))
    low, high = np.interp(np.array([-1, 1]) * erfinv(level), roots, POWERS)
    return Profile(power, float(low), float(high), heights)
