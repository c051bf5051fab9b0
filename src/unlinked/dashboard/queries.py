"""The tables that the page embeds, as queries over the views of `source`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    query: str
    order_by: str


_IS_TOTAL = "(segment_name = 'all' and segment_value = 'all')"
_HAS_NO_EVENTS = "(control_mean = 0 and treatment_mean = 0 and aggregation <> 'event_quantile')"
_JOIN_WAVE_RANKS = "left join wave_ranks using (survey_id, question_id, wave)"
_WAVE_ORDER = "wave_rank, wave"
_ROLE_RANK = "list_position(['goal', 'guardrail', 'secondary'], metric_role)"


def _select_estimates(relation: str) -> str:
    """Rows of `relation` with the one interval that the page shows."""
    return f"""
        with flagged as (
            select
                *,
                {_IS_TOTAL} as is_total,
                effect is not null and not {_HAS_NO_EVENTS} as has_estimate,
                has_estimate and std_error > 0 as has_interval
            from {relation}
        )
        select
            * replace (
                if(has_estimate, effect, null) as effect,
                if(has_estimate, lift, null) as lift
            ),
            if(has_interval, coalesce(decision_ci_lower, sequential_ci_lower), null)
                as effect_lower,
            if(has_interval, coalesce(decision_ci_upper, sequential_ci_upper), null)
                as effect_upper,
            case when has_interval then if(
                decision_ci_lower is null, sequential_lift_ci_lower, decision_lift_ci_lower
            ) end as lift_lower,
            case when has_interval then if(
                decision_ci_upper is null, sequential_lift_ci_upper, decision_lift_ci_upper
            ) end as lift_upper,
            desired_change = 'decrease' as is_inverted,
            if(metric_role = 'guardrail', non_inferiority_margin, null) as margin
        from flagged
    """


_LATEST = _select_estimates("selected_experiment_results")
_DAILY = _select_estimates("selected_experiment_results_daily")
_ESTIMATE_COLUMNS = """
    experiment_id, metric, variant, effect, effect_lower, effect_upper, lift, lift_lower,
    lift_upper, status
"""

DETAIL_TABLES = {
    "experiment": {
        "results": Table(
            f"""
            select
                {_ESTIMATE_COLUMNS}, verdict, control_variant, method, is_primary, metric_role,
                is_inverted, margin, aggregation, denominator, quantile_level, display_unit,
                epsilon, cap_value, control_units, treatment_units, control_mean,
                treatment_mean, std_error, p_value, chance_to_win, expected_loss,
                completed_window_fraction, variance_reduction, minimum_detectable_lift,
                privacy_cost, alpha
            from ({_LATEST})
            inner join (
                select experiment_id, variant, metric, verdict from selected_experiment_verdicts
            ) using (experiment_id, variant, metric)
            where is_total
            """,
            f"variant, {_ROLE_RANK}, metric, not is_primary, method",
        ),
        "segments": Table(
            f"""
            select
                {_ESTIMATE_COLUMNS}, segment_name, segment_value, control_units, treatment_units
            from ({_LATEST}) where is_primary and not is_total
            """,
            "segment_name, segment_value = 'other', segment_value, variant, metric",
        ),
        "daily": Table(
            f"""
            select {_ESTIMATE_COLUMNS}, as_of_date, status_codes
            from ({_DAILY}) where is_primary and is_total
            """,
            "variant, metric, as_of_date",
        ),
        "segment_tests": Table(
            "from selected_experiment_segment_tests", "segment_name, variant, metric"
        ),
        "plans": Table(
            """
            select * replace (
                -- A page of selected experiments doesn't name the baselines that it leaves out.
                case when baseline_experiment_id in (
                    select experiment_id from selected_experiment_summaries
                ) then baseline_experiment_id end as baseline_experiment_id
            )
            from selected_experiment_plans
            left join (
                select distinct experiment_id, metric, metric_role from selected_experiment_verdicts
            ) using (experiment_id, metric)
            """,
            f"{_ROLE_RANK}, metric, duration_days",
        ),
        "changes": Table("from selected_experiment_changes", "changed_on, metric, field_name"),
        "phases": Table("from selected_experiment_phases", "phase, variant"),
        "checks": Table(
            "select experiment_id, check_name, status, message from selected_experiment_health",
            "list_position(['fail', 'warn', 'pass'], status), check_name, message",
        ),
        "arms": Table(
            f"""
            select
                experiment_id, metric, variant, units, unit_mean,
                sqrt(abs(unit_variance)) as unit_deviation, events, status
            from selected_metric_moments where {_IS_TOTAL}
            """,
            "metric, variant",
        ),
    },
    "survey": {
        "results": Table(
            f"select *, {_IS_TOTAL} as is_total from selected_survey_results {_JOIN_WAVE_RANKS}",
            f"question_id, not is_total, segment_name, segment_value, {_WAVE_ORDER}, category",
        ),
        "comparisons": Table(
            f"from selected_survey_comparisons {_JOIN_WAVE_RANKS}",
            f"question_id, segment_name, {_WAVE_ORDER}, segment_value, category",
        ),
        "coefficients": Table(
            f"from selected_survey_coefficients {_JOIN_WAVE_RANKS}",
            f"question_id, {_WAVE_ORDER}, term <> 'intercept', term",
        ),
    },
}
"""Split by experiment or survey, and decoded only when its view is opened."""

INDEX_TABLES = {
    "experiment": {
        "experiments": Table("from selected_experiment_summaries", "experiment_id"),
        "decisions": Table("from selected_experiment_decisions", "experiment_id, variant"),
        "goals": Table(
            """
            select experiment_id, variant, metric, lift, verdict
            from selected_experiment_verdicts
            where metric_role = 'goal' and as_of_date is not null
            """,
            "experiment_id, variant, metric",
        ),
        "retention": Table(
            "from selected_event_retention_status",
            "overdue_days desc, event_name like '(%', event_name",
        ),
    },
    "survey": {
        "surveys": Table(
            """
            select
                survey_id, count(distinct question_id) as question_count,
                max(respondents) as respondents, max(survey_epsilon) as survey_epsilon,
                max(alpha) as alpha,
                count(distinct question_id) filter (status <> 'ok') as caveat_count
            from selected_survey_results
            group by all
            """,
            "survey_id",
        ),
    },
}
"""Parsed when the page opens."""
