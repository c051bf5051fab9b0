{% macro get_population_key() -%}
    experiment_index, variant, phase, segment_name, segment_value
{%- endmacro %}

{# A relation of the enrollment records that stay: those before each experiment's first new day. #}
{% macro read_stored_enrollments(context, steps) %}
    (
        select experiment_index, stored.*
        from {{ context.enrollments }} as stored
        inner join {{ steps.experiments }} as experiments using (experiment_id)
        where batch_day < first_new_day
    )
{% endmacro %}

{% macro select_stored_populations(context, steps) %}
    select
        {{ unlinked.get_population_key() }},
        min(batch_day) as opens_on,
        max(units) as stored_units,
        max(clusters) as stored_clusters,
        nullif(max_by(coalesce(subsets, 0), batch_day), 0) as stored_subsets,
        max(other_through) as stored_other_through
    from {{ unlinked.read_stored_enrollments(context, steps) }}
    group by all
{% endmacro %}

{#
    The group's arms and open segment values, with what is stored of each. `clusters` is the resolution of the
    unit counts, which never changes. `subsets` is null unless each unit has weights of its own.
#}
{% macro select_populations(group, steps) %}
    {% set limits, key = unlinked.get_limits(), unlinked.get_population_key() %}
    with
        candidates as (
            select {{ key }}, opens_on
            from {{ steps.stored_populations }}
            where stored_units > 0 or segment_name <> 'all' and segment_value <> 'other'
            union all
            select
                experiment_index,
                variant,
                phase,
                segment_name,
                if(segmentation > 0, 'other', 'all'),
                0
            from {{ steps.arms }}
            inner join {{ steps.segmentations }} using (experiment_index)
            {% if group.segment_names %}
                union all
                select {{ key }}, opens_on
                from {{ steps.segment_start_days }}
            {% endif %}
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
                stored_other_through,
                key_fingerprint,
                weights,
                coalesce(stored_units, 0) as stored_units,
                stored_clusters is not null or coalesce(stored_units, 0) = 0 as has_cells,
                if(segmentation > 0, {{ limits.segment_size }}, {{ limits.clusters }}) as max_size,
                case
                    when stored_clusters is not null
                    then stored_clusters
                    when not has_declared_sizes
                    then {{ limits.max_default_clusters }}
                    else least(coalesce(clusters, {{ limits.automatic_size }}), max_size)
                end as clusters,
                case
                    when not has_declared_sizes or hash_version = 1 and subsets is null
                    then null
                    when stored_clusters is not null
                    then stored_subsets
                    else least(coalesce(subsets, {{ limits.automatic_size }}), max_size)
                end as subsets
            from
                (select {{ key }}, min(opens_on) as opens_on from candidates group by all) as listed
            inner join {{ steps.experiments }} as experiments using (experiment_index)
            inner join
                {{ steps.segmentations }} as segmentations using (experiment_index, segment_name)
            left join {{ steps.arms }} using (experiment_index, variant, phase)
            left join {{ steps.stored_populations }} using ({{ key }})
        )

    select
        *,
        cast(row_number() over (order by {{ key }}) as int) as population,
        max(stored_other_through) over (partition by arm_index, segmentation) as other_through,
        if(subsets is null, null, {{ unlinked.count_buckets("subsets") }}) as buckets,
        cast(dense_rank() over (order by key_fingerprint, weights, subsets) as int) as weight_table
    from sized
{% endmacro %}
