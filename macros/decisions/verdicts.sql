{# Each metric's latest primary result, with the units that it gained a day over the last week. #}
{% macro select_latest_results(daily_results) %}
    select
        experiment_id,
        variant,
        metric,
        as_of_date,
        status,
        status_severity,
        control_mean,
        effect,
        lift,
        std_error,
        decision_ci_lower,
        decision_ci_upper,
        decision_lift_ci_lower,
        decision_lift_ci_upper,
        minimum_detectable_lift,
        target_lift,
        units_needed,
        control_units + treatment_units as unit_count,
        -- The launch day's units say nothing of the rate since, so that day is only the baseline.
        (unit_count - first_value(unit_count) over last_week)
        / nullif(as_of_date - first_value(as_of_date) over last_week, 0) as units_per_day
    from {{ daily_results }}
    where is_primary and segment_name = 'all' and segment_value = 'all'
    window
        last_week as (
            partition by experiment_id, variant, metric
            order by as_of_date
            rows between 7 preceding and current row
        )
    qualify as_of_date = max(as_of_date) over (partition by experiment_id, variant, metric)
{% endmacro %}

{# What each treatment's goals and guardrails show, one row each. #}
{% macro select_metric_verdicts(experiments, treatments, metrics, run_report, latest_results) %}
    with
        -- A row whose metric is null blocks the whole experiment.
        blocking_errors as (
            select distinct experiment_id, metric from {{ run_report }} where is_hold
        ),

        -- Every declared goal and guardrail, with or without a result. A benefit is a change in the
        -- desired direction, and a harm is a negative benefit.
        benefits as (
            select
                treatments.experiment_id,
                treatments.variant,
                metrics.metric,
                metrics.metric_role = 'goal' as is_goal,
                case
                    when metrics.metric_role = 'guardrail' then metrics.non_inferiority_margin
                end as margin,
                case when metrics.desired_change = 'decrease' then -1 else 1 end as direction,
                least(
                    direction * decision_ci_lower, direction * decision_ci_upper
                ) as benefit_lower,
                greatest(
                    direction * decision_ci_lower, direction * decision_ci_upper
                ) as benefit_upper,
                least(
                    direction * decision_lift_ci_lower, direction * decision_lift_ci_upper
                ) as relative_lower,
                greatest(
                    direction * decision_lift_ci_lower, direction * decision_lift_ci_upper
                ) as relative_upper,
                case
                    when results.status_severity = 'error'
                    then split_part(results.status, '; ', 1)
                    when metrics.validation_error is not null
                    then 'its definition is invalid'
                    when
                        exists (
                            select 1
                            from blocking_errors as errors
                            where
                                errors.experiment_id = metrics.experiment_id
                                and coalesce(errors.metric, metrics.metric) = metrics.metric
                        )
                    then 'the latest run could not roll it'
                end as health_error,
                coalesce(
                    printf('%+.1f%%', 100 * results.lift), printf('%+.3g', results.effect)
                ) as change_text,
                results.control_mean,
                results.std_error,
                results.unit_count,
                results.units_per_day
            from {{ treatments }} as treatments
            inner join
                {{ metrics }} as metrics
                on treatments.experiment_id = metrics.experiment_id
                and metrics.metric_role in ('goal', 'guardrail')
                and not metrics.is_hidden
            left join
                {{ latest_results }} as results
                on treatments.experiment_id = results.experiment_id
                and treatments.variant = results.variant
                and metrics.metric = results.metric
        )

    select
        benefits.*,
        is_goal and benefit_lower > 0 as is_improved_goal,
        -- With a control mean near 0, lift has no interval, and the effect's decides.
        coalesce(
            relative_upper < - coalesce(margin, 0),
            benefit_upper < - coalesce(margin, 0) * abs(control_mean)
        ) as is_harmed,
        is_goal and coalesce(relative_upper >= experiments.target_lift, true) as is_open_goal,
        not is_goal
        and not coalesce(
            case
                when margin is null then benefit_lower is not null else relative_lower > - margin
            end,
            false
        ) as is_open_guardrail,
        -- 80% power needs an effect 0.84 standard errors beyond the interval's half-width.
        unit_count * pow(
            ((benefit_upper - benefit_lower) / 2 + 0.84 * std_error) / nullif(
                abs(control_mean) * case when is_goal then experiments.target_lift else margin end,
                0
            ),
            2
        ) as units_needed,
        case
            when units_needed <= unit_count
            then 0
            else (units_needed - unit_count) / nullif(greatest(units_per_day, 0), 0)
        end as days_needed
    from benefits
    inner join {{ experiments }} as experiments using (experiment_id)
{% endmacro %}
