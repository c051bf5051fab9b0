{% macro spark__convert_time_to_micros(time, type) %}
    {% if type == "date" %}
        {{ return("(unix_date(" ~ time ~ ") * " ~ unlinked.get_day_micros() ~ ")") }}
    {% elif type == "timestamp_ntz" %}
        {{ return("((" ~ time ~ " - timestamp_ntz '1970-01-01') div interval '0.000001' second)") }}
    {% endif %}
    {{ return("unix_micros(" ~ time ~ ")") }}
{% endmacro %}

{% macro spark__build_timestamp(micros, type) %}
    {% if type == "timestamp" %} {{ return("timestamp_micros(" ~ micros ~ ")") }} {% endif %}
    {% set time = modules.datetime.datetime(1970, 1, 1) + modules.datetime.timedelta(microseconds=micros) %}
    {{ return(type ~ " '" ~ time.isoformat(" ") ~ "'") }}
{% endmacro %}
