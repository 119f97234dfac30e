"""Estimators, and the fits that they return. Other packages know a kind only by these names."""

from regpipe.models.absorbed_factors import AbsorbedFactors
from regpipe.models.base import Estimator, Fit, Model, RCall
from regpipe.models.capabilities import (
    Downweighting,
    Exportable,
    LinearPredictor,
    Nestable,
    PredictiveDistribution,
    Profile,
    Profiled,
    Restoring,
    Storable,
    WeightedQR,
    trials_of,
)
from regpipe.models.covariance import CLASSICAL, Clusters, Covariance, ErrorSpec
from regpipe.models.families import Family, family
from regpipe.models.fitting import estimator_for, fit, fit_all
from regpipe.models.group_effects import GroupEffects, GroupTable, VarianceComponent
from regpipe.models.joint import JointFit, OrderedLevels
from regpipe.models.penalty import Penalised, PenaltyPath
from regpipe.models.qr import SharedQR, pass_work
from regpipe.models.response.smearing import AdditiveErrors, smeared
from regpipe.models.response.transform import Response, Target, response
from regpipe.models.searchable import Expansion, FitsSubsets, MinimisesSquares, SubsetFits
