{#
    The experiments that have work, in groups that share their passes over the inputs. An experiment with no
    batch to roll is still reconciled if its assignments for rolled days have changed.
#}
{% macro select_experiment_groups(context, plan) %}
    {% set limits = unlinked.get_limits() %}
    {% set cell_limit = [limits.cells_at_a_time, (context.memory_bytes or 10 ** 12) // 2000] | min %}
    with
        batches as (
            select
                experiment_id,
                min(batch_day) as first_batch_day,
                max(batch_day) as last_batch_day,
                count(*) as batch_count
            from {{ plan.runnable_batches }}
            group by experiment_id
        ),

        blocked as (
            select experiment_id, bool_or(metric is null) as is_blocked
            from {{ plan.errors }}
            where is_hold
            group by experiment_id
        ),

        restated as (
            select distinct experiment_id, is_possible
            from {{ plan.restatements }}
            where is_for_assignments and is_possible
        ),

        active as (
            select
                experiments.*,
                first_batch_day,
                batch_count is not null as has_batches,
                greatest(enrolled_through, last_batch_day) as enroll_through,
                if(
                    is_possible and is_blocked is null, backdated_from, enrolled_through + 1
                ) as first_new_day,
                coalesce(clusters, subsets) is not null as has_declared_sizes,
                1 + {{ unlinked.count_list_items("segment_by") }} as segmentation_count,
                coalesce(
                    clusters,
                    if(
                        subsets is null,
                        {{ limits.max_default_clusters }},
                        {{ limits.automatic_size }}
                    )
                )
                + coalesce(subsets, 0) as cell_count,
                coalesce(batch_count, 0)
                * segmentation_count
                * population_count
                * cell_count as cell_load
            from {{ plan.experiments }} as experiments
            left join batches using (experiment_id)
            left join restated using (experiment_id)
            left join blocked using (experiment_id)
            where
                batch_count is not null
                or has_changed_assignments
                and not is_closed
                and not coalesce(is_blocked, false)
        ),

        -- Experiments that are nearly up to date share their passes, and a backfill goes apart.
        queued as (
            select
                *,
                cast(row_number() over (order by experiment_id) as int) as experiment_index,
                coalesce(first_batch_day >= max(enroll_through) over () - 1, true) as is_current
            from active
        ),

        packed as (
            select
                *, floor(((sum(cell_load) over queue) - cell_load) / {{ cell_limit }}) as cell_rank
            from queued
            window
                queue as (
                    partition by unit_id_column, is_current order by first_batch_day, experiment_id
                )
        )

    select
        *,
        cast(
            dense_rank() over (order by is_current desc, unit_id_column, cell_rank) as int
        ) as group_index
    from packed
{% endmacro %}

{# The batches to roll, with the numbers that stand for their experiment, metric and spec. #}
{% macro select_group_batches(plan) %}
    select
        *,
        cast(dense_rank() over (order by experiment_id, metric) as int) as metric_index,
        cast(dense_rank() over (order by metric_spec_id) as int) as spec_index,
        coalesce(entry_offset_micros, window_end_micros) is not null as is_windowed
    from {{ plan.runnable_batches }}
    inner join
        (
            select * except (start_day, end_day, last_day, event_names) from {{ plan.metrics }}
        ) as metrics using (experiment_id, metric)
    inner join
        (
            select experiment_id, experiment_index, group_index from {{ plan.experiment_groups }}
        ) as experiments using (experiment_id)
{% endmacro %}


{# Per group: the sizes and features that decide the shape of its statements. #}
{% macro select_group_summaries(context, plan) %}
    with
        days as (
            select
                group_index,
                min(batch_day) as first_day,
                max(batch_day) as last_day,
                sum(event_rows) as event_rows,
                max(held_rows) as held_rows
            from {{ plan.group_days }}
            group by group_index
        ),

        features as (
            select
                group_index,
                bool_or(is_windowed) as has_windows,
                count(available_from) > 0 as has_losses
            from {{ plan.batches }}
            group by group_index
        )

    select
        *,
        first_day is not null as has_batches,
        {{ unlinked.count_hash_partitions(context, "unit_load + coalesce(held_rows, 0)", "unit_load") }}
        as partition_count
    from {{ plan.group_sizes }}
    left join days using (group_index)
    left join features using (group_index)
    order by group_index
{% endmacro %}

{# `overlap` is the most experiments of the group that one unit can be in. #}
{% macro select_group_sizes(plan) %}
    select
        group_index,
        coalesce(min(unit_id_column), 'unit_id') as unit_id_column,
        count(*) as experiment_count,
        least(
            count(*), (select coalesce(max(max_unit_experiments), 1) from {{ plan.budgets }})
        ) as overlap,
        sum(assignment_rows * segmentation_count) as unit_load,
        sum(assignment_rows) as assignment_rows,
        bool_or(has_changed_assignments) as is_reconciling,
        bool_or(has_declared_sizes) as has_declared_sizes,
        bool_or(segment_by is not null) as has_segments,
        max(pre_period_days) as pre_period_days,
        min(start_day - pre_period_days) - {{ unlinked.get_limits().grace_days }} as first_read_day,
        min(first_new_day) as first_new_day
    from {{ plan.experiment_groups }}
    group by group_index
{% endmacro %}

{# Each group's summary, with the specs and names that its statements are rendered from. #}
{% macro fetch_groups(context, plan) %}
    {% set specs = {} %}
    {% for row in unlinked.fetch_rows(
        "select group_index, spec_index, metric_spec_id, max(available_from) as available_from from "
        ~ plan.batches ~ " group by all order by spec_index"
    ) %}
        {% do specs.setdefault(row.group_index, []).append(dict(plan.specs[row.metric_spec_id], **row)) %}
    {% endfor %}
    {% set late_partitions = unlinked.fetch_rows(
        "select loaded_day, event_name, batch_day from " ~ plan.partitions
        ~ " where batch_day <> loaded_day and not is_deleted and event_name is not null order by 1, 2"
    ) %}
    {% set daily_names = unlinked.fetch_column(unlinked.select_daily_names(context)) %}
    {% set groups = unlinked.fetch_rows(unlinked.select_group_summaries(context, plan)) %}
    {% for group in groups %}
        {% do group.update(
            specs=specs.get(group.group_index, []),
            late_partitions=late_partitions,
            daily_names=daily_names,
            segment_names=plan.segment_names if group.has_segments else [],
        ) %}
    {% endfor %}
    {{ return(groups) }}
{% endmacro %}
