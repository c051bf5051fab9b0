"""The `cluster` method: the spread of the cluster sums gives the variance of the mean."""

from dataclasses import replace

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries, PopulationSeries
from unlinked.experiments.estimators.contrast import ArmEstimate
from unlinked.experiments.estimators.linearization import Linearization, scale_residuals


def estimate_from_clusters(
    population: PopulationSeries, linearization: Linearization, is_total_exact: Bools
) -> ArmEstimate:
    clusters, unit_counts, pooled = population.clusters, population.unit_counts, population.pooled
    rounding = linearization.combine_variances(clusters.rounding_variances if clusters else None)
    variances, degrees_of_freedom = np.zeros(len(unit_counts)), unit_counts - 1
    if clusters is not None:
        residuals = linearization.compute_residuals(clusters.totals, clusters.unit_counts)
        variances = (scale_residuals(residuals, clusters) ** 2).sum(axis=1)
        degrees_of_freedom = count_clusters(clusters) - 1
    return ArmEstimate(
        values=linearization.values,
        unit_counts=unit_counts,
        cell_variances=np.where(degrees_of_freedom > 0, variances, np.nan),
        degrees_of_freedom=degrees_of_freedom,
        pooled_bounds=linearization.compute_pooled_bound(pooled),
        pooled_variances=linearization.combine_variances(pooled.variances if pooled else None),
        rounding_variances=rounding / unit_counts**2,
        is_total_exact=is_total_exact,
    )


def apply_binomial_variance(estimate: ArmEstimate, is_binary: Bools) -> ArmEstimate:
    """Where each unit's value is 0 or 1, the rate gives the exact variance, pooled or not."""
    rates, degrees_of_freedom = estimate.values, estimate.unit_counts - 1
    is_exact = is_binary & (rates >= 0) & (rates <= 1)
    variances = rates * (1 - rates) / degrees_of_freedom
    return replace(
        estimate,
        cell_variances=np.where(is_exact, variances, estimate.cell_variances),
        degrees_of_freedom=np.where(is_exact, degrees_of_freedom, estimate.degrees_of_freedom),
        pooled_bounds=np.where(is_exact, 0.0, estimate.pooled_bounds),
        pooled_variances=np.where(is_exact, 0.0, estimate.pooled_variances),
        rounding_variances=np.where(is_exact, 0.0, estimate.rounding_variances),
    )


def count_clusters(clusters: ClusterSeries) -> Floats:
    """(rows,): the clusters that hold a unit."""
    return np.asarray((clusters.unit_counts > 0).sum(axis=1), dtype=float)


def merge_clusters(cells: Floats, cluster_count: int) -> Floats:
    """Add up the last axis into `cluster_count` clusters. A cluster is a digest's low bits."""
    if cells.shape[-1] == cluster_count:
        return cells
    factor = cells.shape[-1] // cluster_count
    return np.asarray(cells.reshape(*cells.shape[:-1], factor, cluster_count).sum(axis=-2))
