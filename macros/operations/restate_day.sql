{#
    Rolls a stored day and the later ones again, for one experiment or all, to take in corrected rows. With
    `confirm: true` it also accepts a day that has lost rows, as when duplicates were removed.
#}
{% macro restate_day(day, experiment_id=none, confirm=false) %}
    {% set day_number = unlinked.parse_day(day, "day") %}
    {% set date = unlinked.format_day(day_number) %}
    {% set condition = "true" if experiment_id is none else "experiment_id = " ~ unlinked.quote_literal(experiment_id) %}
    {% set request = {"day": day_number, "condition": condition, "accepts_loss": unlinked.is_confirmed(confirm)} %}
    {# The stored partitions are shared, so a loss that one experiment accepts stays recorded for the others. #}
    {% set is_shared = experiment_id is none or not request.accepts_loss %}
    {% if not is_shared %}
        {% set operation = unlinked.plan_operation(dict(request, accepts_loss=false)) %}
        {% do unlinked.store_partitions(operation.context, operation.plan) %}
    {% endif %}
    {% set operation = unlinked.plan_operation(request) %}
    {% set context, plan = operation.context, dict(operation.plan, keeps_partitions=not is_shared) %}

    {% set requested = condition ~ " and batch_day = " ~ day_number %}
    {% if not unlinked.count_rows(plan.restatements, requested) %}
        {% do unlinked.raise_error(
            "no open experiment" ~ (" of that name" if experiment_id else "") ~ " has stored " ~ date ~ ", so there is nothing to restate."
        ) %}
    {% endif %}
    {% set lost_count = unlinked.fetch_rows(
        "select coalesce(sum(lost_rows), 0) as n from " ~ plan.partitions ~ " where batch_day = " ~ day_number ~ " and event_name is not null"
    )[0].n %}
    {% if lost_count or unlinked.count_rows(plan.restatements, requested ~ " and not is_possible") %}
        {% do unlinked.raise_error(
            "can't restate " ~ date ~ ": events that it or a later day counted are no longer in the source, which includes the earlier days "
            ~ "of their newcomers. The stored days were kept. Restore those events first"
            ~ (", or, if the " ~ lost_count ~ " rows that " ~ date ~ " lost were removed on purpose, add `confirm: true`." if lost_count else ".")
        ) %}
    {% endif %}

    {% set restated = "(select * from " ~ plan.pending_batches ~ " where is_restatement and " ~ condition ~ ")" %}
    {% set is_restated = "experiment_id in (select experiment_id from " ~ restated ~ " as restated)" %}
    {% do unlinked.validate_restatement(plan.errors, is_restated) %}
    {% set outcome = unlinked.execute_plan(context, dict(plan, pending_batches=restated)) %}
    {% do unlinked.validate_restatement(outcome.errors, is_restated) %}
    {% do unlinked.release_all() %}
    {% do unlinked.log_info("restated " ~ date ~ ". Run `dbt run` to refresh the moment tables and results.") %}
{% endmacro %}

{% macro validate_restatement(errors, condition) %}
    {% set description = unlinked.describe_blocking_errors("(select * from " ~ errors ~ " as errors where " ~ condition ~ ") as report") %}
    {% if description %}
        {% do unlinked.raise_error("can't restate the day until these are fixed:\n" ~ description) %}
    {% endif %}
{% endmacro %}
