{# A row for each population with units, metric, batch and period, with its exact sums. A row without events hides that there were none. #}
{% macro select_moment_counts(group, steps) %}
    {% set key = "population, spec_index, batch_day, period" %}
    {% set sums = unlinked.get_cell_sums() | reject("in", ["max_events", "event_deviations"]) | list %}
    with
        totals as (
            select
                {{ key }},
                max(max_events) as max_events,
                sum(
                    event_deviations
                    + events * power(event_total / greatest(events, 1) - event_mean, 2)
                ) as event_deviations,
                bool_or(not coalesce(event_deviations < 1e300, true)) as has_unreadable_values,
                sum(case when is_later then contributors end) as later_contributors
                {% for name in sums %}, sum({{ name }}) as {{ name }}{% endfor %}
            from
                (
                    select
                        *,
                        sum(event_total) over (partition by {{ key }})
                        / greatest(sum(events) over (partition by {{ key }}), 1) as event_mean
                    from ({{ unlinked.select_period_cells(steps.cells) }}) as cells
                ) as cells
            group by {{ key }}
        ),

        {% if group.has_windows %}
            entries as (
                select
                    days.population, batches.metric_index, batches.batch_day, sum(entered) as units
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

        listed as (
            select
                days.population,
                days.batch_day,
                periods.period,
                {% for name in ["experiment_id", "metric", "experiment_index", "metric_index", "spec_index", "quantile_level"] %}
                    batches.{{ name }},
                {% endfor %}
                {% for name in ["variant", "phase", "segment_name", "segment_value", "arm_index", "segmentation", "allocation", "weights", "has_declared_sizes"] %}
                    populations.{{ name }},
                {% endfor %}
                populations.clusters as resolution,
                populations.subsets as unit_subsets,
                {{ unlinked.get_unit_limit() }} as unit_limit,
                {{ "case when entry_offset_micros is null then days.units else entries.units end" if group.has_windows else "days.units" }}
                as units
            from {{ steps.population_days }} as days
            inner join
                {{ steps.populations }} as populations on days.population = populations.population
            inner join
                {{ steps.batches }} as batches
                on populations.experiment_index = batches.experiment_index
                and days.batch_day = batches.batch_day
            {% if group.has_windows %}
                left join
                    entries
                    on {{ unlinked.match_columns("days", "entries", ["population", "batch_day"]) }}
                    and batches.metric_index = entries.metric_index
            {% endif %}
            cross join (values ('outcome'), ('pre')) as periods(period)
            where periods.period = 'outcome' or pre_period_days > 0 and quantile_level is null
        )

    select
        listed.*,
        {{ unlinked.compute_moment_id() }} as moment_id,
        coalesce(has_unreadable_values, false) as has_unreadable_values
        {% for name in sums + ["max_events", "event_deviations", "later_contributors"] %}
            , coalesce({{ name }}, 0) as {{ name }}
        {% endfor %}
    from listed
    left join totals using ({{ key }})
    where units > 0
{% endmacro %}

{# The passes' cells by stored period. `is_later` is false for the pre-period that a unit brings as it enters. #}
{% macro select_period_cells(cells) %}
    select
        population,
        spec_index,
        batch_day,
        case period when 0 then 'outcome' else 'pre' end as period,
        period <> 1 as is_later,
        cluster,
        {{ unlinked.get_cell_sums() | join(", ") }}
    from {{ cells }}
{% endmacro %}

{# Each stored moment's cells of one day, merged to its clusters. #}
{% macro select_day_cells(steps) %}
    {% set key = ["population", "spec_index", "batch_day"] %}
    {% for name, length, value in [("cluster_totals", "clusters", "total"), ("cluster_squares", "square_cells", "day_squares")] %}
        select
            moment_id,
            moments.batch_day,
            '{{ name }}' as array_name,
            {{ length }} as cell_count,
            cluster % {{ length }} as cell_index,
            cells.{{ value }} as cell_value
        from ({{ unlinked.select_period_cells(steps.cells) }}) as cells
        inner join
            {{ steps.moments }} as moments
            on {{ unlinked.match_columns("cells", "moments", key + ["period"]) }}
        where is_stored and {{ length }} > 0 {{ "union all" if not loop.last }}
    {% endfor %}
    {% if steps.subset_totals %}
        union all
        select moment_id, moments.batch_day, 'subset_totals', subsets, subset, cells.total
        from {{ steps.subset_totals }} as cells
        inner join
            {{ steps.moments }} as moments on {{ unlinked.match_columns("cells", "moments", key) }}
        where is_stored and subset < subsets
    {% endif %}
{% endmacro %}

{# Each stored moment's exact sums of one day, as records. They reach the store only as part of a running sum. #}
{% macro select_moment_records(steps) %}
    {% set key, arrays = ["moment_id", "batch_day"], unlinked.get_cell_arrays() %}
    {% set values = {
        "batch_date": unlinked.convert_day_to_date("batch_day"),
        "measured_from": unlinked.convert_day_to_date("batch_day"),
        "total": "case when quantile_level is null then total else events end",
    } %}
    {% for name, value in {
        "events": "events", "contributors": "contributors", "later_contributors": "later_contributors",
        "absolute_total": "absolute_total", "unit_squares": "unit_squares", "batch_squares": "total * total",
        "batch_count": "sign(contributors)", "event_total": "event_total", "event_deviations": "greatest(event_deviations, 0)",
    }.items() %}
        {% do values.update({name: "case when segmentation = 0 then " ~ value ~ " end"}) %}
    {% endfor %}
    select
        {{ unlinked.select_records("moments", values, unlinked.get_moment_key() + arrays | list + [
            "moment_id", "units", "clusters", "square_cells", "subsets", "weights", "quantile_level", "unit_limit",
        ] + (unlinked.get_bucket_arrays().values() | list if steps.buckets else [])) }}
    from {{ steps.moments }} as moments
    left join
        (
            {{ unlinked.select_dense_arrays("(" ~ unlinked.select_day_cells(steps) ~ ")", key, arrays) }}
        ) as cell_arrays using (moment_id, batch_day)
    {% if steps.buckets %}
        left join
            ({{ unlinked.select_bucket_arrays(steps.buckets, key) }}) as histograms using (
                moment_id, batch_day
            )
    {% endif %}
    where is_stored
{% endmacro %}
