{# The parts of a dotted SQL name, unquoted. #}
{% macro split_qualified_name(name) %}
    {% set parts = [] %}
    {% for quoted, plain in modules.re.findall('"((?:[^"]|"")*)"|([^."]+)', name) %}
        {% do parts.append(plain or quoted.replace('""', '"')) %}
    {% endfor %}
    {{ return(parts) }}
{% endmacro %}

{#
    A DuckDB view as a subquery, with the views that it reads inlined at any depth. `replacements`
    maps a table's format_table_name to the relation that is read in its place.
#}
{% macro inline_view(relation, replacements={}) %}
    {% set query %}
        select
            lower(concat_ws('.', database_name, schema_name, view_name)) as name,
            regexp_extract(sql, '(?s)^CREATE VIEW [^(]+? AS (.*);', 1) as body
        from duckdb_views()
        where not internal and body <> ''
    {% endset %}
    {{ return(unlinked.inline_relation(unlinked.format_table_name(relation), unlinked.fetch_map(query), replacements) or relation | string) }}
{% endmacro %}

{# The relation that stands for `name`, or none if it is neither replaced nor one of `bodies`. #}
{% macro inline_relation(name, bodies, replacements) %}
    {% if name not in bodies %} {{ return(replacements.get(name)) }} {% endif %}
    {% set part = '(?:"(?:[^"]|"")+"|[^\\s".,;()]+)' %}
    {% set pattern = "(?:FROM|JOIN) (" ~ part ~ "(?:\\." ~ part ~ "){1,2})(?=( AS )?)" %}
    {% set body = namespace(text=bodies[name]) %}
    {% for match in modules.re.finditer(pattern, bodies[name]) | list | reverse %}
        {% set parts = unlinked.split_qualified_name(match[1]) %}
        {# DuckDB leaves a view's own database out of the names in it. #}
        {% set full_name = ((name.split(".")[:1] + parts)[-3:]) | join(".") | lower %}
        {% set inlined = unlinked.inline_relation(full_name, bodies, replacements) %}
        {% if inlined and match[1] ~ "." not in bodies[name] %}
            {% set alias = "" if match[2] else " AS " ~ unlinked.quote_identifier(parts[-1]) %}
            {% set body.text = body.text[:match.start(1)] ~ inlined ~ alias ~ body.text[match.end(1):] %}
        {% endif %}
    {% endfor %}
    {{ return("(" ~ body.text ~ ")") }}
{% endmacro %}

{# The tables that a PostgreSQL relation reads, through any depth of PostgreSQL's views. #}
{% macro list_postgres_base_tables(relation) %}
    {% set query %}
        with recursive
            reached(oid) as (
                select {{ unlinked.find_postgres_class(relation).oid }}::oid
                union
                select refobjid
                from reached
                inner join pg_class on pg_class.oid = reached.oid and relkind = 'v'
                inner join pg_rewrite on ev_class = reached.oid
                inner join
                    pg_depend
                    on classid = 'pg_rewrite'::regclass
                    and objid = pg_rewrite.oid
                    and refclassid = 'pg_class'::regclass
            )

        select nspname::text as schema_name, relname::text as table_name
        from reached
        inner join pg_class on pg_class.oid = reached.oid and relkind in ('r', 'p', 'm', 'f')
        inner join pg_namespace on relnamespace = pg_namespace.oid
        order by 1, 2
    {% endset %}
    {% set tables = [] %}
    {% for row in unlinked.fetch_postgres_rows(relation.database, query) %}
        {% do tables.append(api.Relation.create(
            database=relation.database, schema=row.schema_name, identifier=row.table_name
        )) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}
