{# Returns a Parquet file's reader, and its columns for `names`. #}
{% macro describe_parquet_file(file, names) %}
    {% set reader = "read_parquet(" ~ quote_path(file) ~ ", hive_partitioning = false, allow_empty = true)" %}
    {% set header = run_query("describe from " ~ reader).rows %}
    {% set columns = [] %}
    {% for index in find_column_indexes(file, header | map(attribute=0), names) %}
        {% do columns.append({"sql": unlinked.quote_identifier(header[index][0]), "type": header[index][1] | lower}) %}
    {% endfor %}
    {{ return({"reader": reader, "columns": columns}) }}
{% endmacro %}
