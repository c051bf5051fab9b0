{# The day on which a unit starts to count: its arrival, or the day on which its window opens. #}
{% macro get_entry_day(utc_offsets, offset_micros) %}
    {{ return("greatest(arrival_day, " ~ unlinked.convert_micros_to_day(utc_offsets, "(measure_from + " ~ offset_micros ~ ")") ~ ")") }}
{% endmacro %}

{#
    A row for each time that a unit is counted: in its experiment (metric_index 0), and as a metric's window
    opens and closes. When assignments have changed, the units of stored days are counted on the last of them.
#}
{% macro select_entries(context, group, steps) %}
    {% set offsets = context.utc_offsets %}
    {% set columns = "population, cluster" ~ (", has_subsets, bucket_" ~ range(8) | join(", bucket_") if group.has_subsets else "") %}
    {% set close_day = unlinked.convert_micros_to_day(offsets, "(measure_from + window_end_micros - 1)") %}
    select
        {{ columns }},
        0 as metric_index,
        greatest(arrival_day, first_new_day - cast(has_cells as int)) as batch_day,
        1 as entered,
        cast(arrival_day < first_new_day as int) as earlier,
        0 as closed,
        0 as units_missing_history
    from {{ steps.unit_buckets }}
    inner join {{ steps.populations }} using (population)
    where arrival_day >= first_new_day or has_changed_assignments
    {% for is_closing in [false, true] if group.has_windows or group.has_losses and not is_closing %}
        union all
        select
            {{ columns }},
            metric_index,
            {% if is_closing %} greatest(entry_day, first_day, {{ close_day }}), 0, 0, 1, 0
            {% else %}
                greatest(entry_day, first_day),
                1,
                0,
                0,
                if(start_day < available_from and available_from <= entry_day, 1, 0)
            {% endif %}
        from
            (
                select
                    *,
                    if(
                        entry_offset_micros is null,
                        arrival_day,
                        {{ unlinked.get_entry_day(offsets, "entry_offset_micros") }}
                    ) as entry_day,
                    {{ unlinked.convert_micros_to_day(offsets, "(measure_from + start_micros)") }}
                    as start_day
                from {{ steps.unit_buckets }}
                inner join
                    ({{ unlinked.select_counted_metrics(context, steps, is_closing) }}) as metrics
                    using (population)
                where
                    if(
                        is_windowed,
                        measure_from + coalesce(entry_offset_micros, 0) < end_micros,
                        arrival_day >= first_batch_day
                    )
                    -- A column that was added later has nothing of the windows that had closed.
                    and not coalesce({{ close_day }} < late_column_day, false)
            ) as bucketed
    {% endfor %}
{% endmacro %}

{# Per population, the metrics that count their own units, or whose source has lost days. #}
{% macro select_counted_metrics(context, steps, is_closing) %}
    select
        population,
        metric_index,
        batches.first_day,
        available_from,
        is_windowed,
        entry_offset_micros,
        start_micros,
        window_end_micros,
        if(
            segmentation > 0 and column_day > experiments.first_day, column_day, null
        ) as late_column_day,
        {{ unlinked.convert_day_to_micros(context.utc_offsets, "(end_day + 1)") }} as end_micros,
        min(batch_day) as first_batch_day
    from {{ steps.batches }} as batches
    inner join {{ steps.populations }} using (experiment_index)
    inner join {{ steps.experiments }} as experiments using (experiment_index)
    where
        {{ "window_end_micros is not null" if is_closing else "is_windowed or segmentation = 0 and available_from is not null" }}
    group by all
{% endmacro %}

{% macro select_unit_cells(entries) %}
    select
        population,
        metric_index,
        batch_day,
        cluster,
        {% for name in ["entered", "earlier", "closed", "units_missing_history"] %}
            cast(sum({{ name }}) as bigint) as {{ name }}{{ "," if not loop.last }}
        {% endfor %}
    from {{ entries }} as entries
    group by population, metric_index, batch_day, cluster
{% endmacro %}

{#
    The store has no ids, so a changed assignment shows as a difference between a cluster's stored and present
    counts. A format-1 population that has no cells yet is compared as a whole.
#}
{% macro select_reconciled_cells(context, steps) %}
    with
        stored as (
            select population, cluster_units, deleted_cluster_units
            from {{ unlinked.read_stored_enrollments(context, steps) }} as enrollments
            inner join {{ steps.populations }} using ({{ unlinked.get_population_key() }})
            where has_changed_assignments
        ),

        changes as (
            select population, case when has_cells then cluster end as cluster, earlier as change
            from {{ steps.unit_cells }}
            inner join {{ steps.populations }} using (population)
            where metric_index = 0
            union all
            select population, null, - stored_units
            from {{ steps.populations }}
            where not has_cells
            {% for name, sign in [("cluster_units", "-"), ("deleted_cluster_units", "")] %}
                union all
                select population, cell_index, {{ sign }} cell_value
                from ({{ unlinked.select_cell_rows("stored", ["population"], [name]) }}) as cells
            {% endfor %}
        )

    select
        population,
        cluster,
        greatest(sum(change), 0) as backdated_units,
        greatest(- sum(change), 0) as deleted_units
    from changes
    group by population, cluster
    having sum(change) <> 0
{% endmacro %}

{# Each population's unit counts on its new days, and on the stored days that a batch needs. #}
{% macro select_population_days(context, steps) %}
    {% set days = unlinked.list_integers("greatest(first_new_day, opens_on)", "enroll_through") %}
    with
        days as (
            select *, {{ unlinked.unnest_array(days) }} as batch_day
            from {{ steps.populations }}
            where greatest(first_new_day, opens_on) <= enroll_through
        ),

        changes as (
            select
                population,
                batch_day,
                entered - earlier as on_time,
                0 as backdated_units,
                0 as deleted_units
            from {{ steps.unit_cells }}
            where metric_index = 0
            union all
            select population, first_new_day, 0, backdated_units, deleted_units
            from {{ steps.reconciled }} as reconciled
            inner join {{ steps.populations }} using (population)
        ),

        new_days as (
            select
                population,
                batch_day,
                phase_start_micros,
                stored_units
                {% for name in ["on_time", "backdated_units", "deleted_units"] %}
                    , coalesce(sum({{ name }}), 0) as {{ name }}
                {% endfor %}
            from days
            left join changes using (population, batch_day)
            group by all
        ),

        all_days as (
            select
                population,
                cast(batch_day as int) as batch_day,
                true as is_new,
                on_time,
                backdated_units,
                deleted_units,
                stored_units + sum(on_time + backdated_units) over earlier as units,
                {{ unlinked.convert_micros_to_day(context.utc_offsets, "phase_start_micros") }}
                as phase_day
            from new_days
            window earlier as (partition by population order by batch_day)
            union all
            select population, batch_day, false, 0, 0, 0, units, null
            from {{ unlinked.read_stored_enrollments(context, steps) }} as enrollments
            inner join {{ steps.populations }} using ({{ unlinked.get_population_key() }})
            where batch_day >= (select min(batch_day) from {{ steps.batches }})
        )

    select *
    from all_days
    where batch_day >= coalesce(phase_day, 0) or units > 0
{% endmacro %}

{# The arrays of unit counts by cluster and subset, for each population, metric_index and day. #}
{% macro select_unit_cell_arrays(context, steps) %}
    {% set key = "population, metric_index, batch_day" %}
    with
        counts as (
            select {{ key }}, cluster, entered, entered as weighted, closed
            from {{ steps.unit_cells }}
            union all
            select population, 0, first_new_day, cluster, backdated_units, 0, 0
            from {{ steps.reconciled }} as reconciled
            inner join {{ steps.populations }} using (population)
            where cluster is not null
        ),

        cells as (
            select
                {{ key }},
                'cluster_units' as array_name,
                clusters as cell_count,
                cluster as cell_index,
                entered as cell_value
            from counts
            inner join {{ steps.populations }} using (population)
            where entered > 0
            {% if steps.unit_subsets %}
                union all
                select {{ key }}, 'subset_units', subsets, subset, entered
                from {{ steps.unit_subsets }}
                inner join {{ steps.populations }} using (population)
            {% endif %}
        ),

        -- A few units' weights would be a fingerprint, and those of backdated units are unknown.
        totals as (
            select
                {{ key }},
                sum(entered) as entered,
                sum(closed) as closed,
                if(sum(weighted) >= {{ context.min_group_size }}, sum(weighted), 0) as weighted
            from counts
            group by {{ key }}
        )

    select
        {{ key }},
        entered,
        closed,
        cluster_units,
        case when weighted > 0 then subset_units end as subset_units,
        case when subsets is not null then entered - weighted end as unweighted_units
    from totals
    inner join {{ steps.populations }} using (population)
    left join
        (
            {{ unlinked.select_dense_arrays("cells", [key], ["cluster_units", "subset_units"]) }}
        ) as cell_arrays using ({{ key }})
{% endmacro %}
