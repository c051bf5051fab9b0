{#
    Per event name, every day that the source has reached. `row_count` is the rows of the day that its batch
    usually delivers, whenever they arrived, so a day that is completed later is no longer short.
#}
{% macro select_daily_volumes(partitions, arrivals) %}
    with
        names as (
            select
                event_name, min(loaded_day) as first_day, max(max(loaded_day)) over () as last_day
            from {{ partitions }}
            group by event_name
        ),

        lags as ({{ unlinked.select_usual_lags(arrivals) }}),

        days as (
            select
                event_name,
                {{ unlinked.unnest_array(unlinked.list_integers("first_day", "last_day")) }} as day
            from names
            where event_name is not null
        ),

        delivered as (
            select
                arrivals.event_name,
                least(occurred_day + lag_days, loaded_day) as day,
                sum(row_count) as row_count,
                max(occurred_day + lag_days) as occurred_day
            from {{ arrivals }} as arrivals
            inner join lags on arrivals.event_name is not distinct from lags.event_name
            group by all
        ),

        loads as (select *, loaded_day as day from {{ partitions }} where batch_day = loaded_day),

        totals as (
            select
                day,
                sum(row_count) as source_rows,
                sum(if(event_name is null, row_count, 0)) as undeclared_rows
            from delivered
            group by day
        )

    select
        event_name,
        cast(day as int) as day,
        coalesce(row_count, 0) as row_count,
        coalesce(totals.source_rows, 0) - coalesce(row_count, 0) as other_rows,
        coalesce(undeclared_rows, 0) as undeclared_rows,
        occurred_day,
        events_read,
        events_without_unit,
        repeated_rows,
        gap_rows,
        is_partial_load,
        is_deleted,
        lost_rows,
        last_minute - first_minute < 60 as is_one_file
    from days
    left join delivered using (event_name, day)
    left join totals using (day)
    left join loads using (event_name, day)
{% endmacro %}

{#
    A day's rows under each name, against the week before. A holiday lowers every name and a sale raises one,
    so a name is short only if it is below both its lowest count and its lowest ratio to the others.
#}
{% macro select_volume_anomalies(context, partitions, arrivals) %}
    {% set week = unlinked.over_previous_week("event_name") %}
    {% set by_name = "over (partition by event_name)" %}
    {% set by_weekday = "over (partition by event_name, day % 7 order by day range between 56 preceding and 56 following)" %}
    with
        compared as (
            select
                *,
                count(nullif(row_count, 0)) {{ week }} as baseline_days,
                min(nullif(row_count, 0)) {{ week }} as min_rows,
                avg(nullif(row_count, 0)) {{ week }} as mean_rows,
                coalesce(
                    other_rows * min(nullif(row_count, 0) / nullif(other_rows, 0)) {{ week }}, 0
                ) as proportional_rows,
                max(undeclared_rows) {{ week }} as max_undeclared_rows,
                min(undeclared_rows / nullif(row_count, 0)) {{ week }} as usual_undeclared_ratio,
                max(occurred_day) {{ by_name }} as last_occurred_day,
                min(case when row_count > 0 then day end) {{ by_name }} as first_day,
                -- A weekday that is empty every time, and at least twice, is a closing day.
                max(row_count) {{ by_weekday }} = 0
                and count(*) {{ by_weekday }} > 1 as is_closing_day
            from ({{ unlinked.select_daily_volumes(partitions, arrivals) }}) as volumes
        ),

        days as (select *, least(min_rows, proportional_rows) as expected_rows from compared)

        {{ unlinked.select_matching_rules("days", "event_name, day, day as occurred_day", [
            {
                "check": "renamed_events", "action": "confirm",
                "condition": "undeclared_rows - usual_undeclared_ratio * row_count > greatest(0.15 * (row_count + 10), 3 * sqrt(undeclared_rows))",
            },
            {
                "check": "renamed_events", "action": "hold", "row_count": "mean_rows",
                "condition": "row_count = 0 and baseline_days >= 2 and min_rows >= 30 and undeclared_rows - max_undeclared_rows >= min_rows / 2",
            },
            {"check": "truncated_days", "action": "notify", "row_count": "gap_rows", "condition": "gap_rows > 0"},
            {"check": "partial_load", "action": "hold", "row_count": "gap_rows", "condition": "is_partial_load"},
            {
                "check": "partial_load", "action": "hold", "row_count": "expected_rows - row_count",
                "condition": "row_count > 0 and " ~ unlinked.is_shortfall("row_count", "expected_rows", 0.75, 6),
            },
            {
                "check": "partial_load", "action": "confirm", "expected_count": "mean_rows",
                "condition": "is_one_file and row_count >= 50 and " ~ unlinked.is_shortfall("row_count", "mean_rows", 0.2),
            },
            {
                "check": "missing_days", "action": "notify",
                "condition": "row_count > 0 and gap_rows is null and " ~ unlinked.is_shortfall("row_count + lost_rows", "expected_rows", 0.4, 6),
            },
            {
                "check": "missing_days", "action": "notify",
                "condition": "row_count = 0 and not is_closing_day and (other_rows = 0 or min_rows >= 30"
                    ~ " and (baseline_days >= 2 or day <= last_occurred_day and day = first_day + 1))",
            },
            {
                "check": "duplicate_events", "action": "confirm",
                "condition": "repeated_rows >= 20 or events_read >= 20 and " ~ unlinked.is_shortfall("mean_rows", "row_count", 0.15, 2),
            },
            {
                "check": "unmapped_events", "action": "notify", "row_count": "events_without_unit",
                "condition": unlinked.has_outer_join(unlinked.get_input("events")) ~ " and is_deleted and events_without_unit >= 0.01 * events_read",
            },
        ]) }}
{% endmacro %}
