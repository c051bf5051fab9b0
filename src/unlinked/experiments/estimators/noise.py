"""Estimates an arm's variance from cells that carry Gaussian noise (docs/methods.md)."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from unlinked.experiments.arrays import Bools, Floats
from unlinked.experiments.domain.series import ClusterSeries

# Subtracting all of the noise's expected share would too often leave less than the true variance.
# The margin is a multiple of that share over the root of the degrees of freedom. The multiple grows
# with the logarithm of noise over the independent variance, which is then less of a floor.
_MIN_MARGIN, _MARGIN_SLOPE, _MAX_MARGIN = 0.55, 0.08, 1.2


@dataclass(frozen=True)
class VarianceModel:
    """(rows,): what is known about a value's variance, apart from the spread of its cells."""

    cell_noise: Floats
    """The part of that spread that is expected from noise."""
    total_noise: Floats
    """The variance of the noise in the value itself. It is 0 for a whole arm."""
    independent: Floats
    """The variance if a unit's batches were uncorrelated."""
    typical: Floats
    """A guess at the variance from linked rows. Only `privacy_cost` depends on it."""
    bounds: Floats
    """The most that the variance can be, or NaN. If it equals `independent`, that is exact."""
    pooled_std_errors: Floats
    """The most that batches without cells can add to the standard error."""
    regression_noise: Floats
    """The variance that estimating slopes from noisy cells adds."""

    @property
    def is_exact(self) -> Bools:
        return np.asarray(self.bounds <= self.independent)

    def estimate(
        self, cell_variances: Floats, degrees_of_freedom: Floats, margin_factor: float = 1
    ) -> tuple[Floats, Floats]:
        """The value's variance, and the part of it that linked rows would not have."""
        errors = self.cell_noise / np.sqrt(degrees_of_freedom)
        multiples = _MIN_MARGIN + _MARGIN_SLOPE * np.log1p(4 * errors / self.independent)
        margins = margin_factor * np.fmin(multiples, _MAX_MARGIN) * errors
        lower = cell_variances - self.cell_noise + margins
        variances = np.minimum(np.maximum(self.independent, lower), cell_variances)
        variances = np.fmin((np.sqrt(variances) + self.pooled_std_errors) ** 2, self.bounds)
        variances = np.where(self.is_exact, self.bounds, variances)

        # `typical` stands, unless the cells are over two of the noise's standard errors from it.
        centres = cell_variances - self.cell_noise - self.regression_noise
        radii = 2 * np.sqrt(2) * errors
        upper = (np.sqrt(np.maximum(centres + radii, 0)) + self.pooled_std_errors) ** 2
        linked = np.maximum(np.clip(self.typical, centres - radii, upper), self.typical / 4)
        linked = np.where(self.is_exact, variances, np.minimum(linked, variances))
        return variances + self.total_noise, variances + self.total_noise - linked

    def add(self, other: Self) -> Self:
        """The model of the difference between two independent values."""
        sums = (getattr(self, field.name) + getattr(other, field.name) for field in fields(self))
        pooled = np.hypot(self.pooled_std_errors, other.pooled_std_errors)
        return replace(type(self)(*sums), pooled_std_errors=pooled)


def compute_noise_factors(clusters: ClusterSeries) -> Floats:
    """(rows,): what noise of variance 1 in each cell adds to the cells' variance of the mean."""
    sizes = clusters.unit_counts
    unit_counts = sizes.sum(axis=1, keepdims=True)
    shares, other_counts = sizes / unit_counts, (sizes > 0).sum(axis=1, keepdims=True) - 1
    terms = (sizes > 0) * ((1 - shares) + shares**2 * other_counts / (1 - shares))
    return np.asarray((terms / unit_counts**2).sum(axis=1))
