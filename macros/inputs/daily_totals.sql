{#
    Daily totals are events that have a date and no time: text dates, and the midnight timestamps of a metric
    with `is_daily_total`. They are moved to the end of their day, so that, as with a DATE column, they count
    from the day of a unit's assignment.
#}
{% macro parse_occurred_at(utc_offsets, column) %}
    {% set instant = unlinked.parse_instant(utc_offsets, column) %}
    {% if unlinked.has_typed_times(column) %} {{ return(instant) }} {% endif %}
    {% set text = unlinked.cast_text(column.sql) %}
    {% set day = unlinked.divide_integers(unlinked.parse_utc_text("trim(" ~ text ~ ")"), unlinked.get_day_micros()) %}
    {{ return(
        "case when " ~ unlinked.is_date_text(text) ~ " then " ~ unlinked.convert_day_to_micros(utc_offsets, "(" ~ day ~ " + 1)")
        ~ " - 1 else " ~ unlinked.parse_text_micros(text) ~ " end"
    ) }}
{% endmacro %}

{% macro is_midnight(utc_offsets, instant) %}
    {% set local = instant ~ unlinked.render_utc_offset(utc_offsets, " + ", instant, "start_micros") %}
    {{ return("(" ~ instant ~ " % " ~ unlinked.get_day_micros() ~ " = 0 or (" ~ local ~ ") % " ~ unlinked.get_day_micros() ~ " = 0)") }}
{% endmacro %}

{# The event names that some metric declares as daily totals. #}
{% macro select_daily_names(context) %}
    select distinct event_name
    from
        (
            select {{ unlinked.unnest_array("event_names") }} as event_name
            from {{ context.metrics }}
            where is_daily_total and {{ context.event_columns.occurred_at.type != "date" }}
        ) as named
    order by event_name
{% endmacro %}

{# `instant`, or for a daily total the last microsecond of the date whose UTC or local midnight it is. #}
{% macro place_daily_totals(utc_offsets, instant, event_name, daily_names) %}
    {% if not daily_names %} {{ return(instant) }} {% endif %}
    {% set margin_micros = [utc_offsets[0].offset_micros, 0] | max + 7200000000 %}
    {% set next_day = "(" ~ unlinked.divide_integers(instant ~ " + " ~ margin_micros, unlinked.get_day_micros()) ~ " + 1)" %}
    {{ return(
        "case when " ~ event_name ~ " in (" ~ unlinked.quote_literals(daily_names) ~ ") and " ~ unlinked.is_midnight(utc_offsets, instant)
        ~ " then " ~ unlinked.convert_day_to_micros(utc_offsets, next_day) ~ " - 1 else " ~ instant ~ " end"
    ) }}
{% endmacro %}
