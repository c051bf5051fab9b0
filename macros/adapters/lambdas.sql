{# An array with `expression` applied to each element, which the expression knows as `variable`. #}
{% macro transform_array(array, variable, expression) %}
    {{ return(adapter.dispatch("transform_array", "unlinked")(array, variable, expression)) }}
{% endmacro %}

{% macro default__transform_array(array, variable, expression) %}
    {% do unlinked.raise_unsupported_adapter() %}
{% endmacro %}

{# The elements of a text array, joined by `separator`, a SQL string literal. #}
{% macro join_array(array, separator) %}
    {{ return(adapter.dispatch("join_array", "unlinked")(array, separator)) }}
{% endmacro %}

{% macro default__join_array(array, separator) %}
    {% do unlinked.raise_unsupported_adapter() %}
{% endmacro %}
