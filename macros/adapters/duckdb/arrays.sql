{% macro default__build_struct(fields) %}
    {{ return("struct_pack(" ~ fields.items() | map("join", " := ") | join(", ") ~ ")") }}
{% endmacro %}

{# DuckDB is fastest with one scan per column. #}
{% macro default__list_column_scans(rows, prefix, count) %}
    {% set scans = [] %}
    {% for index in range(count) %}
        {% do scans.append({"rows": rows, "position": index, "value": prefix ~ "_" ~ index}) %}
    {% endfor %}
    {{ return(scans) }}
{% endmacro %}

{% macro default__unnest_arrays(arrays, index_name) %}
    {% set items = ["unnest(range(len(" ~ arrays.values() | first ~ "))) as " ~ index_name] if index_name else [] %}
    {% for name, array in arrays.items() %}
        {% do items.append("unnest(" ~ array ~ ") as " ~ name) %}
    {% endfor %}
    {{ return(items | join(", ")) }}
{% endmacro %}
