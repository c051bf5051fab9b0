{% macro default__convert_time_to_micros(time, type) %}
    {{ return("(epoch_ns(" ~ time ~ ") // 1000)" if type == "timestamptz_ns" else "epoch_us(" ~ time ~ ")") }}
{% endmacro %}

{% macro default__build_timestamp(micros, type) %}
    {% set time = modules.datetime.datetime(1970, 1, 1) + modules.datetime.timedelta(microseconds=micros) %}
    {% set offset = "+00" if "zone" in type or "tz" in type else "" %}
    {{ return("cast('" ~ time.isoformat(" ") ~ offset ~ "' as " ~ type ~ ")") }}
{% endmacro %}

{% macro default__parse_utc_text(text) %}
    {{ return("epoch_us(try_cast(" ~ text ~ " as timestamp))") }}
{% endmacro %}

{# DuckDB accepts no space before an offset. #}
{% macro default__parse_zoned_text(text) %}
    {{ return("epoch_us(try_cast(replace(replace(" ~ text ~ ", ' +', '+'), ' -', '-') as timestamptz))") }}
{% endmacro %}

{% macro default__convert_date_to_day(date) %}
    {{ return("cast(" ~ date ~ " - date '1970-01-01' as int)") }}
{% endmacro %}

{% macro default__convert_micros_to_timestamp(micros) %}
    {{ return("make_timestamp(" ~ micros ~ ")") }}
{% endmacro %}
