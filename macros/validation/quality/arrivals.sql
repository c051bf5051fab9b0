{# Each partition's rows by the day on which they occurred. `occurred_days` leaves out the loaded day. #}
{% macro select_arrivals(partitions) %}
    {% set columns = "event_name, loaded_day, batch_day, events_read, lost_rows, is_deleted, lost_write_id, has_event_ids" %}
    with
        displaced as (
            select
                {{ columns }},
                {{ unlinked.unnest_arrays({"occurred_day": "occurred_days", "row_count": "occurred_counts"}) }}
            from {{ partitions }}
        )

    select {{ columns }}, occurred_day, sum(row_count) as row_count
    from
        (
            select *
            from displaced
            union all
            select {{ columns }}, loaded_day, - row_count
            from displaced
            union all
            select {{ columns }}, loaded_day, events_read
            from {{ partitions }}
        ) as terms
    group by {{ columns }}, occurred_day
    having sum(row_count) > 0
{% endmacro %}

{# A relation of the rows of each partition that has a profile, by the hour in which they occurred. #}
{% macro read_hourly_arrivals(partitions, day="loaded_day") %}
    {% set hours = unlinked.unnest_arrays({"occurred_hour": "arrival_hours", "row_count": "arrival_counts"}) %}
    (select event_name, {{ day }}, {{ hours }} from {{ partitions }})
{% endmacro %}

{# Per event name, the days after which its rows usually load: 0 for a stream, 1 for a nightly file. #}
{% macro select_usual_lags(arrivals) %}
    select event_name, cast(greatest(round(median(lag_days)), 0) as int) as lag_days
    from
        (
            select event_name, max_by(loaded_day - occurred_day, row_count) as lag_days
            from {{ arrivals }}
            group by event_name, loaded_day
        ) as loads
    group by event_name
{% endmacro %}

{% macro convert_hour_to_day(utc_offsets, hour) %}
    {{ return(unlinked.convert_micros_to_day(utc_offsets, unlinked.convert_hour_to_micros(utc_offsets, hour))) }}
{% endmacro %}

{# A window over the week before each row's `day`. #}
{% macro over_previous_week(key, day="day") %}
    {{ return(
        "over (partition by " ~ key ~ " order by " ~ day ~ " range between " ~ unlinked.get_limits().baseline_days ~ " preceding and 1 preceding)"
    ) }}
{% endmacro %}
