"""The `ivw` method: paired clusters, weighted down where their units are volatile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries, PhaseSeries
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


@dataclass(frozen=True)
class Volatility:
    variances: Floats
    """(rows, clusters): the day-to-day variance of a cluster's units, up to a common factor."""
    is_from_outcome: Bools
    """(rows,): true where there is no pre-period to take it from."""


def estimate_volatility(
    phase: PhaseSeries, clusters: Sequence[ClusterSeries], pre_period_days: Floats
) -> Volatility:
    """Over both arms, at the smaller of their cluster counts."""
    cluster_count = min(arm.unit_counts.shape[1] for arm in clusters)

    def add_arms(cells: Sequence[Floats]) -> Floats:
        return merge_clusters(cells[0], cluster_count) + merge_clusters(cells[1], cluster_count)

    sizes = add_arms([arm.unit_counts for arm in clusters])
    totals = add_arms([arm.totals[:, 0] for arm in clusters])
    squares = add_arms([arm.day_squares for arm in clusters])
    day_counts = np.maximum(phase.measured_day_counts, 1)
    has_pre_period = np.zeros(len(sizes), bool)
    pre_totals = [
        arm.covariate_totals[:, 0] for arm in clusters if arm.covariate_totals is not None
    ]
    pre_squares = [
        arm.covariate_day_squares for arm in clusters if arm.covariate_day_squares is not None
    ]
    if len(pre_totals) == len(pre_squares) == 2:
        has_pre_period = add_arms(pre_squares).sum(axis=1) > 0
        totals = np.where(has_pre_period[:, None], add_arms(pre_totals), totals)
        squares = np.where(has_pre_period[:, None], add_arms(pre_squares), squares)
        day_counts = np.where(has_pre_period, pre_period_days, day_counts)

    mean_squares = squares / np.maximum(sizes, 1)
    variances = mean_squares - (totals / np.maximum(sizes, 1)) ** 2 / day_counts[:, None]
    variances = np.where(variances > RELATIVE_TOLERANCE * mean_squares, variances, 0.0)
    means = (variances * sizes).sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    # Weights move an arm's mean in proportion to its clustered batches, so they cancel in the
    # effect only if both arms pool the same ones.
    pooled_counts = [
        np.zeros(len(sizes)) if arm.pooled is None else arm.pooled.batch_counts
        for arm in (phase.control, phase.treatment)
    ]
    is_weighted = (means > 0) & np.equal(*pooled_counts)[:, None]
    # A cluster's own estimate is noisy, so it is shrunk halfway to the mean.
    return Volatility(np.where(is_weighted, (variances + means) / 2, 1.0), ~has_pre_period)


def estimate_weighted(
    estimates: Sequence[ArmEstimate],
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
    regression = fit_regression(
        outcomes / divisors,
        sizes.prod(axis=1) / np.maximum(sizes.sum(axis=1), 1) / volatility.variances,
        covariate_means[1] - covariate_means[0],
        covariates.is_usable,
        np.zeros(covariates.is_usable.shape),
    )
    shared = regression.covariances.transpose(1, 2, 0)
    # Weights discount a cell's rounding error, while the exact total that they shift has none.
    shared[0, 0] += control.rounding_variances
    shared[1, 1] += treatment.rounding_variances
    total = shared[0, 0] + shared[1, 1]
    variances = total - 2 * shared[0, 1]
    variances[variances < RELATIVE_TOLERANCE * total] = 0

    # (s + b)^2 = (1 + b/s) s^2 + (1 + s/b) b^2, and the right side bounds any other contrast.
    std_errors, bounds = np.sqrt(variances), np.hypot(*(arm.pooled_bounds for arm in estimates))
    shared = shared * (1 + np.where(std_errors > 0, bounds / std_errors, 0))
    pooled_scales = 1 + np.where(bounds > 0, std_errors / bounds, 0)
    contrast = Contrast(
        control_values=control.values + regression.predictions[:, 0],
        treatment_values=treatment.values + regression.predictions[:, 1],
        control_variances=shared[0, 0] + control.pooled_bounds**2 * pooled_scales,
        treatment_variances=shared[1, 1] + treatment.pooled_bounds**2 * pooled_scales,
        covariances=shared[0, 1],
        degrees_of_freedom=regression.degrees_of_freedom,
        pooling_increments=bounds * (bounds + 2 * std_errors)
        - (control.pooled_variances + treatment.pooled_variances),
        rounding_variances=2 * (control.rounding_variances + treatment.rounding_variances),
    )
    excess = compute_student_excess(
        control.correct_for_rounding(), treatment.correct_for_rounding(), has_equal_allocation
    )
    is_control_smaller = control.unit_counts < treatment.unit_counts
    return inflate_smaller_arm(contrast, excess, is_control_smaller), regression.is_used
