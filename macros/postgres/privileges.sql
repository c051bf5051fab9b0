{#
    Refuses a role that lacks one of `privileges` on a PostgreSQL table, or that can't create the
    table if it is missing. The error gives the `grant` statement.
#}
{% macro validate_postgres_privileges(relation, privileges) %}
    {% set database = unlinked.list_postgres_databases()[relation.database | lower] %}
    {% if database.is_read_only and privileges != ["select"] %}
        {% do unlinked.raise_error(
            database.name ~ " is attached with `read_only: true`, so "
            ~ unlinked.format_table_name(relation) ~ " can't be changed. "
            ~ "Remove that option from this target in profiles.yml."
        ) %}
    {% endif %}
    {% set query = unlinked.select_missing_grants(relation, privileges) %}
    {% set grants = unlinked.fetch_postgres_rows(relation.database, query) %}
    {% if grants %}
        {% do unlinked.raise_error(
            "this target's PostgreSQL role lacks a privilege that "
            ~ unlinked.format_table_name(relation) ~ " needs, so nothing was changed there. "
            ~ "As the owner, run: " ~ grants | map(attribute="statement") | join(" ")
        ) %}
    {% endif %}
{% endmacro %}

{% macro select_missing_grants(relation, privileges) %}
    with
        objects as (
            select pg_namespace.oid as schema_oid, pg_class.oid as table_oid, nspname, relname
            from (select 1) as anchor
            left join pg_namespace on nspname = {{ unlinked.quote_literal(relation.schema) }}
            left join
                pg_class
                on relnamespace = pg_namespace.oid
                and relname = {{ unlinked.quote_literal(relation.identifier) }}
        ),

        missing as (
            select format('create on database %I', current_database()) as privilege
            from objects
            where schema_oid is null and not has_database_privilege(current_database(), 'create')
            union all
            select format('usage on schema %I', nspname)
            from objects
            where not has_schema_privilege(schema_oid, 'usage')
            union all
            select format('create on schema %I', nspname)
            from objects
            where table_oid is null and not has_schema_privilege(schema_oid, 'create')
            union all
            select format('%s on %I.%I', name, nspname, relname)
            from objects
            cross join unnest(array[{{ unlinked.quote_literals(privileges) }}]) as required(name)
            where not has_table_privilege(table_oid, name)
        )

    select format('grant %s to %I;', privilege, current_user) as statement
    from missing
{% endmacro %}
