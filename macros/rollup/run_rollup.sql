{#
    The executor of the daily roll-up (docs/design.md). It plans the pending batches, rolls them for one
    group of experiments at a time, and reports. Each group is stored in one statement.
#}
{% macro run_rollup(store) %}
    {% set context = unlinked.create_context(store) %}
    {% set plan = unlinked.revise_definitions(context, unlinked.plan_rollup(context)) %}
    {% set outcome = unlinked.execute_plan(context, plan) %}
    {% do unlinked.record_definitions(context) %}
    {% do unlinked.write_report(context, plan, outcome) %}
    {% if outcome.day_count %} {% do unlinked.record_statements(context) %} {% endif %}
    {% do unlinked.release_all() %}
    {{ return(outcome.day_count ~ (" day" if outcome.day_count == 1 else " days") ~ " rolled") }}
{% endmacro %}

{# Stores the source's counts and every runnable batch. Returns the `errors`, and the `day_count` rolled. #}
{% macro execute_plan(context, plan) %}
    {% set add, errors, rolled_days = unlinked.add_step, [plan.errors], [] %}
    {% do plan.update(budgets=unlinked.enforce_budgets(context, plan)) %}
    {% do unlinked.store_partitions(context, plan) %}
    {% do add(context, plan, "anomalies", unlinked.select_source_anomalies(context, plan)) %}
    {% if unlinked.count_rows(plan.pending_batches)
        or unlinked.count_rows(plan.experiments, "has_changed_assignments and not is_closed") %}
        {% do add(context, plan, "runnable_batches", unlinked.select_runnable_batches(context, plan)) %}
        {% do add(context, plan, "experiment_groups", unlinked.select_experiment_groups(context, plan)) %}
        {% do add(context, plan, "group_sizes", unlinked.select_group_sizes(plan)) %}
        {% do add(context, plan, "batches", unlinked.select_group_batches(plan)) %}
        {% do add(context, plan, "group_days", unlinked.select_group_days(context, plan)) %}
        {% for group in unlinked.fetch_groups(context, plan) %}
            {% set outcome = unlinked.roll_group(context, plan, group) %}
            {% do errors.append(outcome.errors) %} {% do rolled_days.extend(outcome.days) %}
        {% endfor %}
    {% endif %}
    {% do unlinked.fold_pending_days(context.store) %}
    {{ return({
        "errors": "(select * from " ~ errors | join(" union all select * from ") ~ ")",
        "day_count": rolled_days | unique | list | length,
    }) }}
{% endmacro %}

{# Divides the budget, and adds noise to the open experiments whose share has fallen. Returns the table of budgets. #}
{% macro enforce_budgets(context, plan) %}
    {% set is_open = "experiment_id not in (select experiment_id from " ~ plan.experiments ~ " where is_closed and is_stored)" %}
    {% set budgets = unlinked.build_budgets(context, unlinked.select_planned_spans(context, plan), plan.assignment_days, is_open) %}
    {% set lowered = "(" ~ unlinked.select_lowered_budgets(context.store, budgets, is_open) ~ ")" %}
    {% if unlinked.count_rows(lowered) %}
        {% do unlinked.update_store(context, "(" ~ unlinked.select_empty_store() ~ ")", lowered, plan.write_id) %}
    {% endif %}
    {{ return(budgets) }}
{% endmacro %}

{# Replaces the run's report and retention status, from what is still pending. #}
{% macro write_report(context, plan, outcome) %}
    {% set remaining = dict(plan, errors=outcome.errors) %}
    {% if outcome.day_count %}
        {% do remaining.update(pending_batches=unlinked.build_step(context, "remaining_batches", unlinked.select_remaining_batches(context, plan))) %}
    {% endif %}
    {% do remaining.update(errors=unlinked.build_step(
        context, "report", unlinked.union_queries([
            outcome.errors, unlinked.select_notices(context, remaining), unlinked.select_quality_notices(context, remaining)
        ])
    )) %}
    {% do unlinked.expire_source_profiles(context, remaining) %}
    {% call unlinked.run_in_transaction() %}
        {% do unlinked.create_table(unlinked.get_suffixed_relation(context.store, "report"), unlinked.select_report(remaining.errors)) %}
        {% do unlinked.write_retention_table(context, remaining) %}
    {% endcall %}
{% endmacro %}
