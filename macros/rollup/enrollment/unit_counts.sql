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
    {% set columns = "bucketed.population, cluster" ~ (", has_subsets, bucket_" ~ range(8) | join(", bucket_") if group.has_subsets else "") %}
    select
        {{ columns }},
        0 as metric_index,
        greatest(arrival_day, first_new_day - cast(has_cells as int)) as batch_day,
        1 as entered,
        cast(arrival_day < first_new_day as int) as earlier,
        0 as closed,
        0 as units_missing_history
    from {{ steps.unit_buckets }} as bucketed
    inner join
        {{ steps.populations }} as populations on bucketed.population = populations.population
    where arrival_day >= first_new_day or has_changed_assignments

    {% for is_closing in [false, true] if group.has_windows or group.has_losses and not is_closing %}
        union all
        select
            {{ columns }},
            metric_index,
            greatest(entry_day, first_day{{ ", close_day" if is_closing }}),
            {% if is_closing %} 0, 0, 1, 0
            {% else %}
                1,
                0,
                0,
                cast(
                    coalesce(
                        start_day < least(available_from, entry_day)
                        and entry_day >= available_from,
                        false
                    ) as int
                )
            {% endif %}
        from
            (
                select
                    bucketed.*,
                    metric_index,
                    first_day,
                    available_from,
                    is_windowed,
                    case
                        when entry_offset_micros is null
                        then arrival_day
                        else {{ unlinked.get_entry_day(offsets, "entry_offset_micros") }}
                    end as entry_day,
                    {{ unlinked.convert_micros_to_day(offsets, "(measure_from + coalesce(window_start_micros, 0))") }}
                    as start_day,
                    {{ unlinked.convert_micros_to_day(offsets, "(measure_from + window_end_micros - 1)") }}
                    as close_day
                from {{ steps.unit_buckets }} as bucketed
                inner join
                    (
                        select distinct
                            population,
                            metric_index,
                            batches.first_day,
                            available_from,
                            is_windowed,
                            case
                                when segmentation > 0 and column_day > experiments.first_day
                                then column_day
                            end as late_column_day,
                            entry_offset_micros,
                            window_start_micros,
                            window_end_micros,
                            {{ unlinked.convert_day_to_micros(offsets, "(end_day + 1)") }}
                            as end_micros,
                            min(batch_day) over (partition by metric_index) as first_batch_day
                        from {{ steps.batches }} as batches
                        inner join
                            {{ steps.populations }} as populations
                            on batches.experiment_index = populations.experiment_index
                        inner join
                            {{ steps.experiments }} as experiments
                            on batches.experiment_index = experiments.experiment_index
                        where
                            {{ "window_end_micros is not null" if is_closing else "is_windowed or segmentation = 0 and available_from is not null" }}
                    ) as metrics
                    on bucketed.population = metrics.population
                where
                    case
                        when is_windowed
                        then measure_from + coalesce(entry_offset_micros, 0) < end_micros
                        else arrival_day >= first_batch_day
                    end
                    -- A column that was added later has nothing of the windows that had closed.
                    and not coalesce(
                        {{ unlinked.convert_micros_to_day(offsets, "(measure_from + window_end_micros - 1)") }}
                        < late_column_day,
                        false
                    )
            ) as bucketed
    {% endfor %}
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
    {% set stored %}(
        select population, cluster_units, deleted_cluster_units
        from ({{ unlinked.select_stored_enrollments(context.store, steps.experiments) }}) as stored
        inner join {{ steps.populations }} as populations on {{ unlinked.match_columns("stored", "populations", unlinked.get_population_key()) }}
        where has_changed_assignments
    ){% endset %}
    select
        population,
        cluster,
        greatest(sum(change), 0) as backdated_units,
        greatest(- sum(change), 0) as deleted_units
    from
        (
            select
                cells.population, case when has_cells then cluster end as cluster, earlier as change
            from {{ steps.unit_cells }} as cells
            inner join
                {{ steps.populations }} as populations on cells.population = populations.population
            where metric_index = 0
            union all
            select population, null, - stored_units
            from {{ steps.populations }}
            where not has_cells
            union all
            select
                population,
                cell_index,
                case array_name when 'cluster_units' then - cell_value else cell_value end
            from
                (
                    {{ unlinked.select_cell_rows(stored, ["population"], ["cluster_units", "deleted_cluster_units"]) }}
                ) as cells
        ) as changes
    group by population, cluster
    having sum(change) <> 0
{% endmacro %}

{# Each population's unit counts on its new days, and on the stored days that a batch needs. #}
{% macro select_population_days(context, steps) %}
    with
        new_days as (
            select
                days.population,
                cast(day as int) as batch_day,
                phase_start_micros,
                stored_units,
                coalesce(on_time, 0) as on_time,
                case
                    when day = first_new_day then coalesce(backdated_units, 0) else 0
                end as backdated_units,
                case
                    when day = first_new_day then coalesce(deleted_units, 0) else 0
                end as deleted_units
            from
                (
                    select
                        *,
                        {{ unlinked.unnest_array(unlinked.list_integers("greatest(first_new_day, opens_on)", "enroll_through")) }}
                        as day
                    from {{ steps.populations }}
                    where greatest(first_new_day, opens_on) <= enroll_through
                ) as days
            left join
                (
                    select population, batch_day, sum(entered - earlier) as on_time
                    from {{ steps.unit_cells }}
                    where metric_index = 0
                    group by all
                ) as arrivals
                on days.population = arrivals.population
                and day = arrivals.batch_day
            left join
                (
                    select
                        population,
                        sum(backdated_units) as backdated_units,
                        sum(deleted_units) as deleted_units
                    from {{ steps.reconciled }}
                    group by population
                ) as changes
                on days.population = changes.population
        ),

        all_days as (
            select
                population,
                batch_day,
                true as is_new,
                on_time,
                backdated_units,
                deleted_units,
                stored_units + sum(on_time + backdated_units) over (
                    partition by population order by batch_day
                ) as units,
                batch_day >= coalesce(
                    {{ unlinked.convert_micros_to_day(context.utc_offsets, "phase_start_micros") }},
                    0
                ) as has_begun
            from new_days
            union all
            select
                population,
                batch_day,
                false,
                newcomers - backdated_units,
                backdated_units,
                deleted_units,
                units,
                true
            from
                (
                    {{ unlinked.select_stored_enrollments(context.store, steps.experiments) }}
                ) as stored
            inner join
                {{ steps.populations }} as populations
                on {{ unlinked.match_columns("stored", "populations", unlinked.get_population_key()) }}
            where batch_day >= (select min(batch_day) from {{ steps.batches }} as batches)
        )

    select *
    from all_days
    where has_begun or units > 0
{% endmacro %}

{# The arrays of unit counts by cluster and subset, for each population, metric_index and day. #}
{% macro select_unit_cell_arrays(context, steps) %}
    {% set key = ["population", "metric_index", "batch_day"] %}
    {% set counts %}(
        select {{ key | join(", ") }}, cluster, entered, entered as weighted, closed
        from {{ steps.unit_cells }}
        union all
        select population, 0, first_new_day, cluster, backdated_units, 0, 0
        from {{ steps.reconciled }} as reconciled
        inner join {{ steps.populations }} as populations using (population)
        where cluster is not null
    ){% endset %}
    {% set cells %}(
        select {{ key | join(", ") }}, 'cluster_units' as array_name, clusters as cell_count, cluster as cell_index, entered as cell_value
        from {{ counts }} as counts
        inner join {{ steps.populations }} as populations using (population)
        where entered > 0
        {% if steps.unit_subsets %}
            union all
            select {{ key | join(", ") }}, 'subset_units', subsets, subset, entered
            from {{ steps.unit_subsets }} as sums
            inner join {{ steps.populations }} as populations using (population)
        {% endif %}
    ){% endset %}
    {# A few units' weights would be a fingerprint, and those of backdated units are unknown. #}
    {% set is_weighted = "weighted >= " ~ context.min_group_size %}
    select
        {{ key | join(", ") }},
        entered,
        closed,
        cluster_units,
        case when {{ is_weighted }} then subset_units end as subset_units,
        case
            when subsets is not null
            then entered - case when {{ is_weighted }} then weighted else 0 end
        end as unweighted_units
    from
        (
            select
                {{ key | join(", ") }},
                sum(entered) as entered,
                sum(weighted) as weighted,
                sum(closed) as closed
            from {{ counts }} as counts
            group by {{ key | join(", ") }}
        ) as totals
    inner join {{ steps.populations }} as populations using (population)
    left join
        (
            {{ unlinked.select_dense_arrays(cells, key, ["cluster_units", "subset_units"]) }}
        ) as cell_arrays using ({{ key | join(", ") }})
{% endmacro %}
