{% macro select_enrollment_records(group, steps, assignment_days) %}
    {% set deleted_cells %}(
        select population, 'deleted_cluster_units' as array_name, clusters as cell_count, cluster as cell_index, deleted_units as cell_value
        from {{ steps.reconciled }} as reconciled
        inner join {{ steps.populations }} using (population)
        where deleted_units > 0 and cluster is not null
    ){% endset %}
    {% set settings = unlinked.get_experiment_fields() | reject("in", ["weights", "pre_period_days"]) | list
        + ["experiment_id", "ends_on", "enrollment_ends_on", "hash_version"] %}
    with
        days as (
            select *
            from {{ steps.population_days }}
            inner join {{ steps.populations }} using (population)
            where is_new
        ),

        assigned as (
            select
                experiment_id,
                batch_day,
                sum(row_count) as assignment_rows,
                sum(checksum) as assignment_checksum
            from (select distinct experiment_index, batch_day from days) as new_days
            inner join {{ steps.experiments }} as experiments using (experiment_index)
            inner join {{ assignment_days }} using (experiment_id)
            where arrival_day <= batch_day
            group by experiment_id, batch_day
        ),

        conflicts as (
            select experiment_index, sum(unit_count) as conflicted_units
            from {{ steps.conflicts }}
            group by experiment_index
        )

    select
        {{ unlinked.select_records("enrollment", {
        "batch_date": unlinked.convert_day_to_date("batch_day"),
        "newcomers": "on_time + backdated_units",
        "units_missing_history": "null",
        "conflicted_units": "coalesce(conflicted_units, 0)",
        "deleted_cluster_units": "case when batch_day = first_new_day then deleted_cluster_units end",
        "value_units": "value_units" if group.segment_names else "null",
        "assignment_rows": "coalesce(assignment_rows, 0)",
        "assignment_checksum": "coalesce(assignment_checksum, 0)",
    }, unlinked.get_record_schemas().enrollment) }}
    from days
    inner join
        (
            select experiment_index, {{ settings | join(", ") }} from {{ steps.experiments }}
        ) as experiments using (experiment_index)
    left join
        (select * from {{ steps.unit_cell_arrays }} where metric_index = 0) as lists using (
            population, batch_day
        )
    left join
        (
            {{ unlinked.select_dense_arrays(deleted_cells, ["population"], ["deleted_cluster_units"]) }}
        ) as deletions using (population)
    left join conflicts using (experiment_index)
    left join assigned using (experiment_id, batch_day)
    {% if group.segment_names %}
        left join
            (
                select population, batch_day, sum(unit_count) as value_units
                from days
                inner join {{ steps.value_counts }} using (arm_index, segmentation, segment_value)
                where opens_on > 0 and arrival_day <= batch_day
                group by population, batch_day
            ) as segments using (population, batch_day)
    {% endif %}
{% endmacro %}

{# A windowed metric's own unit counts. #}
{% macro select_window_records(steps) %}
    select
        {{ unlinked.select_records("window", {
        "batch_date": unlinked.convert_day_to_date("batch_day"), "newcomers": "entered", "closed_units": "closed",
    }, unlinked.get_record_schemas().window) }}
    from {{ steps.unit_cell_arrays }}
    inner join {{ steps.batches }} as batches using (metric_index, batch_day)
    inner join {{ steps.populations }} using (population)
    where is_windowed
{% endmacro %}
