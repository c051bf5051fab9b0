{# An array with `expression` applied to each element, which the expression knows as `variable`. #}
{% macro transform_array(array, variable, expression) %}
    {{ return(adapter.dispatch("transform_array", "unlinked")(array, variable, expression)) }}
{% endmacro %}

{# The elements of a text array, joined by `separator`, a SQL string literal. #}
{% macro join_array(array, separator) %}
    {{ return(adapter.dispatch("join_array", "unlinked")(array, separator)) }}
{% endmacro %}
