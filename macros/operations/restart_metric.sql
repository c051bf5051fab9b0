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
    {% set condition = "experiment_id = " ~ unlinked.quote_literal(experiment_id) ~ " and metric in (" ~ unlinked.quote_literals(names) ~ ")" %}
    {% do unlinked.delete_if_confirmed(
        confirm, unlinked.list_metric_deletes(operation.context.store, condition),
        "the stored days of " ~ names | join(", ") ~ " in experiment " ~ experiment_id,
        " The next run measures from the days that the source has.",
    ) %}
{% endmacro %}
