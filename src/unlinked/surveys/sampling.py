"""The sampling design: strata, primary sampling units (PSUs) and sampling fractions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from unlinked.surveys.intervals import Floats, Integers

_MAX_LOOPED_COLUMNS = 8
"""Up to this width, building a sparse matrix costs more than summing each column."""


def sum_by(indexes: Integers, values: NDArray[np.number], size: int) -> Floats:
    """The sums of the rows of `values` that share an index."""
    if values.ndim == 1:
        return np.bincount(indexes, np.asarray(values, dtype=float), size).astype(float)
    if values.shape[1] <= _MAX_LOOPED_COLUMNS:
        return np.column_stack([sum_by(indexes, column, size) for column in values.T])
    positions = np.arange(len(indexes))
    indicator = coo_array((np.ones(len(indexes)), (indexes, positions)), (size, len(indexes)))
    return np.asarray(indicator.tocsr() @ values)


@dataclass(frozen=True)
class SamplingDesign:
    """Without clusters, each respondent is a PSU, and each stratum has one entry in `psu_keys`."""

    is_clustered: bool
    stratum_index: Integers
    """For each group of respondents."""
    psu_index: Integers
    """For each group of respondents."""
    psu_keys: NDArray[np.uint64]
    psu_stratum: Integers
    psu_count: Floats
    """For each stratum."""
    sampling_fraction: Floats
    """For each stratum."""

    @classmethod
    def from_groups(
        cls,
        stratum: NDArray[np.uint64],
        cluster: NDArray[np.uint64] | None,
        respondent_count: Integers,
        weight: Floats,
        population_size: float = np.inf,
    ) -> Self:
        strata, stratum_index = np.unique(stratum, return_inverse=True)
        # Clusters are nested in strata: the same name in two strata is two clusters.
        keys = stratum if cluster is None else stratum * np.uint64(0x9E3779B97F4A7C15) ^ cluster
        psu_keys, psu_index = np.unique(keys, return_inverse=True)
        psu_stratum = np.zeros(len(psu_keys), dtype=np.int64)
        psu_stratum[psu_index] = stratum_index
        sample_sizes = sum_by(stratum_index, respondent_count, len(strata))
        psu_count = sample_sizes if cluster is None else np.bincount(psu_stratum).astype(float)
        # The weights divide the population among the strata.
        population_shares = sum_by(stratum_index, weight, len(strata)) / weight.sum()
        fraction = np.minimum(sample_sizes / population_shares / population_size, 1)
        return cls(
            cluster is not None,
            stratum_index,
            psu_index,
            psu_keys,
            psu_stratum,
            psu_count,
            fraction,
        )

    @property
    def scale(self) -> Floats:
        """Each stratum's factor on its sum of squared PSU totals."""
        bessel = np.where(self.psu_count > 1, self.psu_count / np.maximum(self.psu_count - 1, 1), 1)
        return (1 - self.sampling_fraction) * bessel

    @property
    def centering(self) -> Floats:
        """Each stratum's factor on its squared total. A lone PSU is centred on the grand mean."""
        return np.where(self.psu_count > 1, self.scale / self.psu_count, 0)

    def get_degrees_of_freedom(self, psu_count: Floats, centered_stratum_count: Floats) -> Floats:
        """For domains that span these numbers of PSUs, and of strata with several PSUs.

        A domain with one PSU in each stratum still varies against the strata's other PSUs, hence
        the lower bound. NaN if the variance can't be estimated.
        """
        bounded = (psu_count - centered_stratum_count).clip((psu_count - 1) / 2, psu_count - 1)
        return np.where(psu_count > 1, np.maximum(bounded, 1), np.nan)
