{# Runs the delete in the open transaction, and returns what it changed in the input views. #}
{% macro measure_delete(operation, partitions, selection, delete_rows, arguments) %}
    {% set context = operation.context %}
    {% set assignments_checksum = unlinked.get_input_checksum(context, "assignments") %}
    {% set identities_checksum = unlinked.get_input_checksum(context, "identities") %}
    {% set later_checksum = unlinked.get_later_events_checksum(context) %}
    {% set raw_rows = delete_rows(selection, true, arguments) %}
    {% set query %}
        select
            coalesce(sum(case when previous.is_deletable then remaining.row_count end), 0) as remaining_events,
            count(
                case when previous.is_deletable is not true and previous.checksum is distinct from remaining.checksum then 1 end
            ) as changed_partitions
        from {{ partitions }} as previous
        full join ({{ unlinked.select_partition_checksums(context, operation.plan) }}) as remaining
            on previous.loaded_day is not distinct from remaining.loaded_day
            and previous.event_name is not distinct from remaining.event_name
    {% endset %}
    {% set changes = unlinked.fetch_rows(query)[0] %}
    {{ return(dict(
        changes,
        changed_partitions=changes.changed_partitions + (later_checksum != unlinked.get_later_events_checksum(context)),
        raw_rows=raw_rows,
        changes_assignments=assignments_checksum != unlinked.get_input_checksum(context, "assignments")
            or identities_checksum != unlinked.get_input_checksum(context, "identities"),
    )) }}
{% endmacro %}

{#
    The same figures, as far as counts and lineage give them: for an engine that can't roll back, and
    for a dry run in PostgreSQL. There the real purge measures whether it changes a shared table's assignments.
#}
{% macro predict_delete(context, tables, selection, delete_rows, arguments) %}
    {% set raw_rows = delete_rows(selection, false, arguments) %}
    {% set assignment_tables = unlinked.format_table_names(
        unlinked.list_scanned_tables(context.assignments) + (unlinked.list_scanned_tables(context.identities) if context.identities else [])
    ) %}
    {{ return({
        "raw_rows": raw_rows,
        "remaining_events": [selection.event_count - raw_rows, 0] | max,
        "changed_partitions": 0,
        "changes_assignments": not unlinked.has_transactions()
            and unlinked.format_table_names(tables) | select("in", assignment_tables) | list | length > 0,
    }) }}
{% endmacro %}

{% macro describe_delete_error(options, selection, changes) %}
    {% set names = options.label %}
    {% set deleted_events = selection.event_count - changes.remaining_events %}
    {% set advice = " If your view converts or renames loaded_at or event_name, give its expression as `loaded_at_sql` or `event_name_sql`." %}
    {% if changes.changes_assignments %}
        {{ return(
            names ~ " holds assignments or identities, which must be kept until their experiment closes. Leave them out of your events view, "
            ~ "and give that view's condition as `where`."
        ) }}
    {% elif changes.changed_partitions %}
        {{ return(
            "deleting from " ~ names ~ " would remove or change events that are not counted yet or still needed." ~ advice
            ~ " If the view joins or deduplicates rows across days, it can't be purged: do that before loading."
        ) }}
    {% elif changes.raw_rows != deleted_events and not options.include_filtered_rows %}
        {{ return(
            "the purge would delete " ~ changes.raw_rows ~ " rows of " ~ names ~ ", and the events input has " ~ deleted_events
            ~ " of them. If your view filters or expands rows on purpose, add `include_filtered_rows: true` to delete them "
            ~ "uncounted, or keep them by giving the view's condition as `where`."
        ) }}
    {% elif changes.remaining_events and not options.can_defer %}
        {{ return(
            "after deleting from " ~ names ~ ", the events input would keep " ~ changes.remaining_events ~ " rows of the purged days." ~ advice
        ) }}
    {% endif %}
    {{ return(none) }}
{% endmacro %}

{# An aggregate that changes if a row is added, removed or altered. It is compared and never stored. #}
{% macro render_checksum(expressions) -%}
    concat(count(*), ':', sum(hash({{ expressions | join(", ") }})))
{%- endmacro %}

{# The checksum of the input `role`, "assignments", "events" or "identities". #}
{% macro get_input_checksum(context, role) %}
    {% if not context[role] %} {{ return(none) }} {% endif %}
    {% set input = context.postgres[role] %}
    {% if input and input.is_plain %}
        {{ return(unlinked.get_postgres_checksum(input)) }}
    {% endif %}
    {% set columns = {"events": context.event_columns, "assignments": context.assignment_columns, "identities": context.identity_columns}[role] %}
    {% set checksum = unlinked.render_checksum(columns.values() | map(attribute="sql")) %}
    {{ return(run_query("select " ~ checksum ~ " from " ~ context[role])[0][0]) }}
{% endmacro %}
