{#
    The distinct specs of the valid metrics, by metric_spec_id, each with its aggregation's definition, its event names
    and its filter as SQL. `error` says why the events input can't serve it.
#}
{% macro fetch_specs(context) %}
    {% set numbers = ["cap", "unit_total_cap", "unit_total_min", "quantile_level"] %}
    {% set query %}
        select distinct
            metric_spec_id, {{ unlinked.get_lookback() }} as lookback, name,
            {% for name in unlinked.get_metric_spec_fields() %}
                {{ unlinked.cast_text(name) if name in numbers else name }} as {{ name }}{{ "," if not loop.last }}
            {% endfor %}
        from (select *, {{ unlinked.unnest_array("event_names") }} as name from {{ context.metrics }} where validation_error is null) as named
    {% endset %}
    {% set aggregations = unlinked.get_aggregations() %}
    {% set specs = {} %}
    {% for spec_id, rows in unlinked.fetch_rows(query) | groupby("metric_spec_id") %}
        {% set spec = dict(aggregations[rows[0].aggregation], **rows[0]) %}
        {% set filter = unlinked.render_event_filter(spec.event_filter, context.event_columns) if spec.event_filter else {} %}
        {% set column_name = spec.value_column or "value" %}
        {% set lacks_values = (spec.aggregate != "count" or spec.predicate == "value")
            and context.event_columns.get(column_name, {"type": "absent"}).type == "absent" %}
        {% set percentiles = {} %}
        {% for name in unlinked.get_cap_fields() if spec[name ~ "_percentile"] and not spec[name] %}
            {% do percentiles.update({name: spec[name ~ "_percentile"]}) %}
        {% endfor %}
        {% do specs.update({spec_id: dict(
            spec,
            percentiles=percentiles,
            names=rows | map(attribute="name") | sort(case_sensitive=true),
            filter_sql=filter.get("sql"),
            check_name="unreadable_input" if lacks_values else "definition",
            error="The events input has no " ~ column_name ~ " column to measure. Add it, correct value_column, or make the metric a count."
                if lacks_values else filter.get("error"),
        )}) %}
    {% endfor %}
    {{ return(specs) }}
{% endmacro %}
