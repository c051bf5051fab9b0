{# PostgreSQL databases that are attached to a DuckDB target (docs/postgres.md). #}
{# The attached PostgreSQL databases, by lower-case name. #}
{% macro list_postgres_databases() %}
    {% if target.type != "duckdb" or not execute %} {{ return({}) }} {% endif %}
    {% set query %}
        select
            database_name as name,
            readonly as is_read_only,
            regexp_matches(path, '(?i)password\s*=|://[^/@]*:[^/@]*@') as has_password
        from duckdb_databases()
        where type = 'postgres'
    {% endset %}
    {% set databases = {} %}
    {% for database in unlinked.fetch_rows(query) %}
        {% if database.has_password %}
            {% do unlinked.raise_error(
                "the `path` of the attached database " ~ database.name ~ " holds a password, "
                ~ "which a connection error or `dbt debug` would print. "
                ~ "Remove it from profiles.yml, and set PGPASSWORD or use ~/.pgpass."
            ) %}
        {% endif %}
        {% do databases.update({database.name | lower: database}) %}
    {% endfor %}
    {{ return(databases) }}
{% endmacro %}

{% macro is_in_postgres(relation) %}
    {{ return(relation.database | lower in unlinked.list_postgres_databases()) }}
{% endmacro %}

{# The name of `relation` in SQL that PostgreSQL runs. #}
{% macro format_postgres_name(relation) %}
    {{ return(
        unlinked.quote_identifier(relation.schema) ~ "." ~ unlinked.quote_identifier(relation.identifier)
    ) }}
{% endmacro %}

{# A DuckDB relation over the result of `query`, which PostgreSQL runs. #}
{% macro render_postgres_query(database, query) %}
    {{ return("postgres_query(" ~ unlinked.quote_literals([database, query]) ~ ")") }}
{% endmacro %}

{% macro fetch_postgres_rows(database, query) %}
    {{ return(unlinked.fetch_rows("select * from " ~ unlinked.render_postgres_query(database, query))) }}
{% endmacro %}

{# Runs one statement in the open transaction. Returns the number of rows that it changed. #}
{% macro execute_in_postgres(database, statement) %}
    {% set call = "call postgres_execute(" ~ unlinked.quote_literals([database, statement]) ~ ")" %}
    {{ return(unlinked.fetch_rows(call)[0].values() | first) }}
{% endmacro %}

{# The row of `relation` in pg_class, as {oid, kind}, or none if it does not exist. #}
{% macro find_postgres_class(relation) %}
    {% set query %}
        select pg_class.oid::bigint as oid, relkind::text as kind
        from pg_class
        inner join pg_namespace on relnamespace = pg_namespace.oid
        where
            nspname = {{ unlinked.quote_literal(relation.schema) }}
            and relname = {{ unlinked.quote_literal(relation.identifier) }}
    {% endset %}
    {{ return(unlinked.fetch_postgres_rows(relation.database, query) | first | default(none)) }}
{% endmacro %}
