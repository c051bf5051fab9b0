{#
    The table unlinked_publication has one row, which identifies what its schema holds. The DuckDB
    database lists the publications that its own state continues: those that it restored or tried to write.
#}
{# The publication table of `name`, or none unless that is database.schema in an attached PostgreSQL. #}
{% macro find_publication_table(name) %}
    {% set parts = unlinked.split_qualified_name(name | trim) if name is string and "/" not in name else [] %}
    {% set database = unlinked.list_postgres_databases().get(parts[0] | lower) if parts | length == 2 %}
    {% if not database %} {{ return(none) }} {% endif %}
    {# As in PostgreSQL, a name that is not quoted is lower case. #}
    {% set schema = parts[1] if name.strip().endswith('"') else parts[1] | lower %}
    {{ return(api.Relation.create(database=database.name, schema=schema, identifier="unlinked_publication")) }}
{% endmacro %}

{# The publication table of unlinked_publish_to. #}
{% macro get_destination() %}
    {% set name = unlinked.get_setting("publish_to") %}
    {% set table = unlinked.find_publication_table(name) %}
    {% if not table %}
        {% do unlinked.raise_error(
            "unlinked_publish_to is '" ~ name ~ "'. Give database.schema, where the database is the `alias` of "
            ~ "an `attach` entry of `type: postgres`. This target attaches "
            ~ (unlinked.list_postgres_databases() | join(", ") or "none") ~ "."
        ) %}
    {% endif %}
    {{ return(table) }}
{% endmacro %}

{% macro format_schema_name(relation) %}
    {{ return(unlinked.format_table_name({"database": relation.database, "schema": relation.schema})) }}
{% endmacro %}

{# The advisory lock makes concurrent first runs create it in turn. #}
{% macro create_publication_table(table) %}
    {% do unlinked.validate_postgres_privileges(table, ["select", "insert", "delete"]) %}
    {% if unlinked.find_postgres_class(table) %} {{ return(none) }} {% endif %}
    {% set schema = unlinked.quote_identifier(table.schema) %}
    {% set block %}
        begin
            perform pg_advisory_xact_lock(hashtext('unlinked_publication'));
            if to_regnamespace({{ unlinked.quote_literal(schema) }}) is null then
                create schema if not exists {{ schema }};
            end if;
            create table if not exists {{ unlinked.format_postgres_name(table) }} (
                publication_id text not null,
                published_at timestamptz not null,
                published_by text not null,
                last_write_id bigint not null,
                backup_columns text not null
            );
        end
    {% endset %}
    {% do unlinked.execute_in_postgres(table.database, "do " ~ unlinked.quote_literal(block)) %}
{% endmacro %}

{# Must be the transaction's first statement, so that its snapshot is taken once it has the lock. #}
{% macro lock_publication(table) %}
    {% do unlinked.execute_in_postgres(
        table.database, "lock table " ~ unlinked.format_postgres_name(table) ~ " in exclusive mode"
    ) %}
    {% do unlinked.refresh_postgres_catalog() %}
    {{ return(unlinked.read_publication(table)) }}
{% endmacro %}

{% macro read_publication(table) %}
    {% if not unlinked.find_postgres_class(table) %} {{ return(none) }} {% endif %}
    {% do unlinked.validate_postgres_privileges(table, ["select"]) %}
    {% set query = "select publication_id, published_by, last_write_id, backup_columns from " ~ unlinked.format_postgres_name(table) %}
    {% set rows = unlinked.fetch_postgres_rows(table.database, query) %}
    {{ return(dict(rows[0], backup_columns=fromjson(rows[0].backup_columns)) if rows else none) }}
{% endmacro %}

{% macro write_publication(table, backup_columns) %}
    {% set statement %}
        insert into {{ unlinked.format_postgres_name(table) }}
            (publication_id, published_by, backup_columns, last_write_id, published_at)
        values (
            {{ unlinked.quote_literals([invocation_id, unlinked.describe_target(), tojson(backup_columns)]) }},
            {{ unlinked.get_store_write_id() }},
            clock_timestamp()
        )
    {% endset %}
    {% do unlinked.delete_in_postgres(table, "") %}
    {% do unlinked.execute_in_postgres(table.database, statement) %}
{% endmacro %}

{% macro get_store_write_id() %}
    {% set store = unlinked.find_model_relation("unlinked_store") %}
    {{ return(unlinked.get_last_write_id(store) if store else 0) }}
{% endmacro %}

{% macro get_known_publications() %}
    {{ return(api.Relation.create(
        database=target.database, schema=target.schema, identifier="unlinked_known_publications"
    )) }}
{% endmacro %}

{# Adds an id to those that this database continues. With `is_only`, it replaces them. #}
{% macro record_publication(publication_id, is_only=false) %}
    {% set table = unlinked.get_known_publications() %}
    {% do unlinked.execute_statement("create schema if not exists " ~ table.without_identifier()) %}
    {% do unlinked.execute_statement(
        ("create or replace table " if is_only else "create table if not exists ") ~ table ~ " (publication_id string)"
    ) %}
    {% do unlinked.execute_statement("insert into " ~ table ~ " values (" ~ unlinked.quote_literal(publication_id) ~ ")") %}
    {% do adapter.cache_added(table.incorporate(type="table")) %}
{% endmacro %}

{# Why this database's state is not the successor of `publication`, or none if it is. #}
{% macro describe_publication_conflict(table, publication) %}
    {% set schema, known = unlinked.format_schema_name(table), unlinked.get_known_publications() %}
    {% set is_known = "publication_id = " ~ unlinked.quote_literal(publication.publication_id) %}
    {% if publication.published_by != unlinked.describe_target() %}
        {{ return(
            schema ~ " is published by " ~ publication.published_by ~ ", and this is " ~ unlinked.describe_target()
            ~ ". Give each target its own unlinked_publish_to."
        ) }}
    {% elif not load_relation(known) or not unlinked.count_rows(known, is_known) %}
        {{ return(
            schema ~ " holds the state of another run, which this database did not start from. Run `dbt run-operation "
            ~ "unlinked.restore --args '{path: " ~ schema ~ ", confirm: true, overwrite: true}'`, then `dbt run`."
        ) }}
    {% endif %}
    {{ return(none) }}
{% endmacro %}

{# list_state_tables, each with its `backup` table. `file` and `reader` are those of `publication`. #}
{% macro list_published_state(publication_table, publication=none) %}
    {% set tables = [] %}
    {% for table in unlinked.list_state_tables() %}
        {% set backup = unlinked.get_sibling_relation(publication_table, table.name ~ "_backup") %}
        {% set columns = publication and publication.backup_columns.get(backup.identifier) %}
        {% if columns %}
            {% do unlinked.validate_postgres_privileges(backup, ["select"]) %}
        {% endif %}
        {% do tables.append(dict(
            table,
            backup=backup,
            file=unlinked.format_table_name(backup),
            has_file=true if columns else false,
            reader=columns and "(" ~ unlinked.select_original_types(backup, columns) ~ ")",
        )) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}
