{# Suspects by experiment, metric and day, from how the events were attributed to units. #}
{% macro select_ledger_suspects(context, plan, new_records, new_batches) %}
    {% set by_metric = "partition by days.experiment_id, days.metric order by days.day" %}
    {% set week = "over (" ~ by_metric ~ " range between 7 preceding and 1 preceding)" %}
    {% set recent = "over (" ~ by_metric ~ " range between 2 preceding and 1 preceding)" %}
    {% set attributed_share = "case when identified_rows >= 20 then attributed_rows / identified_rows end" %}
    with
        days as ({{ unlinked.select_ledger_days(context, new_records, new_batches) }}),

        compared as (
            select
                days.*,
                coalesce(unit_id_column, 'unit_id') as unit_column,
                coalesce(value_column, 'value') as measured_column,
                {{ unlinked.is_value_metric() }} as has_values,
                coalesce(entry_offset_micros, window_end_micros) is null
                and coalesce(event_filter, prior_funnel_steps) is null as counts_all_events,
                count({{ attributed_share }}) {{ recent }} as baseline_days,
                identified_rows * max({{ attributed_share }}) {{ recent }} as max_expected_rows,
                identified_rows * min({{ attributed_share }}) {{ recent }} as min_expected_rows,
                avg(contributors) {{ week }} as usual_contributors,
                coalesce(max(max_unit_events) {{ week }}, 0) as earlier_max_unit_events,
                coalesce(max(conflicted_units) {{ week }}, 0) as earlier_conflicted_units,
                lag(newcomers) over ({{ by_metric }}) as previous_newcomers
            from days
            inner join
                {{ plan.experiments }} as experiments
                on days.experiment_id = experiments.experiment_id
            inner join
                {{ plan.metrics }} as metrics
                on {{ unlinked.match_columns("days", "metrics", ["experiment_id", "metric"]) }}
            where days.day between experiments.start_day and experiments.end_day and units > 0
        )

    select
        experiment_id,
        metric,
        day,
        check_name,
        is_confirmed,
        column_name,
        {{ unlinked.cast_text("null") }} as event_name,
        row_count,
        expected_count
    from
        (
            {{ unlinked.select_matching_rules(
        "(select * from compared where is_new) as new_days", "experiment_id, metric, day",
        {"column_name": "unit_column", "row_count": "attributed_rows", "expected_count": "attributed_rows"},
        [
            {
                "check_name": "'unmatched_unit_ids'", "expected_count": "max_expected_rows",
                "condition": unlinked.is_shortfall("attributed_rows", "max_expected_rows", 0.15)
                    ~ " or counts_all_events and identified_rows >= 20 and attributed_rows = 0 and baseline_days = 0 or has_silent_arm",
            },
            {
                "check_name": "'unmatched_unit_ids'", "is_confirmed": "true", "row_count": "min_expected_rows",
                "condition": "counts_all_events and attributed_rows = 0 and baseline_days > 0 and min_expected_rows >= 50"
                    ~ " and newcomers >= previous_newcomers / 2",
            },
            {
                "check_name": "'missing_values'", "column_name": "measured_column",
                "condition": "has_values and contributors = 0 and usual_contributors >= 10 and identified_rows >= 10",
            },
            {
                "check_name": "'placeholder_unit_id'", "expected_count": "attributed_rows / greatest(contributors, 1)",
                "condition": "max_unit_events > earlier_max_unit_events and max_unit_events >= 16"
                    ~ " and max_unit_events * greatest(contributors, 1) >= 10 * attributed_rows"
                    ~ " or earlier_conflicted_units = 0 and conflicted_units > 0",
            },
        ],
    ) }}
        ) as matches
{% endmacro %}

{# Per experiment, metric and day: the counts of the new records, and of the stored ones of the week before. #}
{% macro select_ledger_days(context, new_records, new_batches) %}
    {% set day = unlinked.convert_date_to_day("batch_date") %}
    {% set columns = "kind, experiment_id, metric, variant, " ~ day ~ " as day, units, newcomers, conflicted_units, events, contributors, "
        ~ "events_read, events_without_unit, events_attributed, max_unit_events" %}
    {% set is_read = "(kind = 'ledger' or segment_name = 'all' and (kind = 'enrollment' or kind = 'moments' and period = 'outcome'))" %}
    {% set key = ["experiment_id", "metric", "day"] %}
    with
        records as (
            select *
            from
                (
                    select
                        *,
                        max(version) over (
                            partition by experiment_id, metric, day
                        ) as latest_version
                    from
                        (
                            select {{ columns }}, 1 as version
                            from {{ new_records }}
                            where {{ is_read }}
                            union all
                            select {{ columns }}, 0
                            from ({{ unlinked.select_average_batches(context.store) }}) as stored
                            where
                                {{ is_read }}
                                and experiment_id in (select experiment_id from {{ new_batches }})
                                and batch_date >= (
                                    select {{ unlinked.convert_day_to_date("min(day) - 7") }}
                                    from {{ new_batches }}
                                )
                        ) as versions
                ) as ranked
            where version = latest_version
        ),

        arms as (
            select
                experiment_id,
                variant,
                day,
                sum(units) as units,
                sum(newcomers) as newcomers,
                max(conflicted_units) as conflicted_units,
                sum(units)
                / nullif(sum(sum(units)) over (partition by experiment_id, day), 0) as unit_share
            from records
            where kind = 'enrollment'
            group by experiment_id, variant, day
        ),

        outcomes as (
            select
                experiment_id,
                metric,
                variant,
                day,
                sum(events) as events,
                sum(contributors) as contributors
            from records
            where kind = 'moments'
            group by experiment_id, metric, variant, day
        )

    select
        ledger.experiment_id,
        ledger.metric,
        ledger.day,
        max(version) = 1 as is_new,
        max(events_read - events_without_unit) as identified_rows,
        max(events_attributed) as attributed_rows,
        max(max_unit_events) as max_unit_events,
        sum(arms.units) as units,
        sum(arms.newcomers) as newcomers,
        max(arms.conflicted_units) as conflicted_units,
        coalesce(sum(outcomes.contributors), 0) as contributors,
        bool_or(
            {{ unlinked.is_shortfall("coalesce(outcomes.events, 0)", "events_attributed * unit_share", 0.5) }}
        ) as has_silent_arm
    from records as ledger
    inner join arms on {{ unlinked.match_columns("ledger", "arms", ["experiment_id", "day"]) }}
    left join
        outcomes
        on {{ unlinked.match_columns("ledger", "outcomes", key) }}
        and arms.variant = outcomes.variant
    where ledger.kind = 'ledger'
    group by ledger.experiment_id, ledger.metric, ledger.day
{% endmacro %}

{# The store with each metric's batches as one on its last day, of their average size. It keeps no daily event counts. #}
{% macro select_average_batches(store) %}
    {% set metric = "over (partition by experiment_id, metric)" %}
    select *
    from
        (
            select
                kind,
                experiment_id,
                metric,
                variant,
                segment_name,
                period,
                batch_date,
                units,
                newcomers,
                conflicted_units,
                max_unit_events
                {% for name in ["events", "contributors", "events_attributed"] %}
                    , {{ name }} / nullif(count(events_read) {{ metric }}, 0) as {{ name }}
                {% endfor %}
                {% for name in ["events_read", "events_without_unit"] %}
                    , avg({{ name }}) {{ metric }} as {{ name }}
                {% endfor %}
            from {{ store }}
        ) as averaged
    where kind <> 'ledger' or events_attributed is not null
{% endmacro %}
