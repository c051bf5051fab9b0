{#
    PostgreSQL deletes by a predicate, in the transaction that verifies the delete. That transaction
    has one snapshot, so rows that a loader commits meanwhile are neither seen nor deleted.
#}
{# Refuses a table that can't be purged. `time_columns` are given by `parameter`. #}
{% macro validate_postgres_delete(table, time_columns, parameter) %}
    {% set name = unlinked.format_table_name(table) %}
    {% set kind = {"m": "materialized view", "f": "foreign table"}.get(unlinked.find_postgres_class(table).kind) %}
    {% if kind %}
        {% do unlinked.raise_error(
            name ~ " is a " ~ kind ~ ", whose rows are stored elsewhere too. Nothing was deleted. "
            ~ "Have your view read the table that holds them, and purge that."
        ) %}
    {% endif %}
    {% for column_name, column in time_columns.items() if not unlinked.has_typed_times(column) %}
        {% do unlinked.raise_error(
            column_name ~ " has the type " ~ column.type ~ " in " ~ name ~ ", and PostgreSQL must compare it as a "
            ~ "date or timestamp. Nothing was deleted. Give an expression that converts it as " ~ parameter ~ "."
        ) %}
    {% endfor %}
{% endmacro %}

{# Runs `delete from <table> <clauses>`, and returns the number of deleted rows. #}
{% macro delete_in_postgres(table, clauses) %}
    {#
        DuckDB scans through further connections, which don't see this delete, unless it knows that the
        transaction writes. Its own deletes go by ctid, which repeats across partitions.
    #}
    {% do unlinked.execute_statement("delete from " ~ table ~ " where false") %}
    {{ return(unlinked.execute_in_postgres(
        table.database, "delete from " ~ unlinked.format_postgres_name(table) ~ " " ~ clauses
    )) }}
{% endmacro %}

{#
    The operation with only the days that a purge may delete from in its events, so that the others are
    not transferred. PostgreSQL checks that those are unchanged: see get_later_events_checksum.
#}
{% macro exclude_later_events(operation) %}
    {% set context = operation.context %}
    {% if not context.postgres.events or not context.postgres.events.is_plain %}
        {{ return(operation) }}
    {% endif %}
    {% set last_day = unlinked.fetch_rows(
        "select coalesce(max(loaded_day), -1) as day from (" ~ unlinked.select_unneeded_partitions(context, operation.plan) ~ ")"
    )[0].day %}
    {% set loaded_at = context.event_columns.loaded_at %}
    {% set is_read = unlinked.is_before_day(context.utc_offsets, loaded_at, last_day + 1) %}
    {{ return(dict(operation, context=dict(
        context,
        events="(select * from " ~ context.events ~ " where " ~ is_read ~ " or " ~ loaded_at.sql ~ " is null)",
        postgres=dict(context.postgres, excluded_events="not (" ~ is_read ~ ")"),
    ))) }}
{% endmacro %}

{% macro get_later_events_checksum(context) %}
    {% set condition = context.postgres.excluded_events %}
    {{ return(unlinked.get_postgres_checksum(context.postgres.events, condition) if condition else none) }}
{% endmacro %}

{# render_raw_assignment in PostgreSQL's SQL. #}
{% macro render_postgres_assignment(utc_offsets, columns) %}
    {% set is_readable = [] %}
    {% for name in ["assigned_at", "loaded_at"] %}
        {% do is_readable.append(unlinked.is_within_days(utc_offsets, columns[name], 0, unlinked.get_last_readable_day() - 1)) %}
    {% endfor %}
    {% set day = unlinked.convert_postgres_time_to_day(utc_offsets, columns.loaded_at) %}
    {{ return({
        "experiment_id": "nullif(trim(cast(" ~ columns.experiment_id.sql ~ " as text)), '')",
        "unit_id": "cast(" ~ columns.unit_id.sql ~ " as text)",
        "variant": "trim(cast(" ~ columns.variant.sql ~ " as text))",
        "assigned_at": columns.assigned_at.sql,
        "arrival_day": "case when " ~ is_readable | join(" and ") ~ " then " ~ day ~ " end",
    }) }}
{% endmacro %}
