{# Joins events to units, and gives each its batch and period. #}
{% macro get_pass_entry_day(context, pass) %}
    {{ return(unlinked.get_entry_day(context.utc_offsets, pass.entry_micros) if pass.entry_micros else "arrival_day") }}
{% endmacro %}

{#
    What a pass reads, as pairs of a scan and a condition on its join to the units. An event's batch is the
    later of its partition's and its unit's entry day. So a pass reads its own days, which come first, the
    earlier events of units that enter in them, and, for a metric that looks back, the earlier events of
    units that have new ones.
#}
{% macro list_pass_scans(context, group, pass, measures) %}
    {% set offsets, names, entry_day = context.utc_offsets, unlinked.list_event_names(pass), unlinked.get_pass_entry_day(context, pass) %}
    {% set scans = [(
        unlinked.select_distinct_events(context, group, names, measures, pass.first_day, pass.last_day),
        entry_day ~ " between " ~ (pass.first_day if pass.reads_entering_only else 0) ~ " and " ~ pass.last_day,
    )] %}
    {% for from_day, is_entering in [(pass.entering_from_day, true), (pass.history_from_day, false)] if from_day is not none %}
        {# West of UTC, a daily total's midnight falls on the day before. #}
        {% set is_recent = unlinked.is_within_days(
            offsets, context.event_columns.occurred_at, from_day - (1 if group.daily_names else 0), unlinked.get_last_readable_day()
        ) %}
        {% set restricted = unlinked.restrict_lookback(context, group, pass, is_recent, is_entering) %}
        {% set earlier = unlinked.select_distinct_events(restricted, group, names, measures, 0, pass.first_day - 1, is_recent) %}
        {% if is_entering %}
            {% do scans.append((earlier, entry_day ~ " between " ~ pass.first_day ~ " and " ~ pass.last_day)) %}
        {% else %}
            {% set range_start = unlinked.get_day_start_micros(offsets, pass.first_day) %}
            {% set has_new_events %}
                events.unit_id in (
                    select unit_id from ({{ unlinked.select_event_scan(context, group, names, [], pass.first_day, pass.last_day) }}) as new_events
                    {% if pass.lookback == "day" %} where occurred_at < {{ range_start }} {% endif %}
                )
            {% endset %}
            {% do scans.append((
                earlier,
                entry_day ~ " < " ~ pass.first_day ~ " and (" ~ has_new_events ~ (" or occurred_at >= " ~ range_start if pass.lookback == "day" else "") ~ ")",
            )) %}
        {% endif %}
    {% endfor %}
    {{ return(scans) }}
{% endmacro %}

{# The columns of a scan that say what its events add to each measure. #}
{% macro list_measure_columns(measures) %}
    {% set columns = ["event_name"] %}
    {% for measure in measures %}
        {% do columns.extend(["matches_" ~ measure.index] + (["value_" ~ measure.index] if measure.value else [])) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{# The rows of `scans`, each with its unit, period and batch, and with its `columns`. #}
{% macro select_attributed_events(context, group, steps, pass, scans, columns) %}
    {% set offsets, entry_day = context.utc_offsets, unlinked.get_pass_entry_day(context, pass) %}
    {% set occurred_day = unlinked.convert_micros_to_day(offsets, "occurred_at") %}
    select *
    from
        (
            {% for scan, condition in scans %}
                select
                    {{ unlinked.get_unit_key() }} as unit_key,
                    {{ entry_day }} as entry_day,
                    greatest({{ entry_day }}, source_day) as batch_day,
                    occurred_at,
                    {{ occurred_day }} as occurred_day,
                    measure_from,
                    case
                        when occurred_at >= measure_from + ({{ pass.lead_micros }})
                        then case when {{ occurred_day }} <= end_day then true end
                        when occurred_at >= pre_from and occurred_at < pre_to
                        then false
                    end as is_outcome,
                    {{ columns | join(", ") }}
                from {{ steps.units }} as units
                inner join ({{ scan }}) as events on units.unit_id = events.unit_id
                where
                    {{ condition }}
                    and not {{ unlinked.is_ignored_link(group, "events", "source_day") }}
                    {% if pass.entry_micros %}
                        and {{ unlinked.convert_micros_to_day(offsets, "(measure_from + " ~ pass.entry_micros ~ ")") }}
                        <= end_day
                    {% endif %}
                    {% if not pass.is_for_all_experiments %}
                        and units.experiment_index in (
                            select experiment_index
                            from {{ steps.batches }} as batches
                            where
                                spec_index
                                in ({{ pass.specs | map(attribute="spec_index") | join(", ") }})
                        )
                    {% endif %}
                    {{ "union all" if not loop.last }}
            {% endfor %}
        ) as attributed
    where is_outcome is not null
{% endmacro %}

{# The pass's events, one by one. #}
{% macro select_pass_events(context, group, steps, pass, measures, scans) %}
    {% set events = unlinked.select_attributed_events(context, group, steps, pass, scans, unlinked.list_measure_columns(measures)) %}
    {{ return(unlinked.select_funnel_events(context, events, pass, measures[0]) if unlinked.list_funnel_steps(pass) else events) }}
{% endmacro %}

{# Whether an attributed event is in a measure's window. A pre-period has no window. #}
{% macro is_in_window(measure) %}
    {% set bounds = ["occurred_at - measure_from >= " ~ measure.window_start] if measure.window_start > 0 else [] %}
    {% if measure.window_end %}
        {% do bounds.append("occurred_at - measure_from < " ~ measure.window_end) %}
    {% endif %}
    {{ return("(not is_outcome or " ~ bounds | join(" and ") ~ ")" if bounds else "true") }}
{% endmacro %}

{# Whether an outcome event's contribution would depend on earlier events that the source has lost. #}
{% macro lacks_history(context, pass, spec, measure) %}
    {% if pass.lookback == "none" or spec.available_from is none %} {{ return(none) }} {% endif %}
    {% set first_needed = "occurred_at" if spec.lookback == "day" else "measure_from + (" ~ measure.window_start ~ ")" %}
    {{ return(
        "is_outcome and " ~ unlinked.is_in_window(measure)
        ~ " and " ~ first_needed ~ " < " ~ unlinked.get_day_start_micros(context.utc_offsets, spec.available_from)
    ) }}
{% endmacro %}
