{# The share of a row's windows that must have closed before it supports `ship` or `futile`. #}
{% macro get_min_closed_fraction() %} {{ return(0.9) }} {% endmacro %}

{#
    Every declared metric of every treatment, with its latest primary result if it has one. A benefit is a
    change in the desired direction. `failed_check` names the check that makes the row unreliable.
#}
{% macro select_metric_evidence(experiments, variants, metrics, results, health, run_report) %}
    select
        treatments.experiment_id,
        treatments.variant,
        metrics.metric,
        metrics.metric_role,
        metrics.aggregation,
        metrics.window_end_micros,
        metrics.entry_offset_micros,
        if(metrics.metric_role = 'guardrail', metrics.non_inferiority_margin, null) as margin,
        experiments.starts_on,
        experiments.ends_on,
        experiments.enrollment_ends_on,
        experiments.min_days,
        experiments.target_lift,
        results.as_of_date,
        results.control_mean,
        results.treatment_mean,
        results.effect,
        results.lift,
        results.std_error,
        results.units_needed,
        results.units_needed_at_end,
        coalesce(results.control_units + results.treatment_units, 0) as unit_count,
        coalesce(results.completed_window_fraction, 1) as closed_fraction,
        string_split(coalesce(results.status_codes, ''), '|') as codes,
        if(metrics.desired_change = 'decrease', -1, 1) as direction,
        if(direction = 1, decision_ci_lower, - decision_ci_upper) as benefit_lower,
        if(direction = 1, decision_ci_upper, - decision_ci_lower) as benefit_upper,
        if(direction = 1, decision_lift_ci_lower, - decision_lift_ci_upper) as relative_lower,
        if(direction = 1, decision_lift_ci_upper, - decision_lift_ci_lower) as relative_upper,
        case
            when
                coalesce(
                    experiments.validation_error,
                    treatments.validation_error,
                    metrics.validation_error
                )
                is not null
            then 'definition'
            when holds.check_name is not null
            then holds.check_name
            when results.status_severity = 'error'
            then coalesce(list_filter(failed_checks, lambda name:name in codes)[1], codes[1])
            -- These only warn, but events without a unit can be missing from one arm alone.
            else
                list_filter(
                    failed_checks,
                    lambda name:name in codes and name in ('unattributed_events', 'unmapped_events')
                )[1]
        end as failed_check
    from
        (
            select experiment_id, variant, min(validation_error) as validation_error
            from {{ variants }}
            where is_control is not true
            group by all
        ) as treatments
    inner join {{ experiments }} as experiments using (experiment_id)
    inner join {{ metrics }} as metrics using (experiment_id)
    left join
        (
            select *
            from {{ results }}
            where is_primary and segment_name = 'all' and segment_value = 'all'
        ) as results using (experiment_id, variant, metric)
    left join
        (
            select experiment_id, list(check_name order by status, check_name) as failed_checks
            from {{ health }}
            where status <> 'pass'
            group by all
        ) as checks using (experiment_id)
    -- A hold whose metric is null covers the whole experiment.
    left join
        lateral(
            select min(check_name) as check_name
            from {{ run_report }} as report
            where
                is_hold
                and report.experiment_id = metrics.experiment_id
                and coalesce(report.metric, metrics.metric) = metrics.metric
        ) as holds
        on true
    where not metrics.is_hidden
{% endmacro %}

{# `evidence` with each row's verdict (docs/decisions.md). #}
{% macro select_metric_verdicts(evidence) %}
    with
        classified as (
            select
                *,
                -- A quantile can be 0 in both arms, or have no sampling error, and be sound.
                aggregation = 'event_quantile' as is_quantile,
                effect is null
                or control_mean = 0
                and treatment_mean = 0
                and not is_quantile as is_empty,
                -- The test against zero holds on these rows, but the interval may be too narrow.
                list_contains(codes, 'few_contributors')
                or std_error = 0
                and not is_quantile as is_interval_doubtful,
                -- With a control mean near 0, lift has no interval, and the effect's decides.
                coalesce(
                    relative_upper < - coalesce(margin, 0),
                    benefit_upper < - coalesce(margin, 0) * abs(control_mean)
                ) as is_harmed,
                case
                    when failed_check is not null
                    then 'unreliable'
                    when is_empty
                    then 'no_estimate'
                    when benefit_lower is null
                    then 'insufficient_data'
                    when is_harmed
                    then if(margin is null, 'worse', 'beyond_margin')
                    when closed_fraction < {{ unlinked.get_min_closed_fraction() }}
                    then 'windows_open'
                    when benefit_lower > 0
                    then 'better'
                    when margin is null
                    then 'undecided'
                    when is_interval_doubtful
                    then 'insufficient_data'
                    when relative_lower > - margin or benefit_lower = 0
                    then 'within_margin'
                    else 'margin_undecided'
                end as verdict,
                coalesce(printf('%+.1f%%', 100 * lift), printf('%+.3g', effect)) as change_text,
                printf('its margin of %g%%', 100 * margin) as margin_text
            from {{ evidence }}
        )

    select
        *,
        coalesce(
            metric_role = 'goal'
            and verdict in ('better', 'undecided')
            and not is_interval_doubtful
            and relative_upper < target_lift,
            false
        ) as is_target_ruled_out,
        case
            metric_role
            when 'goal'
            then verdict not in ('better', 'worse') and not is_target_ruled_out
            when 'guardrail'
            then verdict not in ('better', 'worse', 'beyond_margin', 'within_margin', 'undecided')
            else false
        end as is_open,
        metric || case
            verdict
            when 'unreliable'
            then ' can''t be trusted, because ' || {{ unlinked.describe_check("failed_check") }}
            when 'no_estimate'
            then ' has no data'
            when 'insufficient_data'
            then ' has too little data'
            when 'worse'
            then ' is worse (' || change_text || ')'
            when 'beyond_margin'
            then ' is worse (' || change_text || ') by more than ' || margin_text
            when 'windows_open'
            then printf(' is complete for only %.0f%% of its units', floor(100 * closed_fraction))
            when 'better'
            then ' is better (' || change_text || ')'
            when 'within_margin'
            then ' is within ' || margin_text
            when 'margin_undecided'
            then ' is not shown to be within ' || margin_text
            else ' shows no clear change'
        end as verdict_reason
    from classified
{% endmacro %}
