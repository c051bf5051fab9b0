{{ config(enabled=unlinked.has_estimates("experiments")) }}

with
    experiments as (
        {{ unlinked.select_planned_flags(ref("unlinked", "unlinked_experiments"), ref("unlinked", "unlinked_source_counts")) }}
    ),

    -- A variant can't be judged if a goal or guardrail is unreliable, or every metric is.
    verdicts as (
        select
            *,
            verdict = 'unreliable' as is_unreliable,
            bool_or(is_unreliable and metric_role <> 'secondary') over treatment
            or bool_and(is_unreliable) over treatment as is_variant_unreliable
        from {{ ref("unlinked", "experiment_verdicts") }}
        window treatment as (partition by experiment_id, variant)
    ),

    errors as (
        select
            experiment_id,
            bool_and(is_variant_unreliable) as is_all_unreliable,
            bool_or(is_variant_unreliable) as is_decision_affected,
            string_agg(distinct metric, ', ' order by metric) filter (is_unreliable) as metric_list,
            string_agg(distinct variant, ', ' order by variant) filter (
                is_variant_unreliable
            ) as variant_list,
            min_by(
                {{ unlinked.describe_check("failed_check") }}, (metric_role, failed_check)
            ) filter (is_unreliable) as error_text
        from verdicts
        group by all
    ),

    checks as (
        select
            experiment_id,
            min_by(description, (check_name = 'held', check_name)) filter (
                status = 'fail'
            ) as failure_text,
            string_agg(description, '; ' order by check_name) filter (
                status <> 'pass'
            ) as warning_text
        from
            (
                select *, {{ unlinked.describe_check("check_name") }} as description
                from {{ ref("unlinked", "experiment_health") }}
            ) as described
        group by all
    ),

    dates as (
        select experiment_id, max(batch_date) as as_of_date
        from {{ ref("unlinked", "unlinked_batches") }}
        group by all
    ),

    -- An acknowledgement without an experiment covers those that were running on its day.
    incidents as (
        select
            dates.experiment_id,
            check_name,
            {{ unlinked.capitalize(unlinked.describe_check("check_name")) }}
            || coalesce(' (' || string_agg(distinct note, '; ' order by note) || ')', '')
            || '.' as description
        from dates
        inner join experiments using (experiment_id)
        inner join
            {{ ref("unlinked", "unlinked_acknowledgements") }} as accepted
            on coalesce(
                accepted.experiment_id = dates.experiment_id,
                batch_date between starts_on and as_of_date
            )
        group by dates.experiment_id, check_name
    ),

    accepted_issues as (
        select
            experiment_id,
            string_agg(check_name, '|' order by check_name) as acknowledged_checks,
            string_agg(description, ' ' order by check_name) as known_issues
        from incidents
        group by all
    )

select
    experiment_id,
    description,
    starts_on,
    enrollment_ends_on,
    ends_on,
    as_of_date,
    target_lift,
    case
        when is_planned and coalesce(as_of_date < starts_on, true)
        then 'planned'
        when as_of_date >= ends_on
        then 'ended'
        else 'running'
    end as stage,
    case
        when coalesce(is_all_unreliable, failure_text is not null)
        then 'unreliable'
        when metric_list is not null
        then 'partly_unreliable'
        when known_issues is not null
        then 'known_issue'
        when warning_text is not null
        then 'warning'
        when as_of_date is null
        then 'no_data'
        else 'healthy'
    end as trust_state,
    case
        when trust_state = 'unreliable'
        then 'The results can''t be trusted, because ' || coalesce(error_text, failure_text) || '.'
        when is_decision_affected
        then
            'The results of ' || variant_list || ' can''t be trusted, because ' || error_text || '.'
        when trust_state = 'partly_unreliable'
        then
            'The results for '
            || metric_list
            || ' can''t be trusted, because '
            || error_text
            || '. No decision uses them.'
        else {{ unlinked.capitalize("warning_text") }} || '.'
    end as trust_reason,
    known_issues,
    acknowledged_checks
from experiments
left join dates using (experiment_id)
left join errors using (experiment_id)
left join checks using (experiment_id)
left join accepted_issues using (experiment_id)
