{{ config(enabled=unlinked.has_estimates("experiments")) }}

with
    experiments as (
        {{ unlinked.select_planned_flags(ref("unlinked", "unlinked_experiments"), ref("unlinked", "unlinked_source_counts")) }}
    ),

    treatments as (
        select distinct experiment_id, variant
        from {{ ref("unlinked", "unlinked_variants") }}
        where is_control is not true
    ),

    verdicts as (
        select
            *,
            metric_role = 'goal' as is_goal,
            metric_role = 'guardrail' as is_guardrail,
            bool_or(is_goal and verdict = 'better') over treatment as has_better_goal,
            bool_and(is_target_ruled_out) filter (is_goal) over treatment as is_futile,
            -- A goal that is better needs no more data. Only its guardrails do.
            is_open and not is_futile and (is_guardrail or not has_better_goal) as is_awaited
        from {{ ref("unlinked", "experiment_verdicts") }}
        window treatment as (partition by experiment_id, variant)
    ),

    findings as (
        select
            experiment_id,
            variant,
            max(as_of_date) as as_of_date,
            bool_or(is_goal) as has_goal,
            bool_or(is_guardrail) as has_guardrail,
            bool_or(is_futile) as is_futile,
            min(verdict_reason) filter (
                verdict = 'unreliable' and (is_goal or is_guardrail)
            ) as unhealthy_text,
            min(verdict_reason) filter (
                verdict in ('worse', 'beyond_margin') and (is_goal or is_guardrail)
            ) as harm_text,
            min(verdict_reason) filter (is_goal and verdict = 'better') as improvement_text,
            min(verdict_reason) filter (
                is_goal and is_open and verdict <> 'undecided'
            ) as goal_text,
            min(verdict_reason) filter (is_guardrail and is_open) as guardrail_text,
            -- The awaited metric that is furthest from a verdict.
            first(
                (days_needed, is_reachable, outlook)::struct(
                    days int, is_reachable boolean, outlook varchar
                )
                order by coalesce(is_reachable::int, 0.5), days_needed desc nulls first, metric
            ) filter (is_awaited) as slowest
        from verdicts
        group by all
    ),

    changes as (
        {{ unlinked.select_rule_changes(ref("unlinked", "experiment_changes"), "verdicts") }}
    ),

    decisions as (
        select
            *,
            coalesce(as_of_date, starts_on - 1) as last_date,
            min_days - (last_date - starts_on + 1) as days_to_min,
            ends_on - last_date as days_to_end,
            case
                when is_planned and coalesce(as_of_date < starts_on, true)
                then 'not_started'
                when has_goal is not true
                then 'no_goal_metric'
                when unhealthy_text is not null
                then 'unhealthy'
                when harm_text is not null
                then 'rollback'
                when days_to_min <= 0 and improvement_text is not null and guardrail_text is null
                then 'ship'
                when days_to_min <= 0 and is_futile
                then 'futile'
                when days_to_end <= 0
                then 'inconclusive'
                else 'continue'
            end as decision,
            case
                when improvement_text is not null and guardrail_text is not null
                then improvement_text || ', but the guardrail ' || guardrail_text
                when improvement_text is not null or is_futile
                then
                    coalesce(improvement_text, 'the target lift is ruled out')
                    || printf(', but a decision needs %d days of data', min_days)
                when as_of_date is null
                then 'there are no results yet'
                when goal_text is not null
                then 'the goal ' || goal_text
                else
                    printf(
                        'no goal is shown to be better, and a lift of %g%% is not ruled out',
                        100 * target_lift
                    )
            end as undecided_text,
            case
                when decision in ('rollback', 'ship', 'futile')
                then 0
                when
                    decision in ('continue', 'inconclusive')
                    and (slowest is null or slowest.days is not null)
                then greatest(slowest.days, days_to_min)
            end as days_needed,
            case
                when decision in ('rollback', 'ship', 'futile')
                then true
                when
                    decision = 'inconclusive' or decision = 'continue' and days_to_min > days_to_end
                then false
                when decision = 'continue'
                then slowest is null or slowest.is_reachable
            end as is_decision_reachable
        from treatments
        inner join experiments using (experiment_id)
        left join findings using (experiment_id, variant)
        left join changes using (experiment_id)
    )

select
    experiment_id,
    variant,
    as_of_date,
    decision,
    case
        decision
        when 'not_started'
        then 'It starts on ' || starts_on
        when 'no_goal_metric'
        then 'Name a goal metric to get a decision'
        when 'unhealthy'
        then 'Fix the data before deciding: ' || unhealthy_text
        when 'rollback'
        then 'Roll it back: ' || harm_text
        when 'ship'
        then
            'Ship it: ' || improvement_text || if(has_guardrail, ', and every guardrail passes', '')
        when 'futile'
        then
            printf('Stop it: an improvement of %g%% is ruled out for every goal', 100 * target_lift)
        when 'inconclusive'
        then 'Keep the control or rerun with more data: ' || undecided_text
        else
            if(not is_decision_reachable, 'Reconsider the plan: ', 'Keep it running: ')
            || undecided_text
    end
    || '.'
    || coalesce(' ' || change_text, '') as decision_reason,
    try_cast(
        case
            decision
            when 'inconclusive'
            then 0
            when 'continue'
            then least(days_needed, days_to_end)
            else days_needed
        end as integer
    ) as estimated_days_remaining,
    try_cast(days_needed as integer) as days_needed,
    is_decision_reachable,
    case
        when decision <> 'continue'
        then null
        when days_to_min > days_to_end
        then printf('It ends before it has the %d days of data that a decision needs.', min_days)
        when is_decision_reachable
        then
            'An answer is likely in about '
            || {{ unlinked.format_count("days_needed", "day") }}
            || if(days_needed = days_to_end, ', when it ends.', '.')
        else
            coalesce(
                slowest.outlook, 'There is too little data to say how long an answer will take.'
            )
    end as outlook
from decisions
