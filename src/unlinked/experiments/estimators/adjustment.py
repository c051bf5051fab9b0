"""The `regression_adjusted` method: Lin's estimator, on cluster means."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries
from unlinked.experiments.estimators.contrast import ArmEstimate, Contrast, contrast_arms
from unlinked.experiments.estimators.covariates import PairCovariates
from unlinked.experiments.estimators.least_squares import fit_regression
from unlinked.experiments.estimators.linearization import RELATIVE_TOLERANCE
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
    adjusted, regressions = [], []
    for index, estimate in enumerate(estimates):
        sizes = clusters[index].unit_counts
        divisors = np.maximum(sizes, 1)[:, None]
        regression = fit_regression(
            residuals[index][:, None] / divisors,
            sizes,
            covariates.arms[index].totals / divisors,
            covariates.is_usable,
            covariates.target,
        )
        regressions.append(regression)
        cell_variances = regression.covariances[:, 0, 0]
        cell_variances[cell_variances <= RELATIVE_TOLERANCE * estimate.variances] = 0
        model = covariates.arms[index].adjust_model(
            models[index], regression.slopes[:, 0], regression.inflations
        )
        variances, privacy_variances = model.estimate(cell_variances, regression.degrees_of_freedom)
        adjusted.append(
            ArmEstimate(
                estimate.values + regression.predictions[:, 0],
                estimate.unit_counts,
                variances,
                regression.degrees_of_freedom,
                privacy_variances,
            )
        )
    contrast = contrast_arms(adjusted[0], adjusted[1], has_equal_allocation)

    # The target is itself an estimate. Its error moves both arms, so it mostly cancels in the
    # effect, but not in the lift.
    slopes = np.concatenate([regression.slopes for regression in regressions], axis=1)
    target_covariances = covariates.unit_covariances / covariates.target_unit_counts[:, None, None]
    shared = (slopes @ target_covariances @ slopes.swapaxes(1, 2)).transpose(1, 2, 0)
    shared_effect = np.maximum(shared[0, 0] + shared[1, 1] - 2 * shared[0, 1], 0)
    # The slopes' own noise inflates those terms, and HC2 has counted it already.
    noise = np.array(
        [
            regression.is_used.sum(axis=1)
            * (arm.variances / regression.degrees_of_freedom)
            * (arm.unit_counts / covariates.target_unit_counts)
            for arm, regression in zip(adjusted, regressions, strict=True)
        ]
    )
    noise *= np.fmin(shared_effect / noise.sum(axis=0), 1)
    contrast = replace(
        contrast,
        control_variances=contrast.control_variances + shared[0, 0] - noise[0],
        treatment_variances=contrast.treatment_variances + shared[1, 1] - noise[1],
        covariances=shared[0, 1],
    )
    return contrast, regressions[0].is_used | regressions[1].is_used
