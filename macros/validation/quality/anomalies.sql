{#
    What is unusual in the source, by event name and batch day, from the partitions' records alone. The
    `action` of an anomaly is to `hold` its batch, to `confirm` it on the inputs first, or to `notify`.
#}
{% macro select_source_anomalies(context, plan) %}
    with
        arrivals as ({{ unlinked.select_arrivals(plan.partitions) }}),

        recent_partitions as (
            select *
            from {{ plan.partitions }}
            where
                batch_day >= (
                    select min(batch_day) - {{ 2 * unlinked.get_limits().baseline_days }}
                    from {{ plan.pending_batches }}
                )
        )

        {{ unlinked.union_queries([
        unlinked.select_volume_anomalies(context, plan.partitions, "arrivals"),
        unlinked.select_replay_anomalies(context, "recent_partitions", "arrivals"),
        unlinked.select_time_anomalies(context, plan.partitions, "arrivals"),
        unlinked.select_value_anomalies("recent_partitions"),
    ]) }}
{% endmacro %}

{#
    An anomaly for each of `rules` that a row of `relation` meets, which is read once. A rule has a `check`, an
    `action` and a `condition`. It may set these columns, as may `defaults`:

      row_count, expected_count  the rows concerned, and what a confirmation or a message compares them with
      column_name                the events column concerned
      deleted_write_id           when the rows that it rests on left the source: earlier batches still saw them
#}
{% macro select_matching_rules(relation, key_columns, rules, defaults={}) %}
    {% set columns = dict(
        {"row_count": "row_count", "expected_count": "null", "column_name": "'unit_id'", "deleted_write_id": "null"}, **defaults
    ) %}
    {% set types, rows = {"column_name": "string", "deleted_write_id": "bigint"}, [] %}
    {% for rule in rules %}
        {% do rows.append("(%s, '%s', '%s')" | format(loop.index, rule.check, rule.action)) %}
    {% endfor %}
    select
        {{ key_columns }},
        check_name,
        action
        {% for name, default in columns.items() %}
            ,
            cast(
                {{ unlinked.choose_by_rule(rules, name, default) }}
                as {{ types.get(name, "double") }}
            ) as {{ name }}
        {% endfor %}
    from {{ relation }}
    cross join (values {{ rows | join(", ") }}) as rules(rule_number, check_name, action)
    where {{ unlinked.choose_by_rule(rules, "condition") }}
{% endmacro %}

{% macro choose_by_rule(rules, name, default=none) %}
    case
        rule_number
        {% for rule in rules %}
            when {{ loop.index }} then {{ rule.get(name, default) }}
        {% endfor %}
    end
{% endmacro %}

{# Whether a count falls short of its expectation by more than `share` of it, and by more than chance. #}
{% macro is_shortfall(count, expected, share, std_errors=3) %}
    {{ return(
        "(" ~ expected ~ ") - (" ~ count ~ ") > greatest(" ~ share ~ " * (" ~ expected ~ "), " ~ std_errors ~ " * sqrt(abs(" ~ expected ~ ")))"
    ) }}
{% endmacro %}

{# Rows that occur after their loaded day, or all at midnight. #}
{% macro select_time_anomalies(context, partitions, arrivals) %}
    {% set by_name = "over (partition by event_name order by batch_day)" %}
    with
        loads as (
            select
                event_name,
                batch_day as day,
                batch_day as occurred_day,
                events_read as row_count,
                is_at_midnight
                and {{ context.event_columns.occurred_at.type != "date" }}
                and event_name
                not in ({{ unlinked.select_daily_names(context) }}) as is_at_midnight,
                bool_and(is_at_midnight) {{ by_name }} as is_always_at_midnight,
                sum(events_read) {{ by_name }} as total_rows
            from {{ partitions }}
            where events_read > 0
        ),

        early as (
            select
                *,
                occurred_day as day,
                sum(case when occurred_day > loaded_day + 2 then row_count else 0 end) over (
                    partition by event_name, loaded_day, batch_day
                ) as future_rows
            from {{ arrivals }}
            where occurred_day > loaded_day
        )

        {{ unlinked.select_matching_rules("loads", "event_name, day, occurred_day", [{
            "check": "daily_totals", "action": "hold",
            "condition": "is_at_midnight and (row_count >= 5 or is_always_at_midnight and total_rows >= 2)",
        }]) }}
    union
    {{ unlinked.select_matching_rules("early", "event_name, batch_day, loaded_day", [
        {"check": "future_events", "action": "hold", "condition": "future_rows >= greatest(5, 0.02 * events_read)"},
        {"check": "future_events", "action": "notify", "condition": "future_rows > 0.001 * events_read"},
    ], {"row_count": "future_rows"}) }}
    union
    {{ unlinked.select_matching_rules("early", "event_name, day, occurred_day", [{
        "check": "early_events", "action": "notify", "condition": "is_deleted and occurred_day > batch_day",
        "expected_count": "occurred_day - batch_day + 1", "deleted_write_id": "lost_write_id",
    }]) }}
{% endmacro %}

{# A measured column against the week before. A scale is the mean of log2 of the magnitudes that are not 0. #}
{% macro select_value_anomalies(partitions) %}
    {% set week = unlinked.over_previous_week("event_name, measured_column") %}
    {% set margin = "2.5 + 8 / sqrt(greatest(least(value_rows, baseline_rows), 1))" %}
    {% set arrays = {"measured_column": unlinked.split_string("value_columns", "|"), "value_rows": "value_counts", "value_scale": "value_scales"} %}
    with
        scales as (
            select
                event_name,
                batch_day as day,
                loaded_day,
                events_read,
                {{ unlinked.unnest_arrays(arrays) }}
            from {{ partitions }}
        ),

        compared as (
            select
                *,
                min(value_scale) {{ week }} as min_scale,
                max(value_scale) {{ week }} as max_scale,
                sum(value_rows) {{ week }} as baseline_rows,
                events_read * min(value_rows / events_read) {{ week }} as expected_rows
            from scales
        )

        {{ unlinked.select_matching_rules("compared", "event_name, day, loaded_day", [
            {
                "check": "missing_values", "action": "hold", "row_count": "events_read - value_rows",
                "condition": unlinked.is_shortfall("value_rows", "expected_rows", 0.5),
            },
            {
                "check": "rescaled_values", "action": "hold", "row_count": "value_rows",
                "condition": "greatest(value_scale - max_scale, min_scale - value_scale) >= " ~ margin,
            },
        ], {"column_name": "measured_column"}) }}
{% endmacro %}
