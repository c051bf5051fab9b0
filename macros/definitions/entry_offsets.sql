{#
    `metrics` with `entry_offset_micros`: how long after its measurement starts a unit is counted. That is the
    window's `closing_offset_micros`, or with include_open_windows its start. A ratio waits for both parts.
    A stored metric keeps the choice that it began with.
#}
{% macro select_entry_offsets(metrics, stored_metrics) %}
    {% set counts_on_opening = "coalesce(stored_offset_micros = opening_micros, include_open_windows)" %}
    select
        *,
        nullif(
            greatest(opening_micros, if({{ counts_on_opening }}, 0, closing_micros)), 0
        ) as entry_offset_micros
    from
        (
            select
                metrics.*,
                stored_offset_micros,
                stored.first_date,
                coalesce(stored.aggregation, metrics.aggregation) = 'event_mean' as has_count,
                greatest(
                    metrics.window_start_micros, denominators.window_start_micros, 0
                ) as opening_micros,
                greatest(
                    metrics.closing_offset_micros, denominators.closing_offset_micros
                ) as closing_micros
            from {{ metrics }} as metrics
            left join
                {{ metrics }} as denominators
                on metrics.matched_experiment_id = denominators.matched_experiment_id
                and metrics.denominator = denominators.metric
            left join
                {{ stored_metrics }} as stored
                on metrics.matched_experiment_id = stored.experiment_id
                and metrics.metric = stored.metric
        ) as offsets
{% endmacro %}
