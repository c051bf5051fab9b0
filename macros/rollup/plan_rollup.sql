{#
    Compares the inputs with the store, and writes nothing durable. Returns the plan: its steps by
    name, `specs`, `segment_names` and `write_id`. `request` is an operator's restatement.
#}
{% macro plan_rollup(context, request=none) %}
    {% set add, specs = unlinked.add_step, unlinked.fetch_specs(context) %}
    {% set plan = {
        "specs": specs,
        "segment_names": unlinked.fetch_segment_names(context),
        "content": unlinked.describe_content(context, specs),
    } %}
    {% do unlinked.cache_assignments(context, plan.segment_names) %}
    {% do add(context, plan, "assignment_days", unlinked.select_assignment_days(context, plan), "sensitive") %}
    {% if context.identities %} {% do unlinked.add_link_steps(context, plan) %} {% endif %}
    {% set counted_through = unlinked.add_source_steps(context, plan, request) %}
    {% do add(context, plan, "phases", unlinked.select_changed_phases(context)) %}
    {% do add(context, plan, "experiments", unlinked.select_experiment_progress(context, plan, counted_through)) %}
    {% do add(context, plan, "metrics", unlinked.select_metric_progress(context, plan)) %}
    {% do add(context, plan, "restatements", unlinked.select_restatements(context, plan, request)) %}
    {% do add(context, plan, "pending_batches", unlinked.select_pending_batches(context, plan)) %}
    {% do add(context, plan, "errors", unlinked.select_planning_errors(context, plan)) %}
    {{ return(plan) }}
{% endmacro %}

{# Counts the source's new and changed partitions. Returns the last day that it counted. #}
{% macro add_source_steps(context, plan, request) %}
    {% set add, purge_log = unlinked.add_step, unlinked.select_purge_log(context) %}
    {% do add(context, plan, "metric_event_names", unlinked.select_metric_event_names(context.metrics)) %}
    {% do add(context, plan, "possible_event_names", unlinked.select_possible_event_names(context, plan)) %}
    {% do add(context, plan, "stored_partitions", unlinked.select_stored_partitions(context, purge_log)) %}
    {% do add(context, plan, "known_names", unlinked.select_known_names(plan)) %}

    {% set bounds = unlinked.fetch_rows(unlinked.select_source_bounds(context, plan, purge_log, request))[0] %}
    {% do unlinked.cache_events(context, plan.specs, bounds.count_from, bounds.count_through) %}
    {% do bounds.update(count_from=unlinked.find_first_counted_day(context, plan, bounds)) %}
    {% do plan.update(write_id=unlinked.get_next_write_id([context.last_write_id, bounds.last_purge_id] | max)) %}
    {% do add(context, plan, "source_counts", unlinked.select_source_counts(context, plan, bounds)) %}
    {% do add(context, plan, "compared_partitions", unlinked.select_source_partitions(context, plan, bounds, request)) %}
    {% do add(context, plan, "partitions", unlinked.select_partitions_with_gaps(context, plan.compared_partitions, bounds)) %}
    {{ return(bounds.count_through) }}
{% endmacro %}
