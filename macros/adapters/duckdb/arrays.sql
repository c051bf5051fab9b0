{% macro duckdb__build_struct(fields) %}
    {{ return("struct_pack(" ~ fields.items() | map("join", " := ") | join(", ") ~ ")") }}
{% endmacro %}

{% macro duckdb__get_struct_array_type(fields) %}
    {{ return("struct(" ~ fields.items() | map("join", " ") | join(", ") ~ ")[]") }}
{% endmacro %}

{% macro duckdb__unnest_array(array) %} {{ return("unnest(" ~ array ~ ")") }} {% endmacro %}

{# DuckDB is fastest with one scan per column. #}
{% macro duckdb__list_column_scans(rows, prefix, count) %}
    {% set scans = [] %}
    {% for index in range(count) %}
        {% do scans.append({"rows": rows, "position": index, "value": prefix ~ "_" ~ index}) %}
    {% endfor %}
    {{ return(scans) }}
{% endmacro %}

{% macro duckdb__build_array(items) %} {{ return("[" ~ items ~ "]") }} {% endmacro %}
