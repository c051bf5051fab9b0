{#
    Deletes a metric's sums, so that the next run measures it under its declared definition, from the days that the
    source has. Without `confirm: true` it only says what would go.
#}
{% macro restart_metric(experiment_id, metric, confirm=false) %}
    {% set operation = unlinked.plan_operation() %}
    {% set stored = unlinked.fetch_rows(
        "select experiment_id, metric, ratio_key, stored_days from " ~ operation.plan.metrics ~ " where stored_days > 0 order by metric"
    ) %}
    {% do unlinked.validate_known_names([experiment_id | string], stored | map(attribute="experiment_id") | list, "a stored experiment") %}
    {% set metrics = stored | selectattr("experiment_id", "eq", experiment_id | string) | list %}
    {% do unlinked.validate_known_names([metric | string], metrics | map(attribute="metric") | list, "a stored metric of " ~ experiment_id) %}

    {# A ratio can't outlive its denominator, and a hidden denominator goes with its ratio. #}
    {% set keys, names = [metric | string, metric ~ " (count)", metric ~ " (denominator)"], [] %}
    {% for row in metrics if row.metric in keys or row.ratio_key in keys %}
        {% do names.append(row.metric) %}
    {% endfor %}
    {% set summary = "the stored days of " ~ names | join(", ") ~ " in experiment " ~ experiment_id %}
    {% if unlinked.is_confirmed(confirm) %}
        {% do unlinked.delete_metrics(operation.context.store, unlinked.create_temp_table(
            "restarted_metrics", "select * from " ~ operation.plan.metrics ~ " where experiment_id = " ~ unlinked.quote_literal(experiment_id)
            ~ " and metric in (" ~ unlinked.quote_literals(names) ~ ")"
        )) %}
        {% do unlinked.log_info("deleted " ~ summary ~ ". The next run measures from the days that the source has.") %}
    {% else %}
        {% do unlinked.log_info("dry run: would delete " ~ summary ~ ", for good. Add `confirm: true` to delete them.") %}
    {% endif %}
    {% do unlinked.release_all() %}
{% endmacro %}
