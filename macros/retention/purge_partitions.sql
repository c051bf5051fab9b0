{# Public: the `operation` for purge_partitions. Its errors include the notices of missed events. #}
{% macro plan_purge() %}
    {% set operation = unlinked.plan_operation() %}
    {% set notices = unlinked.select_notices(operation.context, operation.plan) %}
    {% set errors = unlinked.create_temp_table("report", "select * from " ~ operation.plan.errors ~ " union all " ~ notices) %}
    {{ return({"context": unlinked.release_cached_inputs(operation.context), "plan": dict(operation.plan, errors=errors)}) }}
{% endmacro %}

{#
    Public: deletes the partitions that are counted and not needed, verifies the delete through the
    input views, and logs it, in one transaction. A partition is the events of one name loaded on one day.

    `delete_rows(selection, is_executed, arguments)` makes the selected rows leave the events input, and
    returns how many raw rows that takes. `options` has:

      tables                 the tables that it writes to, which the events input must read
      label                  what messages call the rows
      confirm                false rolls the delete back
      take_ownership         see validate_purge_owner
      whole_days             it can't tell event names apart
      include_filtered_rows  raw rows and events need not be equally many
      is_read_only           a dry run counts the rows, in place of a delete that it rolls back
      can_defer              the purge of another table may finish the partitions

    Returns "deleted", "verified", "deferred" or "empty".
#}
{% macro purge_partitions(operation, options, delete_rows, arguments=none) %}
    {% set context, can_roll_back = operation.context, unlinked.has_transactions() %}
    {% if options.confirm %} {% do unlinked.validate_published() %} {% endif %}
    {% do unlinked.commit_transaction() %}
    {# Explicit statements, because `disable_transactions` in a profile switches off dbt's own. #}
    {% if can_roll_back %} {% do run_query("begin transaction") %} {% endif %}

    {% set partitions = unlinked.create_temp_table("purge_partitions", unlinked.select_purge_candidates(context, operation.plan, options.whole_days)) %}
    {% set selection = unlinked.get_purge_selection(operation, partitions, options.whole_days) %}
    {% if selection.has_unneeded_rows %}
        {% do unlinked.log_info(
            "only whole days can be deleted, so a day is kept while any of its event names is needed. "
            ~ "For a table, give the column of event names as `event_name_sql`."
        ) %}
    {% endif %}
    {% if not selection.partitions %}
        {% if can_roll_back %} {% do run_query("rollback") %} {% endif %}
        {% do unlinked.record_purged_content(context.store, selection, options.confirm) %}
        {% do unlinked.log_info("no events are safe to delete yet. The view event_retention_status gives the reasons.") %}
        {{ return("empty") }}
    {% endif %}
    {% set is_owner = unlinked.validate_purge_owner(context.store, options.tables, selection.partitions, options.take_ownership) %}

    {% set changes = unlinked.measure_delete(operation, partitions, selection, delete_rows, arguments) if can_roll_back and not options.is_read_only
        else unlinked.predict_delete(context, options.tables, selection, delete_rows, arguments) %}
    {% set error = unlinked.describe_delete_error(options, selection, changes) %}
    {% set outcome = "deferred" if changes.remaining_events else "deleted" if options.confirm else "verified" %}
    {% if can_roll_back and (error or outcome != "deleted") %}
        {% do run_query("rollback") %}
    {% endif %}
    {% if error %} {% do unlinked.raise_error(error ~ " Nothing was deleted.") %} {% endif %}

    {% if outcome == "deleted" %}
        {% if not can_roll_back %} {% do delete_rows(selection, true, arguments) %} {% endif %}
        {% set purge_id = unlinked.get_purge_id(context) %}
        {% for table in options.tables %}
            {% do unlinked.append_purge_log(table, selection.partitions, purge_id, is_owner) %}
            {% do unlinked.clear_deferred_purge(table) %}
        {% endfor %}
        {% if can_roll_back %} {% do run_query("commit") %} {% endif %}
        {% do unlinked.fold_pending_days(context.store, unlinked.select_purged_partitions(operation.plan, partitions)) %}
        {% do unlinked.record_purged_content(context.store, selection, true) %}
        {% set remaining = unlinked.select_remaining_partitions(operation.plan, partitions) %}
        {% do unlinked.write_retention_table(context, dict(operation.plan, partitions="(" ~ remaining ~ ")")) %}
    {% endif %}
    {% do unlinked.log_info(unlinked.describe_purge_outcome(outcome, options, selection, changes)) %}
    {% if outcome == "deleted" %} {% do unlinked.report_residual_rows(options.tables) %} {% endif %}
    {{ return(outcome) }}
{% endmacro %}

{# The planned partitions that nothing needs. #}
{% macro select_unneeded_partitions(context, plan) %}
    {% set constraints = unlinked.select_retention_constraints(context, plan, unlinked.get_store_progress(context.store).high_watermark) %}
    select partitions.*
    from ({{ unlinked.select_live_partitions(plan) }}) as partitions
    anti join
        ({{ constraints }}) as constraints on {{ unlinked.is_needed("partitions", "constraints") }}
{% endmacro %}

{#
    The events input's partitions as they are now. One is deletable if it is as planned, and nothing needs it.
    A changed partition will be restated, which may read the other partitions of its event name.
#}
{% macro select_purge_candidates(context, plan, whole_days) %}
    with
        unneeded as ({{ unlinked.select_unneeded_partitions(context, plan) }}),

        compared as (
            select
                observed.*,
                coalesce(observed.row_count = unneeded.events_read, false) as is_as_planned,
                observed.event_name is not null
                and {{ unlinked.has_changed_content(plan.content, "observed", "planned") }}
                as is_changed
            from ({{ unlinked.select_partition_checksums(context, plan) }}) as observed
            left join unneeded on {{ unlinked.match_partitions("observed", "unneeded") }}
            left join
                {{ plan.partitions }} as planned
                on {{ unlinked.match_columns("observed", "planned", ["loaded_day", "event_name"]) }}
                and planned.events_read > 0
                and not planned.is_deleted
        ),

        classified as (
            select
                *,
                is_as_planned
                and not bool_or(is_changed) over (partition by event_name) as is_unneeded
            from compared
        )

    select
        *,
        {{ "bool_and(is_unneeded) over (partition by loaded_day)" if whole_days else "is_unneeded" }}
        as is_deletable
    from classified
{% endmacro %}

{# After the delete's transaction: erases the deleted partitions' checksums, and has the next run count the changed ones. #}
{% macro record_purged_content(store, selection, is_confirmed) %}
    {% if is_confirmed %}
        {% do unlinked.replace_checksums(store, selection.partitions, "null") %}
        {% do unlinked.replace_checksums(store, selection.changed_partitions, "-1") %}
    {% endif %}
    {% for partition in selection.changed_partitions[:1] %}
        {% do unlinked.log_info(
            "rows loaded on " ~ unlinked.format_day(partition.loaded_day) ~ " have changed since they were counted, "
            ~ "so their event name is kept until a run has counted them again."
        ) %}
    {% endfor %}
{% endmacro %}

{# The partitions that this purge deleted, and those that its plan found gone. #}
{% macro select_purged_partitions(plan, candidates) %}
    select event_name, batch_day
    from {{ plan.partitions }}
    where events_read > 0 and (is_changed or not is_deleted)
    except
    select event_name, batch_day
    from ({{ unlinked.select_remaining_partitions(plan, candidates) }}) as remaining
    where not is_deleted
{% endmacro %}

{% macro select_remaining_partitions(plan, candidates) %}
    select planned.*
    from {{ plan.partitions }} as planned
    anti join
        {{ candidates }} as deleted
        on deleted.is_deletable
        and {{ unlinked.match_partitions("planned", "deleted") }}
{% endmacro %}

{#
    The deletable rows of `partitions`, and the same set as a predicate's parts: everything loaded
    through last_day, less retained_ranges, which maps an event name to its (first day, last day) pairs.
#}
{% macro get_purge_selection(operation, partitions, whole_days) %}
    {% set rows = unlinked.fetch_rows("select * from " ~ partitions ~ " where loaded_day is not null order by loaded_day") %}
    {% set deletable = rows | selectattr("is_deletable") | list %}
    {% set last_day = deletable[-1].loaded_day if deletable else -1 %}
    {% set retained_ranges = {} %}
    {% for row in rows if not row.is_deletable and row.loaded_day <= last_day %}
        {% set ranges = retained_ranges.setdefault(none if whole_days else row.event_name, []) %}
        {% set first_day = ranges.pop()[0] if ranges and ranges[-1][1] >= row.loaded_day - 1 else row.loaded_day %}
        {% do ranges.append((first_day, row.loaded_day)) %}
    {% endfor %}
    {{ return({
        "partitions": deletable,
        "changed_partitions": rows | selectattr("is_changed") | list,
        "event_count": deletable | sum(attribute="row_count"),
        "last_day": last_day,
        "retained_ranges": retained_ranges,
        "whole_days": whole_days,
        "has_unneeded_rows": rows | rejectattr("is_deletable") | selectattr("is_unneeded") | list | length > 0,
        "declared_names": unlinked.list_declared_event_names(operation.plan),
        "utc_offsets": operation.context.utc_offsets,
    }) }}
{% endmacro %}

{# Epoch milliseconds, above every write id and earlier purge id. #}
{% macro get_purge_id(context) %}
    {% set query = "select coalesce(max(purge_id), 0) from (" ~ unlinked.select_purge_log(context) ~ ")" %}
    {{ return(unlinked.get_next_write_id([unlinked.fetch_column(query)[0], unlinked.get_last_write_id(context.store)] | max)) }}
{% endmacro %}

{% macro describe_purge_outcome(outcome, options, selection, changes) %}
    {% set summary = changes.raw_rows ~ " rows of " ~ options.label ~ ", loaded through " ~ unlinked.format_day(selection.last_day) %}
    {{ return({
        "deleted": "deleted " ~ summary ~ ".",
        "verified": "dry run: would delete " ~ summary ~ ". Add `confirm: true` to delete them.",
        "deferred": "nothing is deleted yet, because the events input would keep " ~ changes.remaining_events ~ " rows of those days. "
            ~ "If it unions tables, purge each of them: the last purge deletes from all. Otherwise give your view's expression "
            ~ "for loaded_at as `loaded_at_sql`.",
    }[outcome]) }}
{% endmacro %}

{% macro list_declared_event_names(plan) %}
    {{ return(unlinked.fetch_column("select event_name from " ~ plan.known_names)) }}
{% endmacro %}
