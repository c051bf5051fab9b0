{#
    Deletes the rows of a raw table that the store has counted and nothing needs (docs/retention.md).
    Without `confirm: true` it verifies the delete and rolls it back, or in PostgreSQL counts its rows.
#}
{% macro purge(
    table, column=none, confirm=false, loaded_at_sql=none, event_name_sql=none, where=none,
    include_filtered_rows=false, take_ownership=false
) %}
    {% set operation = unlinked.plan_purge() %}
    {% set context = operation.context %}
    {% set is_confirmed = unlinked.is_confirmed(confirm) %}
    {% set request = {
        "table": table, "column": column, "loaded_at_sql": loaded_at_sql, "event_name_sql": event_name_sql, "where": where,
        "include_filtered_rows": unlinked.is_confirmed(include_filtered_rows),
    } %}
    {% set named = unlinked.describe_raw_events(operation, request) %}
    {% if is_confirmed and not unlinked.can_delete_from(named.relation) %}
        {% do unlinked.raise_error(
            table ~ " is in a format that can't delete rows, and rewriting it would copy unit ids. "
            ~ "Drop its partitions or files through the date in the view rolled_through."
        ) %}
    {% endif %}

    {% set sources = [named] %}
    {% for deferred in unlinked.list_deferred_purges(context, named.relation) %}
        {% do sources.append(unlinked.describe_raw_events(operation, deferred)) %}
    {% endfor %}
    {% for source in sources if source.is_in_postgres and is_confirmed %}
        {% do unlinked.validate_postgres_privileges(source.relation, ["select", "delete"]) %}
        {% do unlinked.validate_postgres_privileges(unlinked.get_purge_log(source.relation), ["select", "insert"]) %}
    {% endfor %}
    {% set options = {
        "tables": sources | map(attribute="relation") | list,
        "label": sources | map(attribute="label") | join(" and "),
        "confirm": is_confirmed,
        "take_ownership": unlinked.is_confirmed(take_ownership),
        "whole_days": none in sources | map(attribute="event_name"),
        "include_filtered_rows": true in sources | map(attribute="include_filtered_rows"),
        "is_read_only": named.is_in_postgres and not is_confirmed,
        "can_defer": context.event_tables | length > sources | length,
    } %}
    {% set outcome = unlinked.purge_partitions(unlinked.exclude_later_events(operation), options, unlinked.delete_raw_events, sources) %}
    {% if outcome == "deferred" and is_confirmed %}
        {% do unlinked.defer_purge(named.relation, request) %}
    {% endif %}
    {# The backup and the retention status that were published describe the rows that are now gone. #}
    {% if is_confirmed and outcome != "deferred" and unlinked.is_publishing() %}
        {% do unlinked.publish() %}
    {% endif %}
    {% do unlinked.release_all() %}
{% endmacro %}
