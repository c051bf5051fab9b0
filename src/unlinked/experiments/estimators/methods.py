"""Runs the four methods on the rows of one phase."""

from dataclasses import dataclass, fields

import numpy as np

from unlinked.experiments.arrays import Bools, Floats, Ints
from unlinked.experiments.domain.series import PhaseSeries, PopulationSeries
from unlinked.experiments.estimators.adjustment import estimate_adjusted
from unlinked.experiments.estimators.bootstrap import (
    compute_percentile_offsets,
    estimate_from_subsets,
)
from unlinked.experiments.estimators.cluster import apply_binomial_variance, estimate_from_clusters
from unlinked.experiments.estimators.contrast import Contrast, contrast_arms
from unlinked.experiments.estimators.covariates import select_covariates
from unlinked.experiments.estimators.ivw import estimate_volatility, estimate_weighted
from unlinked.experiments.estimators.linearization import (
    Linearization,
    MetricParameters,
    linearize_mean,
)
from unlinked.experiments.estimators.quantiles import linearize_quantile

METHODS = ("cluster", "bootstrap", "regression_adjusted", "ivw")
CLUSTER, BOOTSTRAP, ADJUSTED, IVW = range(len(METHODS))
DAYS_ENROLLED_BIT = 1 << 30
"""In a covariate mask. Bit i stands for the pre-period covariate at index i."""

# A conversion's exact variance needs no bound for pooled batches, but its adjusted variance does.
# Past this share of the standard error, the bound costs more than adjustment usually gains.
_MAX_BINARY_POOLED_SHARE = 0.05
# Adjustment for a sparse covariate is primary only below this share of the unadjusted variance,
# which a useless covariate almost never reaches.
_MAX_OPTIONAL_VARIANCE_SHARE = 0.85


@dataclass(frozen=True)
class MethodEstimates:
    """The last axis of each array is the rows."""

    contrasts: Contrast
    """(methods, rows)"""
    percentile_offsets: Floats
    """(4, rows): from the bootstrap's effect to its lower and upper percentile, then its lift."""
    covariate_masks: Ints
    """(methods, rows): the covariates used."""
    is_adjusted_primary: Bools
    """(rows,): false where `cluster` is primary."""
    lacks_cells: Bools
    """(methods, rows): true where a method had no clusters or subsets, and repeats `cluster`."""
    has_outcome_weights: Bools
    """(rows,): true where `ivw` had no pre-period."""


def estimate_methods(phase: PhaseSeries, parameters: MetricParameters) -> MethodEstimates:
    """`phase` may be several phases of one shape, stacked along the rows."""
    arms = phase.control, phase.treatment
    row_count = len(phase.measured_day_counts)
    is_equal = np.broadcast_to(phase.has_equal_allocation, row_count)
    linearizations = [_linearize(arm, parameters, phase.measured_day_counts) for arm in arms]
    estimates = [
        estimate_from_clusters(arm, linearization, parameters.is_whole_arm)
        for arm, linearization in zip(arms, linearizations, strict=True)
    ]
    exact = [apply_binomial_variance(estimate, parameters.is_binary) for estimate in estimates]
    plain = contrast_arms(exact[0], exact[1], is_equal)

    contrasts = [plain] * len(METHODS)
    percentile_offsets = np.full((4, row_count), np.nan)
    covariate_masks = np.zeros((len(METHODS), row_count), np.int64)
    lacks_cells = np.ones((len(METHODS), row_count), bool)
    lacks_cells[CLUSTER] = False
    is_adjusted_primary, has_outcome_weights = np.zeros((2, row_count), bool)

    subsets = [arm.subsets for arm in arms if arm.subsets is not None]
    if len(subsets) == 2 and all(arm.weights.shape[1] > 1 for arm in subsets):
        (control, control_deviations), (treatment, treatment_deviations) = map(
            estimate_from_subsets, arms, subsets, linearizations, estimates, strict=True
        )
        bootstrap = contrast_arms(control, treatment, is_equal)
        lacks_cells[BOOTSTRAP] = np.isnan(bootstrap.effect_variances)
        contrasts[BOOTSTRAP] = plain.select(lacks_cells[BOOTSTRAP], bootstrap)
        percentile_offsets = compute_percentile_offsets(
            bootstrap, control_deviations, treatment_deviations, parameters.alpha
        )

    clusters = [arm.clusters for arm in arms if arm.clusters is not None]
    if len(clusters) == 2:
        lacks_cells[ADJUSTED:] = False
    if len(clusters) == 2 and phase.control.quantiles is None:
        residuals = [
            linearization.compute_residuals(arm.totals, arm.unit_counts)
            for linearization, arm in zip(linearizations, clusters, strict=True)
        ]
        levels = np.abs(plain.control_values + plain.treatment_values) / 2
        covariates = select_covariates(
            phase,
            clusters[0],
            clusters[1],
            parameters.own_covariate_count,
            np.sqrt(plain.effect_variances) / levels,
        )
        if covariates.is_usable.any():
            adjusted, is_used = estimate_adjusted(
                estimates, clusters, residuals, covariates, is_equal
            )
            bounds = np.hypot(estimates[0].pooled_bounds, estimates[1].pooled_bounds)
            is_mostly_clustered = bounds**2 <= _MAX_BINARY_POOLED_SHARE**2 * plain.effect_variances
            is_used &= (is_mostly_clustered | ~parameters.is_binary)[:, None]
            contrasts[ADJUSTED] = adjusted.select(np.any(is_used, axis=1), plain)
            covariate_masks[ADJUSTED] = _encode_covariates(is_used)
            is_clear_gain = (
                adjusted.effect_variances < _MAX_OPTIONAL_VARIANCE_SHARE * plain.effect_variances
            )
            is_adjusted_primary = is_used.any(axis=1) & (is_clear_gain | ~covariates.is_optional)
        volatility = estimate_volatility(phase, clusters, parameters.pre_period_days)
        weighted, is_used = estimate_weighted(
            estimates, clusters, residuals, covariates, volatility, is_equal
        )
        lacks_cells[IVW] = ~(weighted.degrees_of_freedom > 0)
        contrasts[IVW] = plain.select(lacks_cells[IVW], weighted)
        covariate_masks[IVW] = _encode_covariates(is_used)
        has_outcome_weights = volatility.is_from_outcome & ~lacks_cells[IVW]

    stacked = Contrast(
        *(
            np.array([getattr(contrast, field.name) for contrast in contrasts])
            for field in fields(Contrast)
        )
    )
    return MethodEstimates(
        stacked,
        percentile_offsets,
        covariate_masks,
        is_adjusted_primary,
        lacks_cells,
        has_outcome_weights,
    )


def _linearize(
    population: PopulationSeries, parameters: MetricParameters, batch_counts: Floats
) -> Linearization:
    if population.quantiles is None:
        return linearize_mean(population, parameters)
    return linearize_quantile(
        population, population.quantiles, parameters.quantile_level, batch_counts
    )


def _encode_covariates(is_used: Bools) -> Ints:
    bits = 1 << np.arange(is_used.shape[1])
    bits[-1] = DAYS_ENROLLED_BIT
    return np.asarray(is_used @ bits)
