{#
    A pass is the specs that one statement computes. Specs share one if their units enter together, their periods agree, and they read the same earlier events.
    Experiments share its sums if the `id_count` ids are in enough of them to pay for the extra scans.
#}
{% macro plan_passes(group, specs, date_range, arrivals, id_count=none) %}
    {% set day_micros = unlinked.get_day_micros() %}
    {% set earlier_units = arrivals | selectattr("arrival_day", "lt", date_range.first_day) | sum(attribute="unit_count") %}
    {% set is_overlapping = id_count and earlier_units >= 1.5 * id_count %}
    {% set classes = {} %}
    {% for spec in specs if spec.first_batch_day <= date_range.last_day and spec.last_batch_day >= date_range.first_day %}
        {% set lookback = "none" if spec.lookback == "day" and not date_range.has_late_rows else spec.lookback %}
        {% set is_alone = spec.prior_funnel_steps or spec.aggregate == "histogram" %}
        {% set key = (lookback, [spec.window_start_micros or 0, 0] | min, spec.entry_offset_micros or 0, spec.spec_index if is_alone else 0) %}
        {% do classes.setdefault(key, []).append(spec) %}
    {% endfor %}

    {% set passes = [] %}
    {% for (lookback, lead_micros, entry_micros, _), members in classes.items() %}
        {% set lead_days = lead_micros // day_micros %}
        {# The first day on which the earlier events of units that enter in this range can have occurred. #}
        {% set entering = [] %}
        {% for row in arrivals %}
            {# The time of day and a change of clocks can each move an entry by a day. #}
            {% set first_entry = [row.arrival_day, row.start_day + entry_micros // day_micros - 1 if entry_micros else 0] | max %}
            {% if first_entry <= date_range.last_day and first_entry + (3 if entry_micros else 0) >= date_range.first_day %}
                {% do entering.append(row.pre_day + lead_days) %}
            {% endif %}
        {% endfor %}
        {% for pass_specs in members | sort(attribute="event_name") | batch(unlinked.get_limits().metrics_at_a_time) %}
            {% set history_day = date_range.first_occurred_day %}
            {% if lookback == "window" %}
                {% set span = [pass_specs | map(attribute="window_days") | max, group.pre_period_days + 1] | max %}
                {% set history_day = [history_day - span, arrivals | map(attribute="pre_day") | min | default(0) + lead_days] | max %}
            {% endif %}
            {# A whole window is read once, when its unit enters. Only a late row can add to it afterwards. #}
            {% set reads_entering_only = not date_range.has_late_rows and not group.daily_names
                and pass_specs | selectattr("window_end_micros") | selectattr("window_end_micros", "le", entry_micros + 1) | list == pass_specs %}
            {% do passes.append(dict(
                date_range,
                specs=pass_specs,
                lookback=lookback,
                lead_micros=lead_micros,
                entry_micros=entry_micros,
                reads_entering_only=reads_entering_only,
                entering_from_day=[entering | min, 0] | max if entering else none,
                history_from_day=[history_day, 0] | max if lookback != "none" and not reads_entering_only else none,
                has_multiple_days=date_range.has_late_rows or lookback != "none" or entering | min | default(date_range.last_day) < date_range.last_day,
                shares_sums=is_overlapping and not reads_entering_only and not pass_specs[0].prior_funnel_steps,
                is_for_all_experiments=pass_specs | map(attribute="experiment_count") | max == group.experiment_count,
            )) %}
        {% endfor %}
    {% endfor %}
    {{ return(passes) }}
{% endmacro %}

{#
    The distinct specs of `metrics`, by metric_spec_id, each with its aggregation's definition, its event names
    and its filter as SQL. `error` says why the events input can't serve it.
#}
{% macro fetch_specs(context, metrics) %}
    {% set numbers = ["cap", "unit_total_cap", "unit_total_min", "quantile_level"] %}
    {% set query %}
        select distinct
            metric_spec_id, {{ unlinked.get_lookback() }} as lookback, name,
            {% for name in unlinked.get_metric_spec_fields() %}
                {{ unlinked.cast_text(name) if name in numbers else name }} as {{ name }}{{ "," if not loop.last }}
            {% endfor %}
        from (select *, {{ unlinked.unnest_array("event_names") }} as name from {{ metrics }} where validation_error is null) as named
    {% endset %}
    {% set aggregations = unlinked.get_aggregations() %}
    {% set specs = {} %}
    {% for spec_id, rows in unlinked.fetch_rows(query) | groupby("metric_spec_id") %}
        {% set spec = dict(aggregations[rows[0].aggregation], **rows[0]) %}
        {% set filter = unlinked.render_event_filter(spec.event_filter, context.event_columns) if spec.event_filter else {} %}
        {% set column_name = spec.value_column or "value" %}
        {% set lacks_values = (spec.aggregate != "count" or spec.predicate == "value")
            and context.event_columns.get(column_name, {"type": "absent"}).type == "absent" %}
        {% set window_micros = spec.window_end_micros and spec.window_end_micros - (spec.window_start_micros or 0) %}
        {% set percentiles = {} %}
        {% for name in unlinked.get_cap_fields() if spec[name ~ "_percentile"] and not spec[name] %}
            {% do percentiles.update({name: spec[name ~ "_percentile"]}) %}
        {% endfor %}
        {% do specs.update({spec_id: dict(
            spec,
            percentiles=percentiles,
            names=rows | map(attribute="name") | sort(case_sensitive=true),
            filter_sql=filter.get("sql"),
            window_days=window_micros // unlinked.get_day_micros() + 1 if window_micros else unlinked.get_last_readable_day(),
            check_name="unreadable_input" if lacks_values else "definition",
            error="The events input has no " ~ column_name ~ " column to measure. Add it, correct value_column, or make the metric a count."
                if lacks_values else filter.get("error"),
        )}) %}
    {% endfor %}
    {{ return(specs) }}
{% endmacro %}
