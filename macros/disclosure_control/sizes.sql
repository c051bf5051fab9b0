{# An aggregate over a batch's whole arms: whether its exact totals could give a contributor away, so that its history is rounded. #}
{% macro has_few_contributors() %}
    {{ return("min(coalesce(contributors, 0)) < " ~ unlinked.get_limits().exact_history_contributors) }}
{% endmacro %}

{#
    Which of `counted` may be stored, and in how many cells. An arm under min_group_size stores nothing. Nor
    does a larger one that has only such arms to be compared with, since both must cover the same days.
#}
{% macro select_moment_sizes(context, steps, counted) %}
    {% set limits, size = unlinked.get_limits(), context.min_group_size %}
    {% set phase = "partition by metric_index, phase, batch_day" %}
    {% set is_arm = "segmentation = 0 and period = 'outcome' and allocation > 0" %}
    {% set count = "count(case when " ~ is_arm ~ " and units %s " ~ size ~ " then 1 end) over (" ~ phase ~ ")" %}
    with
        compared as (
            select
                *,
                max(case when segmentation = 0 then units end) over ({{ phase }}, arm_index)
                >= {{ size }}
                and ({{ count % ">=" }} > 1 or {{ count % "<" }} = 0)
                and not bool_or(has_unreadable_values) over (
                    partition by metric_index, batch_day
                ) as is_stored,
                min(case when {{ is_arm }} then contributors end) over (
                    {{ phase }}
                ) as fewest_contributors
            from ({{ counted }}) as counted
        ),

        -- The first stored day decides: clusters are doubled while their noise is under a tenth
        -- of that day's variance.
        sized as (
            select
                compared.*,
                min_by(fewest_contributors, if(is_stored, batch_day, null)) over series
                * budgets.metric_rho
                / 10 as affordable_clusters,
                max(stored.clusters) over series as recorded_clusters,
                stored.clusters is not null as has_record,
                stored.subsets as stored_subsets,
                stored.square_cells as stored_square_cells
            from compared
            inner join {{ steps.budgets }} as budgets using (experiment_id, metric)
            left join {{ context.store }} as stored using (moment_id)
            window series as (partition by population, metric_index)
        )

    select
        *,
        greatest(affordable_clusters, {{ limits.default_clusters }}) as allowed_clusters,
        cast(
            case
                when recorded_clusters is not null
                then recorded_clusters
                when has_declared_sizes
                then resolution
                when segmentation > 0
                then least(resolution, {{ limits.default_clusters }})
                else
                    least(
                        resolution,
                        {{ limits.max_default_clusters }},
                        power(2, floor(log2(allowed_clusters) + 1e-9))
                    )
            end as int
        ) as clusters,
        case
            when has_record
            then stored_square_cells
            when has_declared_sizes and segmentation = 0 and quantile_level is null
            then clusters
        end as square_cells,
        case
            when has_record
            then stored_subsets
            when period = 'outcome' and quantile_level is null
            then unit_subsets
        end as subsets
    from sized
{% endmacro %}
