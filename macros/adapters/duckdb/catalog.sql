{% macro default__list_scanned_tables(relation) %}
    {% set tables = {} %}
    {% for scanned in unlinked.list_plan_tables(relation) %}
        {% for table in (unlinked.list_postgres_base_tables(scanned) if unlinked.is_in_postgres(scanned) else [scanned]) %}
            {% do tables.update({unlinked.format_table_name(table): table}) %}
        {% endfor %}
    {% endfor %}
    {{ return(tables.values() | list) }}
{% endmacro %}

{# Reads the unoptimized plan, because the optimizer removes the scan of an empty table. #}
{% macro list_plan_tables(relation) %}
    {% do unlinked.default__execute_statement("set session explain_output = 'all'") %}
    {% set plan = unlinked.fetch_rows("explain (format json) select * from " ~ relation)[0].explain_value %}
    {% do unlinked.default__execute_statement("reset session explain_output") %}
    {% set tables = [] %}
    {% for name in modules.re.findall('"Table": ("(?:[^"\\\\]|\\\\.)*")', plan) | unique(case_sensitive=true) %}
        {% set parts = unlinked.split_qualified_name(fromjson(name)) %}
        {% do tables.extend(
            [api.Relation.create(database=parts[0], schema=parts[1], identifier=parts[2])]
            if parts | length == 3 else unlinked.resolve_table_name(relation, fromjson(name))
        ) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}

{# The scans of extensions give only a table's `identifier`, so its schema comes from the view's SQL. #}
{% macro resolve_table_name(view, identifier) %}
    {% set candidates = unlinked.find_tables(identifier) %}
    {% if candidates | length < 2 %} {{ return(candidates) }} {% endif %}
    {% set view_sql = unlinked.inline_view(view) | replace('"', "") | lower %}
    {% set named = [] %}
    {% for table in candidates %}
        {% set pattern = "(?<![\\w.])" ~ modules.re.escape(unlinked.format_table_name(table)) ~ "(?!\\w)" %}
        {% if modules.re.search(pattern, view_sql) %} {% do named.append(table) %} {% endif %}
    {% endfor %}
    {{ return(named or candidates) }}
{% endmacro %}

{% macro default__find_tables(identifier) %}
    {% set query %}
        select database_name as database, schema_name as schema, table_name as identifier from duckdb_tables()
        where lower(table_name) = lower({{ unlinked.quote_literal(identifier) }}) and not temporary
        order by all
    {% endset %}
    {% set tables = [] %}
    {% for row in unlinked.fetch_rows(query) %}
        {% do tables.append(api.Relation.create(**row)) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}

{% macro default__get_view_definitions(relations) %}
    {% set query %}
        select lower(concat_ws('.', database_name, schema_name, view_name)) as name, sql from duckdb_views()
        where name in ({{ unlinked.quote_literals(unlinked.format_table_names(relations)) }})
    {% endset %}
    {{ return(unlinked.fetch_map(query)) }}
{% endmacro %}

{% macro default__qualify_table_name(parts) %}
    {{ return(([target.database, target.schema][:3 - parts | length] + parts) | join(".")) }}
{% endmacro %}

{% macro default__get_table_format(relation) %}
    {% set query %}
        select lower(type) as type from duckdb_databases()
        where lower(database_name) = lower({{ unlinked.quote_literal(relation.database) }})
    {% endset %}
    {{ return(unlinked.fetch_rows(query)[0].type) }}
{% endmacro %}

{% macro default__has_outer_join(relation) %}
    {% set plan = unlinked.fetch_rows("explain (format json) select * from " ~ relation)[-1].explain_value %}
    {{ return(modules.re.search('"Join Type": "(LEFT|RIGHT|FULL|OUTER|SINGLE)"', plan) is not none) }}
{% endmacro %}
