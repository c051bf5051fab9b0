{#
    Per event name, batch and day of occurrence, the rows that land in hours which earlier batches had filled.
    A loader that is behind has none: its rows land in empty hours. In a replay, such an hour gets as many rows
    as it had, and `match_evidence` is minus the log of the probability that this happens by chance.
#}
{% macro select_overlaps(context, partitions) %}
    {% set is_matched = "earlier_rows > 0 and row_count between earlier_rows and 1.25 * earlier_rows" %}
    with
        hours as (
            select
                event_name,
                batch_day,
                {{ unlinked.convert_hour_to_day(context.utc_offsets, "occurred_hour") }}
                as occurred_day,
                sum(row_count) as row_count,
                sum(sum(row_count)) over (partition by event_name, occurred_hour order by batch_day)
                - sum(row_count) as earlier_rows
            from {{ unlinked.read_hourly_arrivals(partitions, "batch_day") }}
            group by event_name, batch_day, occurred_hour
        )

    select
        event_name,
        batch_day,
        occurred_day,
        sum(row_count) as profiled_rows,
        sum(least(row_count, earlier_rows)) as overlap_rows,
        sum(case when {{ is_matched }} then earlier_rows else 0 end) as matched_rows,
        sum(
            case
                when row_count = earlier_rows
                then ln(1 + 4 * pi() * row_count) / 2
                when {{ is_matched }} and earlier_rows >= 10
                then 2
            end
        ) as match_evidence
    from hours
    group by event_name, batch_day, occurred_day
{% endmacro %}

{#
    Rows for a day that an earlier batch has counted. They may be late, or the same rows again. While the
    source has the earlier rows, a confirmation compares them. Once those are purged, the rows count as late if
    they make up a shortfall of that day and not much more, or are not many more than usually arrive late.
#}
{% macro select_replay_anomalies(context, partitions, arrivals) %}

    {% set week = unlinked.over_previous_week("event_name", "occurred_day") %}

    {% set same_lag = unlinked.over_previous_week("event_name, batch_day - occurred_day", "occurred_day") %}
    {% set is_replay = "overlap_rows >= 20 and match_evidence >= 6 and matched_rows >= overlap_rows / 2"
        ~ " and not coalesce(abs(earlier_rows + row_count - usual_rows) < overlap_rows / 8, false)" %}
    {% set excess_share = "(overlap_rows - 2 * sqrt(overlap_rows)) / earlier_rows" %}
    with
        hourly as ({{ unlinked.select_overlaps(context, partitions) }}),

        deliveries as (
            select
                arrivals.*,
                overlap_rows as hourly_overlap_rows,
                matched_rows,
                match_evidence,
                sum(row_count) over earlier as earlier_rows,
                coalesce(sum(profiled_rows) over earlier, 0) as profiled_rows,
                coalesce(sum(if(is_deleted, row_count, 0)) over earlier, 0) as purged_rows,
                min(lost_write_id) over earlier as purged_write_id,
                min(batch_day) over earlier as first_batch_day,
                sum(if(row_count >= events_read / 2, lost_rows, 0)) over earlier as vanished_rows
            from {{ arrivals }} as arrivals
            left join hourly using (event_name, batch_day, occurred_day)
            window
                earlier as (
                    partition by event_name, occurred_day
                    order by batch_day
                    range between unbounded preceding and 1 preceding
                )
        ),

        days as (
            select
                event_name,
                occurred_day,
                sum(max(row_count)) {{ week }} as week_rows,
                greatest(
                    avg(max(row_count)) {{ week }}, lag(max(row_count)) over by_day
                ) as usual_rows,
                lead(max(row_count)) over by_day as next_rows
            from {{ arrivals }}
            group by event_name, occurred_day
            window by_day as (partition by event_name order by occurred_day)
        ),

        overlaps_by_day as (
            select
                *,
                purged_rows >= earlier_rows / 2 as is_purged,
                least(
                    row_count,
                    coalesce(hourly_overlap_rows, 0) + greatest(earlier_rows - profiled_rows, 0)
                ) as overlap_rows
            from deliveries
            inner join days using (event_name, occurred_day)
            where earlier_rows > 0
        ),

        compared as (
            select
                *,
                coalesce(sum(overlap_rows) {{ same_lag }}, 0) / week_rows as usual_share,
                coalesce(
                    usual_rows, if(overlap_rows >= 0.6 * earlier_rows, next_rows, 0), 0
                ) as full_rows,
                earlier_rows + row_count - overlap_rows / 2 < full_rows as fills_shortfall
            from overlaps_by_day
        )

        {{ unlinked.select_matching_rules("compared", "event_name, batch_day, occurred_day", [
            {"check": "duplicate_events", "action": "hold", "condition": "is_purged and " ~ is_replay},
            {
                "check": "duplicate_events", "action": "confirm",
                "condition": "not is_purged and overlap_rows >= 10 and ("
                    ~ excess_share ~ " > coalesce(usual_share, 0) + 0.01 or " ~ is_replay ~ ")",
            },
            {
                "check": "updated_events", "action": "hold",
                "condition": "is_purged and overlap_rows >= 20 and not fills_shortfall and not coalesce(" ~ is_replay ~ ", false) and "
                    ~ excess_share ~ " > coalesce(usual_share, 0.09) + 0.12",
            },
            {
                "check": "updated_events", "action": "hold", "row_count": "least(row_count, vanished_rows)",
                "condition": "vanished_rows >= 5 and (abs(row_count - vanished_rows) <= 0.1 * vanished_rows"
                    ~ " or vanished_rows >= 0.05 * earlier_rows and row_count >= vanished_rows / 2)",
            },
            {"check": "retried_events", "action": "confirm", "condition": "has_event_ids and is_purged and overlap_rows >= 5"},
            {
                "check": "unverified_events", "action": "notify", "row_count": "row_count", "deleted_write_id": "purged_write_id",
                "condition": "has_event_ids and is_purged and row_count >= 0.03 * earlier_rows",
            },
        ], {"row_count": "overlap_rows", "expected_count": "batch_day - first_batch_day + 1"}) }}
{% endmacro %}
