{% macro get_population_key() %}
    {{ return(["experiment_index", "variant", "phase", "segment_name", "segment_value"]) }}
{% endmacro %}

{# The enrollment records that stay: those before each experiment's first new day. #}
{% macro select_stored_enrollments(store, experiments) %}
    select experiment_index, {{ unlinked.convert_date_to_day("batch_date") }} as batch_day, stored.*
    from {{ store }} as stored
    inner join {{ experiments }} as experiments on stored.experiment_id = experiments.experiment_id
    where
        stored.kind = 'enrollment'
        and {{ unlinked.convert_date_to_day("batch_date") }} < first_new_day
{% endmacro %}

{% macro select_stored_populations(store, experiments) %}
    select
        {{ unlinked.get_population_key() | join(", ") }},
        min(batch_day) as opens_on,
        max(units) as units,
        max(clusters) as clusters,
        nullif(max_by(coalesce(subsets, 0), batch_day), 0) as subsets,
        max(other_through) as other_through
    from ({{ unlinked.select_stored_enrollments(store, experiments) }}) as enrollments
    group by all
{% endmacro %}

{#
    The group's arms and open segment values, with what is stored of each. `clusters` is the resolution of the
    unit counts, which never changes. `subsets` is null unless each unit has weights of its own.
#}
{% macro select_populations(group, steps) %}
    {% set limits = unlinked.get_limits() %}
    {% set key = unlinked.get_population_key() %}
    {% set size_limit = "case when segmentation = 0 then " ~ limits.clusters ~ " else " ~ limits.segment_size ~ " end" %}
    with
        listed as (
            select {{ key | join(", ") }}, min(opens_on) as opens_on
            from
                (
                    select {{ key | join(", ") }}, opens_on
                    from {{ steps.stored_populations }}
                    where units > 0 or segment_name <> 'all' and segment_value <> 'other'
                    union all
                    select
                        arms.experiment_index,
                        variant,
                        phase,
                        segment_name,
                        case when segmentation = 0 then 'all' else 'other' end,
                        0
                    from {{ steps.arms }} as arms
                    inner join
                        {{ steps.segmentations }} as segmentations
                        on arms.experiment_index = segmentations.experiment_index
                    {% if group.segment_names %}
                        union all
                        select {{ key | join(", ") }}, opens_on
                        from {{ steps.segment_start_days }}
                    {% endif %}
                ) as candidates
            group by all
        ),

        sized as (
            select
                listed.*,
                arm_index,
                segmentation,
                segmentations.first_day as column_day,
                phase_start_micros,
                first_new_day,
                experiments.enroll_through,
                has_changed_assignments,
                has_declared_sizes,
                allocation,
                experiments.pre_period_days,
                stored.other_through as stored_other_through,
                key_fingerprint,
                weights,
                coalesce(stored.units, 0) as stored_units,
                stored.clusters is not null or coalesce(stored.units, 0) = 0 as has_cells,
                coalesce(
                    stored.clusters,
                    case
                        when has_declared_sizes
                        then
                            least(
                                coalesce(experiments.clusters, {{ limits.automatic_size }}),
                                {{ size_limit }}
                            )
                        else {{ limits.max_default_clusters }}
                    end
                ) as clusters,
                case
                    when not has_declared_sizes or hash_version = 1 and experiments.subsets is null
                    then null
                    when stored.clusters is not null
                    then stored.subsets
                    else
                        least(
                            coalesce(experiments.subsets, {{ limits.automatic_size }}),
                            {{ size_limit }}
                        )
                end as subsets
            from listed
            inner join
                {{ steps.experiments }} as experiments
                on listed.experiment_index = experiments.experiment_index
            inner join
                {{ steps.segmentations }} as segmentations
                on {{ unlinked.match_columns("listed", "segmentations", ["experiment_index", "segment_name"]) }}
            left join
                {{ steps.arms }} as arms
                on {{ unlinked.match_columns("listed", "arms", ["experiment_index", "variant", "phase"]) }}
            left join
                {{ steps.stored_populations }} as stored
                on {{ unlinked.match_columns("listed", "stored", key) }}
        )

    select
        cast(row_number() over (order by {{ key | join(", ") }}) as int) as population,
        sized.*,
        max(stored_other_through) over (partition by arm_index, segmentation) as other_through,
        case when subsets is not null then {{ unlinked.count_buckets("subsets") }} end as buckets,
        case
            when subsets is not null
            then cast(dense_rank() over (order by key_fingerprint, weights, subsets) as int)
        end as weight_table
    from sized
{% endmacro %}
