{# A row for each population with units, metric, batch and period, with its exact sums. A row without events hides that there were none. #}
{% macro select_moment_counts(steps) %}
    {% set key = "population, spec_index, batch_day, period" %}
    {% set sums = unlinked.get_cell_sums() | reject("in", ["max_events", "event_deviations"]) | list %}
    with
        cells as (
            select
                *, sum(event_total) over moment / greatest(sum(events) over moment, 1) as event_mean
            from {{ unlinked.read_period_cells(steps) }}
            window moment as (partition by {{ key }})
        ),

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
            from cells
            group by {{ key }}
        ),

        entries as (
            select population, metric_index, batches.batch_day, sum(entered) as entered_units
            from
                (
                    select population, metric_index, batch_day, sum(entered) as entered
                    from {{ steps.unit_cells }}
                    where metric_index > 0
                    group by all
                ) as days
            inner join {{ steps.batches }} as batches using (metric_index)
            where days.batch_day <= batches.batch_day
            group by all
        ),

        listed as (
            select
                populations.* except (clusters, subsets),
                clusters as resolution,
                subsets as unit_subsets,
                batch_day,
                period,
                experiment_id,
                metric,
                metric_index,
                spec_index,
                quantile_level,
                {{ unlinked.get_unit_limit() }} as unit_limit,
                if(entry_offset_micros is null, units, entered_units) as units
            from {{ steps.populations }} as populations
            inner join {{ steps.population_days }} using (population)
            inner join {{ steps.batches }} as batches using (experiment_index, batch_day)
            left join entries using (population, metric_index, batch_day)
            cross join (values ('outcome'), ('pre')) as periods(period)
            where period = 'outcome' or pre_period_days > 0 and quantile_level is null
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

{# A relation of the cells by stored period. `is_later` is false for the pre-period that a unit brings as it enters. #}
{% macro read_period_cells(steps) %}
    (
        select
            * except (period),
            if(period > 0, 'pre', 'outcome') as period,
            cells.period <> 1 as is_later
        from {{ steps.cells }} as cells
    )
{% endmacro %}

{# Each stored moment's cells of one day, merged to its clusters. #}
{% macro select_day_cells(steps) %}

    {% for name, length, value in [("cluster_totals", "clusters", "total"), ("cluster_squares", "square_cells", "day_squares")] %}
        select
            moment_id,
            batch_day,
            '{{ name }}' as array_name,
            {{ length }} as cell_count,
            cluster % {{ length }} as cell_index,
            cells.{{ value }} as cell_value
        from {{ unlinked.read_period_cells(steps) }} as cells
        inner join {{ steps.moments }} using (population, spec_index, batch_day, period)
        where is_stored and {{ length }} > 0 {{ "union all" if not loop.last }}
    {% endfor %}
    {% if steps.subset_totals %}
        union all
        select moment_id, batch_day, 'subset_totals', subsets, subset, cells.total
        from {{ steps.subset_totals }} as cells
        inner join {{ steps.moments }} using (population, spec_index, batch_day)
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
