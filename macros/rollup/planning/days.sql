{#
    Sizes a group's days, so that its statements fit in memory: a hash partition is a share of the
    units, and a date range is one large day or several small ones.
#}
{# Per group and day: its loads, and whether any row is late or was loaded before it occurred. #}
{% macro select_group_days(context, plan) %}
    with
        early as (
            select distinct occurred_day as batch_day, true as has_early_rows
            from ({{ unlinked.select_arrivals(plan.partitions) }}) as arrivals
            where occurred_day > batch_day
        ),

        sources as (
            select
                batch_day,
                sum(events_read) as event_rows,
                bool_or(
                    occurred_counts is not null or loaded_day <> batch_day
                ) as has_displaced_rows,
                min({{ unlinked.convert_date_to_day("occurred_from") }}) as occurred_day
            from {{ plan.partitions }}
            where event_name is not null and events_read > 0
            group by batch_day
        )

    select
        group_index,
        batch_day,
        coalesce(event_rows, 0) as event_rows,
        coalesce(has_early_rows, has_displaced_rows, false) as has_late_rows,
        least(batch_day, occurred_day) as first_occurred_day,
        held_rows,
        coalesce(added_rows, 0) as added_rows
    from (select distinct group_index, batch_day from {{ plan.batches }}) as days
    left join early using (batch_day)
    left join sources using (batch_day)
    left join
        ({{ unlinked.select_day_loads(context, plan) }}) as loads using (group_index, batch_day)
{% endmacro %}

{#
    The rows that a day's statement holds alone, and those that it adds to a range. A loaded day has
    one for each unit, or for each event of a funnel, a quantile or a source with event ids. Days
    before a metric's window count only for the share of the units that arrive.
#}
{% macro select_day_loads(context, plan) %}
    {% set has_event_ids = context.event_columns.event_id.type != "absent" %}
    {% set margin_days = unlinked.get_limits().grace_days if has_event_ids else 0 %}
    with
        spans as (
            select
                group_index,
                batch_day,
                names.event_name,
                min(lookback_start_day) - {{ margin_days }} as first_day,
                max(history_days) as history_days,
                bool_or(
                    prior_funnel_steps is not null or quantile_level is not null
                ) as holds_events
            from {{ plan.batches }} as batches
            inner join {{ plan.metric_event_names }} as names using (experiment_id, metric)
            group by all
        ),

        loaded_days as (
            select
                group_index,
                spans.batch_day,
                loaded_day,
                holds_events or {{ has_event_ids }} as holds_events,
                loaded_day > spans.batch_day - history_days or {{ has_event_ids }} as is_in_window,
                sum(events_read) as row_count
            from spans
            inner join
                {{ plan.partitions }} as partitions
                on spans.event_name = partitions.event_name
                and loaded_day between first_day and spans.batch_day
            where not is_deleted
            group by 1, 2, 3, 4, 5
        ),

        arrivals as (
            select group_index, arrival_day as batch_day, sum(row_count) as arrival_rows
            from {{ plan.assignment_days }} as days
            inner join {{ plan.experiment_groups }} as experiments using (experiment_id)
            group by all
        ),

        sized as (
            select
                *,
                least(
                    row_count * overlap, case when not holds_events then assignment_rows end
                ) as unit_rows,
                coalesce(arrival_rows / nullif(assignment_rows, 0), 0) as arrival_share
            from loaded_days
            inner join {{ plan.group_sizes }} using (group_index)
            left join arrivals using (group_index, batch_day)
        )

    select
        group_index,
        batch_day,
        sum(unit_rows * if(is_in_window, 1, arrival_share)) as held_rows,
        sum(unit_rows * if(loaded_day < batch_day, arrival_share, 1)) as added_rows
    from sized
    group by group_index, batch_day
{% endmacro %}

{# SQL for the partitions in which `row_count` rows fit. unlinked_rows_at_a_time divides `unit_count`. #}
{% macro count_hash_partitions(context, row_count, unit_count=0) %}
    {% if not context.memory_bytes %} {{ return("1") }} {% endif %}
    cast(
        ceil(
            greatest(
                ({{ row_count }})
                / {{ context.memory_bytes / unlinked.get_limits().bytes_per_row }},
                least({{ unit_count }} / {{ context.rows_at_a_time or "1e18" }}, 16),
                1
            )
        ) as int
    )
{% endmacro %}

{# A group's runs of consecutive days that one statement sums. A link to earlier events is a late row. #}
{% macro select_date_ranges(context, group, steps) %}
    {% set limits, memory_bytes = unlinked.get_limits(), context.memory_bytes %}
    {% set size = context.rows_at_a_time or (
        [limits.rows_in_memory, memory_bytes / limits.bytes_per_row / 3] | min if memory_bytes else limits.rows_with_spill
    ) %}
    select
        min(batch_day) as first_day,
        max(batch_day) as last_day,
        bool_or(has_late_rows or linked_day is not null) as has_late_rows,
        min(least(first_occurred_day, linked_day)) as first_occurred_day
    from
        (
            select
                *,
                batch_day - row_number() over (order by batch_day) as run_index,
                ceil(
                    sum(added_rows) over (order by batch_day) / {{ size * group.partition_count }}
                ) as range_index
            from {{ steps.days }} as days
        ) as indexed
    left join
        {{ steps.link_reads or "(select 0 as batch_day, 0 as linked_day where false)" }} as links
        using (batch_day)
    group by run_index, range_index
{% endmacro %}
