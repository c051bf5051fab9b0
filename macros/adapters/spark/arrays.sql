{% macro spark__build_struct(fields) %}
    {{ return("named_struct('" ~ fields.items() | map("join", "', ") | join(", '") ~ ")") }}
{% endmacro %}

{# One scan, because Spark would plan every step under `rows` again for each. #}
{% macro spark__list_column_scans(rows, prefix, count) %}
    {% set columns = prefix ~ "_" ~ range(count) | join(", " ~ prefix ~ "_") %}
    {{ return([{
        "rows": rows ~ " lateral view posexplode(array(" ~ columns ~ ")) items as item_position, item",
        "position": "item_position",
        "value": "item",
    }]) }}
{% endmacro %}

{% macro spark__unnest_arrays(arrays, index_name) %}
    {% set columns = dict({index_name: "sequence(0, size(" ~ arrays.values() | first ~ ") - 1)"} if index_name else {}, **arrays) %}
    {{ return("inline(arrays_zip(" ~ columns.values() | join(", ") ~ ")) as (" ~ columns | join(", ") ~ ")") }}
{% endmacro %}
