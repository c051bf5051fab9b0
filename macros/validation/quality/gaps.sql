{#
    The partitions, with the rows that their empty hours should have held. That is stored, since it must
    outlast the profiles. It is revised for a week, as the missing rows or better baselines arrive.
#}
{% macro select_partitions_with_gaps(context, partitions, bounds) %}

    {% set last_day = "(select max(loaded_day) from " ~ partitions ~ ")" %}
    select
        partitions.* except (gap_rows, is_partial_load, is_changed, priority),
        if(is_revised, gaps.gap_rows, partitions.gap_rows) as gap_rows,
        if(is_revised, gaps.is_partial_load, partitions.is_partial_load) as is_partial_load,
        is_changed
        or is_revised
        and (gaps.gap_rows is null) <> (partitions.gap_rows is null) as is_changed
    from
        (
            select
                *,
                batch_day = loaded_day
                and lost_rows = 0
                and arrival_hours is not null
                and loaded_day >= least(
                    {{ bounds.count_from }},
                    {{ last_day }} - {{ unlinked.get_limits().baseline_days }}
                ) as is_revised
            from {{ partitions }}
        ) as partitions
    left join
        ({{ unlinked.select_gaps(context, partitions) }}) as gaps using (event_name, loaded_day)
{% endmacro %}

{#
    Per event name and loaded day, every real hour of the day that it usually delivers: its rows on time and
    in all, and `usual_rows`, the geometric mean of the same clock hour within a week. An hour that is empty
    on the same weekday each time, and at least twice, is a closing time.
#}
{% macro select_hour_grid(context, partitions) %}
    {% set offsets, week = context.utc_offsets, unlinked.get_limits().baseline_days %}

    {% set start = unlinked.convert_hour_to_micros(offsets, "occurred_hour") %}
    {% set local_hour = unlinked.divide_integers(start ~ unlinked.render_utc_offset(offsets, " + ", start, "start_micros"), unlinked.get_hour_micros()) %}
    {% set nearby = "order by loaded_day range between " ~ week ~ " preceding and " ~ week ~ " following)" %}
    {% set by_hour = "over (partition by event_name, clock_hour " ~ nearby %}
    {% set by_weekday = "over (partition by event_name, clock_hour, loaded_day % 7 " ~ nearby %}
    with
        cells as (
            select
                coalesce(event_name, '') as event_name,
                loaded_day,
                occurred_hour,
                {{ unlinked.convert_hour_to_day(offsets, "occurred_hour") }} as occurred_day,
                row_count
            from {{ unlinked.read_hourly_arrivals(partitions) }}
        ),

        loads as (
            select event_name, loaded_day, occurred_day, sum(row_count) as row_count
            from cells
            group by all
        ),

        hours as (
            select
                event_name,
                loaded_day,
                {{ unlinked.unnest_array(unlinked.list_integers(
                    unlinked.convert_micros_to_hour(offsets, unlinked.convert_day_to_micros(offsets, "occurred_day")),
                    unlinked.convert_micros_to_hour(offsets, unlinked.convert_day_to_micros(offsets, "(occurred_day + 1)")) ~ " - 1",
                )) }}
                as occurred_hour
            from loads
            inner join ({{ unlinked.select_usual_lags("loads") }}) as lags using (event_name)
            where occurred_day = loaded_day - lag_days
        ),

        counted as (
            select
                event_name,
                hours.loaded_day,
                occurred_hour,
                {{ local_hour }} % 24 as clock_hour,
                sum(if(cells.loaded_day <= hours.loaded_day, row_count, 0)) as row_count,
                coalesce(sum(row_count), 0) as total_rows
            from hours
            left join cells using (event_name, occurred_hour)
            group by event_name, hours.loaded_day, occurred_hour
        )

    select
        *,
        sum(row_count) over (partition by occurred_hour) - row_count as other_rows,
        loaded_day = min(loaded_day) over (partition by event_name) as is_first_day,
        count(*) {{ by_hour }} - 1 as baseline_days,
        exp(
            (sum(ln(1 + row_count)) {{ by_hour }} - ln(1 + row_count))
            / nullif(count(*) {{ by_hour }} - 1, 0)
        )
        - 1 as usual_rows,
        max(row_count) {{ by_weekday }} = 0 and count(*) {{ by_weekday }} > 1 as is_closing_time
    from counted
{% endmacro %}

{#
    A gap is a run of empty hours that chance can't explain, at the day's own level of traffic and of
    burstiness, and that later loads have not filled. A source with opening hours changes them at will,
    so there only a gap in one event name counts.

    It is a partial load if it is large, and other names went on or the day came as one file. Otherwise the
    loader may only be behind.
#}
{% macro select_gaps(context, partitions) %}
    {% set by_day = "over (partition by event_name, loaded_day)" %}
    with
        grid as (
            select
                *,
                sum(sign(row_count)) over (
                    partition by event_name, loaded_day order by occurred_hour
                ) as earlier_hours,
                sum(sign(row_count)) {{ by_day }} as active_hours,
                coalesce(usual_rows, avg(nullif(row_count, 0)) {{ by_day }}) as baseline_rows
            from ({{ unlinked.select_hour_grid(context, partitions) }}) as hours
        ),

        scaled as (
            select
                *,
                baseline_rows * least(
                    sum(row_count) {{ by_day }}
                    / nullif(sum(sign(row_count) * baseline_rows) {{ by_day }}, 0),
                    3
                ) as expected_rows
            from grid
        ),

        hours as (
            select
                *,
                sum(expected_rows) {{ by_day }} as day_rows,
                count(case when baseline_rows >= 0.5 then 1 end) {{ by_day }} as usual_hours,
                min(case when row_count > 0 then clock_hour end) {{ by_day }} as first_hour,
                sum(sign(row_count) * power(row_count - expected_rows, 2)) {{ by_day }}
                / nullif(sum(sign(row_count) * expected_rows) {{ by_day }}, 0) as dispersion
            from scaled
        ),

        runs as (
            select
                event_name,
                loaded_day,
                earlier_hours = 0 as is_leading,
                earlier_hours = max(active_hours) as is_trailing,
                count(*) as hour_count,
                sum(case when is_closing_time then 0 else expected_rows end) as gap_rows,
                sum(total_rows) as recovered_rows,
                sum(other_rows) >= 10 and avg(sign(other_rows)) >= 0.5 as has_other_names,
                {% for name in ["is_first_day", "active_hours", "usual_hours", "first_hour", "day_rows", "dispersion"] %}
                    max({{ name }}) as {{ name }},
                {% endfor %}
                min(baseline_days) as baseline_days
            from hours
            where row_count = 0
            group by event_name, loaded_day, earlier_hours
        )

    select
        event_name,
        loaded_day,
        cast(sum(runs.gap_rows) as bigint) as gap_rows,
        sum(runs.gap_rows) >= max(day_rows) / 5
        and bool_or(
            baseline_days > 0
            and (has_other_names or last_minute - first_minute < 30 * (active_hours - 1))
        ) as is_partial_load
    from runs
    inner join {{ partitions }} as partitions using (event_name, loaded_day)
    where
        batch_day = loaded_day
        and runs.gap_rows >= 5 + 10 * greatest(dispersion, 1)
        and recovered_rows < runs.gap_rows / 2
        and hour_count
        >= case when not (is_leading or is_trailing) then 3 when usual_hours >= 23 then 1 else 2 end
        and (
            usual_hours >= 16
            or has_other_names
            and baseline_days >= 2
            and runs.gap_rows >= day_rows / 2
        )
        -- A first day that starts later than this is a launch.
        and not (is_first_day and is_leading and hour_count not between 2 and 4)
        and (
            baseline_days > 0
            or active_hours >= 4
            and (is_leading or is_trailing and first_hour = 0)
        )
    group by event_name, loaded_day
{% endmacro %}
