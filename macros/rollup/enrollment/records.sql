{# The columns that name a population, for `select_records`. It reads `populations` and the day. #}
{% macro get_population_values(batch_day) %}
    {% set values = {"batch_date": unlinked.convert_day_to_date(batch_day)} %}
    {% for name in unlinked.get_population_key()[1:] %}
        {% do values.update({name: "populations." ~ name}) %}
    {% endfor %}
    {{ return(values) }}
{% endmacro %}

{% macro select_enrollment_records(group, steps, assignment_days) %}
    {% set values = dict(
        unlinked.get_population_values("days.batch_day"),
        newcomers="on_time + backdated_units", conflicted_units="coalesce(conflicts.unit_count, 0)",
        clusters="populations.clusters", subsets="populations.subsets", phase_start_micros="populations.phase_start_micros",
        deleted_cluster_units="case when days.batch_day = populations.first_new_day then deleted_cluster_units end",
        value_units="segments.unit_count" if group.segment_names else "null",
        assignment_rows="coalesce(assigned.row_count, 0)", assignment_checksum="coalesce(assigned.checksum, 0)",
    ) %}
    {% for name in unlinked.get_experiment_fields() | list
        + ["experiment_id", "ends_on", "enrollment_ends_on", "hash_version", "key_fingerprint"] %}
        {% do values.update({name: "experiments." ~ name}) %}
    {% endfor %}
    {% set deleted_cells %}(
        select population, 'deleted_cluster_units' as array_name, clusters as cell_count, cluster as cell_index, deleted_units as cell_value
        from {{ steps.reconciled }} as reconciled
        inner join {{ steps.populations }} as populations using (population)
        where deleted_units > 0 and cluster is not null
    ){% endset %}
    select
        {{ unlinked.select_records("enrollment", values, [
        "units", "backdated_units", "deleted_units", "other_through", "cluster_units", "subset_units", "unweighted_units",
    ]) }}
    from {{ steps.population_days }} as days
    inner join {{ steps.populations }} as populations on days.population = populations.population
    inner join
        {{ steps.experiments }} as experiments
        on populations.experiment_index = experiments.experiment_index
    left join
        {{ steps.unit_cell_arrays }} as lists
        on {{ unlinked.match_columns("days", "lists", ["population", "batch_day"]) }}
        and metric_index = 0
    left join
        (
            {{ unlinked.select_dense_arrays(deleted_cells, ["population"], ["deleted_cluster_units"]) }}
        ) as departures
        on days.population = departures.population
    left join
        (
            select experiment_index, sum(unit_count) as unit_count
            from {{ steps.conflicts }}
            group by experiment_index
        ) as conflicts
        on populations.experiment_index = conflicts.experiment_index
    left join
        (
            select spans.experiment_id, day, sum(row_count) as row_count, sum(checksum) as checksum
            from
                (
                    select
                        experiment_id,
                        {{ unlinked.unnest_array(unlinked.list_integers("first_new_day", "enroll_through")) }}
                        as day
                    from {{ steps.experiments }} as experiments
                    where first_new_day <= enroll_through
                ) as spans
            inner join
                {{ assignment_days }} as arrivals
                on spans.experiment_id = arrivals.experiment_id
                and arrival_day <= day
            group by spans.experiment_id, day
        ) as assigned
        on experiments.experiment_id = assigned.experiment_id
        and days.batch_day = assigned.day
    {% if group.segment_names %}
        left join
            (
                select counted.population, counted.batch_day, sum(unit_count) as unit_count
                from {{ steps.population_days }} as counted
                inner join
                    {{ steps.populations }} as opened
                    on counted.population = opened.population
                    and opens_on > 0
                inner join
                    {{ steps.value_counts }} as value_counts
                    on {{ unlinked.match_columns("opened", "value_counts", ["arm_index", "segmentation", "segment_value"]) }}
                    and arrival_day <= counted.batch_day
                where is_new
                group by counted.population, counted.batch_day
            ) as segments
            on {{ unlinked.match_columns("days", "segments", ["population", "batch_day"]) }}
    {% endif %}
    where is_new
{% endmacro %}

{# A windowed metric's own unit counts. #}
{% macro select_window_records(steps) %}
    {% set values = dict(
        unlinked.get_population_values("lists.batch_day"),
        newcomers="entered", closed_units="closed", clusters="populations.clusters", subsets="populations.subsets",
    ) %}
    select
        {{ unlinked.select_records("window", values, ["experiment_id", "metric", "cluster_units", "subset_units", "unweighted_units"]) }}
    from {{ steps.unit_cell_arrays }} as lists
    inner join
        {{ steps.batches }} as batches
        on {{ unlinked.match_columns("lists", "batches", ["metric_index", "batch_day"]) }}
        and is_windowed
    inner join {{ steps.populations }} as populations on lists.population = populations.population
{% endmacro %}
