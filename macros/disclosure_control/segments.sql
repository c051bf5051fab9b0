{#
    Decides which segment values get populations of their own. The whole minus those must never leave a
    group under min_group_size, so `other` takes that many of each arm's first units. Units queue by arrival
    day and then by hash, and the reserve is a point in that queue between two units.
#}
{% macro select_value_counts(group, units, segmentations) %}
    select arm_index, segmentation, segment_value, arrival_day, count(*) as unit_count
    from
        (
            {{ unlinked.select_segmented_units(group, units, segmentations, "segmentation > 0") }}
        ) as segmented
    group by all
{% endmacro %}

{% macro select_stored_reserves(steps) %}
    select arm_index, segmentation, max(reserve) as reserve
    from {{ steps.stored_populations }} as stored
    inner join
        {{ steps.segmentations }} as segmentations
        on {{ unlinked.match_columns("stored", "segmentations", ["experiment_index", "segment_name"]) }}
    inner join
        {{ steps.arms }} as arms
        on {{ unlinked.match_columns("stored", "arms", ["experiment_index", "variant", "phase"]) }}
    where reserve is not null
    group by arm_index, segmentation
{% endmacro %}

{% macro select_ranked_queue(rows) %}
    select
        *,
        row_number() over (
            partition by arm_index, segmentation order by queue_position
        ) as queue_rank
    from {{ rows }} as queue
{% endmacro %}

{# The first units of each queue that has no reserve yet. #}
{% macro select_queue_heads(context, group, steps) %}
    {% set columns = ["arm_index", "segmentation", "segment_value", "arrival_day"] %}
    {% set unreserved %}
        select segmented.*
        from ({{ unlinked.select_segmented_units(group, steps.units, steps.segmentations, "segmentation > 0") }}) as segmented
        left join ({{ unlinked.select_stored_reserves(steps) }}) as stored on {{ unlinked.match_columns("segmented", "stored", columns[:2]) }}
        where stored.reserve is null
    {% endset %}
    {% set queue %}(
        select {{ columns | join(", ") }}, cast(arrival_day as bigint) * {{ unlinked.get_queue_day() }} + queue_bits as queue_position
        from ({{ unlinked.select_digest_bits(group, unreserved, columns) }}) as hashed
    ){% endset %}
    select {{ columns | join(", ") }}, queue_position
    from ({{ unlinked.select_ranked_queue(queue) }}) as ranked
    where queue_rank <= {{ context.min_group_size + 1 }}
{% endmacro %}

{% macro select_reserves(context, steps) %}
    {% set size = context.min_group_size %}
    {{ unlinked.select_stored_reserves(steps) }}
    union all
    select arm_index, segmentation, {{ unlinked.divide_integers("last_reserved + first_free", 2) }}
    from
        (
            select
                arm_index,
                segmentation,
                min(queue_position) as last_reserved,
                least(
                    max(case when queue_rank > {{ size }} then queue_position end),
                    cast(min(arrival_day) + 1 as bigint) * {{ unlinked.get_queue_day() }}
                ) as first_free
            from ({{ unlinked.select_ranked_queue(steps.queue_heads) }}) as ranked
            where queue_rank in ({{ size }}, {{ size + 1 }})
            group by arm_index, segmentation
        ) as edges
{% endmacro %}

{# A value opens on the first day on which its newcomers reach min_group_size in every arm that has units. #}
{% macro select_openings(context, steps) %}
    {% set column = ["experiment_index", "phase", "segmentation"] %}
    {% set value = (column + ["segment_value"]) | join(", ") %}
    with
        free_units as (
            select experiment_index, phase, arm_count, free.*
            from
                (
                    select
                        arm_index,
                        segmentation,
                        segment_value,
                        arrival_day,
                        sum(unit_count) as unit_count
                    from
                        (
                            select arm_index, segmentation, segment_value, arrival_day, unit_count
                            from {{ steps.value_counts }}
                            union all
                            select arm_index, segmentation, segment_value, arrival_day, -1
                            from ({{ unlinked.select_ranked_queue(steps.queue_heads) }}) as ranked
                            where queue_rank <= {{ context.min_group_size }}
                        ) as counts
                    group by all
                ) as free
            inner join {{ steps.arms }} as arms on free.arm_index = arms.arm_index
        ),

        started as (
            select experiment_index, phase, arm_index, min(arrival_day) as first_day
            from free_units
            group by all
        ),

        ready as (
            select
                filled.experiment_index,
                filled.phase,
                segmentation,
                segment_value,
                arrival_day,
                unit_count
            from
                (
                    select
                        {{ value }},
                        arrival_day,
                        arm_count,
                        count(*) as filled_arms,
                        sum(unit_count) as unit_count
                    from free_units
                    where unit_count >= {{ context.min_group_size }} and segment_value <> 'other'
                    group by all
                ) as filled
            inner join
                {{ steps.experiments }} as experiments
                on filled.experiment_index = experiments.experiment_index
            inner join
                started
                on {{ unlinked.match_columns("filled", "started", column[:2]) }}
                and started.first_day <= arrival_day
            where arrival_day >= first_new_day and filled_arms >= least(filled.arm_count, 2)
            group by
                filled.experiment_index,
                filled.phase,
                segmentation,
                segment_value,
                arrival_day,
                unit_count,
                filled_arms
            having count(*) = filled_arms
        ),

        known as (
            select distinct stored.experiment_index, phase, segmentation, segment_value
            from {{ steps.stored_populations }} as stored
            inner join
                {{ steps.segmentations }} as segmentations
                on {{ unlinked.match_columns("stored", "segmentations", ["experiment_index", "segment_name"]) }}
            where segment_value <> 'other'
        ),

        -- Known values come first, so that the limit counts them.
        ranked as (
            select
                *,
                row_number() over (
                    partition by {{ column | join(", ") }}
                    order by opens_on, unit_count desc, segment_value
                ) as value_rank
            from
                (
                    select
                        {{ value }},
                        min(arrival_day) as opens_on,
                        min_by(unit_count, arrival_day) as unit_count
                    from
                        (
                            select *
                            from ready
                            union all
                            select *, 0, 0
                            from known
                        ) as candidates
                    group by all
                ) as firsts
        )

    select ranked.experiment_index, variant, ranked.phase, segment_name, segment_value, opens_on
    from ranked
    inner join
        started
        on {{ unlinked.match_columns("ranked", "started", column[:2]) }}
        and started.first_day <= opens_on
    inner join {{ steps.arms }} as arms on started.arm_index = arms.arm_index
    inner join
        {{ steps.segmentations }} as segmentations
        on {{ unlinked.match_columns("ranked", "segmentations", ["experiment_index", "segmentation"]) }}
    where opens_on > 0 and value_rank <= {{ unlinked.get_limits().segment_values }}
{% endmacro %}
