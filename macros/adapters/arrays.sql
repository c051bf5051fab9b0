{# A struct, from a map of field name to expression. Structs sort by their fields in order. #}
{% macro build_struct(fields) %}
    {{ return(adapter.dispatch("build_struct", "unlinked")(fields)) }}
{% endmacro %}

{# In a select list: one row per element. #}
{% macro unnest_array(array) %}
    {{ return(unlinked.render_dialect("unnest_array", array)) }}
{% endmacro %}

{# Scans, as {rows, position, value}, that together visit the columns <prefix>_0, <prefix>_1, ... #}
{% macro list_column_scans(rows, prefix, count) %}
    {{ return(adapter.dispatch("list_column_scans", "unlinked")(rows, prefix, count)) }}
{% endmacro %}

{% macro build_array(items) %}
    {{ return(unlinked.render_dialect("build_array", items | join(", "))) }}
{% endmacro %}

{% macro get_array_type(element_type) %}
    {{ return(unlinked.render_dialect("get_array_type", element_type)) }}
{% endmacro %}

{# In a select list: one row per index of parallel `arrays`, given by their elements' names. The index starts at 0. #}
{% macro unnest_arrays(arrays, index_name=none) %}
    {{ return(adapter.dispatch("unnest_arrays", "unlinked")(arrays, index_name)) }}
{% endmacro %}

{# An array with `expression` applied to each element, which the expression knows as `variable`. #}
{% macro transform_array(array, variable, expression) %}
    {{ return(unlinked.render_dialect("transform_array", array, variable, expression)) }}
{% endmacro %}

{# The elements of a text array, joined by `separator`, a SQL string literal. #}
{% macro join_array(array, separator) %}
    {{ return(unlinked.render_dialect("join_array", array, separator)) }}
{% endmacro %}
