{# Copies of DuckDB's rows in PostgreSQL tables. #}
{# PostgreSQL's name for a DuckDB type, as format_type prints it, or none if it has no such type. #}
{% macro get_postgres_type(type) %}
    {% set element, brackets = modules.re.fullmatch("(?s)(.*?)((?:\\[\\])*)", type | lower).groups() %}
    {% set name = {
        "varchar": "text", "boolean": "boolean", "date": "date",
        "tinyint": "smallint", "smallint": "smallint", "integer": "integer", "bigint": "bigint",
        "hugeint": "numeric(38,0)", "float": "real", "double": "double precision",
        "timestamp": "timestamp without time zone", "timestamp with time zone": "timestamp with time zone",
    }.get("varchar" if element.startswith("enum(") else element) %}
    {% set name = element | replace("decimal", "numeric") if element.startswith("decimal(") else name %}
    {{ return(name ~ brackets if name and brackets in ["", "[]"] else none) }}
{% endmacro %}

{#
    Replaces the rows of `table` with those of `source`. The table itself stays, and so do its grants and
    the views on it. Values of a type that PostgreSQL lacks are JSON. Returns the (name, type) pairs of `source`.
#}
{% macro replace_postgres_rows(table, source) %}
    {% set columns, values = [], [] %}
    {% for column in unlinked.fetch_rows("describe " ~ source) %}
        {% set name = unlinked.quote_identifier(column.column_name) %}
        {% do columns.append((column.column_name, column.column_type)) %}
        {% do values.append(name if unlinked.get_postgres_type(column.column_type) else "to_json(" ~ name ~ ") as " ~ name) %}
    {% endfor %}
    {% do unlinked.validate_postgres_privileges(table, ["insert", "delete"]) %}
    {% do unlinked.align_postgres_columns(table, columns) %}
    {% do unlinked.delete_in_postgres(table, "") %}
    {% do unlinked.execute_statement(
        "insert into " ~ table ~ " by name select " ~ values | join(", ") ~ " from " ~ source
    ) %}
    {{ return(columns) }}
{% endmacro %}

{# Creates the table, or adds and retypes columns. It drops none, since a view may depend on it. #}
{% macro align_postgres_columns(table, columns) %}
    {% set name, class = unlinked.format_postgres_name(table), unlinked.find_postgres_class(table) %}
    {% set query %}
        select attname::text as name, format_type(atttypid, atttypmod) as type
        from pg_attribute
        where attrelid = {{ class.oid if class else 0 }} and not attisdropped
    {% endset %}
    {% set existing_types, changes = unlinked.fetch_map("from " ~ unlinked.render_postgres_query(table.database, query)), [] %}
    {% for column_name, duckdb_type in columns %}
        {% set column, type = unlinked.quote_identifier(column_name), unlinked.get_postgres_type(duckdb_type) or "text" %}
        {% if column_name not in existing_types %}
            {% do changes.append("add column " ~ column ~ " " ~ type) %}
        {% elif existing_types[column_name] != type %}
            {% do changes.append("alter column " ~ column ~ " type " ~ type ~ " using null") %}
        {% endif %}
    {% endfor %}
    {% if not class %}
        {% do unlinked.execute_in_postgres(table.database, "create table " ~ name ~ " ()") %}
    {% endif %}
    {% if changes %}
        {% do unlinked.execute_in_postgres(table.database, "alter table " ~ name ~ " " ~ changes | join(", ")) %}
        {% do unlinked.refresh_postgres_catalog() %}
    {% endif %}
{% endmacro %}

{# DuckDB caches PostgreSQL's catalog, and doesn't see changes that it did not make itself. #}
{% macro refresh_postgres_catalog() %}
    {% do unlinked.fetch_rows("call postgres_clear_cache()") %}
{% endmacro %}

{# The inverse of replace_postgres_rows, given the `columns` that it returned. #}
{% macro select_original_types(table, columns) %}
    select
        {% for column_name, type in columns %}
            {% set name = unlinked.quote_identifier(column_name) %}
            cast(
                {{ name if unlinked.get_postgres_type(type) else "cast(" ~ name ~ " as json)" }}
                as {{ type }}
            ) as {{ name }}{{ "," if not loop.last }}
        {% endfor %}
    from {{ table }}
{% endmacro %}
