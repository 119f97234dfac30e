"""The last run's model, tried on only the rows that have arrived since."""

from dataclasses import replace

import numpy as np
from scipy.special import fdtrc, ndtr, ndtri, stdtr, stdtrit

from regpipe.frozen import frozen
from regpipe.models import OrderedLevels, PredictiveDistribution, Storable, WeightedQR
from regpipe.models.group_effects import GroupEffects
from regpipe.models.losses import LOSSES
from regpipe.runs.changes.dependence import Dependence, of_errors
from regpipe.runs.changes.order import Order
from regpipe.runs.changes.significance import FALSE_ALARMS
from regpipe.runs.changes.stretches import SAMPLED, Stretches, ends, stretches
from regpipe.runs.store.stored_model import StoredModel
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array, Mask

MAX_CELLS = 2_000_000  # Of the model matrix. Past that, evenly spread rows stand for all.
USUAL_ROWS = 2_000
INTEGRATED_ROWS = 10_000  # Each of these is averaged over its groups' effects.
INTERVAL_ROWS = 500  # A GLM's prediction interval is a search, for each row.

# A standard normal variable on an even grid, which suits a step better than Gauss's points do.
_GRID = np.linspace(-6, 6, 49)
_MASSES = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()

WORSE = 1.25  # The least ratio of errors that is flagged, however certain.
BIASED = 0.25  # The least bias, in residual standard deviations.
RECORD = 1.5  # In a series, how many times the figure of its worst earlier stretches is flagged.
TRIMMED = 0.01  # The share of stretches that are worse still, so that one storm hides nothing.
SEVERAL = 5  # Among so many new times, one bad one is taken for a passing event,
GROSS = 20.0  # unless its errors are this many times the usual ones.


@frozen
class ResidualMoments:
    """How a model's standardised residuals behaved on its own rows.

    New rows are held to this, and not to the normal curve, so that a model that was always
    imperfect raises no alarm by staying so.
    """

    mean: float
    square: float
    kurtosis: float
    rmse: float | None  # Leave-one-out, in original units. With groups, given their effects.
    # In a series, those of the residuals and of their squares, held-back rows included.
    stretches: tuple[Stretches, Stretches] | None = None
    check_loss: float | None = None  # Of a quantile model.


@frozen
class QuantileScore:
    tau: float
    below: float  # The share of rows at or below their predictions.
    check_loss: float
    expected: float | None


@frozen
class Score:
    """Errors are in original units. The two verdicts are reached on the model's own scale."""

    model: str
    offered: int  # New rows that pass the filter and are complete.
    rows: int  # Those that were scored.
    unpredictable: int  # Those tried that have a level, or a value, that the model cannot take.
    rmse: float
    expected: float | None  # The usual error, with what is not known of these rows' groups.
    bias: float  # Observed less predicted.
    coverage: float | None
    worse: bool
    biased: bool
    level: float = 0.95  # Of the prediction intervals that `coverage` is for.
    # What the verdicts rest on. Older runs did not keep these.
    ratio: float | None = None  # The size of the standardised errors, over the usual one.
    shift: float | None = None  # Their mean, in residual standard deviations.
    worst: tuple[float, float] | None = None  # The same two, of a series' worst stretches.
    quantile: QuantileScore | None = None

    @property
    def error_ratio(self) -> float | None:
        """Its error as a multiple of the expected one, by the loss that suits it."""
        own = self.quantile
        error, expected = (own.check_loss, own.expected) if own else (self.rmse, self.expected)
        return error / expected if expected else None


def residual_moments(
    fit: Storable, sample: Sample, held_out: float, complete: Sample, order: Order
) -> ResidualMoments:
    """`held_out` is its root mean squared error on rows left out, or NaN.

    `complete` has the rows that are held back too.
    """
    block, series = sample.thinned(USUAL_ROWS).whole, order.of(complete).thinned(SAMPLED).whole
    with np.errstate(all="ignore"):
        eta, shrunk = fit.eta(block), np.sqrt(fit.df_resid / fit.n)
        if not isinstance(fit, WeightedQR) and held_out > 0:  # Its own rows may flatter it more.
            shrunk = min(1, _root_mean_square(_errors(fit, eta, block), block) / held_out)
        z, in_order = _residuals(fit, block) / shrunk, _residuals(fit, series) / shrunk
        mean, square, rmse = float(z.mean()), float(np.mean(z**2)), held_out
        kurtosis = float(np.mean(z**4) / square**2)
        if isinstance(fit, GroupEffects):
            # These residuals say nothing of how far new groups will lie.
            mean, square = 0.0, max(square, 1)
            rmse = _root_mean_square(_errors(fit, eta, block), block) / shrunk
        in_order, known = in_order[np.isfinite(in_order)] - mean, None
        if len(in_order) and order.is_serial(in_order):
            means, squares = (
                stretches(v, complete.rows, TRIMMED) for v in (in_order, (in_order + mean) ** 2)
            )
            known = means, squares
        loss = _check_loss(fit, eta, block) / shrunk if fit.model.estimator.quantile else None
    return ResidualMoments(mean, square, kurtosis, rmse if rmse > 0 else None, known, loss)


def _residuals(fit: Storable, block: Block) -> Array:
    eta = fit.eta(block)
    return fit.scores(eta, block, 0) if _is_integrated(fit) else _scaled(fit, eta, 0, block)[0]


def score(model: StoredModel, own: ResidualMoments, new: Sample, order: Order) -> Score | str:
    """Score a model on some rows, or say why that cannot be done."""
    fit = model.fit
    if fit.absorbed_df:
        return "new rows may have new levels of the absorbed factors, so they are not scored."
    most = MAX_CELLS // max(fit.rank, 10)
    most = min(most, INTEGRATED_ROWS) if _is_integrated(fit) else most
    tried = replace(new, weights=model.weights).thinned(most)
    sample = tried.where(predictable(model, tried.whole))
    if not sample.rows:
        return "the last model can predict none of the new rows."
    block = sample.whole
    with np.errstate(all="ignore"):
        matrix = block.matrix(fit.columns)
        eta, parts = fit.eta(block, matrix), fit.uncertainty(block, matrix)
        errors = _errors(fit, eta, block)
        se = np.sqrt(_se(fit, parts.contrasts) ** 2 + parts.known + parts.new)
        z, spread = _scaled(fit, eta, se, block)
        z = _integrated_scores(fit, eta, se, block) if _is_integrated(fit) else z
        shared, expected = Dependence(), own.rmse
        if isinstance(fit, GroupEffects):
            shared = of_errors(fit, block, spread)
            unknown = _root_mean_square(_spread_of_centre(fit, eta, se, block), block)
            expected = expected and float(np.hypot(expected, unknown))
        rmse, df = _root_mean_square(errors, block), shared.df(shared.new, fit.df_resid)
        centroid = np.mean(parts.contrasts / spread[:, None], axis=0)
        sd, quantile = np.sqrt(own.square), None
        judged = z[_but_for_an_event(z / sd, block, order)] if own.stretches else z
        ratio, shift = np.sqrt(np.mean(judged**2)) / sd, (judged.mean() - own.mean) / sd
        worst = _worst(own, new.rows)
        records = RECORD * np.array(worst or (0, 0))
        if tau := fit.model.estimator.quantile:
            below = float(np.average(errors <= 0, weights=block.weights))
            quantile = QuantileScore(tau, below, _check_loss(fit, eta, block), own.check_loss)
        return Score(
            model=model.name,
            offered=new.rows,
            rows=sample.rows,
            unpredictable=tried.rows - sample.rows,
            rmse=np.inf if np.isnan(rmse) else rmse,
            expected=expected,
            bias=float(np.average(errors, weights=block.weights)),
            coverage=_coverage(model, sample, z, df),
            level=fit.model.level,
            worse=bool(ratio > records[0]) and _is_worse(z, own, shared, df),
            biased=bool(abs(shift) > records[1]) and _is_biased(z, own, shared, fit, centroid),
            ratio=float(ratio),
            shift=float(shift),
            worst=worst,
            quantile=quantile,
        )


def _but_for_an_event(z: Array, block: Block, order: Order) -> Mask:
    """Mark the rows to judge: all but those of the worst time, which may be a storm or a feast."""
    times = block.values(order.time) if order.time else np.arange(block.rows)
    _, which, counts = np.unique(times, return_inverse=True, return_counts=True)
    sizes = np.sqrt(np.bincount(which, z**2) / counts)
    is_event = len(counts) >= SEVERAL and sizes.max() < GROSS
    return np.asarray(which != (sizes.argmax() if is_event else -1))


def _worst(own: ResidualMoments, rows: int) -> tuple[float, float] | None:
    """Return the `ratio` and the size of the `shift` in the worst stretches of so many rows."""
    if own.stretches is None:
        return None
    (low, high), (_, square) = (ends(known, rows) for known in own.stretches)
    return float(np.sqrt(square / own.square)), float(max(-low, high) / np.sqrt(own.square))


def predictable(model: StoredModel, block: Block) -> Mask:
    parts = [*model.variables, model.fit.model.response.expression]
    finite = [np.isfinite(block.values(p).reshape(block.rows, -1)).all(axis=1) for p in parts]
    return np.asarray(np.all(finite, axis=0) & (block.weights > 0))


def _se(fit: Storable, contrasts: Array) -> Array:
    if isinstance(fit, WeightedQR):
        return fit.classical().se(contrasts)
    return np.zeros(len(contrasts))


def _scaled(fit: Storable, eta: Array, se: Array | float, block: Block) -> tuple[Array, Array]:
    """Return standardised residuals, and what they were divided by on the scale of `eta`."""
    if not isinstance(fit, WeightedQR):
        return fit.scores(eta, block, 0), np.ones(block.rows)
    weights, residuals = fit.working(eta, block)
    spread = np.sqrt(fit.dispersion / weights + se**2)
    if fit.residual_type == "scaled" or isinstance(fit, OrderedLevels):
        # Its working residuals are bounded, and would hide a fault.
        residuals = fit.scores(eta, block, 0) * np.sqrt(fit.dispersion / weights)
    return residuals / spread, spread


def _errors(fit: Storable, eta: Array, block: Block) -> Array:
    y, mean = block.values(fit.model.response.target.expression), fit.mean(eta, block)
    has_mean = ~np.isnan(mean) & (not fit.model.estimator.quantile)
    return np.asarray(y - np.where(has_mean, mean, fit.centre(eta, block)))


def _check_loss(fit: Storable, eta: Array, block: Block) -> float:
    y = block.values(fit.model.response.target.expression)
    losses = LOSSES["check_loss"].of_fit(fit, y, fit.centre(eta, block), block.weights)
    return float(losses.sum() / block.weights.sum())


def _root_mean_square(values: Array, block: Block) -> float:
    return float(np.sqrt(np.average(values**2, weights=block.weights)))


def _is_integrated(fit: Storable) -> bool:
    """A link bends groups' effects too much for working residuals to be taken as normal."""
    return isinstance(fit, GroupEffects) and fit.residual_type != "raw"


def _integrated_scores(fit: Storable, eta: Array, se: Array, block: Block) -> Array:
    """Return quantile residuals from each row's distribution, averaged over the error in `eta`."""
    below = _MASSES @ [ndtr(fit.scores(eta + point * se, block, 0)) for point in _GRID]
    return np.asarray(ndtri(below.clip(1e-12, 1 - 1e-12)))


def _spread_of_centre(fit: Storable, eta: Array, se: Array, block: Block) -> Array:
    """Return the standard deviation, in original units, that the error in `eta` gives each row."""
    points, masses = _GRID[::4], _MASSES[::4] / _MASSES[::4].sum()
    centres = np.ma.masked_invalid([fit.centre(eta + point * se, block) for point in points])
    squares = (centres - np.ma.average(centres, 0, masses)) ** 2
    return np.asarray(np.sqrt(np.ma.filled(np.ma.average(squares, 0, masses), 0)))


def _coverage(model: StoredModel, sample: Sample, z: Array, df: float) -> float | None:
    fit = model.fit
    if fit.residual_type == "raw" and model.covariance:
        return float(np.mean(np.abs(z) <= stdtrit(df, (1 + fit.model.level) / 2)))
    if model.weights is not None or not isinstance(fit, PredictiveDistribution):  # See `limits`.
        return None
    if model.covariance is None:
        return None
    block = sample.thinned(INTERVAL_ROWS).whole
    matrix, y = block.matrix(fit.columns), block.values(fit.model.response.target.expression)
    parts = fit.uncertainty(block, matrix)
    se = np.sqrt(model.covariance.se(parts.contrasts) ** 2 + parts.known + parts.new)
    low, high = fit.limits(fit.eta(block, matrix), se, block, fit.model.level)
    return None if np.isnan(low).any() else float(np.mean((low <= y) & (y <= high)))


def _is_worse(z: Array, own: ResidualMoments, shared: Dependence, df: float) -> bool:
    """Compare the two mean squares by F, with fewer degrees of freedom where tails are long."""
    ratio, discount = np.mean(z**2) / own.square, 2 / (max(own.kurtosis, 3) - 1)
    p = fdtrc(discount * len(z) / shared.square, discount * df, ratio)
    return bool(ratio > WORSE**2 and p < FALSE_ALARMS)


def _is_biased(
    z: Array, own: ResidualMoments, shared: Dependence, fit: Storable, centroid: Array
) -> bool:
    # The error in the estimates is common to all the new rows, so it does not average out.
    common = _se(fit, centroid[None])[0] ** 2 if isinstance(fit, WeightedQR) else 1 / fit.n
    variance = own.square * (shared.mean / len(z) + common)
    shift, between = abs(z.mean() - own.mean), 1.0 if shared.groups < np.inf else 0.0
    p = 2 * stdtr(shared.df(between, fit.df_resid), -shift / np.sqrt(variance))
    return bool(len(z) >= 10 and shift > BIASED * np.sqrt(own.square) and p < FALSE_ALARMS)
