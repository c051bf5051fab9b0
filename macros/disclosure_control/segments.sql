{# A segment value's text is stored, so it gets a population only once enough units share it. The others are in `other`. #}
{% macro select_value_counts(group, steps) %}
    select arm_index, segmentation, segment_value, arrival_day, count(*) as unit_count
    from
        (
            {{ unlinked.select_segmented_units(group, steps.units, steps.segmentations, "segmentation > 0") }}
        ) as segmented
    group by all
{% endmacro %}

{# A value opens on the first day by which min_group_size units have had it in two arms, or in the only one. #}
{% macro select_segment_start_days(context, steps) %}
    {% set column = "experiment_index, phase, segmentation" %}
    with
        cumulative as (
            select
                {{ column }},
                segment_value,
                arm_index,
                arrival_day,
                sum(sum(unit_count)) over earlier as unit_count
            from {{ steps.value_counts }} as value_counts
            inner join {{ steps.arms }} as arms using (arm_index)
            where segment_value <> 'other'
            group by {{ column }}, segment_value, arm_index, arrival_day
            window
                earlier as (
                    partition by arm_index, segmentation, segment_value order by arrival_day
                )
        ),

        filled as (
            select
                {{ column }},
                segment_value,
                min(arrival_day) as filled_on,
                min(unit_count) as unit_count,
                row_number() over (
                    partition by {{ column }}, segment_value
                    order by min(arrival_day), min(unit_count) desc
                ) as fill_rank
            from cumulative
            where unit_count >= {{ context.min_group_size }}
            group by {{ column }}, segment_value, arm_index
        ),

        -- Stored values come first, so that the limit counts them.
        candidates as (
            select
                {{ column }},
                segment_value,
                greatest(filled_on, first_new_day) as opens_on,
                unit_count
            from filled
            inner join {{ steps.experiments }} as experiments using (experiment_index)
            where fill_rank = least(arm_count, 2)
            union all
            select {{ column }}, segment_value, 0, 0
            from {{ steps.stored_populations }}
            inner join {{ steps.segmentations }} using (experiment_index, segment_name)
            where segment_value <> 'other' and segmentation > 0
        ),

        ranked as (
            select
                {{ column }},
                segment_value,
                min(opens_on) as opens_on,
                row_number() over (
                    partition by {{ column }}
                    order by min(opens_on), max(unit_count) desc, segment_value
                ) as value_rank
            from candidates
            group by {{ column }}, segment_value
        )

    select experiment_index, variant, phase, segment_name, segment_value, opens_on
    from ranked
    inner join {{ steps.arms }} as arms using (experiment_index, phase)
    inner join {{ steps.segmentations }} using (experiment_index, segmentation)
    where opens_on > 0 and value_rank <= {{ unlinked.get_limits().segment_values }}
{% endmacro %}
