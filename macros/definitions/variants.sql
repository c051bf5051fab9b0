{# One row per arm and phase, typed, with allocations that sum to 1 in each phase. #}
{% macro select_variant_definitions() %}
    {% set limits = unlinked.get_limits() %}
    {% set utc_offsets = unlinked.get_utc_offsets() if execute else none %}
    {% set time_pattern = "^(.*?)[ T,]+([0-9]{1,2}:.*)$" %}
    with
        cells as (
            {{ unlinked.select_text_rows(
                "variants", ["experiment_id", "variant", "is_control"], ["allocation", "phase_starts_at"]
            ) }}
        ),

        parsed as (
            select
                *,
                {{ unlinked.parse_date(unlinked.extract_match("phase_starts_at", time_pattern, 1)) }}
                as phase_start_date,
                {{ unlinked.extract_match("phase_starts_at", time_pattern, 2) }}
                as phase_start_time,
                {{ unlinked.parse_boolean("is_control") }} as parsed_is_control,
                {{ unlinked.parse_number("allocation") }} as parsed_allocation,
                {{ unlinked.convert_date_to_day(unlinked.parse_date("phase_starts_at")) }}
                as phase_start_day
            from cells
            where experiment_id is not null
        ),

        timed as (
            select
                *,
                case
                    when phase_starts_at like '%:%'
                    then
                        {{ unlinked.parse_text_micros("(" ~ unlinked.cast_text("phase_start_date") ~ " || ' ' || phase_start_time)") }}
                    else
                        {{ unlinked.convert_day_to_micros(utc_offsets, "phase_start_day") if execute else "null" }}
                end as start_micros
            from parsed
        ),

        declared as (
            select
                experiment_id,
                coalesce(variant, '(blank)') as variant,
                start_micros,
                count(allocation) as allocation_count,
                max(parsed_allocation) as allocation,
                max(parsed_is_control) as is_control,
                min(
                    case
                        when variant is null
                        then 'a row has no variant. Fill it in, or remove the row.'
                        when is_control is not null and parsed_is_control is null
                        then 'is_control must be true, false or blank.'
                        when
                            phase_starts_at is not null
                            and not {{ unlinked.is_readable_time("start_micros") }}
                        then
                            'phase_starts_at is not a date or time that reads only one way. Write it as YYYY-MM-DD or YYYY-MM-DD HH:MM:SS.'
                    end
                ) as row_error,
                count(*) as row_count
            from timed
            group by experiment_id, coalesce(variant, '(blank)'), start_micros
        ),

        arms as (
            select
                experiment_id,
                variant,
                coalesce(max(is_control), false) as is_control,
                min(is_control) <> max(is_control) as changes_role,
                count(*) over (partition by experiment_id) as arm_count,
                count(case when max(is_control) then 1 end) over (
                    partition by experiment_id
                ) as control_count
            from declared
            group by experiment_id, variant
        ),

        phases as (
            select
                experiment_id,
                start_micros,
                row_number() over (partition by experiment_id order by start_micros nulls first)
                - 1 as phase,
                count(*) as arm_count,
                sum(allocation_count) as allocation_count,
                sum(allocation) as allocation_total
            from declared
            group by experiment_id, start_micros
        )

    select
        arms.experiment_id,
        arms.variant,
        cast(phases.phase as int) as phase,
        case when phases.phase > 0 then phases.start_micros end as phase_start_micros,
        arms.is_control or arms.arm_count = 1 as is_control,
        case
            when declared.variant is null
            then 0e0
            else
                coalesce(
                    declared.allocation / nullif(phases.allocation_total, 0), 1e0 / phases.arm_count
                )
        end as allocation,
        'In the variants input, ' || case
            when declared.row_error is not null
            then declared.row_error
            when declared.row_count > 1
            then
                'variant '
                || arms.variant
                || ' has '
                || declared.row_count
                || ' rows. Remove the duplicate definitions, or give each its own phase_starts_at.'
            when arms.changes_role
            then
                'is_control of variant '
                || arms.variant
                || ' differs between phases. Keep one control throughout.'
            when arms.arm_count > 1 and arms.control_count <> 1
            then
                'this experiment has '
                || arms.control_count
                || ' controls. Set is_control on exactly one variant.'
            when arms.arm_count > {{ limits.variants }}
            then 'this experiment has more than {{ limits.variants }} variants. Split it.'
            when phases.phase >= {{ limits.phases }}
            then 'this experiment has more than {{ limits.phases }} phases. Split it.'
            when
                declared.variant is not null
                and phases.allocation_count > 0
                and not coalesce(declared.allocation >= 0 and phases.allocation_total > 0, false)
            then
                'allocation must be a share such as 0.5, 1/2 or 50% on every variant of a phase, or blank on all.'
        end as validation_error
    from arms
    inner join phases on arms.experiment_id = phases.experiment_id
    left join
        declared
        on arms.experiment_id = declared.experiment_id
        and arms.variant = declared.variant
        and phases.start_micros is not distinct from declared.start_micros
{% endmacro %}
