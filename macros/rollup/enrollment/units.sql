{# One row per arm and phase. `arm_rank` breaks ties between simultaneous assignments. #}
{% macro select_arms(context, experiments, changed_phases) %}
    {% set offsets = context.utc_offsets %}
    {% set phase_start = unlinked.get_effective_phase_start(offsets) %}
    select
        cast(row_number() over (order by experiment_index, variant, phase) as int) as arm_index,
        cast(dense_rank() over (partition by experiment_index order by variant) as int) as arm_rank,
        experiment_index,
        experiment_id,
        variant,
        phase,
        {{ phase_start }} as phase_start_micros,
        allocation,
        coalesce(lead({{ phase_start }}) over phases, {{ 2 ** 62 }}) as phase_end_micros,
        {{ unlinked.convert_day_to_micros(offsets, "start_day") }} as launch_micros,
        {{ unlinked.convert_day_to_micros(offsets, "(least(end_day, enrollment_end_day) + 1)") }}
        as enrollment_end_micros,
        first_day,
        end_day,
        enroll_through,
        pre_period_days,
        assigned_before_launch,
        arm_count
    from {{ experiments }} as experiments
    inner join {{ context.variants }} using (experiment_id)
    left join {{ changed_phases }} using (experiment_id, phase)
    window phases as (partition by experiment_index, variant order by phase)
{% endmacro %}

{# A condition that keeps one hash partition of the units. #}
{% macro is_in_partition(unit_id, group, partition_index) %}
    {% if group.partition_count == 1 %} {{ return("true") }} {% endif %}
    {{ return(unlinked.compute_noncryptographic_hash([unit_id], group.partition_count) ~ " = " ~ partition_index) }}
{% endmacro %}

{# Each unit's first assignment, and the periods in which its events count. #}
{% macro select_units(context, plan, group, arms, partition_index) %}
    {% set offsets = context.utc_offsets %}
    {% set event_unit_column = context.event_columns[group.unit_id_column] %}
    with
        spellings as (
            select distinct
                experiment_text,
                variant_text,
                experiment_index,
                arm_rank,
                enroll_through,
                enrollment_end_micros
            from {{ plan.assignment_days }}
            inner join {{ arms }} using (experiment_id, variant)
        ),

        -- Arrival day, time and arm in one number, since its minimum is cheaper than a struct's.
        ranked as (
            select
                *,
                {{ unlinked.cast_wide_integer("arrival_day") }} * {{ 2 ** 61 }}
                + (assigned_at * 128 + arm_rank) as precedence
            from
                {{ unlinked.read_exposures(context, event_unit_column, group.segment_names) }}
                as exposures
            inner join spellings using (experiment_text, variant_text)
            where
                {{ unlinked.is_in_partition("unit_id", group, partition_index) }}
                and case
                    when is_readable
                    then arrival_day <= enroll_through and assigned_at < enrollment_end_micros
                end
        ),

        firsts as (
            select
                experiment_index,
                unit_id,
                min(precedence) as precedence,
                min(arm_rank) <> max(arm_rank) as is_conflicted
                {% for name in group.segment_names %}
                    ,
                    min(
                        {{ unlinked.build_struct({"precedence": "precedence", "value": "segment_" ~ loop.index}) }}
                    ) as segment_{{ loop.index }}
                {% endfor %}
            from ranked
            group by experiment_index, unit_id
        ),

        unpacked as (
            select
                *,
                cast({{ unlinked.shift_right("precedence", 61) }} as int) as arrival_day,
                cast({{ unlinked.mask_low_bits("precedence", 2 ** 61) }} as bigint) as time_and_arm,
                cast({{ unlinked.mask_low_bits("time_and_arm", 128) }} as int) as arm_rank,
                {{ unlinked.shift_right("time_and_arm", 7) }} as assigned_at,
                {{ unlinked.convert_micros_to_day(offsets, "assigned_at") }} as assigned_day
            from firsts
        )

        {% set start = unlinked.convert_day_to_micros(offsets, "assigned_day") if context.event_columns.occurred_at.type == "date" else "assigned_at" %}
        {% set pre_to = "greatest(" ~ start ~ ", case when assigned_before_launch then launch_micros else 0 end)" %}
    select
        unpacked.experiment_index,
        arm_index,
        unit_id,
        greatest(arrival_day, first_day) as arrival_day,
        is_conflicted,
        greatest({{ start }}, launch_micros) as measure_from,
        end_day,
        {{ pre_to }}
        - cast(pre_period_days as bigint) * {{ unlinked.get_day_micros() }} as pre_from,
        {{ pre_to }} as pre_to
        {% for name in group.segment_names %}
            ,
            -- `other` is the name of the units that are in no segment of their own.
            case
                trim(coalesce(segment_{{ loop.index }}.value, ''))
                when ''
                then 'other'
                when 'other'
                then 'other (value)'
                else trim(segment_{{ loop.index }}.value)
            end as segment_{{ loop.index }}
        {% endfor %}
    from unpacked
    inner join
        {{ arms }} as arms
        on {{ unlinked.match_columns("unpacked", "arms", ["experiment_index", "arm_rank"]) }}
        and case
            when assigned_at < phase_end_micros then assigned_at >= coalesce(phase_start_micros, 0)
        end
{% endmacro %}

{# Identifies a row of the units table, read as `units`. #}
{% macro get_unit_key() %}
    {{ return(unlinked.get_row_key("units", "experiment_index", "unit_id")) }}
{% endmacro %}

{# Units by the days on which they arrive and are first measured, for planning the passes. #}
{% macro select_arrival_summary(context, units) %}
    select
        arrival_day,
        {{ unlinked.convert_micros_to_day(context.utc_offsets, "measure_from") }} as start_day,
        count(*) as unit_count,
        {{ unlinked.convert_micros_to_day(context.utc_offsets, "greatest(min(pre_from), 0)") }}
        as pre_day
    from {{ units }}
    group by 1, 2
{% endmacro %}

{% macro select_conflicts(units) %}
    select experiment_index, count(*) as unit_count
    from {{ units }}
    where is_conflicted
    group by experiment_index
{% endmacro %}
