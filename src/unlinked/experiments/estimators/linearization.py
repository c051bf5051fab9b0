"""Reduces a mean, a ratio or a quantile to one value per arm and one residual per cell."""

from dataclasses import dataclass

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries, PopulationSeries

RELATIVE_TOLERANCE = 1e-12
"""Sums of doubles are accurate to about this share of their size. A smaller spread is not real."""


@dataclass(frozen=True)
class MetricParameters:
    """(rows,): the parts of the definitions that the estimators need."""

    is_binary: Bools
    quantile_level: Floats
    design_offset: Floats
    design_slope: Floats
    own_covariate_count: Floats
    pre_period_days: Floats
    alpha: Floats


@dataclass(frozen=True)
class Linearization:
    """An arm's value, and its first-order dependence on the parts' means per unit."""

    values: Floats
    """(rows,)"""
    gradients: Floats
    """(rows, parts)"""

    def compute_residuals(self, totals: Floats, weights: Floats) -> Floats:
        """(rows, cells): each cell's linearized total, less its `weights`' share of all of them."""
        linearized = np.einsum("rp,rpc->rc", self.gradients, totals)
        means = linearized.sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
        residuals = linearized - means * weights
        magnitudes = np.einsum("rp,rpc->r", np.abs(self.gradients), np.abs(totals))
        is_constant = np.abs(residuals).sum(axis=1) <= RELATIVE_TOLERANCE * magnitudes
        residuals[is_constant] = 0
        return np.asarray(residuals)

    def combine_variances(self, variances: Floats) -> Floats:
        """(rows,): the value's variance from independent errors in the parts."""
        return np.asarray((self.gradients**2 * variances).sum(axis=1))

    def combine_std_errors(self, std_errors: Floats) -> Floats:
        """(rows,): the value's standard error if the parts' errors all push it one way."""
        return np.asarray((np.abs(self.gradients) * std_errors).sum(axis=1))


def linearize_mean(population: PopulationSeries, parameters: MetricParameters) -> Linearization:
    """A mean per unit or a ratio of two, with any randomized design inverted."""
    means = population.totals / population.unit_counts[:, None]
    values, gradients = means[:, 0], np.ones_like(means)
    if means.shape[1] == 2:
        values = means[:, 0] / means[:, 1]
        values[np.isinf(values)] = np.nan
        gradients[:, 1] = -values
        gradients /= means[:, 1:]
    slope = parameters.design_slope
    return Linearization((values - parameters.design_offset) / slope, gradients / slope[:, None])


def scale_residuals(residuals: Floats, clusters: ClusterSeries) -> Floats:
    """Scale residuals so that their squares add up to the variance of the mean per unit.

    The scale makes that variance unbiased at any cluster sizes. `residuals` is (rows, clusters) or
    (rows, variables, clusters).
    """
    unit_counts = clusters.unit_counts.sum(axis=1, keepdims=True)
    scales = np.sqrt(unit_counts * (unit_counts - clusters.unit_counts))
    return np.asarray(residuals / (scales if residuals.ndim == 2 else scales[:, None]))
