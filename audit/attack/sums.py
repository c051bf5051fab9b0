"""Noisy sums over known units, and the Gaussian likelihood that they give each unit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from audit.dataset import Floats, Ints

type Singles = NDArray[np.float32]

# Relative to the diagonal. It keeps a single-precision Gram matrix positive definite.
JITTER = 1e-5


class Block:
    """Sums that cover only `units`. Their weights (sum by unit) are `loadings @ basis`."""

    def __init__(self, units: Ints, sum_index: Ints, weights: Singles) -> None:
        gram = (weights @ weights.T).astype(np.float64)
        _, pivots, rank, _ = lapack.dpstrf(gram, tol=1e-6)
        rows = pivots[:rank] - 1
        self.units = units
        self.sum_index = sum_index
        self.basis = weights[rows]
        self.loadings = np.linalg.solve(gram[np.ix_(rows, rows)], gram[rows]).T


def build_blocks(sum_index: Ints, group: Ints) -> list[Block]:
    """One block for each `group` of units. `sum_index` is by partition and unit."""
    blocks = []
    for label in np.unique(group):
        units = np.flatnonzero(group == label)
        sums, rows = np.unique(sum_index[:, units], return_inverse=True)
        weights = np.zeros((len(sums), len(units)), np.float32)
        weights[rows, np.arange(len(units))] = 1
        blocks.append(Block(units, sums, weights))
    return blocks


@dataclass(frozen=True)
class Sums:
    """Sums of purchase amounts to the `power` 0, 1 or 2, with independent Gaussian errors."""

    blocks: list[Block]
    power: int
    values: Floats
    variances: Floats
    days: range | None = None
    """None for running sums. Otherwise the blocks index only the units that can buy on `days`."""

    def compute_residuals(self, unit_values: Floats) -> Floats:
        residuals = self.values.copy()
        for block in self.blocks:
            residuals[block.sum_index] -= block.loadings @ (block.basis @ unit_values[block.units])
        return residuals


class BlockLikelihood:
    """The likelihood of one block's sums, if its units' values are independent and Gaussian."""

    def __init__(self, block: Block, sums: Sums) -> None:
        self.block = block
        # The least-squares estimate of the basis sums, and its error covariance.
        weighted = block.loadings.T / sums.variances[block.sum_index]
        self._noise = np.linalg.inv(weighted @ block.loadings)
        self._values = self._noise @ (weighted @ sums.values[block.sum_index])

    def set_variances(self, variance: Singles) -> None:
        scaled = self.block.basis * np.sqrt(variance)
        gram = scaled @ scaled.T
        covariance = self._noise + gram + JITTER * np.diag(gram.diagonal())
        self._whitener = lapack.dtrtri(np.linalg.cholesky(covariance), lower=1)[0]
        whitened = blas.strmm(1, self._whitener, self.block.basis.T, side=1, lower=1, trans_a=1)
        self._curvature = np.einsum("ij,ij->i", whitened, whitened)

    def compute_gradients(self, mean: Singles) -> tuple[Singles, Singles]:
        """The slope and negated curvature of the log-likelihood in each unit's `mean`."""
        residuals = self._whitener @ (self._values - self.block.basis @ mean)
        slope = (residuals @ self._whitener).astype(np.float32) @ self.block.basis
        # Amounts are heavy-tailed. Without this factor, one outlier makes many units overshoot.
        dispersion = max(float(residuals @ residuals) / len(residuals), 1)
        return slope / dispersion, self._curvature / dispersion
