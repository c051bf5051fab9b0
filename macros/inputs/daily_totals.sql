{#
    Daily totals are events that have a date and no time, held as text or as midnight timestamps, as when a
    DATE column is unioned with timestamps. They are placed at the end of their day, so that, as with a DATE
    column, they count from the day of a unit's assignment.
#}
{% macro is_midnight(utc_offsets, instant) %}
    {% set local = instant ~ unlinked.render_utc_offset(utc_offsets, " + ", instant, "start_micros") %}
    {{ return("(" ~ instant ~ " % " ~ unlinked.get_day_micros() ~ " = 0 or (" ~ local ~ ") % " ~ unlinked.get_day_micros() ~ " = 0)") }}
{% endmacro %}

{# The event names whose counted rows are all at midnight. A few timestamps can be there by chance. #}
{% macro select_daily_names(context, source_counts) %}
    {% set type = context.event_columns.occurred_at.type %}
    select event_name
    from {{ source_counts }}
    where event_name is not null and {{ type != "date" }}
    group by event_name
    having
        bool_and(is_at_midnight)
        and sum(events_read) >= {{ 10 if type.startswith("timestamp") else 1 }}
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
