"""Turns the estimates into the rows of `experiment_results_daily`.

Arrays are (methods, rows), or (rows,) where all methods share a value.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unlinked.experiments.arrays import Bools, Floats, Ints
from unlinked.experiments.domain.rows import ResultRows
from unlinked.experiments.domain.series import ComparisonSeries
from unlinked.experiments.domain.status import StatusCode
from unlinked.experiments.estimators.contrast import Contrast
from unlinked.experiments.estimators.inference import (
    compute_critical_values,
    compute_expected_losses,
    compute_p_values,
)
from unlinked.experiments.estimators.lift import compute_lift_interval, get_lift_bases
from unlinked.experiments.estimators.methods import (
    ADJUSTED,
    BOOTSTRAP,
    CLUSTER,
    DAYS_ENROLLED_BIT,
    IVW,
    METHODS,
)
from unlinked.experiments.estimators.multiplicity import adjust_p_values
from unlinked.experiments.estimators.power import fit_power_curve
from unlinked.experiments.estimators.sequential import compute_alpha_shares, compute_last_share
from unlinked.experiments.tables import status
from unlinked.experiments.tables.comparisons import ComparisonRows
from unlinked.experiments.tables.history import round_history
from unlinked.experiments.tables.labels import RowLabels

type Columns = dict[str, NDArray[Any]]

_METHOD_INDICES = np.arange(len(METHODS))[:, None]
_MAX_BIGINT = 1e18


def build_result_rows(rows: ComparisonRows) -> ResultRows:
    labels = RowLabels(rows.labels, rows.label_indices)
    columns = _build_label_columns(rows, labels)
    min_steps = np.concatenate(
        [
            np.where(label.has_few_contributors, label.min_rounding_steps, np.nan)
            for label in rows.labels
        ]
    )
    estimates = round_history(rows.estimates, ~columns["is_latest"], min_steps)
    rows, contrast = replace(rows, estimates=estimates), estimates.contrasts
    directions = np.where(columns["desired_change"] == "decrease", -1.0, 1.0)
    critical_values = compute_critical_values(contrast.degrees_of_freedom, columns["alpha"])
    columns |= _build_effect_columns(contrast, directions)
    columns |= _build_interval_columns(contrast, critical_values, "")
    columns |= _build_decision_columns(rows, labels, columns, directions)
    columns |= _build_method_columns(rows, labels, columns)
    columns |= _adjust_within_families(labels, columns)
    columns["privacy_cost"] = _compute_privacy_costs(rows, critical_values, columns["alpha"])
    statuses = rows.caveat_sets.build_columns(rows.caveat_set_ids, _get_conditions(rows, columns))
    shape = contrast.control_values.shape
    return ResultRows(
        **{name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()},
        **statuses._asdict(),
    )


def _build_label_columns(rows: ComparisonRows, labels: RowLabels) -> Columns:
    as_of_dates = np.concatenate([label.as_of_dates for label in rows.labels])
    measured_from = labels.get_dates("measured_from")
    measured_from[measured_from > as_of_dates] = None
    return {
        "experiment_id": labels.get_column("experiment.experiment_id"),
        "control_variant": labels.get_column("experiment.control_variant"),
        "starts_on": labels.get_dates("experiment.starts_on"),
        "ends_on": labels.get_dates("experiment.ends_on"),
        "alpha": labels.get_numbers("experiment.alpha"),
        "target_lift": labels.get_numbers("experiment.target_lift"),
        "metric": labels.get_column("metric.name"),
        "metric_role": labels.get_column("metric.role"),
        "desired_change": labels.get_column("metric.desired_change"),
        "non_inferiority_margin": labels.get_numbers("metric.non_inferiority_margin"),
        "aggregation": labels.get_column("metric.aggregation"),
        "denominator": labels.get_column("metric.denominator"),
        "quantile_level": labels.get_numbers("metric.quantile_level"),
        "cap_value": labels.get_numbers("metric.cap_value"),
        "display_unit": labels.get_column("metric.display_unit"),
        "epsilon": labels.expand(
            [label.metric.design and label.metric.design.epsilon for label in rows.labels]
        ),
        "variant": labels.get_column("variant"),
        "segment_name": labels.get_column("segment.name"),
        "segment_value": labels.get_column("segment.value"),
        "method": np.array(METHODS, object)[:, None],
        "as_of_date": as_of_dates,
        "measured_from": measured_from,
        "is_latest": as_of_dates == labels.get_dates("latest_as_of_date"),
        "control_units": rows.unit_counts[0],
        "treatment_units": rows.unit_counts[1],
        "completed_window_fraction": rows.completed_unit_counts / rows.unit_counts.sum(axis=0),
    }


def _build_effect_columns(contrast: Contrast, directions: Floats) -> Columns:
    effects, std_errors = contrast.effects, np.sqrt(contrast.effect_variances)
    degrees_of_freedom = np.where(np.isnan(std_errors), np.nan, contrast.degrees_of_freedom)
    p_values = np.where(
        std_errors > 0, compute_p_values(effects / std_errors, degrees_of_freedom), np.nan
    )
    benefits = directions * effects
    loss_probabilities = np.where(benefits > 0, p_values / 2, 1 - p_values / 2)
    return {
        "control_mean": contrast.control_values,
        "treatment_mean": contrast.treatment_values,
        "effect": effects,
        "std_error": std_errors,
        "degrees_of_freedom": degrees_of_freedom,
        "p_value": p_values,
        "lift": effects / get_lift_bases(contrast),
        "chance_to_win": np.where(benefits > 0, 1 - p_values / 2, p_values / 2),
        "expected_loss": compute_expected_losses(
            benefits, std_errors, degrees_of_freedom, loss_probabilities
        ),
    }


def _build_interval_columns(contrast: Contrast, critical_values: Floats, prefix: str) -> Columns:
    effects, radii = contrast.effects, critical_values * np.sqrt(contrast.effect_variances)
    lift_lower, lift_upper = compute_lift_interval(contrast, critical_values)
    return {
        f"{prefix}ci_lower": effects - radii,
        f"{prefix}ci_upper": effects + radii,
        f"{prefix}lift_ci_lower": lift_lower,
        f"{prefix}lift_ci_upper": lift_upper,
    }


def _build_decision_columns(
    rows: ComparisonRows, labels: RowLabels, columns: Columns, directions: Floats
) -> Columns:
    """The sequential intervals, those at the decision's share of alpha, and the latter's power."""
    contrast = rows.estimates.contrasts
    day_indices = np.maximum((columns["as_of_date"] - columns["starts_on"]).astype(np.int64), 0)
    day_count = int(day_indices.max()) + 1
    schedule_ids: dict[tuple[int | None, ...], int] = {}
    schedule_indices = labels.expand(
        [
            schedule_ids.setdefault(_get_last_days(label), len(schedule_ids))
            for label in rows.labels
        ],
        np.int64,
    )
    schedules = np.array([compute_alpha_shares(days, day_count) for days in schedule_ids])
    alpha = columns["alpha"] * schedules[schedule_indices, day_indices]
    critical_values = compute_critical_values(contrast.degrees_of_freedom, alpha)
    sequential = _build_interval_columns(contrast, critical_values, "sequential_")

    test_counts = labels.expand(
        [
            label.experiment.treatment_count
            * (label.experiment.goal_count if label.metric.role == "goal" else 1)
            for label in rows.labels
        ]
    )
    is_shared = test_counts > 1
    critical_values[:, is_shared] = compute_critical_values(
        contrast.degrees_of_freedom[:, is_shared], (alpha / test_counts)[is_shared]
    )
    last_shares = np.array([compute_last_share(days) for days in schedule_ids])[schedule_indices]
    last_critical_values = compute_critical_values(
        contrast.degrees_of_freedom, columns["alpha"] * last_shares / test_counts
    )
    power = _build_power_columns(
        rows, labels, columns, directions, np.array([critical_values, last_critical_values])
    )
    critical_values[:, rows.denominator_contributors < status.MIN_RATIO_CONTRIBUTORS] = np.nan
    return sequential | power | _build_interval_columns(contrast, critical_values, "decision_")


def _get_last_days(label: ComparisonSeries) -> tuple[int | None, ...]:
    """The values that `ends_on` has had, in days from 1, with the current one last."""
    experiment = label.experiment
    dates = *experiment.earlier_ends_on, experiment.ends_on
    return tuple(None if date is None else (date - experiment.starts_on).days + 1 for date in dates)


def _build_method_columns(rows: ComparisonRows, labels: RowLabels, columns: Columns) -> Columns:
    masks, offsets = rows.estimates.covariate_masks, rows.estimates.percentile_offsets
    effects, std_errors, lifts = columns["effect"], columns["std_error"], columns["lift"]
    is_bootstrap = _METHOD_INDICES == BOOTSTRAP
    has_lift_percentiles = is_bootstrap & ~np.isnan(columns["lift_ci_lower"])
    reductions = 1 - (std_errors / std_errors[CLUSTER]) ** 2
    return {
        "is_primary": np.where(rows.estimates.is_adjusted_primary, ADJUSTED, CLUSTER)
        == _METHOD_INDICES,
        "covariates": _format_covariates(labels, masks),
        "unadjusted_effect": effects[CLUSTER],
        "unadjusted_std_error": std_errors[CLUSTER],
        "variance_reduction": np.where(_METHOD_INDICES >= ADJUSTED, reductions, np.nan),
        "percentile_ci_lower": np.where(is_bootstrap, effects - offsets[0], np.nan),
        "percentile_ci_upper": np.where(is_bootstrap, effects + offsets[1], np.nan),
        "percentile_lift_ci_lower": np.where(has_lift_percentiles, lifts - offsets[2], np.nan),
        "percentile_lift_ci_upper": np.where(has_lift_percentiles, lifts + offsets[3], np.nan),
    }


def _format_covariates(labels: RowLabels, masks: Ints) -> NDArray[np.object_]:
    name_ids: dict[tuple[str, ...], int] = {}
    ids = [name_ids.setdefault(label.covariate_names, len(name_ids)) for label in labels.items]
    keys = labels.expand(ids, np.int64) * (2 * DAYS_ENROLLED_BIT) + masks
    distinct, indices = np.unique(keys, return_inverse=True)
    name_lists, texts = list(name_ids), []
    for key in distinct.tolist():
        names = name_lists[key // (2 * DAYS_ENROLLED_BIT)]
        used = [name for bit, name in enumerate(names) if key >> bit & 1]
        texts.append("|".join(used + ["(days enrolled)"] * bool(key & DAYS_ENROLLED_BIT)) or None)
    return np.asarray(np.array(texts, object)[indices.reshape(masks.shape)])


def _build_power_columns(
    rows: ComparisonRows,
    labels: RowLabels,
    columns: Columns,
    directions: Floats,
    critical_values: Floats,
) -> Columns:
    """`critical_values` is (2, methods, rows): the decision's on its day, and on `ends_on`."""
    contrast = rows.estimates.contrasts
    curve = fit_power_curve(
        contrast,
        critical_values,
        rows.unit_counts,
        directions,
        is_per_unit=labels.get_column("metric.is_per_unit", bool),
        is_binary=labels.get_column("metric.is_binary", bool),
    )
    bases, detectable = get_lift_bases(contrast), curve.compute_detectable_effects()[0]
    margins = columns["non_inferiority_margin"]
    has_margin = (columns["metric_role"] == "guardrail") & (margins > 0)
    lifts = np.where(has_margin, margins, columns["target_lift"])
    factors = curve.compute_sample_size_factors(bases * lifts)
    unit_counts = np.ceil(rows.unit_counts.sum(axis=0) * factors)
    unit_counts[unit_counts >= _MAX_BIGINT] = np.nan
    return {
        "minimum_detectable_effect": detectable,
        "minimum_detectable_lift": detectable / bases,
        "units_needed": unit_counts[0],
        "units_needed_at_end": unit_counts[1],
    }


def _adjust_within_families(labels: RowLabels, columns: Columns) -> Columns:
    """A family is a day's metrics and arms, for the whole experiment or for one segment column.

    Primary rows are adjusted among the primary rows, and others among those of their method.
    """
    family_ids: dict[tuple[str, str], int] = {}
    ids = [
        family_ids.setdefault((label.experiment.experiment_id, label.segment.name), len(family_ids))
        for label in labels.items
    ]
    days = (columns["as_of_date"] - columns["as_of_date"].min()).astype(np.int64)
    families = labels.expand(ids, np.int64) * (days.max() + 1) + days
    p_values, is_primary = columns["p_value"], columns["is_primary"]
    primary = adjust_p_values(np.where(is_primary, p_values, 0).sum(axis=0), families)
    by_method = adjust_p_values(
        p_values.ravel(), (families * len(METHODS) + _METHOD_INDICES).ravel()
    )
    return {
        name: np.where(is_primary, primary[index], by_method[index].reshape(p_values.shape))
        for index, name in enumerate(["p_value_adjusted", "q_value"])
    }


def _compute_privacy_costs(rows: ComparisonRows, critical_values: Floats, alpha: Floats) -> Floats:
    """The excess of each interval's width over one from linked rows."""
    contrast = rows.estimates.contrasts
    variances = np.array(
        [contrast.control_variances[CLUSTER], contrast.treatment_variances[CLUSTER]]
    )
    linked_degrees = variances.sum(axis=0) ** 2 / (variances**2 / (rows.unit_counts - 1)).sum(
        axis=0
    )
    # The estimate of noise's share is itself noisy, and may reach the whole variance.
    linked_shares = np.fmax(1 - contrast.privacy_variances / contrast.effect_variances, 0.01)
    ratios = linked_shares**-0.5 * (
        critical_values / compute_critical_values(linked_degrees, alpha)
    )
    return np.where(contrast.effect_variances == 0, 0.0, np.maximum(ratios - 1, 0))


def _get_conditions(rows: ComparisonRows, columns: Columns) -> dict[StatusCode, Bools]:
    estimates, std_errors = rows.estimates, columns["std_error"]
    is_quantile = ~np.isnan(columns["quantile_level"])
    is_expected = ~rows.is_blocked & rows.is_measured & ~rows.is_small_segment
    has_effect, has_lift = np.isfinite(columns["effect"]), np.isfinite(columns["lift"])
    lacks_error = has_effect & np.isnan(std_errors)
    has_few_in_denominator = rows.denominator_contributors < status.MIN_RATIO_CONTRIBUTORS
    has_few_in_numerator = (rows.numerator_contributors < status.MIN_CONTRIBUTORS) & ~is_quantile
    is_unadjusted = (_METHOD_INDICES == ADJUSTED) | ((_METHOD_INDICES == IVW) & is_quantile)
    is_unadjusted = is_unadjusted & (estimates.covariate_masks == 0) & ~estimates.lacks_cells
    return {
        status.NO_MEASURED_UNITS: ~rows.is_blocked & ~rows.is_measured,
        status.SMALL_SEGMENT: ~rows.is_blocked & rows.is_measured & rows.is_small_segment,
        status.NO_DENOMINATOR: is_expected & ~has_effect & ~is_quantile,
        status.TOO_FEW_UNITS: lacks_error & ~is_quantile,
        status.TOO_FEW_QUANTILE_EVENTS: is_expected & np.isnan(std_errors) & is_quantile,
        status.COARSE_QUANTILE: has_effect & rows.is_quantile_coarse,
        status.FEW_RATIO_CONTRIBUTORS: (std_errors > 0) & has_few_in_denominator,
        status.FEW_CONTRIBUTORS: (std_errors > 0) & has_few_in_numerator & ~has_few_in_denominator,
        status.NO_VARIATION: std_errors == 0,
        status.CONTROL_IS_ZERO: has_effect & ~has_lift,
        status.CONTROL_NEAR_ZERO: (std_errors > 0) & has_lift & np.isnan(columns["lift_ci_lower"]),
        status.NO_CELLS: estimates.lacks_cells,
        status.NO_COVARIATE: has_effect & is_unadjusted,
        status.OUTCOME_WEIGHTS: (_METHOD_INDICES == IVW) & estimates.has_outcome_weights,
    }
