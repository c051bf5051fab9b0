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

{# Spark accepts no slashes in a date. #}
{% macro spark__parse_utc_text(text) %}
    {{ return(unlinked.convert_time_to_micros("try_cast(translate(" ~ text ~ ", '/', '-') as timestamp_ntz)", "timestamp_ntz")) }}
{% endmacro %}

{% macro spark__parse_zoned_text(text) %}
    {% set dashed = "concat(translate(left(" ~ text ~ ", 8), '/', '-'), substr(" ~ text ~ ", 9))" %}
    {{ return("unix_micros(try_cast(" ~ dashed ~ " as timestamp_ltz))") }}
{% endmacro %}

{% macro spark__convert_date_to_day(date) %} {{ return("unix_date(" ~ date ~ ")") }} {% endmacro %}

{% macro spark__convert_micros_to_timestamp(micros) %}
    {{ return("timestamp_micros(" ~ micros ~ ")") }}
{% endmacro %}
