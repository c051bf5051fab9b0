"""The `cluster` method: the spread of the cluster sums gives the variance of the mean."""

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries, PopulationSeries
from unlinked.experiments.estimators.contrast import ArmEstimate
from unlinked.experiments.estimators.linearization import Linearization, scale_residuals
from unlinked.experiments.estimators.noise import VarianceModel, compute_noise_factors

# A ratio's variance is taken to be at least this share of the noise in its cells.
_MIN_RATIO_NOISE_SHARE = 0.25


def model_variance(
    population: PopulationSeries, linearization: Linearization, is_binary: Bools
) -> VarianceModel:
    clusters, unit_counts = population.clusters, population.unit_counts
    cell_noise = linearization.combine_variances(clusters.noise_variances)
    cell_noise *= compute_noise_factors(clusters)
    total_noise = linearization.combine_variances(population.total_noise_variances) / unit_counts**2
    independent = linearization.combine_variances(population.independent_variances)
    bounds = linearization.combine_variances(population.variance_bounds)
    if linearization.gradients.shape[1] == 2:
        # The parts' covariance is not stored.
        numerator, denominator = (
            np.abs(linearization.gradients) * np.sqrt(population.independent_variances)
        ).T
        floors = np.fmin(_MIN_RATIO_NOISE_SHARE * cell_noise, independent)
        # The second term holds if the residuals are uncorrelated with the denominator.
        terms = (numerator - denominator) ** 2, numerator**2 - denominator**2, floors
        independent = np.max(terms, axis=0)
        bounds = linearization.combine_std_errors(np.sqrt(population.variance_bounds)) ** 2

    # Where each unit's value is 0 or 1, the rate gives the variance. Noise may push it past either.
    margins = np.minimum(np.sqrt(total_noise), 0.5)
    rates = linearization.values
    rates = np.where(margins > 0, np.clip(rates, margins, 1 - margins), rates)
    is_binomial = is_binary & (rates >= 0) & (rates <= 1)
    binomial = rates * (1 - rates) / (unit_counts - 1)
    # The more often units contribute, the more their batches tend to move together.
    typical = independent * (1 + population.contributor_counts[:, 0] / unit_counts)
    return VarianceModel(
        cell_noise=cell_noise,
        total_noise=total_noise,
        independent=np.where(is_binomial, binomial, independent),
        typical=np.where(is_binomial, binomial, typical),
        bounds=np.where(is_binomial, binomial, bounds),
        pooled_std_errors=linearization.combine_std_errors(population.pooled_std_errors),
        regression_noise=np.zeros(len(unit_counts)),
    )


def estimate_from_clusters(
    population: PopulationSeries, linearization: Linearization, model: VarianceModel
) -> ArmEstimate:
    unit_counts = population.unit_counts
    degrees_of_freedom = count_clusters(population.clusters) - 1
    has_cells = degrees_of_freedom > 0
    cell_variances = compute_cell_variances(population.clusters, linearization)
    variances, privacy_variances = model.estimate(
        np.where(has_cells, cell_variances, np.nan), degrees_of_freedom
    )
    return ArmEstimate(
        values=linearization.values,
        unit_counts=unit_counts,
        variances=variances,
        degrees_of_freedom=np.where(
            has_cells & ~model.is_exact, degrees_of_freedom, unit_counts - 1
        ),
        privacy_variances=privacy_variances,
    )


def compute_cell_variances(clusters: ClusterSeries, linearization: Linearization) -> Floats:
    """(rows,): the variance of the value if the cells had no noise."""
    residuals = linearization.compute_residuals(clusters.totals, clusters.unit_counts)
    return np.asarray((scale_residuals(residuals, clusters) ** 2).sum(axis=1))


def count_clusters(clusters: ClusterSeries) -> Floats:
    """(rows,): the clusters that hold a unit."""
    return np.asarray((clusters.unit_counts > 0).sum(axis=1), dtype=float)


def merge_clusters(cells: Floats, cluster_count: int) -> Floats:
    """Add up the last axis into `cluster_count` clusters. A cluster is a digest's low bits."""
    if cells.shape[-1] == cluster_count:
        return cells
    factor = cells.shape[-1] // cluster_count
    return np.asarray(cells.reshape(*cells.shape[:-1], factor, cluster_count).sum(axis=-2))
