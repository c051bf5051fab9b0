"""The `ivw` method: paired clusters, weighted down where their units are volatile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries, CovariateSeries, PhaseSeries
from unlinked.experiments.estimators.cluster import merge_clusters
from unlinked.experiments.estimators.contrast import (
    ArmEstimate,
    Contrast,
    compute_student_excess,
    inflate_smaller_arm,
)
from unlinked.experiments.estimators.covariates import PairCovariates
from unlinked.experiments.estimators.least_squares import fit_regression
from unlinked.experiments.estimators.linearization import RELATIVE_TOLERANCE
from unlinked.experiments.estimators.noise import VarianceModel

# Two arms' estimates seldom both fall short. One for their difference needs more margin.
_PAIRED_MARGIN_FACTOR = 1.7


@dataclass(frozen=True)
class Volatility:
    variances: Floats
    """(rows, clusters): the day-to-day variance of a cluster's units, up to a common factor."""
    is_from_outcome: Bools
    """(rows,): true where there is no pre-period to take it from."""


def estimate_volatility(phase: PhaseSeries, pre_period_days: Floats) -> Volatility:
    """Over both arms, at the smaller of their cluster counts. Only declared sizes store it."""
    arms = phase.control, phase.treatment
    cluster_count = min(arm.clusters.unit_counts.shape[1] for arm in arms)
    sizes = np.add(*(merge_clusters(arm.clusters.unit_counts, cluster_count) for arm in arms))
    day_counts = np.maximum(phase.measured_day_counts, 1)
    variances = _estimate_day_variances([arm.clusters for arm in arms], sizes, day_counts)
    has_pre_period = np.zeros(len(sizes), bool)
    covariates = [arm.covariates for arm in arms if arm.covariates and arm.covariates.squares]
    if len(covariates) == len(arms):
        has_pre_period = np.add(*(series.effective_counts for series in covariates)) > 0
        pre_variances = _estimate_day_variances(covariates, sizes, pre_period_days)
        variances = np.where(has_pre_period[:, None], pre_variances, variances)
    return Volatility(variances, ~has_pre_period & all(arm.clusters.squares for arm in arms))


def _estimate_day_variances(
    arms: Sequence[ClusterSeries | CovariateSeries], sizes: Floats, day_counts: Floats
) -> Floats:
    """(rows, clusters), from the arms' first part or covariate. Without squares, all are 1."""
    totals, squares = np.zeros((2, *sizes.shape))
    total_noise, square_noise = np.zeros((2, len(sizes), 1))
    for arm in arms:
        if arm.squares is None:
            return np.ones_like(sizes)
        merged_count = arm.totals.shape[2] / sizes.shape[1]
        totals += merge_clusters(arm.totals[:, 0], sizes.shape[1])
        squares += merge_clusters(arm.squares.totals, sizes.shape[1])
        total_noise += arm.noise_variances[:, :1] * merged_count
        square_noise += arm.squares.noise_variances[:, None] * merged_count

    def average(values: Floats) -> Floats:
        return np.asarray((values * sizes).sum(axis=1) / sizes.sum(axis=1))[:, None]

    divisors = np.maximum(sizes, 1)
    daily_means = totals / divisors / day_counts[:, None]
    variances = (squares - totals * daily_means) / divisors
    noise = average((square_noise + 4 * daily_means**2 * total_noise) / divisors**2)
    reliabilities = np.fmax(1 - noise / average((variances - average(variances)) ** 2), 0)
    variances = np.where(variances > RELATIVE_TOLERANCE * np.abs(squares) / divisors, variances, 0)
    means = average(variances)
    # A cluster's own estimate is shrunk halfway to the mean, and further by the noise's share.
    return np.asarray(np.where(means > 0, means + (variances - means) * reliabilities / 2, 1.0))


def estimate_weighted(
    estimates: Sequence[ArmEstimate],
    models: Sequence[VarianceModel],
    clusters: Sequence[ClusterSeries],
    residuals: Sequence[Floats],
    covariates: PairCovariates,
    volatility: Volatility,
    has_equal_allocation: Bools,
) -> tuple[Contrast, Bools]:
    """Both arms' values under shared weights, and which covariates were used.

    Regressing each arm on the covariate differences, with the same weights, gives intercepts whose
    difference is the intercept of the paired differences. Lift needs them apart.
    """
    control, treatment = estimates
    cluster_count = volatility.variances.shape[1]
    sizes = np.stack([merge_clusters(arm.unit_counts, cluster_count) for arm in clusters], axis=1)
    divisors = np.maximum(sizes, 1)
    outcomes = np.stack([merge_clusters(arm, cluster_count) for arm in residuals], axis=1)
    covariate_means = [
        merge_clusters(arm.totals, cluster_count) / divisors[:, index, None]
        for index, arm in enumerate(covariates.arms)
    ]
    pair_sizes = sizes.prod(axis=1) / np.maximum(sizes.sum(axis=1), 1)
    regression = fit_regression(
        outcomes / divisors,
        pair_sizes / volatility.variances,
        covariate_means[1] - covariate_means[0],
        covariates.is_usable,
    )
    shared = (regression.scores @ regression.scores.swapaxes(1, 2)).transpose(1, 2, 0)
    total = shared[0, 0] + shared[1, 1]
    cell_variances = total - 2 * shared[0, 1]
    cell_variances[cell_variances < RELATIVE_TOLERANCE * total] = 0

    slopes = regression.slopes[:, 1] - regression.slopes[:, 0]
    inflations = pair_sizes.sum(axis=1) * np.nansum(regression.influences**2 / pair_sizes, axis=1)
    control_model, treatment_model = (
        arm.adjust_model(model, slopes, inflations)
        for arm, model in zip(covariates.arms, models, strict=True)
    )
    variances, privacy_variances = control_model.add(treatment_model).estimate(
        cell_variances, regression.degrees_of_freedom, _PAIRED_MARGIN_FACTOR
    )
    # Scaling all three terms keeps the arms' correlation. Any excess is independent of it.
    scales = np.fmin(variances / cell_variances, 1)
    increments = (variances - scales * cell_variances) / 2
    contrast = Contrast(
        control_values=control.values + regression.intercepts[:, 0],
        treatment_values=treatment.values + regression.intercepts[:, 1],
        control_variances=shared[0, 0] * scales + increments,
        treatment_variances=shared[1, 1] * scales + increments,
        covariances=shared[0, 1] * scales,
        degrees_of_freedom=regression.degrees_of_freedom,
        privacy_variances=privacy_variances,
    )
    excess = compute_student_excess(control, treatment, has_equal_allocation)
    is_control_smaller = control.unit_counts < treatment.unit_counts
    return inflate_smaller_arm(contrast, excess, is_control_smaller), regression.is_used
