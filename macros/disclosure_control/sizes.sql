{# An aggregate over a batch's whole arms: whether its exact totals could give a contributor away, so that its history is rounded. #}
{% macro has_few_contributors() %}
    {{ return("min(contributors) < " ~ unlinked.get_limits().exact_history_contributors) }}
{% endmacro %}

{#
    Which of `counted` may be stored, and in how many cells. An arm under min_group_size stores nothing. Nor
    does a larger one that has only such arms to be compared with, since both must cover the same days.
#}
{% macro select_moment_sizes(context, steps, counted) %}
    {% set limits, size = unlinked.get_limits(), context.min_group_size %}
    {% set phase = "partition by metric_index, phase, batch_day" %}
    {% set is_arm = "segmentation = 0 and period = 'outcome' and allocation > 0" %}
    with
        compared as (
            select
                *,
                max(case when segmentation = 0 then units end) over ({{ phase }}, arm_index)
                >= {{ size }}
                and (
                    count(case when {{ is_arm }} and units >= {{ size }} then 1 end) over (
                        {{ phase }}
                    )
                    > 1
                    or count(case when {{ is_arm }} and units < {{ size }} then 1 end) over (
                        {{ phase }}
                    )
                    = 0
                )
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
                min_by(fewest_contributors, case when is_stored then batch_day end) over (
                    partition by population, metric_index
                )
                * budgets.metric_rho
                / 10 as affordable_clusters,
                max(stored.clusters) over (
                    partition by population, metric_index
                ) as stored_clusters,
                stored.clusters is not null as has_record,
                stored.subsets as stored_subsets,
                stored.square_cells as stored_square_cells
            from compared
            inner join
                {{ steps.budgets }} as budgets
                on {{ unlinked.match_columns("compared", "budgets", ["experiment_id", "metric"]) }}
            left join {{ context.store }} as stored on compared.moment_id = stored.moment_id
        )

    select
        *,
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
    from
        (
            select
                *,
                cast(
                    case
                        when stored_clusters is not null
                        then stored_clusters
                        when has_declared_sizes
                        then resolution
                        when segmentation > 0
                        then least(resolution, {{ limits.default_clusters }})
                        else
                            least(
                                resolution,
                                {{ limits.max_default_clusters }},
                                power(
                                    2,
                                    floor(
                                        log2(
                                            greatest(
                                                affordable_clusters, {{ limits.default_clusters }}
                                            )
                                        )
                                        + 1e-9
                                    )
                                )
                            )
                    end as int
                ) as clusters
            from sized
        ) as clustered
{% endmacro %}
