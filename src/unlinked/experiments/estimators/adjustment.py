"""The `regression_adjusted` method: CUPED on cluster means, with one slope for both arms.

A slope for each arm would rest on half the cells, and the smaller arm's would be mostly noise.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries
from unlinked.experiments.estimators.cluster import count_clusters
from unlinked.experiments.estimators.contrast import ArmEstimate, Contrast, contrast_arms
from unlinked.experiments.estimators.covariates import PairCovariates
from unlinked.experiments.estimators.least_squares import Regression, fit_regression
from unlinked.experiments.estimators.linearization import RELATIVE_TOLERANCE, scale_residuals
from unlinked.experiments.estimators.noise import VarianceModel


def estimate_adjusted(
    estimates: Sequence[ArmEstimate],
    models: Sequence[VarianceModel],
    clusters: Sequence[ClusterSeries],
    residuals: Sequence[Floats],
    covariates: PairCovariates,
    has_equal_allocation: Bools,
) -> tuple[Contrast, Bools]:
    """Both arms' values had their covariates been average, and which covariates were used."""
    regression = _fit_half_effect(clusters, residuals, covariates)
    slopes, is_used = regression.slopes[:, 0, 1:], regression.is_used[:, 1:]
    boundary = [clusters[0].unit_counts.shape[1]]
    scores = np.split(2 * regression.scores[:, 0], boundary, axis=1)
    influences = np.split(2 * regression.influences, boundary, axis=1)

    # The target is itself an estimate. Its error moves both arms, so it cancels in the effect, but
    # not in the lift.
    pair_counts = estimates[0].unit_counts + estimates[1].unit_counts
    target_variances = np.zeros(len(slopes))
    adjusted, target_covariances = [], []
    for index, (estimate, arm) in enumerate(zip(estimates, covariates.arms, strict=True)):
        sizes, unit_counts = clusters[index].unit_counts, estimate.unit_counts
        cell_variances = (scores[index] ** 2).sum(axis=1)
        cell_variances[cell_variances <= RELATIVE_TOLERANCE * estimate.variances] = 0
        inflations = unit_counts * (influences[index] ** 2 / np.maximum(sizes, 1)).sum(axis=1)
        degrees_of_freedom = count_clusters(clusters[index]) - 1 - is_used.sum(axis=1) / 2
        model = arm.adjust_model(models[index], slopes, inflations)
        variances, privacy_variances = model.estimate(cell_variances, degrees_of_freedom)
        values = estimate.values - (slopes * (arm.means - covariates.target)).sum(axis=1)
        adjusted.append(
            ArmEstimate(values, unit_counts, variances, degrees_of_freedom, privacy_variances)
        )
        fitted = np.einsum("rc,rck->rk", slopes, arm.scaled_residuals)
        unexplained = scale_residuals(residuals[index], clusters[index]) - fitted
        # These terms take HC2's scale too, since much of them cancels against the cells' variance.
        scales = np.where(cell_variances > 0, cell_variances / (unexplained**2).sum(axis=1), 1)
        scales *= unit_counts / covariates.target_unit_counts
        target_variances += scales * (fitted**2).sum(axis=1) * unit_counts / pair_counts
        target_covariances.append(scales * (fitted * unexplained).sum(axis=1))

    # With more arms, the control's own slopes give it the same value beside each of them.
    own_slopes = _fit_control_slopes(clusters[0], residuals[0], covariates)
    shifts = ((slopes - own_slopes) * (covariates.arms[0].means - covariates.target)).sum(axis=1)
    shifts = np.where(covariates.target_unit_counts > pair_counts, shifts, 0)
    contrast = contrast_arms(adjusted[0], adjusted[1], has_equal_allocation)
    control_terms, treatment_terms = target_variances + 2 * np.array(target_covariances)
    contrast = replace(
        contrast,
        control_values=contrast.control_values + shifts,
        treatment_values=contrast.treatment_values + shifts,
        control_variances=contrast.control_variances + control_terms,
        treatment_variances=contrast.treatment_variances + treatment_terms,
        covariances=(control_terms + treatment_terms) / 2,
    )
    return contrast, is_used


def _fit_control_slopes(
    clusters: ClusterSeries, residuals: Floats, covariates: PairCovariates
) -> Floats:
    divisors = np.maximum(clusters.unit_counts, 1)[:, None]
    outputs, means = residuals[:, None] / divisors, covariates.arms[0].totals / divisors
    return fit_regression(outputs, clusters.unit_counts, means, covariates.is_usable).slopes[:, 0]


def _fit_half_effect(
    clusters: Sequence[ClusterSeries], residuals: Sequence[Floats], covariates: PairCovariates
) -> Regression:
    """Negating the control's cells makes the intercept half of the effect.

    The first regressor is the arm's sign. An arm counts towards the slopes by its units.
    """
    variables, weights = [], []
    for index, sign in enumerate([-1, 1]):
        sizes = clusters[index].unit_counts
        totals = [residuals[index][:, None], sizes[:, None], covariates.arms[index].totals]
        variables.append(sign * np.concatenate(totals, axis=1) / np.maximum(sizes, 1)[:, None])
        weights.append(sizes * sizes.mean(axis=1, keepdims=True))
    stacked = np.concatenate(variables, axis=2)
    is_usable = np.insert(covariates.is_usable, 0, True, axis=1)
    return fit_regression(stacked[:, :1], np.hstack(weights), stacked[:, 1:], is_usable)
