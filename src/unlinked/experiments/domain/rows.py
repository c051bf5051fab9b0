"""The result rows, by column. models/results/_results.yml describes each column.

NaN, an infinity, NaT and None all stand for null.
"""

from dataclasses import dataclass, fields
from typing import Annotated, Any, get_type_hints

import numpy as np
from numpy.typing import NDArray

Varchar = Annotated[NDArray[np.object_], "varchar"]
Date = Annotated[NDArray[np.datetime64], "date"]
Boolean = Annotated[NDArray[np.bool_], "boolean"]
Bigint = Annotated[NDArray[np.float64], "bigint"]
Double = Annotated[NDArray[np.float64], "double"]


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Columns of equal length, each annotated with its DuckDB type."""

    experiment_id: Varchar
    metric: Varchar
    variant: Varchar
    segment_name: Varchar
    as_of_date: Date
    status: Varchar

    @classmethod
    def get_schema(cls) -> dict[str, str]:
        hints = get_type_hints(cls, include_extras=True)
        return {field.name: hints[field.name].__metadata__[0] for field in fields(cls)}

    def get_columns(self) -> dict[str, NDArray[Any]]:
        return dict(vars(self))


@dataclass(frozen=True, kw_only=True)
class PopulationRows(Rows):
    segment_value: Varchar
    measured_from: Date
    status_codes: Varchar
    status_severity: Varchar


@dataclass(frozen=True, kw_only=True)
class ResultRows(PopulationRows):
    """`experiment_results_daily`. `is_latest` selects `experiment_results`."""

    control_variant: Varchar
    method: Varchar
    is_primary: Boolean
    is_latest: Boolean
    metric_role: Varchar
    desired_change: Varchar
    non_inferiority_margin: Double
    aggregation: Varchar
    denominator: Varchar
    quantile_level: Double
    cap_value: Double
    display_unit: Varchar
    starts_on: Date
    ends_on: Date
    control_units: Bigint
    treatment_units: Bigint
    completed_window_fraction: Double
    control_mean: Double
    treatment_mean: Double
    effect: Double
    std_error: Double
    degrees_of_freedom: Double
    ci_lower: Double
    ci_upper: Double
    p_value: Double
    p_value_adjusted: Double
    q_value: Double
    lift: Double
    lift_ci_lower: Double
    lift_ci_upper: Double
    sequential_ci_lower: Double
    sequential_ci_upper: Double
    sequential_lift_ci_lower: Double
    sequential_lift_ci_upper: Double
    decision_ci_lower: Double
    decision_ci_upper: Double
    decision_lift_ci_lower: Double
    decision_lift_ci_upper: Double
    percentile_ci_lower: Double
    percentile_ci_upper: Double
    percentile_lift_ci_lower: Double
    percentile_lift_ci_upper: Double
    chance_to_win: Double
    expected_loss: Double
    covariates: Varchar
    unadjusted_effect: Double
    unadjusted_std_error: Double
    variance_reduction: Double
    minimum_detectable_effect: Double
    minimum_detectable_lift: Double
    target_lift: Double
    units_needed: Bigint
    units_needed_at_end: Bigint
    privacy_cost: Double
    epsilon: Double
    alpha: Double


@dataclass(frozen=True, kw_only=True)
class SegmentTestRows(Rows):
    """`experiment_segment_tests`."""

    segment_count: Bigint
    statistic: Double
    p_value: Double
    p_value_adjusted: Double
    is_significant: Boolean


@dataclass(frozen=True, kw_only=True)
class MomentRows(PopulationRows):
    """`metric_moments`."""

    units: Bigint
    total: Double
    unit_mean: Double
    unit_variance: Double
    unit_mean_std_error: Double
    events: Bigint
    event_mean: Double
    event_variance: Double


PLAN_SCHEMA = {
    **dict.fromkeys(["experiment_id", "metric", "baseline_experiment_id", "status"], "varchar"),
    **dict.fromkeys(["duration_days", "units"], "bigint"),
    **dict.fromkeys(["baseline_mean", "minimum_detectable_lift", "power", "target_lift"], "double"),
}
"""`experiment_plans`."""

ROW_TYPES: dict[str, type[Rows]] = {
    "result": ResultRows,
    "segment_test": SegmentTestRows,
    "moments": MomentRows,
}
"""Each value of `unlinked_readout.kind` that the estimators produce, with its columns."""
