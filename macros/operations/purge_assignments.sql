{#
    Deletes from a raw table the assignments of closed experiments, and each unit's repeats of an arm.
    `columns` maps a column of the assignments input to its SQL over that table, where the two differ.
    The delete is verified through the input views, and rolled back without `confirm: true`.
#}
{% macro purge_assignments(table, confirm=false, columns={}, where=none, include_filtered_rows=false, take_ownership=false) %}
    {% if not unlinked.has_transactions() %}
        {% do unlinked.raise_error(
            "purge_assignments verifies its delete in a transaction, which this engine lacks. "
            ~ "Delete the assignments that event_retention_status gives a date for with your own SQL."
        ) %}
    {% endif %}
    {% set operation = unlinked.plan_operation() %}
    {% set context = operation.context %}
    {% set relation = unlinked.get_raw_table(table, "assignments", unlinked.list_scanned_tables(context.assignments)) %}
    {% set raw_columns = unlinked.describe_raw_assignments(relation, table, columns) %}
    {% set finished = "select experiment_id from " ~ operation.plan.experiments ~ " where "
        ~ unlinked.is_finished(unlinked.get_store_progress(context.store).high_watermark) %}
    {% if unlinked.count_rows("(" ~ finished ~ ")") %}
        {% do unlinked.validate_purge_owner(context.store, context.event_tables, [{"loaded_day": unlinked.get_store_progress(context.store).high_watermark, "event_name": none}], unlinked.is_confirmed(take_ownership)) %}
    {% endif %}

    {% do unlinked.commit_transaction() %}
    {% do run_query("begin transaction") %}
    {% set before = unlinked.fetch_rows(unlinked.select_input_summary(context, finished))[0] %}
    {% set selected = unlinked.select_deletable_assignments(context, relation, raw_columns, where or "true", finished) %}
    {% set raw_rows = run_query("delete from " ~ relation ~ " where rowid in (" ~ selected ~ ")")[0][0] | int %}
    {% set after = unlinked.fetch_rows(unlinked.select_input_summary(context, finished))[0] %}
    {% set error = unlinked.describe_assignments_error(table, before, after, raw_rows, unlinked.is_confirmed(include_filtered_rows)) %}
    {% do run_query("commit" if unlinked.is_confirmed(confirm) and not error else "rollback") %}

    {% set summary = raw_rows ~ " rows of " ~ table ~ ", which are repeats or belong to closed experiments" %}
    {% if error %} {% do unlinked.raise_error(error ~ " Nothing was deleted.") %}
    {% elif unlinked.is_confirmed(confirm) %} {% do unlinked.log_info("deleted " ~ summary ~ ".") %}
    {% else %}
        {% do unlinked.log_info("dry run: would delete " ~ summary ~ ". Add `confirm: true` to delete them.") %}
    {% endif %}
{% endmacro %}
