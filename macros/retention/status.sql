{% macro get_retention_table(store) %}
    {{ return(unlinked.get_suffixed_relation(store, "retention")) }}
{% endmacro %}

{% macro describe_target() %}
    {{ return("target '" ~ target.name ~ "' of project '" ~ project_name ~ "' (" ~ target.database ~ "." ~ target.schema ~ ")") }}
{% endmacro %}

{# Replaces the table behind event_retention_status and rolled_through. Each run and each purge does. #}
{% macro write_retention_table(context, plan) %}
    {% set table = unlinked.get_retention_table(context.store) %}
    {# describe_relation would roll the transaction back if the table is missing. #}
    {% set previous_rows = unlinked.fetch_rows("select * from " ~ table) if load_relation(table) else [] %}
    {% set progress = unlinked.get_store_progress(context.store) %}
    {% set query %}
        select
            *,
            {{ progress.high_watermark }} as high_watermark,
            cast({{ progress.write_id }} as bigint) as store_write_id,
            cast({{ progress.record_count }} as bigint) as store_record_count,
            {{ unlinked.quote_literal(unlinked.describe_target()) }} as written_by,
            {{ unlinked.quote_literal(tojson(unlinked.format_table_names(context.event_tables))) }} as event_tables
        from (
            select * from ({{ unlinked.select_event_retention(context, plan, progress.high_watermark, previous_rows) }}) as events
            union all
            {{ unlinked.select_assignment_retention(plan, progress.high_watermark) }}
        ) as statuses
    {% endset %}
    {% do unlinked.create_table(table, query) %}
{% endmacro %}

{#
    Per event name: the date through which it can be deleted, why no further, and how far its oldest
    rows are past the policy. That is an error if a stalled need holds them, or if a project that purges
    left them through a whole cycle. Between a run and its purge, or with no purging at all, it is a warning.
#}
{% macro select_event_retention(context, plan, high_watermark, previous_rows) %}
    {% set is_policy_declared = var("unlinked_event_retention_days", none) is not none %}
    with
        constraints as ({{ unlinked.select_retention_constraints(context, plan, high_watermark) }}),

        partitions as ({{ unlinked.select_live_partitions(plan) }}),

        bounds as (
            select
                constraints.event_name,
                is_stalled,
                priority,
                reason,
                min(batch_day) as oldest_day,
                least(case when not is_single_day then from_day end, min(loaded_day)) as needed_from
            from constraints
            left join partitions on {{ unlinked.is_needed("partitions", "constraints") }}
            group by constraints.event_name, from_day, is_single_day, is_stalled, priority, reason
        ),

        ranked as (
            select
                *,
                {{ unlinked.get_retention_days("event_name") }} as retention_days,
                coalesce(
                    is_stalled and oldest_day <= {{ high_watermark }} - retention_days, false
                ) as is_stalled_past_policy
            from bounds
            where needed_from is not null
        ),

        oldest as (
            select event_name, min(batch_day) as first_day from partitions group by event_name
        ),

        statuses as (
            select
                ranked.event_name,
                reason,
                retention_days,
                first_day as oldest_day,
                is_stalled_past_policy as is_stalled,
                min(needed_from) over (partition by ranked.event_name) as first_needed_day,
                greatest(
                    {{ context.through_day }} - first_day + 1 - retention_days, 0
                ) as overdue_days,
                if(first_day < first_needed_day, first_day, null) as unpurged_day,
                row_number() over urgency as reason_rank
            from ranked
            left join oldest on ranked.event_name is not distinct from oldest.event_name
            window
                urgency as (
                    partition by ranked.event_name
                    order by is_stalled_past_policy desc, needed_from, priority, reason
                )
        ),

        classified as (
            select
                *,
                false
                {% for row in previous_rows if row.unpurged_day is number and (row.is_purge_missed or row.high_watermark < high_watermark) %}
                    or event_name
                    is not distinct from {{ "null" if row.event_name is none else unlinked.quote_literal(row.event_name) }}
                    and unpurged_day is not distinct from {{ row.unpurged_day }}
                {% endfor %} as is_purge_missed
            from statuses
            cross join
                (
                    select count(*) > 0 or {{ is_policy_declared }} as is_purging
                    from ({{ unlinked.select_purge_log(context) }}) as purge_log
                ) as purge_usage
            where reason_rank = 1
        )

    select
        true as is_events,
        event_name,
        case
            when first_needed_day > 0
            then {{ unlinked.convert_day_to_date("first_needed_day - 1") }}
        end as deletable_through_date,
        cast(overdue_days as int) as overdue_days,
        case
            when overdue_days > 0 and unpurged_day is not null and not is_stalled
            then
                {{ unlinked.render_text("Rows loaded on {unpurged_day:date} can be deleted, and are still in the source. Run unlinked.purge.") }}
            else reason
        end as retention_reason,
        cast(retention_days as int) as retention_days,
        case
            when overdue_days = 0
            then 'ok'
            when
                is_stalled
                or is_purging
                and is_purge_missed
                and oldest_day <= {{ high_watermark }} - retention_days
            then 'error'
            else 'warning'
        end as overdue_severity,
        cast(unpurged_day as int) as unpurged_day,
        is_purge_missed
    from classified
{% endmacro %}

{# The same columns for each experiment's assignments, which the policy doesn't cover. #}
{% macro select_assignment_retention(plan, high_watermark) %}
    {% set closing_day = "end_day + " ~ unlinked.get_limits().grace_days %}
    select
        false,
        '(assignments of ' || experiment_id || ')',
        case
            when {{ unlinked.is_finished(high_watermark) }}
            then {{ unlinked.convert_day_to_date(high_watermark) }}
        end,
        0,
        case
            when {{ unlinked.is_finished(high_watermark) }}
            then
                'The experiment has closed. Delete its assignments with unlinked.purge_assignments.'
            else
                'The first assignment of each unit is needed until the experiment closes, ' || case
                    when ends_on is null
                    then 'a week after its ends_on'
                    else 'once ' || {{ unlinked.format_date(closing_day) }} || ' is rolled'
                end
                || '. Delete repeats with unlinked.purge_assignments.'
        end,
        null,
        'ok',
        null,
        false
    from {{ plan.experiments }}
    where assignment_rows > 0
{% endmacro %}

{# The retention table's rows, with no date if the store has since lost records, as after a restore. #}
{% macro select_retention_status(store) %}
    {% set table = unlinked.get_retention_table(store) %}
    select
        is_events,
        coalesce(event_name, '(undeclared)') as event_name,
        case when is_current then deletable_through_date end as deletable_through_date,
        overdue_days,
        case
            when is_current
            then retention_reason
            else 'The store has changed since the last run. Run dbt again.'
        end as retention_reason,
        retention_days,
        overdue_severity
    from {{ table }} as statuses
    cross join
        (
            select count(*) = (select max(store_record_count) from {{ table }}) as is_current
            from {{ store }}
            cross join (select max(store_write_id) as store_write_id from {{ table }}) as written
            where kind in ('source', 'ledger') and write_id <= store_write_id
        ) as freshness
{% endmacro %}
