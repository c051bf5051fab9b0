{# `experiments` with `is_planned`: whether it starts after the last day of events that was read. #}
{% macro select_planned_flags(experiments, source_counts) %}
    select experiments.*, starts_on > last_read_date as is_planned
    from {{ experiments }} as experiments
    cross join
        (
            select coalesce(max(loaded_date), date '1900-01-01') as last_read_date
            from {{ source_counts }}
        ) as source
{% endmacro %}

{# Per experiment, a sentence on the changes that could have altered its decision. #}
{% macro select_rule_changes(changes, verdicts) %}
    select
        experiment_id,
        'After the start, ' || string_agg(
            subject || ' changed on ' || changed_on, ', and ' order by changed_on, subject
        )
        || '.' as change_text
    from
        (
            select
                experiment_id,
                case
                    when field_name = 'goal_metrics'
                    then 'the goals'
                    when field_name = 'guardrail_metrics'
                    then 'the guardrails'
                    when field_name in ('starts_on', 'ends_on', 'enrollment_ends_on', 'min_days')
                    then 'the dates'
                    when field_name = 'target_lift'
                    then 'the target lift'
                    when field_name = 'alpha'
                    then 'the confidence level'
                    when field_name = 'control_variant'
                    then 'the control'
                    when
                        (experiment_id, metric) not in (
                            select (experiment_id, metric)
                            from {{ verdicts }}
                            where metric_role <> 'secondary'
                        )
                        or metric is null
                    then null
                    when field_name = 'non_inferiority_margin'
                    then 'the margin of ' || metric
                    when field_name <> 'metric'
                    then 'the definition of ' || metric
                end as subject,
                max(changed_on) as changed_on
            from {{ changes }}
            group by all
        ) as subjects
    where subject is not null
    group by experiment_id
{% endmacro %}
