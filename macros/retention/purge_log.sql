{#
    The purge log lists the partitions that each purge deleted. It is in the raw table's schema,
    because a DuckDB transaction writes to one database, and every store that reads the table must see it.
#}
{% macro get_purge_log(table) %}
    {{ return(unlinked.get_sibling_relation(table, "unlinked_purge_log")) }}
{% endmacro %}

{% macro get_purge_log_columns() %}
    {{ return({
        "purge_id": "bigint", "table_name": "string", "loaded_date": "date", "event_name": "string",
        "row_count": "bigint", "purged_by": "string", "is_owner": "boolean",
    }) }}
{% endmacro %}

{# The log's rows for `tables`. #}
{% macro select_purge_log_rows(tables) %}
    select {{ unlinked.select_typed_columns(unlinked.get_purge_log_columns()) }}
    where false
    {% for table in tables if load_relation(unlinked.get_purge_log(table)) %}
        union all
        select {{ unlinked.get_purge_log_columns() | join(", ") }}
        from {{ unlinked.get_purge_log(table) }}
        where table_name = {{ unlinked.quote_literal(table.identifier | lower) }}
    {% endfor %}
{% endmacro %}

{# The logged purges of the tables that the events input reads. A purge of several tables is logged for each. #}
{% macro select_purge_log(context) %}
    select distinct
        {{ unlinked.convert_date_to_day("loaded_date") }} as loaded_day,
        event_name,
        row_count,
        purge_id
    from ({{ unlinked.select_purge_log_rows(context.event_tables) }}) as purge_log
{% endmacro %}

{% macro append_purge_log(table, partitions, purge_id, is_owner) %}
    {% set log = unlinked.get_purge_log(table) %}
    {% if not load_relation(log) %}
        {% do run_query("create table if not exists " ~ log ~ " as " ~ unlinked.select_purge_log_rows([])) %}
        {% do adapter.cache_added(log.incorporate(type="table")) %}
    {% endif %}
    {% set statement %}
        insert into {{ log }} values
        {% for partition in partitions %}
            (
                {{ purge_id }}, {{ unlinked.quote_literal(table.identifier | lower) }}, date '{{ unlinked.format_day(partition.loaded_day) }}',
                {{ "null" if partition.event_name is none else unlinked.quote_literal(partition.event_name) }},
                {{ partition.row_count }}, {{ unlinked.quote_literal(unlinked.describe_target()) }}, {{ is_owner }}
            ){{ "," if not loop.last }}
        {% endfor %}
    {% endset %}
    {% do run_query(statement) %}
{% endmacro %}
