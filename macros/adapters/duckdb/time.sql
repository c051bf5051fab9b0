{% macro default__convert_time_to_micros(time, type) %}
    {{ return("(epoch_ns(" ~ time ~ ") // 1000)" if type == "timestamptz_ns" else "epoch_us(" ~ time ~ ")") }}
{% endmacro %}

{% macro default__build_timestamp(micros, type) %}
    {% set time = modules.datetime.datetime(1970, 1, 1) + modules.datetime.timedelta(microseconds=micros) %}
    {% set offset = "+00" if "zone" in type or "tz" in type else "" %}
    {{ return("cast('" ~ time.isoformat(" ") ~ offset ~ "' as " ~ type ~ ")") }}
{% endmacro %}
