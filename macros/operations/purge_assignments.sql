{#
    Deletes from a raw table the assignments of closed experiments, and each unit's repeats of an arm.
    `columns` maps a column of the assignments input to its SQL over that table, where the two differ.
    The delete is verified through the input views, and rolled back without `confirm: true`.
    A dry run in PostgreSQL only counts the rows.
#}
{% macro purge_assignments(table, confirm=false, columns={}, where=none, include_filtered_rows=false, take_ownership=false) %}
    {% if not unlinked.has_transactions() %}
        {% do unlinked.raise_error(
            "purge_assignments verifies its delete in a transaction, which this engine lacks. "
            ~ "Delete the assignments that event_retention_status gives a date for with your own SQL."
        ) %}
    {% endif %}
    {% set operation = unlinked.plan_operation() %}
    {% set context = unlinked.release_cached_inputs(operation.context) %}
    {% set is_confirmed = unlinked.is_confirmed(confirm) %}
    {% set relation = unlinked.get_raw_table(table, "assignments", unlinked.list_scanned_tables(context.assignments)) %}
    {% set raw_columns = unlinked.describe_raw_assignments(relation, table, columns) %}
    {% set high_watermark = unlinked.get_store_progress(context.store).high_watermark %}
    {% set finished_ids = unlinked.fetch_column(
        "select experiment_id from " ~ operation.plan.experiments ~ " where " ~ unlinked.is_finished(high_watermark)
    ) %}
    {% if finished_ids %}
        {% do unlinked.validate_purge_owner(
            context.store, context.event_tables, [{"loaded_day": high_watermark, "event_name": none}], unlinked.is_confirmed(take_ownership)
        ) %}
        {% if is_confirmed %} {% do unlinked.validate_published() %} {% endif %}
    {% endif %}
    {% set is_in_postgres = unlinked.is_in_postgres(relation) %}
    {% if is_in_postgres and is_confirmed %}
        {% do unlinked.validate_postgres_privileges(relation, ["select", "delete"]) %}
    {% endif %}

    {% set is_executed = is_confirmed or not is_in_postgres %}
    {% do unlinked.commit_transaction() %}
    {% do run_query("begin transaction") %}
    {% set before = is_executed and unlinked.summarize_inputs(context, finished_ids) %}
    {% set raw_rows = unlinked.delete_raw_assignments(context, relation, raw_columns, where or "true", finished_ids, is_executed) %}
    {% set error = is_executed and unlinked.describe_assignments_error(
        table, before, unlinked.summarize_inputs(context, finished_ids), raw_rows, unlinked.is_confirmed(include_filtered_rows)
    ) %}
    {% do run_query("commit" if is_confirmed and not error else "rollback") %}

    {% set summary = raw_rows ~ " rows of " ~ table ~ ", which are repeats or belong to closed experiments" %}
    {% if error %} {% do unlinked.raise_error(error ~ " Nothing was deleted.") %}
    {% elif is_confirmed %}
        {% do unlinked.log_info("deleted " ~ summary ~ ".") %}
        {% do unlinked.report_residual_rows([relation]) %}
    {% else %}
        {% do unlinked.log_info("dry run: would delete " ~ summary ~ ". Add `confirm: true` to delete them.") %}
    {% endif %}
{% endmacro %}
