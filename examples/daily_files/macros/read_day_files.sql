{#
    The rows of a directory with one CSV or Parquet file a day, as trimmed text. The day in a file's
    name is its rows' loaded_at, so deleting a file deletes exactly one day.

    Nothing is cast, since a failed cast would print somebody's value into the logs. unlinked reads
    text safely. The view names each file, so it never reads one that has not been validated.
#}
{% macro read_day_files(directory, names) %}
    select
        {% for name in names %} cast(null as varchar) as {{ name }}, {% endfor %}
        cast(null as date) as loaded_at,
        cast(null as varchar) as filename
    where false
    {% for file, day in list_day_files(directory) %}
            {% set is_parquet = file.lower().endswith(".parquet") %}
            {% set table = describe_parquet_file(file, names) if is_parquet else describe_csv_file(file, names) %}
        union all
        select *, date '{{ day }}', {{ unlinked.quote_literal(file) }}
        from
            ({{ select_text_cells(table.reader, table.columns) }}) as cells(
                {{ names | join(", ") }}
            )
        where coalesce({{ names | join(", ") }}) is not null
    {% endfor %}
{% endmacro %}

{# The second select declares the columns, so that the view still binds once the file is deleted. #}
{% macro select_text_cells(reader, columns) %}
    select {% for column in columns %} {{ unlinked.trim_to_null(column) }}, {% endfor %}
    from
        (
            from {{ reader }}
            union all by name
            select
                {% for column in columns %}
                    cast(null as {{ column.type }}) as {{ column.sql }},
                {% endfor %}
            where false
        )
{% endmacro %}

{# The files at any depth of `directory`. loaded_at is null if a file is not named for a day. #}
{% macro select_day_files(directory) %}
    select
        filename,
        size,
        last_modified,
        try_cast(
            regexp_extract(
                lower(parse_filename(filename)), '^(\d{4}-\d\d-\d\d)\.(csv|csv\.gz|parquet)$', 1
            ) as date
        ) as loaded_at
    from read_blob({{ unlinked.quote_literal(directory ~ "/**") }})
    where parse_filename(filename) not like '.%'
{% endmacro %}

{% macro list_day_files(directory) %}
    {% if not execute %} {{ return([]) }} {% endif %}
    {% set query %}
        select filename, cast(loaded_at as varchar), size, count(*) over (partition by loaded_at)
        from ({{ select_day_files(directory) }})
        order by filename
    {% endset %}
    {% set files = [] %}
    {% for file, day, size, file_count in run_query(query) %}
        {% if not day %}
            {% do raise_file_error(file, "is not named for a day. Name it like 2026-03-02.csv or 2026-03-02.parquet, or move it away.") %}
        {% elif file_count > 1 %}
            {% do raise_file_error(file, "is one of " ~ file_count ~ " files for its day, which could count rows twice. Keep one.") %}
        {% elif not size %}
            {% do raise_file_error(file, "is empty, as after a failed export. Deliver it again. A day with no rows still has a header.") %}
        {% endif %}
        {% do files.append((file, day)) %}
    {% endfor %}
    {{ return(files) }}
{% endmacro %}

{#
    The index of each of `names` in a header, whatever its case and spacing. The message never quotes
    the header, which in a file without one is somebody's row.
#}
{% macro find_column_indexes(file, header, names) %}
    {% set normalized = [] %}
    {% for cell in header %}
        {% do normalized.append(unlinked.normalize_header(cell)) %}
    {% endfor %}
    {% set missing = names | reject("in", normalized) | list %}
    {% if missing %}
        {% do raise_file_error(
            file, "has no column " ~ missing | join(", ") ~ ". Its first row must name the columns, with no title above it, "
            ~ "and a CSV file must be UTF-8, with commas, semicolons, tabs or | between its cells."
        ) %}
    {% endif %}
    {% set indexes = [] %}
    {% for name in names %}
        {# DuckDB adds _1 to a repeated name. #}
        {% if normalized.count(name) > 1 or name ~ "_1" in normalized %}
            {% do raise_file_error(file, "has two columns named " ~ name ~ ". Remove one.") %}
        {% endif %}
        {% do indexes.append(normalized.index(name)) %}
    {% endfor %}
    {{ return(indexes) }}
{% endmacro %}

{% macro quote_path(file) %}
    {{ return(unlinked.quote_literal(unlinked.escape_glob(file))) }}
{% endmacro %}

{% macro raise_file_error(file, cause) %}
    {% do exceptions.raise_compiler_error(file ~ " " ~ cause) %}
{% endmacro %}
