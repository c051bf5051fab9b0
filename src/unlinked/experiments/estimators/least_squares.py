"""Weighted least squares over clusters, for all rows at once, with HC2 errors.

HC3 overstates the variance by about (covariates + 2) / clusters, and by more on skewed data, which
hides part of what adjustment gains. HC2 is close to unbiased, and covers with a t quantile.
"""

from dataclasses import dataclass

import numpy as np

from unlinked.experiments.arrays import Bools, Floats

# A covariate is left out if less than this share of its norm is orthogonal to those before it.
_COLLINEARITY_TOLERANCE = 1e-6
# A cluster that the fit must pass through has no residual from which to estimate its variance.
_MAX_LEVERAGE = 0.999


@dataclass(frozen=True)
class Regression:
    intercepts: Floats
    """(rows, outputs)"""
    scores: Floats
    """(rows, outputs, clusters): their products add up to the intercepts' covariances."""
    influences: Floats
    """(rows, clusters): each cluster's weight in an intercept."""
    slopes: Floats
    """(rows, outputs, covariates)"""
    is_used: Bools
    """(rows, covariates)"""
    degrees_of_freedom: Floats


def fit_regression(
    outputs: Floats, weights: Floats, covariates: Floats, is_usable: Bools
) -> Regression:
    """Regress `outputs` on an intercept and the usable `covariates`.

    `outputs` and `covariates` are (rows, variables, clusters). Gram-Schmidt takes the covariates
    one at a time, so each row can leave out its own.
    """
    row_count, covariate_count, _ = covariates.shape
    shares = weights / weights.sum(axis=1, keepdims=True)
    roots = np.sqrt(shares)[:, None]
    centres = covariates @ shares[:, :, None]
    basis = (covariates - centres) * roots
    squared_norms = np.einsum("rck,rck->rc", basis, basis)
    # basis[j] is the sum over k of transform[j, k] * (centred covariate k).
    transform = np.tile(np.eye(covariate_count), (row_count, 1, 1))
    leverages = shares
    is_used = is_usable.copy()
    for index in range(covariate_count):
        column, coefficients = basis[:, index : index + 1], transform[:, index : index + 1]
        if index:
            projections = column @ basis[:, :index].swapaxes(1, 2)
            column -= projections @ basis[:, :index]
            coefficients -= projections @ transform[:, :index]
        squares = column[:, 0] ** 2
        remainders = squares.sum(axis=1)
        is_used[:, index] &= remainders > _COLLINEARITY_TOLERANCE**2 * squared_norms[:, index]
        is_used[:, index] &= (leverages + squares / remainders[:, None]).max(axis=1) < _MAX_LEVERAGE
        scales = np.where(is_used[:, index], remainders**-0.5, 0.0)[:, None, None]
        column *= scales
        coefficients *= scales
        leverages = leverages + column[:, 0] ** 2

    means = outputs @ shares[:, :, None]
    residuals = (outputs - means) * roots
    coordinates = residuals @ basis.swapaxes(1, 2)
    residuals -= coordinates @ basis
    offsets = -transform @ centres
    influences = roots + offsets.swapaxes(1, 2) @ basis
    scores = residuals * (influences / np.sqrt(1 - leverages[:, None]))
    return Regression(
        intercepts=(means + coordinates @ offsets)[:, :, 0],
        scores=scores,
        influences=(influences * roots)[:, 0],
        slopes=coordinates @ transform,
        is_used=is_used,
        degrees_of_freedom=(weights > 0).sum(axis=1) - 1.0 - is_used.sum(axis=1),
    )
