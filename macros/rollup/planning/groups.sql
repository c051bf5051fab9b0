{#
    The experiments that have work, in groups that share their passes over the inputs. An experiment with no
    batch to roll is still reconciled if its assignments for rolled days have changed.
#}
{% macro select_experiment_groups(context, plan, runnable_batches) %}
    {% set limits = unlinked.get_limits() %}
    {% set segmentation_count = "(1 + " ~ unlinked.count_list_items("segment_by") ~ ")" %}
    with
        blocked as (
            select experiment_id, bool_or(metric is null) as is_blocked
            from {{ plan.errors }}
            where is_hold
            group by experiment_id
        ),

        active as (
            select
                experiments.*,
                batches.first_batch_day,
                batches.batch_count is not null as has_batches,
                greatest(enrolled_through, batches.last_batch_day) as enroll_through,
                case
                    when restated.experiment_id is not null and blocked.experiment_id is null
                    then backdated_from
                    else enrolled_through + 1
                end as first_new_day,
                coalesce(clusters, subsets) is not null as has_declared_sizes,
                assignment_rows * {{ segmentation_count }} as unit_load,
                coalesce(batch_count, 0)
                * {{ segmentation_count }}
                * population_count
                * (
                    coalesce(
                        clusters,
                        case when subsets is null then {{ limits.max_default_clusters }} end,
                        {{ limits.automatic_size }}
                    )
                    + coalesce(subsets, 0)
                ) as cell_load
            from {{ plan.experiments }} as experiments
            left join
                (
                    select
                        experiment_id,
                        min(batch_day) as first_batch_day,
                        max(batch_day) as last_batch_day,
                        count(*) as batch_count
                    from {{ runnable_batches }}
                    group by experiment_id
                ) as batches
                on experiments.experiment_id = batches.experiment_id
            left join
                (
                    select distinct experiment_id
                    from {{ plan.restatements }}
                    where is_for_assignments and is_possible
                ) as restated
                on experiments.experiment_id = restated.experiment_id
            left join blocked on experiments.experiment_id = blocked.experiment_id
            where
                batches.batch_count is not null
                or has_changed_assignments
                and not is_closed
                and not coalesce(is_blocked, false)
        ),

        queued as (
            select
                *,
                cast(row_number() over (order by experiment_id) as int) as experiment_index,
                -- Experiments that are nearly up to date share their passes, and a backfill goes
                -- apart.
                coalesce(first_batch_day >= max(enroll_through) over () - 1, true) as is_current
            from active
        ),

        packed as (
            select
                *,
                floor(
                    (
                        sum(cell_load) over (
                            partition by unit_id_column, is_current
                            order by first_batch_day, experiment_id
                        )
                        - cell_load
                    )
                    / {{ [limits.cells_at_a_time, ((context.memory_bytes or 10 ** 12) / 2000) | int] | min }}
                ) as cell_rank
            from queued
        )

    select
        *,
        cast(
            dense_rank() over (order by is_current desc, unit_id_column, cell_rank) as int
        ) as group_index
    from packed
{% endmacro %}

{# The batches to roll, with the numbers that stand for their experiment, metric and spec. #}
{% macro select_group_batches(plan, experiment_groups, runnable_batches) %}
    select
        group_index,
        experiment_index,
        batch_day,
        is_restatement,
        lookback_start_day,
        outcome_start_day,
        pre_start_day,
        history_days,
        metrics.experiment_id,
        metrics.metric,
        metrics.metric_spec_id,
        {% for name in unlinked.get_metric_spec_fields() %} metrics.{{ name }}, {% endfor %}
        metrics.first_day,
        available_from,
        stored_through,
        cast(
            dense_rank() over (order by metrics.experiment_id, metrics.metric) as int
        ) as metric_index,
        cast(dense_rank() over (order by metrics.metric_spec_id) as int) as spec_index,
        coalesce(entry_offset_micros, window_end_micros) is not null as is_windowed
    from {{ runnable_batches }} as batches
    inner join
        {{ plan.metrics }} as metrics
        on {{ unlinked.match_columns("batches", "metrics", ["experiment_id", "metric"]) }}
    inner join
        {{ experiment_groups }} as experiment_groups
        on batches.experiment_id = experiment_groups.experiment_id
{% endmacro %}

{# Per group and day: the rows that it reads, and whether any row is late, or was loaded before the day on which it occurred. #}
{% macro select_group_days(plan, batches) %}
    select
        days.group_index,
        days.batch_day,
        cast(coalesce(sum(events_read), 0) as bigint) as row_count,
        count(case when occurred_counts is not null or loaded_day <> days.batch_day then 1 end) > 0
        or count(early.occurred_day) > 0 as has_late_rows,
        least(
            days.batch_day, min({{ unlinked.convert_date_to_day("occurred_from") }})
        ) as first_occurred_day
    from (select distinct group_index, batch_day from {{ batches }}) as days
    left join
        (
            select distinct occurred_day
            from ({{ unlinked.select_arrivals(plan.partitions) }}) as arrivals
            where occurred_day > batch_day
        ) as early
        on days.batch_day = early.occurred_day
    left join
        {{ plan.partitions }} as partitions
        on days.batch_day = partitions.batch_day
        and event_name is not null
        and events_read > 0
    group by days.group_index, days.batch_day
    order by days.group_index, days.batch_day
{% endmacro %}

{# Per group: the sizes and features that decide the shape of its statements. #}
{% macro select_group_summaries(experiment_groups) %}
    select
        experiment_groups.group_index,
        coalesce(min(unit_id_column), 'unit_id') as unit_id_column,
        count(*) as experiment_count,
        cast(sum(unit_load) as bigint) as unit_load,
        cast(sum(assignment_rows) as bigint) as assignment_rows,
        bool_or(has_changed_assignments) as is_reconciling,
        bool_or(has_declared_sizes) as has_subsets,
        bool_or(segment_by is not null) as has_segments,
        max(pre_period_days) as pre_period_days,
        min(start_day - pre_period_days) - {{ unlinked.get_limits().grace_days }} as first_read_day,
        min(first_new_day) as first_new_day
    from {{ experiment_groups }} as experiment_groups
    group by experiment_groups.group_index
    order by experiment_groups.group_index
{% endmacro %}

{# Each group's summary, with its days and specs. #}
{% macro fetch_groups(context, plan, grouping) %}
    {% set days = unlinked.fetch_rows(unlinked.select_group_days(plan, grouping.batches)) %}
    {% set spec_rows = unlinked.fetch_rows(
        "select group_index, spec_index, metric_spec_id, min(batch_day) as first_batch_day, max(batch_day) as last_batch_day,"
        ~ " max(available_from) as available_from, count(distinct experiment_index) as experiment_count from " ~ grouping.batches
        ~ " group by group_index, spec_index, metric_spec_id order by spec_index"
    ) %}
    {% set late_partitions = unlinked.fetch_rows(
        "select loaded_day, event_name, batch_day from " ~ plan.partitions
        ~ " where batch_day <> loaded_day and not is_deleted and event_name is not null order by 1, 2"
    ) %}
    {% set daily_names = unlinked.fetch_rows(unlinked.select_daily_names(context)) | map(attribute="event_name") | list %}
    {% set reads = {} %}
    {% for row in unlinked.fetch_rows(unlinked.select_spec_reads(plan, grouping.batches)) %}
        {% do reads.update({(row.group_index, row.spec_index): row}) %}
    {% endfor %}
    {% set groups = [] %}
    {% for summary in unlinked.fetch_rows(unlinked.select_group_summaries(grouping.experiments)) %}
        {% set specs = [] %}
        {% for row in spec_rows if row.group_index == summary.group_index %}
            {% do specs.append(dict(plan.specs[row.metric_spec_id], reads=reads.get((row.group_index, row.spec_index)), **row)) %}
        {% endfor %}
        {% set group = dict(summary, **unlinked.describe_specs(specs)) %}
        {% do groups.append(dict(
            group,
            days=days | selectattr("group_index", "eq", summary.group_index) | list,
            late_partitions=late_partitions,
            text_bounds=plan.text_bounds,
            daily_names=daily_names,
            segment_names=plan.segment_names if summary.has_segments else [],
            partition_count=unlinked.count_hash_partitions(context, group),
        )) %}
    {% endfor %}
    {{ return(groups) }}
{% endmacro %}

{% macro describe_specs(specs) %}
    {{ return({
        "specs": specs,
        "has_windows": (specs | selectattr("entry_offset_micros") | list + specs | selectattr("window_end_micros") | list) | length > 0,
        "has_losses": specs | selectattr("available_from") | list | length > 0,
    }) }}
{% endmacro %}
