"""The `bootstrap` method: each subset is one resample of the arm's units or clusters."""

from dataclasses import replace

import numpy as np
from scipy import special

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.series import PopulationSeries, SubsetSeries
from unlinked.experiments.estimators.cluster import compute_cell_variances, count_clusters
from unlinked.experiments.estimators.contrast import ArmEstimate, Contrast
from unlinked.experiments.estimators.inference import compute_critical_values
from unlinked.experiments.estimators.linearization import RELATIVE_TOLERANCE, Linearization
from unlinked.experiments.estimators.noise import VarianceModel


def estimate_from_subsets(
    population: PopulationSeries,
    subsets: SubsetSeries,
    linearization: Linearization,
    model: VarianceModel,
    cluster_estimate: ArmEstimate,
) -> tuple[ArmEstimate, Floats]:
    """The arm's estimate, and (rows, subsets) each resample's deviation from its value."""
    subset_count, unit_counts = subsets.weights.shape[1], population.unit_counts
    residuals = linearization.compute_residuals(subsets.totals, subsets.weights)
    # Dividing by each subset's own weight would add its noise, which is large with 16 clusters.
    mean_weights = subsets.weights.mean(axis=1)
    deviations = residuals / mean_weights[:, None]
    variances = (deviations**2).sum(axis=1) / (subset_count - 1)
    degrees_of_freedom = np.full(len(variances), subset_count - 1.0)
    if subsets.resampled_cluster_count is not None:
        # The resamples have the clusters' noise, so they take the same correction.
        cluster_counts = np.minimum(
            count_clusters(population.clusters), subsets.resampled_cluster_count
        )
        degrees_of_freedom = 1 / (1 / degrees_of_freedom + 1 / (cluster_counts - 1))
        variances *= cluster_counts / (cluster_counts - 1)
        cell_variances = compute_cell_variances(population.clusters, linearization)
        ratios = np.where(cell_variances > 0, variances / cell_variances, 1)
        variances = ratios * cluster_estimate.variances
        privacy_variances = ratios * cluster_estimate.privacy_variances
    else:
        assert subsets.noise_variances is not None and subsets.unweighted_unit_counts is not None
        # An unweighted unit adds y^2 to the spread where it should add (y - mean)^2. For values of
        # one sign, the two differ by mean^2 at most.
        means = (linearization.gradients * population.totals).sum(axis=1) / unit_counts
        variances += subsets.unweighted_unit_counts * (means / unit_counts) ** 2
        noise = linearization.combine_variances(subsets.noise_variances) / mean_weights**2
        variances, privacy_variances = replace(model, cell_noise=noise).estimate(
            variances, degrees_of_freedom
        )
    estimate = ArmEstimate(
        cluster_estimate.values, unit_counts, variances, degrees_of_freedom, privacy_variances
    )
    return estimate, deviations


def compute_percentile_offsets(
    contrast: Contrast, control_deviations: Floats, treatment_deviations: Floats, alpha: Floats
) -> Floats:
    """(4, rows): the distances to the lower and upper percentile of the effect, then of the lift.

    Each arm's resamples are stretched to its standard error and to the t distribution. With too few
    subsets to reach the percentiles, the distances are NaN.
    """
    subset_count = max(control_deviations.shape[1], treatment_deviations.shape[1])
    ranks = (subset_count + 1) * alpha / 2 - 1
    if (ranks < 0).all():
        return np.full((4, len(ranks)), np.nan)
    t_ratios = compute_critical_values(contrast.degrees_of_freedom, alpha) / -special.ndtri(
        alpha / 2
    )

    def stretch(deviations: Floats, variances: Floats, shift: int) -> Floats:
        spreads = deviations.var(axis=1, ddof=1)
        # A constant arm's variance is rounding error, which the square root would magnify.
        is_varying = variances > RELATIVE_TOLERANCE * contrast.effect_variances
        scales = np.where(is_varying, t_ratios * np.sqrt(variances / spreads), 0.0)
        columns = (np.arange(subset_count) + shift) % deviations.shape[1]
        return np.asarray(scales[:, None] * deviations[:, columns])

    control = stretch(control_deviations, contrast.control_variances, 0)
    # Both arms' clusters take the same weights in a subset. The shift makes the pairs independent.
    treatment = stretch(treatment_deviations, contrast.treatment_variances, 1)
    effects, bases = contrast.effects[:, None], contrast.control_values[:, None]
    lifts = (effects + treatment - control) / np.abs(bases + control) - effects / np.abs(bases)
    ordered = np.sort([treatment - control, lifts], axis=2)
    rows, indices, fractions = np.arange(len(ranks)), np.maximum(ranks, 0).astype(int), ranks % 1

    def interpolate(resamples: Floats) -> Floats:
        outer, inner = resamples[:, rows, indices], resamples[:, rows, indices + 1]
        return np.asarray(outer + fractions * (inner - outer))

    offsets = np.stack([-interpolate(ordered), interpolate(ordered[:, :, ::-1])], axis=1)
    return np.where(ranks >= 0, offsets.reshape(4, -1), np.nan)
