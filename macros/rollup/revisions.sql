{#
    Deletes the metrics that can be restated under their new definitions, and fixes percentile caps.
    Each changes the metrics that are staged, so this returns a new plan.
#}
{% macro revise_definitions(context, plan) %}
    {% if unlinked.count_rows(plan.metrics, "is_stale_spec and validation_error is null") %}
        {% set plan = unlinked.restage_metrics(context) %}
    {% endif %}
    {% if unlinked.count_rows(plan.metrics, "definition_changes is not null") %}
        {% set query %}
            select *
            from ({{ unlinked.select_restatable_metrics(plan) }}) as metrics
            anti join (select * from {{ plan.errors }} where is_hold and metric is null) as errors using (experiment_id)
        {% endset %}
        {% set restated = unlinked.build_step(context, "redefined_metrics", query) %}
        {% set rows = unlinked.fetch_rows("select * from " ~ restated ~ " order by experiment_id, metric") %}
        {% for row in rows %}
            {% do unlinked.log_info(
                "restating metric " ~ row.metric ~ " of experiment " ~ row.experiment_id ~ " under its new definition."
            ) %}
        {% endfor %}
        {% if rows %}
            {% set is_restated = "(experiment_id, coalesce(metric, '')) in (select experiment_id, metric from " ~ restated ~ ")" %}
            {% do unlinked.delete_atomically(unlinked.list_metric_deletes(context.store, is_restated)) %}
            {% set plan = unlinked.restage_metrics(context) %}
        {% endif %}
    {% endif %}
    {% set caps = unlinked.resolve_caps(context, plan) if plan.specs.values() | selectattr("percentiles") | list %}
    {{ return(unlinked.restage_metrics(context, caps) if caps else plan) }}
{% endmacro %}

{#
    The changed metrics for which the source has lost no measured day, of the stored event names or the declared ones.
    The parts of a ratio cover the same days, so they are restated together or not at all.
#}
{% macro select_restatable_metrics(plan) %}
    with
        losses as (
            select experiment_id, metric, max(batch_day) as lost_day
            from {{ plan.possible_event_names }}
            inner join {{ plan.partitions }} using (event_name)
            where lost_write_id is not null
            group by experiment_id, metric
        )

    select experiment_id, metric, least(metrics.first_day, earliest_day) as first_day
    from {{ plan.metrics }} as metrics
    left join losses using (experiment_id, metric)
    where stored_days > 0 and not is_immutable
    window ratio as (partition by experiment_id, ratio_key)
    qualify
        count(definition_changes) over ratio > 0
        and count(if(lost_day >= greatest(metrics.first_day, earliest_day), 1, null)) over ratio = 0
{% endmacro %}

{# The deletes of the sums of the metrics that meet `condition`. A pending day counts only while the store has its batch. #}
{% macro list_metric_deletes(store, condition) %}
    {{ return([(store, "kind in ('ledger', 'moments', 'window') and " ~ condition), (unlinked.get_pending_table(store), condition)]) }}
{% endmacro %}

{# The staged metrics depend on the store, so they are built again. Returns the plan for them. #}
{% macro restage_metrics(context, caps=[]) %}
    {% do unlinked.create_table(context.metrics, unlinked.select_metric_definitions(context.experiments, caps)) %}
    {{ return(unlinked.plan_rollup(context)) }}
{% endmacro %}
