{% macro default__transform_array(array, variable, expression) %}
    {{ return("list_transform(" ~ array ~ ", lambda " ~ variable ~ ": " ~ expression ~ ")") }}
{% endmacro %}

{% macro default__join_array(array, separator) %}
    {{ return("list_aggregate(" ~ array ~ ", 'string_agg', " ~ separator ~ ")") }}
{% endmacro %}
