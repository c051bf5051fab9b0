"""The `bootstrap` method: each subset is one resample of the arm's units or clusters."""

from dataclasses import replace

import numpy as np
from scipy import special

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.series import PopulationSeries, SubsetSeries
from unlinked.experiments.estimators.contrast import ArmEstimate, Contrast
from unlinked.experiments.estimators.inference import compute_critical_values
from unlinked.experiments.estimators.linearization import Linearization


def estimate_from_subsets(
    population: PopulationSeries,
    subsets: SubsetSeries,
    linearization: Linearization,
    cluster_estimate: ArmEstimate,
) -> tuple[ArmEstimate, Floats]:
    """The arm's estimate, and (rows, subsets) each resample's deviation from its value."""
    subset_count, unit_counts = subsets.weights.shape[1], population.unit_counts
    residuals = linearization.compute_residuals(subsets.totals, subsets.weights)
    # Dividing by each subset's own weight would add its noise, which is large with 16 clusters.
    deviations = residuals / subsets.weights.mean(axis=1, keepdims=True)
    variances = (deviations**2).sum(axis=1) / (subset_count - 1)
    degrees_of_freedom = np.full(len(variances), subset_count - 1.0)
    pooled = subsets.pooled
    pooled_variances = linearization.combine_variances(pooled.variances if pooled else None)
    if subsets.resampled_cluster_count is not None:
        cluster_degrees = subsets.resampled_cluster_count - 1
        variances *= subsets.resampled_cluster_count / cluster_degrees
        degrees_of_freedom = 1 / (1 / degrees_of_freedom + 1 / cluster_degrees)
    if subsets.unweighted_unit_counts is not None:
        # Such a unit adds y^2 to the spread where it should add (y - mean)^2. For values of one
        # sign, the two differ by mean^2 at most.
        means = (linearization.gradients * population.totals).sum(axis=1) / unit_counts
        allowances = subsets.unweighted_unit_counts * (means / unit_counts) ** 2
        variances += allowances
        pooled_variances -= allowances
    estimate = replace(
        cluster_estimate,
        cell_variances=variances,
        degrees_of_freedom=degrees_of_freedom,
        pooled_bounds=linearization.compute_pooled_bound(pooled),
        pooled_variances=pooled_variances,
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
        scales = np.where(variances > 0, t_ratios * np.sqrt(variances / spreads), 0.0)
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
