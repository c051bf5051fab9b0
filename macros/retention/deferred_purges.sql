{#
    A partition of a view that unions several tables must be deleted from all of them at once, or rows
    that land later could not be told from those that were left. So a `purge` that can't finish a
    partition saves its arguments, and the `purge` of the last table deletes from each.
#}
{% macro get_deferred_purges(table) %}
    {{ return(unlinked.get_sibling_relation(table, "unlinked_deferred_purges")) }}
{% endmacro %}

{# The saved arguments of the events input's tables other than `named_table`. #}
{% macro list_deferred_purges(context, named_table) %}
    {% set requests = [] %}
    {% for table in context.event_tables
        if unlinked.format_table_name(table) != unlinked.format_table_name(named_table)
        and load_relation(unlinked.get_deferred_purges(table)) %}
        {% for row in run_query(
            "select arguments from " ~ unlinked.get_deferred_purges(table) ~ " where table_name = " ~ unlinked.quote_literal(table.identifier | lower)
            ~ " and purged_by = " ~ unlinked.quote_literal(unlinked.describe_target())
        ) %}
            {% do requests.append(fromjson(row[0])) %}
        {% endfor %}
    {% endfor %}
    {{ return(requests) }}
{% endmacro %}

{% macro defer_purge(table, request) %}
    {% set deferred = unlinked.get_deferred_purges(table) %}
    {% do unlinked.clear_deferred_purge(table) %}
    {% do run_query("create table if not exists " ~ deferred ~ " (table_name string, purged_by string, arguments string)") %}
    {% do run_query(
        "insert into " ~ deferred ~ " values ("
        ~ unlinked.quote_literals([table.identifier | lower, unlinked.describe_target(), tojson(request)]) ~ ")"
    ) %}
{% endmacro %}

{% macro clear_deferred_purge(table) %}
    {% set deferred = unlinked.get_deferred_purges(table) %}
    {% if load_relation(deferred) %}
        {% do run_query("delete from " ~ deferred ~ " where table_name = " ~ unlinked.quote_literal(table.identifier | lower)) %}
    {% endif %}
{% endmacro %}
