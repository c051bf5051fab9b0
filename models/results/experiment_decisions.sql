{{ config(materialized="view", enabled=unlinked.has_estimates("experiments")) }}

with
    treatments as (
        select experiment_id, variant, bool_or(validation_error is not null) as is_invalid
        from {{ ref("unlinked", "unlinked_variants") }}
        where is_control is not true and variant is not null
        group by experiment_id, variant
    ),

    latest_results as (
        {{ unlinked.select_latest_results(ref("unlinked", "experiment_results_daily")) }}
    ),

    verdicts as (
        {{ unlinked.select_metric_verdicts(
            ref("unlinked", "unlinked_experiments"),
            "treatments",
            ref("unlinked", "unlinked_metrics"),
            ref("unlinked", "unlinked_run_report"),
            "latest_results",
        ) }}
    ),

    summaries as (
        select
            experiment_id,
            variant,
            bool_or(is_goal) as has_goal,
            bool_or(is_open_goal) as has_open_goal,
            min(metric || ' can''t be trusted (' || health_error || ')') as unhealthy_text,
            min(
                metric
                || ' is worse ('
                || change_text
                || ')'
                || coalesce(printf(' by more than its margin of %g%%', 100 * margin), '')
            ) filter (is_harmed) as harm_text,
            min(metric || ' is better (' || change_text || ')') filter (
                is_improved_goal
            ) as improvement_text,
            min(
                'the guardrail '
                || metric
                || coalesce(
                    printf(' is not shown to be within its margin of %g%%', 100 * margin),
                    ' has no estimate'
                )
            ) filter (is_open_guardrail) as guardrail_text,
            bool_or(not is_goal) as has_guardrail,
            max(days_needed) filter (is_open_guardrail) as guardrail_days,
            max(days_needed) filter (is_open_goal) as goal_days
        from verdicts
        group by experiment_id, variant
    ),

    decisions as (
        select
            treatments.experiment_id,
            treatments.variant,
            dates.as_of_date,
            summaries.* exclude (experiment_id, variant),
            experiments.min_days,
            experiments.target_lift,
            experiments.min_days
            - coalesce(dates.as_of_date - experiments.starts_on + 1, 0) as days_to_min,
            experiments.ends_on
            - coalesce(dates.as_of_date, experiments.starts_on - 1) as days_to_end,
            case
                when has_goal is not true
                then 'no_goal_metric'
                when
                    unhealthy_text is not null
                    or treatments.is_invalid
                    or experiments.validation_error is not null
                then 'unhealthy'
                when harm_text is not null
                then 'rollback'
                when days_to_min <= 0 and improvement_text is not null and guardrail_text is null
                then 'ship'
                when days_to_min <= 0 and not has_open_goal
                then 'futile'
                when days_to_end <= 0
                then 'inconclusive'
                else 'continue'
            end as decision,
            case
                when improvement_text is not null and guardrail_text is not null
                then improvement_text || ', but ' || guardrail_text
                when improvement_text is not null or not has_open_goal
                then
                    coalesce(improvement_text, 'the target lift is ruled out')
                    || printf(', but a decision needs %d days of data', experiments.min_days)
                when dates.as_of_date is null
                then 'there are no results yet'
                else
                    printf(
                        'no goal is shown to be better, and a lift of %g%% is not ruled out',
                        100 * experiments.target_lift
                    )
            end as undecided_text,
            -- A goal that is better needs no more data. Only its guardrails do.
            case
                when improvement_text is not null and guardrail_text is not null
                then guardrail_days
                when improvement_text is not null or not has_open_goal
                then 0
                when goal_days is not null
                then greatest(goal_days, guardrail_days)
            end as days_needed
        from treatments
        inner join
            {{ ref("unlinked", "unlinked_experiments") }} as experiments using (experiment_id)
        left join summaries using (experiment_id, variant)
        left join
            (
                select experiment_id, variant, max(as_of_date) as as_of_date
                from latest_results
                group by experiment_id, variant
            ) as dates using (experiment_id, variant)
    )

select
    experiment_id,
    variant,
    as_of_date,
    decision,
    case
        decision
        when 'no_goal_metric'
        then 'Name a metric in goal_metrics to get a decision.'
        when 'unhealthy'
        then
            'Fix the data before deciding: '
            || coalesce(unhealthy_text, 'the experiment''s definition is invalid')
            || '.'
        when 'rollback'
        then 'Roll it back: ' || harm_text || '.'
        when 'ship'
        then
            'Ship it: '
            || improvement_text
            || case when has_guardrail then ', and every guardrail passes.' else '.' end
        when 'futile'
        then
            printf(
                'Stop it: an improvement of %g%% is ruled out for every goal.', 100 * target_lift
            )
        when 'inconclusive'
        then 'Keep the control or rerun with more data: ' || undecided_text || '.'
        else 'Keep it running: ' || undecided_text || '.'
    end as decision_reason,
    try_cast(
        case
            when decision in ('rollback', 'ship', 'futile', 'inconclusive')
            then 0
            when decision = 'continue' and days_needed is null
            then days_to_end
            when decision = 'continue'
            then least(greatest(ceil(days_needed), days_to_min, 1), days_to_end)
        end as integer
    ) as estimated_days_remaining
from decisions
