{# Each experiment's salts, for the whole (segmentation 0) and each segment column. Equal salts share a `salt_index`.
   Earlier units join a column that was added later on its `first_day`. #}
{% macro select_segmentations(context, group, experiments) %}
    with
        named as (
            select experiment_id, 0 as segmentation, 'all' as segment_name
            from {{ experiments }}
            {% for name in group.segment_names %}
                union all
                select experiment_id, {{ loop.index }}, segment_name
                from ({{ unlinked.select_segment_names(experiments) }}) as segments
                where segment_name = {{ unlinked.quote_literal(name) }}
            {% endfor %}
        ),

        stored as (
            select experiment_id, segment_name, min(batch_day) as stored_day
            from {{ context.enrollments }}
            group by all
        ),

        salted as (
            select
                experiment_index,
                segmentation,
                segment_name,
                least(stored_day, first_new_day) as first_day,
                {{ unlinked.compute_unit_salt("secret", "hash_version", "experiment_id", "segment_name") }}
                as salt
            from {{ experiments }} as experiments
            inner join {{ context.key_ring }} on key_fingerprint = fingerprint
            inner join named using (experiment_id)
            left join stored using (experiment_id, segment_name)
        )

    select *, cast(dense_rank() over (order by salt) as int) as salt_index
    from salted
{% endmacro %}

{# A unit's value in the segment column that `segmentation` names. #}
{% macro get_segment_value(group) -%}
    {%- if group.segment_names -%}
        case
            segmentation
            {% for name in group.segment_names %}
                when {{ loop.index }} then segment_{{ loop.index }}
            {% endfor %}
            else 'all'
        end
    {%- else -%} 'all'
    {%- endif -%}
{%- endmacro %}

{# The parts of the digest that a group uses, beside the columns of `rows`, which has salt and unit_id. #}
{% macro select_digest_bits(group, rows, columns) %}
    select
        {{ columns | join(", ") }},
        cast({{ unlinked.get_cluster_bits("digest") }} as int) as cluster_bits
        {% if group.segment_names %}
            , {{ unlinked.get_queue_bits("digest") }} as queue_bits
        {% endif %}
        {% for word in unlinked.get_leading_words("digest") if group.has_subsets %}
            , {{ word }} as word_{{ loop.index0 }}
        {% endfor %}
    from
        (
            select
                {{ columns | join(", ") }},
                {{ unlinked.compute_unit_digest("salt", "unit_id") }} as digest
            from ({{ rows }}) as salted
        ) as digests
{% endmacro %}

{# Each unit once per segmentation. `condition` leaves out the units that this run doesn't touch. #}
{% macro select_segmented_units(group, units, segmentations, condition="true") %}
    select
        {{ unlinked.get_unit_key() }} as unit_key,
        unit_id,
        arm_index,
        greatest(arrival_day, segmentations.first_day) as arrival_day,
        measure_from,
        segmentation,
        salt,
        salt_index,
        {{ unlinked.get_segment_value(group) }} as segment_value
    from {{ units }} as units
    inner join {{ segmentations }} as segmentations using (experiment_index)
    where {{ condition }}
{% endmacro %}

{# One digest per unit and salt, for units that are in several experiments or segmentations. #}
{% macro select_shared_digests(group, steps, condition) %}
    {% set units, segmentations = steps.units, steps.segmentations %}
    {% set rows %}
        select salt_index, unit_id, salt
        from (
            select salt_index, unit_id, max(arrival_day) as arrival_day
            from {{ units }} as units
            inner join (select distinct experiment_index, salt_index from {{ segmentations }}) as salts using (experiment_index)
            group by salt_index, unit_id
        ) as units
        inner join (select distinct salt_index, salt from {{ segmentations }}) as salts using (salt_index)
        where {{ condition }}
    {% endset %}
    {{ unlinked.select_digest_bits(group, rows, ["salt_index", "unit_id"]) }}
{% endmacro %}

{# Each unit's population, cluster and buckets, once per segmentation. `digests` is none if no unit is shared. #}
{% macro select_unit_buckets(group, steps, condition) %}
    {% set columns = ["unit_key", "arm_index", "arrival_day", "measure_from", "segmentation", "segment_value"] %}
    {% set arm = ["arm_index", "segmentation"] %}
    with
        hashed as (
            {% if steps.digests %}
                select *
                from
                    (
                        {{ unlinked.select_segmented_units(group, steps.units, steps.segmentations) }}
                    ) as segmented
                inner join {{ steps.digests }} using (salt_index, unit_id)
            {% else %}
                {{ unlinked.select_digest_bits(group, unlinked.select_segmented_units(group, steps.units, steps.segmentations, condition), columns) }}
            {% endif %}
        )

        {% set own = "case when opened.population is null then fallback.{0} else opened.{0} end" if group.segment_names else "fallback.{0}" %}
    select
        unit_key,
        arrival_day,
        measure_from,
        {{ own.format("population") }} as population,
        {{ unlinked.mask_low_bits("cluster_bits", own.format("clusters")) }} as cluster
        {% if group.has_subsets %}
            ,
            {{ own.format("subsets") }} is not null as has_subsets,
            {{ unlinked.select_panel_buckets("coalesce(" ~ own.format("buckets") ~ ", 1)") }}
        {% endif %}
    from hashed
    inner join
        (select * from {{ steps.populations }} where opens_on = 0) as fallback
        on {{ unlinked.match_columns("hashed", "fallback", arm) }}
    {% if group.segment_names %}
        left join
            (select * from {{ steps.populations }} where opens_on > 0) as opened
            on {{ unlinked.match_columns("hashed", "opened", arm + ["segment_value"]) }}
            and hashed.arrival_day >= opened.opens_on
            -- Earlier formats put each arm's first units in `other`, where they stay.
            and {{ unlinked.get_queue_position("hashed.arrival_day", "queue_bits") }}
            > coalesce(opened.other_through, 0)
    {% endif %}
{% endmacro %}

{#
    The units that a run must hash: newcomers, and those with events. Finding them costs a scan of the
    events, so all are hashed if the events are as many as the units, or if all units must be counted.
#}
{% macro needs_hashing(context, group) %}
    {% if group.is_reconciling or group.has_windows or 2 * group.event_rows >= group.assignment_rows %}
        {{ return("true") }}
    {% endif %}
    {% set first_day, last_day = group.first_day, group.last_day %}
    {{ return(
        "arrival_day >= " ~ [first_day, group.first_new_day] | min ~ " or units.unit_id in (select unit_id from ("
        ~ unlinked.select_event_scan(context, group, unlinked.list_event_names(group), [], first_day, last_day) ~ ") as events)"
    ) }}
{% endmacro %}
