{#
    A time without a zone means UTC. The session's time zone belongs to the user's models and views,
    so it is never changed, and no expression here depends on it.
#}
{# Microseconds since 1970 of a date or timestamp of this type. #}
{% macro convert_time_to_micros(time, type) %}
    {{ return(adapter.dispatch("convert_time_to_micros", "unlinked")(time, type)) }}
{% endmacro %}

{# The inverse of `micros`: a constant of a timestamp type. #}
{% macro build_timestamp(micros, type) %}
    {{ return(adapter.dispatch("build_timestamp", "unlinked")(micros, type)) }}
{% endmacro %}

{# Microseconds since 1970 of year-first text that has no zone, or ends in Z. Null if invalid. #}
{% macro parse_utc_text(text) %}
    {{ return(unlinked.render_dialect("parse_utc_text", text)) }}
{% endmacro %}

{# Microseconds since 1970 of year-first text that ends in an offset or a zone name. Null if invalid. #}
{% macro parse_zoned_text(text) %}
    {{ return(unlinked.render_dialect("parse_zoned_text", text)) }}
{% endmacro %}

{# Days since 1970 of a date. #}
{% macro convert_date_to_day(date) %}
    {{ return(unlinked.render_dialect("convert_date_to_day", date)) }}
{% endmacro %}

{% macro convert_day_to_date(day) %}
    {{ return("(date '1970-01-01' + cast(" ~ day ~ " as int))") }}
{% endmacro %}

{# The timestamp of an expression in microseconds since 1970. #}
{% macro convert_micros_to_timestamp(micros) %}
    {{ return(unlinked.render_dialect("convert_micros_to_timestamp", micros)) }}
{% endmacro %}
