{#
    Anomalies by experiment, metric and day, from how the new batches' events were attributed to units. The
    baseline is the share of all the metric's earlier events, since their daily counts are not kept.
#}
{% macro select_attribution_anomalies(context, plan, new_records) %}

    {% set earlier = "over (partition by experiment_id, metric order by day rows between unbounded preceding and 1 preceding)" %}

    {% set expected_rows = "identified_rows * earlier_attributed_rows / nullif(earlier_identified_rows, 0)" %}
    with
        stored as (
            select
                experiment_id,
                metric,
                sum(events_attributed) as attributed_rows,
                sum(events_read - events_without_unit) as identified_rows,
                max(max_unit_events) as max_unit_events
            from {{ context.ledger }} as ledger
            inner join {{ plan.experiments }} as experiments using (experiment_id)
            where batch_day >= start_day
            group by experiment_id, metric
        ),

        compared as (
            select
                days.*,
                coalesce(unit_id_column, 'unit_id') as unit_column,
                coalesce(entry_offset_micros, window_end_micros) is null
                and coalesce(event_filter, prior_funnel_steps) is null as counts_all_events,
                day > coalesce(stored_through, -1) as is_new_day,
                {% for name in ["attributed_rows", "identified_rows"] %}
                    coalesce(stored.{{ name }}, 0)
                    + coalesce(sum(days.{{ name }}) {{ earlier }}, 0) as earlier_{{ name }},
                {% endfor %}
                greatest(
                    stored.max_unit_events, max(days.max_unit_events) {{ earlier }}, 0
                ) as earlier_max_unit_events
            from ({{ unlinked.select_attributed_days(context, new_records) }}) as days
            inner join {{ plan.experiments }} as experiments using (experiment_id)
            inner join {{ plan.metrics }} as metrics using (experiment_id, metric)
            left join stored using (experiment_id, metric)
            where day between experiments.start_day and experiments.end_day and units > 0
        )

        {{ unlinked.select_matching_rules("compared", "experiment_id, metric, " ~ unlinked.cast_text("null") ~ " as event_name, day", [
            {
                "check": "unmatched_unit_ids", "action": "confirm", "expected_count": expected_rows,
                "condition": unlinked.is_shortfall("attributed_rows", expected_rows, 0.15)
                    ~ " or counts_all_events and identified_rows >= 20 and earlier_attributed_rows = 0",
            },
            {
                "check": "unmatched_unit_ids", "action": "hold", "row_count": expected_rows,
                "condition": "counts_all_events and is_new_day and attributed_rows = 0 and " ~ expected_rows ~ " >= 50"
                    ~ " and earlier_identified_rows >= 1.5 * identified_rows and not has_enrollment_slowed and had_many_contributors",
            },
            {
                "check": "placeholder_unit_id", "action": "confirm", "expected_count": "greatest(attributed_rows / units, 1)",
                "condition": "max_unit_events > earlier_max_unit_events and max_unit_events >= 16"
                    ~ " and max_unit_events * units >= 10 * attributed_rows or has_first_conflict",
            },
        ], {"row_count": "attributed_rows", "column_name": "unit_column"}) }}
{% endmacro %}

{# Per new batch: its counts of events, and its experiment's units. #}
{% macro select_attributed_days(context, new_records) %}
    {% set by_day = "over (partition by experiment_id order by batch_date)" %}
    {% set is_arm = "kind = 'enrollment' and segment_name = 'all'" %}
    {% set columns = "experiment_id, batch_date, units, newcomers, conflicted_units" %}
    with
        arms as (
            select {{ columns }}, true as is_new
            from {{ new_records }}
            where {{ is_arm }}
            union all
            select {{ columns }}, false
            from {{ context.store }}
            where {{ is_arm }}
        ),

        versions as (
            select
                experiment_id,
                batch_date,
                sum(units) as units,
                sum(newcomers) as newcomers,
                max(conflicted_units) as conflicted_units
            from arms
            where experiment_id in (select experiment_id from {{ new_records }})
            group by experiment_id, batch_date, is_new
            qualify is_new = max(is_new) over (partition by experiment_id, batch_date)
        ),

        last_batches as (
            select experiment_id, metric, has_few_contributors as had_few_contributors
            from {{ context.ledger }}
            where events_attributed is not null
        ),

        enrollments as (
            select
                *,
                newcomers < lag(newcomers) {{ by_day }} / 2 as has_enrollment_slowed,
                conflicted_units > 0
                and coalesce(lag(conflicted_units) {{ by_day }}, 0) = 0 as has_first_conflict
            from versions
        )

    select
        experiment_id,
        metric,
        batch_day as day,
        events_read - events_without_unit as identified_rows,
        events_attributed as attributed_rows,
        max_unit_events,
        enrollments.units,
        has_enrollment_slowed,
        has_first_conflict,
        -- Only a sudden stop is a fault. An experiment's units may have stopped long ago.
        not coalesce(
            lag(has_few_contributors) over (partition by experiment_id, metric order by batch_date),
            had_few_contributors,
            true
        ) as had_many_contributors
    from {{ unlinked.read_records(new_records, "ledger") }} as ledger
    left join last_batches using (experiment_id, metric)
    inner join enrollments using (experiment_id, batch_date)
{% endmacro %}
