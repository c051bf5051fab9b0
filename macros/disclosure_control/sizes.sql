{# Each moment's sums and counts. A moment is a population's sums for one metric, batch and period. #}
{% macro select_moment_counts(group, steps) %}
    {% set key = "population, spec_index, batch_day, period" %}
    with
        totals as (
            select
                {{ key }},
                max(max_events) as max_events,
                sum(
                    event_deviations
                    + events
                    * (event_total / greatest(events, 1) - event_mean)
                    * (event_total / greatest(events, 1) - event_mean)
                ) as event_deviations,
                bool_or(not coalesce(event_deviations < 1e300, true)) as has_unreadable_values
                {% for name in unlinked.get_cell_sums() if name not in ["max_events", "event_deviations"] %}
                    , sum({{ name }}) as {{ name }}
                {% endfor %}
            from
                (
                    select
                        *,
                        sum(event_total) over (partition by {{ key }})
                        / greatest(sum(events) over (partition by {{ key }}), 1) as event_mean
                    from {{ steps.cells }}
                ) as cells
            group by {{ key }}
        ),

        {% if group.has_windows %}
            entries as (
                select
                    days.population,
                    batches.metric_index,
                    batches.batch_day,
                    sum(entered) as units,
                    sum(
                        case when days.batch_day = batches.batch_day then entered else 0 end
                    ) as entering_units
                from
                    (
                        select population, metric_index, batch_day, sum(entered) as entered
                        from {{ steps.unit_cells }}
                        group by all
                    ) as days
                inner join
                    {{ steps.batches }} as batches
                    on days.metric_index = batches.metric_index
                    and days.batch_day <= batches.batch_day
                where entry_offset_micros is not null
                group by days.population, batches.metric_index, batches.batch_day
            ),
        {% endif %}

        counted as (
            select
                totals.*,
                batches.metric_index,
                populations.experiment_index,
                arm_index,
                segmentation,
                is_key_trusted,
                declared_clusters,
                populations.clusters as resolution,
                case when quantile_level is null then populations.subsets end as unit_subsets,
                {% if group.has_windows %}
                    case
                        when entry_offset_micros is null then days.units else entries.units
                    end as units,
                    case
                        when entry_offset_micros is null then on_time else entries.entering_units
                    end as entering_units,
                {% else %} days.units, on_time as entering_units,
                {% endif %}
                case
                    when entry_offset_micros is null then keeps_covariates else segmentation = 0
                end as keeps_covariates
            from totals
            inner join
                {{ steps.populations }} as populations on totals.population = populations.population
            inner join
                {{ steps.batches }} as batches
                on populations.experiment_index = batches.experiment_index
                and {{ unlinked.match_columns("totals", "batches", ["spec_index", "batch_day"]) }}
            left join
                {{ steps.population_days }} as days
                on {{ unlinked.match_columns("totals", "days", ["population", "batch_day"]) }}
            {% if group.has_windows %}
                left join
                    entries
                    on {{ unlinked.match_columns("totals", "entries", ["population", "batch_day"]) }}
                    and batches.metric_index = entries.metric_index
            {% endif %}
            where period = 0 or segmentation = 0 or is_key_trusted
        )

    select *
    from counted
{% endmacro %}

{# Decides each counted moment's clusters, subsets and rounding bases. `clusters` is 0 if it is suppressed. #}
{% macro select_moment_sizes(context, moment_counts) %}
    {% set size = context.min_group_size %}
    {% set arm = "partition by arm_index, metric_index, batch_day, period" %}
    with
        limited as (
            select
                *,
                case
                    when has_unreadable_values or units is null
                    then 0
                    when
                        period = 1
                        and not (
                            keeps_covariates
                            and entering_units
                            >= {{ unlinked.get_min_covariate_units(size, "is_key_trusted") }}
                        )
                    then 0
                    when is_key_trusted
                    then
                        {{ unlinked.get_declared_cluster_limit("declared_clusters", "units", "contributors", size) }}
                    when period = 1
                    then {{ unlinked.get_default_cluster_limit("entering_units", 5 * size) }}
                    else {{ unlinked.get_default_cluster_limit("units", size) }}
                end as cluster_limit
                -- A segment with few contributors takes its arm's bases.
                {% for name, count in [("total", "contributors"), ("events", "active_units"), ("day_squares", "contributors")] %}
                    ,
                    {% set mean_square = name ~ "_squares / greatest(" ~ count ~ ", 1)" %}
                    case
                        when has_unreadable_values
                        then 0
                        when contributors >= {{ size }}
                        then {{ mean_square }}
                        else
                            max(case when segmentation = 0 then {{ mean_square }} end) over (
                                {{ arm }}
                            )
                    end as {{ name }}_mean_square
                {% endfor %}
            from ({{ moment_counts }}) as counted
        )

    select
        *,
        {{ unlinked.round_down_to_power_of_two("least(cluster_limit, resolution)") }} as clusters,
        case
            when period = 0 and unit_subsets is not null
            then {{ unlinked.get_subset_count("unit_subsets", "contributors", size) }}
        end as subsets
        {% for name in ["total", "events", "day_squares"] %}
            ,
            greatest(
                {{ unlinked.get_rounding_base(name ~ "_mean_square") }}
                / case when is_key_trusted then 8 else 1 end,
                {{ 1 if name == "events" else 0 }}
            ) as {{ name }}_base
        {% endfor %}
    from limited
{% endmacro %}
