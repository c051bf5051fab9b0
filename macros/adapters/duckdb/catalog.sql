{# Reads the unoptimized plan, because the optimizer removes the scan of an empty table. #}
{% macro duckdb__list_scanned_tables(relation) %}
    {% do unlinked.duckdb__execute_statement("set session explain_output = 'all'") %}
    {% set plan = unlinked.fetch_rows("explain (format json) select * from " ~ relation)[0].explain_value %}
    {% do unlinked.duckdb__execute_statement("reset session explain_output") %}
    {% set tables = [] %}
    {% for name in modules.re.findall('"Table": ("(?:[^"\\\\]|\\\\.)*")', plan) | unique %}
        {% set parts = [] %}
        {% for quoted, plain in modules.re.findall('"((?:[^"]|"")*)"|([^."]+)', fromjson(name)) %}
            {% do parts.append(plain or quoted.replace('""', '"')) %}
        {% endfor %}
        {# The scans of some extensions don't qualify their table's name. #}
        {% do tables.extend(
            [api.Relation.create(database=parts[0], schema=parts[1], identifier=parts[2])]
            if parts | length == 3 else unlinked.find_tables(parts[-1])
        ) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}

{% macro duckdb__find_tables(identifier) %}
    {% set query %}
        select database_name, schema_name, table_name from duckdb_tables()
        where lower(table_name) = lower({{ unlinked.quote_literal(identifier) }}) and not temporary
        order by all
    {% endset %}
    {% set tables = [] %}
    {% for database, schema, name in run_query(query) %}
        {% do tables.append(api.Relation.create(database=database, schema=schema, identifier=name)) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}

{% macro duckdb__get_view_definitions(relations) %}
    {% set query %}
        select lower(concat_ws('.', database_name, schema_name, view_name)) as name, sql from duckdb_views()
        where name in (
            null{% for relation in relations %}, {{ unlinked.quote_literal(unlinked.format_table_name(relation)) }}{% endfor %}
        )
    {% endset %}
    {% set rows = unlinked.fetch_rows(query) %}
    {{ return(dict(zip(rows | map(attribute="name"), rows | map(attribute="sql")))) }}
{% endmacro %}
