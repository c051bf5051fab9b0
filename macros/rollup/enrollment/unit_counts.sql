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
    {% set columns = "placed.population, cluster" ~ (", has_subsets, bucket_" ~ range(8) | join(", bucket_") if group.is_key_trusted else "") %}
    select
        {{ columns }},
        0 as metric_index,
        greatest(arrival_day, first_new_day - cast(has_cells as int)) as batch_day,
        1 as entered,
        cast(arrival_day < first_new_day as int) as earlier,
        0 as closed,
        0 as unseen
    from {{ steps.unit_buckets }} as placed
    inner join {{ steps.populations }} as populations on placed.population = populations.population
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
                    placed.*,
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
                from {{ steps.unit_buckets }} as placed
                inner join
                    (
                        select distinct
                            population,
                            metric_index,
                            batches.first_day,
                            available_from,
                            is_windowed,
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
                    on placed.population = metrics.population
                where
                    case
                        when is_windowed
                        then measure_from + coalesce(entry_offset_micros, 0) < end_micros
                        else arrival_day >= first_batch_day
                    end
            ) as placed
    {% endfor %}
{% endmacro %}

{% macro select_unit_cells(entries) %}
    select
        population,
        metric_index,
        batch_day,
        cluster,
        {% for name in ["entered", "earlier", "closed", "unseen"] %}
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
    {% set stored %}
        from ({{ unlinked.select_stored_enrolments(context.store, steps.experiments) }}) as stored
        inner join {{ steps.populations }} as populations on {{ unlinked.match_columns("stored", "populations", unlinked.get_population_key()) }}
        where has_changed_assignments
    {% endset %}
    select
        population,
        cluster,
        greatest(sum(change), 0) as turned_up,
        greatest(- sum(change), 0) as departed_units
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
            {% for column, sign in [("cluster_cells", "-"), ("departed_cells", "")] %}
                union all
                select population, cell.cluster, {{ sign }}cell.units
                from
                    (
                        select population, {{ unlinked.unnest_array(column) }} as cell {{ stored }}
                    ) as cells
            {% endfor %}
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
                case when day = first_new_day then coalesce(turned_up, 0) else 0 end as turned_up,
                case
                    when day = first_new_day then coalesce(departed_units, 0) else 0
                end as departed_units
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
                        sum(turned_up) as turned_up,
                        sum(departed_units) as departed_units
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
                turned_up,
                departed_units,
                stored_units + sum(on_time + turned_up) over (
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
                newcomers - turned_up,
                turned_up,
                departed_units,
                units,
                true
            from
                (
                    {{ unlinked.select_stored_enrolments(context.store, steps.experiments) }}
                ) as stored
            inner join
                {{ steps.populations }} as populations
                on {{ unlinked.match_columns("stored", "populations", unlinked.get_population_key()) }}
            where batch_day >= (select min(batch_day) from {{ steps.batches }} as batches)
        )

    select
        all_days.*,
        {{ unlinked.can_keep_covariates(context, "on_time", "partition by arm_index, segmentation, batch_day") }}
        as keeps_covariates
    from all_days
    inner join
        {{ steps.populations }} as populations on all_days.population = populations.population
    where has_begun or units > 0
{% endmacro %}

{# The lists of unit counts by cluster and subset, for each population, metric_index and day. #}
{% macro select_unit_cell_lists(context, steps) %}
    {% set key = ["population", "metric_index", "batch_day"] %}
    with
        counts as (
            select
                {{ key | join(", ") }},
                cluster,
                sum(entered) as entered,
                sum(unweighted) as unweighted,
                sum(closed) as closed
            from
                (
                    select {{ key | join(", ") }}, cluster, entered, 0 as unweighted, closed
                    from {{ steps.unit_cells }}
                    union all
                    select reconciled.population, 0, first_new_day, cluster, turned_up, turned_up, 0
                    from {{ steps.reconciled }} as reconciled
                    inner join
                        {{ steps.populations }} as populations
                        on reconciled.population = populations.population
                    where cluster is not null
                ) as cells
            group by all
        ),

        clusters as (
            select
                {{ key | join(", ") }},
                sum(entered) as entered,
                sum(entered - unweighted) as weighted,
                sum(closed) as closed,
                count(case when entered > 0 then 1 end) as cluster_rows,
                {{ unlinked.collect_cells("cluster", {"cluster": "cluster", "units": "entered"}) }}
                filter (where entered > 0) as cluster_cells
            from counts
            group by {{ key | join(", ") }}
        )

    {% if steps.unit_subsets %}
            -- A few units' weights would be a fingerprint, and those of units that turned up are
            -- unknown.
            {% set is_weighted = "weighted >= " ~ context.min_group_size %}
        select clusters.*, subset_rows, subset_cells
        from clusters
        left join
            (
                select
                    {{ key | join(", ") }},
                    count(*) as subset_rows,
                    {{ unlinked.collect_cells("subset", {"subset": "subset", "units": "units"}) }}
                    as subset_cells
                from
                    (
                        select sums.{{ key | join(", sums.") }}, subset, sum(sums.entered) as units
                        from {{ steps.unit_subsets }} as sums
                        inner join
                            clusters
                            on {{ unlinked.match_columns("sums", "clusters", key) }}
                            and {{ is_weighted }}
                        group by all
                        union all
                        select
                            {{ key | join(", ") }},
                            -1,
                            entered - case when {{ is_weighted }} then weighted else 0 end
                        from clusters
                        where
                            population in (
                                select population
                                from {{ steps.populations }}
                                where subsets is not null
                            )
                    ) as cells
                where units > 0
                group by {{ key | join(", ") }}
            ) as subsets
            on {{ unlinked.match_columns("clusters", "subsets", key) }}
    {% else %}
        select
            *,
            cast(null as int) as subset_rows,
            cast(null as {{ unlinked.get_store_columns().subset_cells }}) as subset_cells
        from clusters
    {% endif %}
{% endmacro %}
