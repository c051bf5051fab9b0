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
from unlinked.experiments.estimators.noise import VarianceModel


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

    def add_arms(cells: Sequence[Floats]) -> Floats:
        return merge_clusters(cells[0], cluster_count) + merge_clusters(cells[1], cluster_count)

    sizes = add_arms([arm.clusters.unit_counts for arm in arms])
    has_pre_period = np.zeros(len(sizes), bool)
    outcome_squares = [arm.clusters.squares for arm in arms if arm.clusters.squares is not None]
    if len(outcome_squares) < len(arms):
        return Volatility(np.ones_like(sizes), has_pre_period)
    totals = add_arms([arm.clusters.totals[:, 0] for arm in arms])
    squares = add_arms(outcome_squares)
    day_counts = np.maximum(phase.measured_day_counts, 1)
    covariates = [arm.covariates for arm in arms if arm.covariates is not None]
    pre_squares = [series.squares for series in covariates if series.squares is not None]
    if len(pre_squares) == len(arms):
        has_pre_period = np.add(*(series.effective_counts for series in covariates)) > 0
        pre_totals = add_arms([series.totals[:, 0] for series in covariates])
        totals = np.where(has_pre_period[:, None], pre_totals, totals)
        squares = np.where(has_pre_period[:, None], add_arms(pre_squares), squares)
        day_counts = np.where(has_pre_period, pre_period_days, day_counts)

    mean_squares = squares / np.maximum(sizes, 1)
    variances = mean_squares - (totals / np.maximum(sizes, 1)) ** 2 / day_counts[:, None]
    variances = np.where(variances > RELATIVE_TOLERANCE * mean_squares, variances, 0.0)
    means = (variances * sizes).sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    # A cluster's own estimate is noisy, so it is shrunk halfway to the mean.
    return Volatility(np.where(means > 0, (variances + means) / 2, 1.0), ~has_pre_period)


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
    regression = fit_regression(
        outcomes / divisors,
        sizes.prod(axis=1) / np.maximum(sizes.sum(axis=1), 1) / volatility.variances,
        covariate_means[1] - covariate_means[0],
        covariates.is_usable,
        np.zeros(covariates.is_usable.shape),
    )
    shared = regression.covariances.transpose(1, 2, 0)
    total = shared[0, 0] + shared[1, 1]
    cell_variances = total - 2 * shared[0, 1]
    cell_variances[cell_variances < RELATIVE_TOLERANCE * total] = 0

    slopes = regression.slopes[:, 1] - regression.slopes[:, 0]
    control_model, treatment_model = (
        arm.adjust_model(model, slopes, regression.inflations)
        for arm, model in zip(covariates.arms, models, strict=True)
    )
    variances, privacy_variances = control_model.add(treatment_model).estimate(
        cell_variances, regression.degrees_of_freedom
    )
    # Scaling all three terms keeps the arms' correlation. Any excess is independent of it.
    scales = np.fmin(variances / cell_variances, 1)
    increments = (variances - scales * cell_variances) / 2
    contrast = Contrast(
        control_values=control.values + regression.predictions[:, 0],
        treatment_values=treatment.values + regression.predictions[:, 1],
        control_variances=shared[0, 0] * scales + increments,
        treatment_variances=shared[1, 1] * scales + increments,
        covariances=shared[0, 1] * scales,
        degrees_of_freedom=regression.degrees_of_freedom,
        privacy_variances=privacy_variances,
    )
    excess = compute_student_excess(control, treatment, has_equal_allocation)
    is_control_smaller = control.unit_counts < treatment.unit_counts
    return inflate_smaller_arm(contrast, excess, is_control_smaller), regression.is_used
