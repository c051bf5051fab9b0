{#
    One row per experiment and stored series: the declared metrics, and the hidden denominators that
    some of them need. A name that refers to nothing (a metric's experiment_id, or an experiment's
    goal or guardrail) gets a row too, which carries the error and blocks nothing else.
#}
{% macro select_metric_definitions(experiments, caps=[]) %}
    {% set inherited_fields = unlinked.get_metric_spec_fields() | reject("in", ["aggregation", "entry_offset_micros"]) | list + ["event_names"] %}
    {% set readout_columns = ["desired_change", "non_inferiority_margin", "is_daily_total"] + unlinked.get_metric_text_columns() %}
    with
        metric_rows as ({{ unlinked.select_metric_rows() }}),

        stored_metrics as ({{ unlinked.select_stored_metrics() }}),

        {# Letter case only chooses between experiments. A slip in it would lose the metric's days. #}
        matched as (
            select
                coalesce(
                    experiments.experiment_id, metric_rows.experiment_id
                ) as matched_experiment_id,
                experiments.experiment_id is null as is_orphan,
                metric_rows.*
            from metric_rows
            left join {{ experiments }} as exact on metric_rows.experiment_id = exact.experiment_id
            left join
                {{ experiments }} as experiments
                on metric_rows.experiment_id is null
                or exact.experiment_id = experiments.experiment_id
                or (
                    exact.experiment_id is null
                    and lower(metric_rows.experiment_id) = lower(experiments.experiment_id)
                )
        ),

        numbered as (
            select
                *,
                count(*) over (partition by matched_experiment_id, metric) as row_count,
                row_number() over (
                    partition by matched_experiment_id, metric order by event_name, aggregation
                ) as row_index,
                case
                    when {{ unlinked.get_lookback() }} = 'window' then window_end_micros - 1
                end as closing_offset_micros
            from matched
            where matched_experiment_id is not null
        ),

        unique_rows as (select * from numbered where row_index = 1),

        declared as ({{ unlinked.select_entry_offsets("unique_rows", "stored_metrics") }}),

        named_roles as (
            {% for role in ["goal", "guardrail"] %}
                select
                    experiment_id,
                    '{{ role }}' as metric_role,
                    {{ unlinked.unnest_array(unlinked.split_string(role ~ "_metrics", "|")) }}
                    as metric
                from {{ experiments }} {{ "union all" if not loop.last }}
            {% endfor %}
        ),

        roles as (
            select
                experiment_id,
                lower(metric) as metric_key,
                min(metric) as metric,
                min(metric_role) as metric_role,
                min(metric_role) <> max(metric_role) as has_both_roles
            from named_roles
            group by experiment_id, lower(metric)
        ),

        resolved as (
            select
                coalesce(declared.matched_experiment_id, roles.experiment_id) as experiment_id,
                coalesce(declared.metric, roles.metric) as metric,
                coalesce(roles.metric_role, 'secondary') as metric_role,
                declared.denominator,
                {% for name in readout_columns %} declared.{{ name }}, {% endfor %}
                {% for name in inherited_fields + ["aggregation"] %}
                    declared.{{ name }}, denominators.{{ name }} as denominator_{{ name }},
                {% endfor %}
                declared.entry_offset_micros,
                declared.has_count,
                {# Both parts of a ratio need the same units and days. Running sums can't be split by day, so one that is added later sums its own. #}
                case
                    when declared.has_count
                    then declared.metric || ' (count)'
                    when
                        denominators.metric is not null
                        and (
                            coalesce(
                                declared.stored_offset_micros,
                                declared.entry_offset_micros,
                                0
                            ) <> coalesce(
                                denominators.stored_offset_micros,
                                denominators.entry_offset_micros,
                                0
                            )
                            or coalesce(
                                declared.first_date <> denominators.first_date,
                                denominators.first_date is not null
                            )
                            or own_denominators.metric is not null
                        )
                    then declared.metric || ' (denominator)'
                end as hidden_metric,
                coalesce(
                    'In the experiments input, ' || case
                        when declared.metric is null
                        then
                            roles.metric_role
                            || '_metrics names '
                            || roles.metric
                            || ', which is not a metric of this experiment. Correct the name, or declare the metric.'
                        when roles.has_both_roles
                        then
                            'this metric is in both goal_metrics and guardrail_metrics. Keep it in one.'
                    end,
                    'In the metrics input, ' || case
                        when declared.is_orphan
                        then
                            'experiment_id '
                            || declared.experiment_id
                            || ' is not in the experiments input. Correct it, or remove the row.'
                        when declared.row_count > 1 and declared.metric <> '(blank)'
                        then
                            'this metric has '
                            || declared.row_count
                            || ' rows for one experiment. Remove the duplicate definitions.'
                        when declared.validation_error is not null
                        then declared.validation_error
                        when
                            declared.denominator is not null
                            and (
                                denominators.metric is null
                                or denominators.denominator is not null
                                or denominators.aggregation in ('event_mean', 'event_quantile')
                            )
                        then
                            'denominator must name another metric of the same experiment, one that is not a ratio, an event_mean or an event_quantile.'
                        when denominators.validation_error is not null or denominators.row_count > 1
                        then
                            'the denominator '
                            || denominators.metric
                            || ' has an error. Correct that metric.'
                    end
                ) as validation_error
            from declared
            full join
                roles
                on declared.matched_experiment_id = roles.experiment_id
                and lower(declared.metric) = roles.metric_key
            left join
                declared as denominators
                on declared.matched_experiment_id = denominators.matched_experiment_id
                and declared.denominator = denominators.metric

            left join
                stored_metrics as own_denominators
                on declared.matched_experiment_id = own_denominators.experiment_id
                and declared.metric || ' (denominator)' = own_denominators.metric
        ),

        {# A cross join, since Spark would plan the steps above again for each branch of a union. #}
        series as (
            select
                experiment_id,
                is_hidden,
                coalesce(hidden_metric, denominator, metric) as ratio_key,
                case when is_hidden then hidden_metric else metric end as metric,
                count(*) over (
                    partition by
                        experiment_id, case when is_hidden then hidden_metric else metric end
                ) as name_count,
                case
                    when not is_hidden then coalesce(hidden_metric, denominator)
                end as denominator,
                case when is_hidden then 'secondary' else metric_role end as metric_role,
                case
                    when not is_hidden
                    then aggregation
                    when has_count
                    then 'value_count'
                    else denominator_aggregation
                end as aggregation,
                {% for name in inherited_fields %}
                    case
                        when is_hidden and not has_count then denominator_{{ name }} else {{ name }}
                    end as {{ name }},
                {% endfor %}
                {{ readout_columns | join(", ") }},
                entry_offset_micros,
                validation_error
            from resolved
            cross join (values (false), (true)) as kinds(is_hidden)
            where not is_hidden or hidden_metric is not null
        )

    select
        experiment_id,
        metric,
        is_hidden,
        denominator,
        metric_role,
        coalesce(desired_change, 'increase') as desired_change,
        {% for name in readout_columns[1:] %}
            case when not is_hidden then {{ name }} end as {{ name }},
        {% endfor %}
        case
            when name_count > 1
            then
                'In the metrics input, this name is reserved for the denominator of another metric. Rename the metric.'
            else validation_error
        end as validation_error,
        ratio_key,
        declared_spec,
        definition_changes,
        case
            when unit_total_cap_percentile is not null
            then unit_total_cap
            when cap_percentile is not null
            then cap
        end as cap_value,
        {{ unlinked.compute_metric_spec_id(is_declared=true) }} as definition_id,
        event_names,
        {{ unlinked.compute_metric_spec_id() }} as metric_spec_id,
        {{ unlinked.get_metric_spec_fields() | join(", ") }}
    from
        (
            {{ unlinked.select_effective_specs("series", "stored_metrics", caps, readout_columns + [
            "experiment_id", "metric", "is_hidden", "denominator", "metric_role", "name_count", "validation_error", "ratio_key",
        ]) }}
        ) as specs
    where not (is_hidden and name_count > 1)
{% endmacro %}
