{#
    Returns a CSV file's reader, and its columns for `names`. DuckDB detects the delimiter once, here,
    so the view doesn't detect it again in every query.

    DuckDB's CSV errors quote the line. So every reader skips bad lines, and a file that has any is
    refused here, by line number.
#}
{% macro describe_csv_file(file, names) %}
    {% set query %}
        select delimiter, unnest(columns).name
        from sniff_csv(
            {{ quote_path(file) }}, header = true, all_varchar = true, comment = '',
            strict_mode = false, ignore_errors = true, max_line_size = 30000000
        )
    {% endset %}
    {% set header = run_query(query).rows %}
    {% set columns = [] %}
    {% for index in find_column_indexes(file, header | map(attribute=1), names) %}
        {% do columns.append({"sql": "column_" ~ index, "type": "varchar"}) %}
    {% endfor %}
    {% set dialect = {"file": file, "delimiter": header[0][0], "column_count": header | length} %}
    {% do validate_csv_lines(dialect) %} {% do validate_csv_cells(dialect, columns) %}
    {{ return({"reader": render_csv_reader(dialect, "ignore_errors = true"), "columns": columns}) }}
{% endmacro %}

{% macro render_csv_reader(dialect, options, extra_columns=0) -%}
    read_csv(
        {{ quote_path(dialect.file) }},
        columns = {{ "{" }}
        {%- for index in range(dialect.column_count + extra_columns) -%}
            column_{{ index }}:'varchar'{{ ", " if not loop.last }}
        {%- endfor %} {{ "}" }},
        delim = {{ unlinked.quote_literal(dialect.delimiter) }},
        quote = '"',
        escape = '"',
        header = true,
        auto_detect = false,
        strict_mode = false,
        hive_partitioning = false,
        allow_empty = true,
        {{ options }}
    )
{%- endmacro %}

{# The rejected lines stay in a temporary table, in memory. #}
{% macro validate_csv_lines(dialect) %}
    {% do run_query("select count(columns(*)) from " ~ render_csv_reader(dialect, "store_rejects = true")) %}
    {% set query %}
        select count(distinct line), min(line), lower(arg_min(cast(error_type as varchar), line))
        from reject_errors
        where regexp_matches(csv_line, '[^\s",;|]')
    {% endset %}
    {% set line_count, first_line, cause = run_query(query)[0] %}
    {% do run_query("drop table reject_errors; drop table reject_scans") %}
    {% if line_count %}
        {% do raise_file_error(
            dialect.file, "has " ~ line_count ~ " lines that can't be read. The first is line " ~ first_line ~ " (" ~ cause
            ~ "). Save it as UTF-8, with as many cells in every row as in the header and its quotes closed."
        ) %}
    {% endif %}
{% endmacro %}

{# The reader would drop a cell beyond the header, and read two lines between stray quotes as one. #}
{% macro validate_csv_cells(dialect, columns) %}
    {% set query %}
        select
            count(*) filter (trim(column_{{ dialect.column_count }}) <> ''),
            count(*) filter (regexp_matches(concat({{ columns | map(attribute="sql") | join(", ") }}), '[\r\n]'))
        from {{ render_csv_reader(dialect, "ignore_errors = true, null_padding = true, parallel = false", 1) }}
    {% endset %}
    {% set long_rows, multiline_rows = run_query(query)[0] %}
    {% if long_rows %}
        {% do raise_file_error(
            dialect.file, "has " ~ long_rows ~ " rows with more cells than the header. Look for a decimal comma, or a "
            ~ "delimiter in a cell without quotes."
        ) %}
    {% elif multiline_rows %}
        {% do raise_file_error(dialect.file, "has " ~ multiline_rows ~ " rows with a line break inside a cell. Look for a stray quote.") %}
    {% endif %}
{% endmacro %}
