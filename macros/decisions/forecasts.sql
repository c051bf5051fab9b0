{# Without an `ends_on`, a decision that is further away than this many days counts as unreachable. #}
{% macro get_max_wait_days() %} {{ return(365) }} {% endmacro %}

{# Per treatment: the units that it and the control enrolled in their shared phases, and last week's daily rate. #}
{% macro select_enrollment_rates(experiments, variants, enrollments) %}
    with
        pair_days as (
            select
                treatments.experiment_id,
                treatments.variant,
                batch_date,
                sum(newcomers) as new_unit_count,
                -- The launch day's units say nothing of the rate since.
                greatest(min(batch_date) over pair, experiments.starts_on) as launch_date,
                least(max(batch_date) over pair, experiments.ends_on) as last_date,
                least(last_date - launch_date, 7) as day_count
            from {{ variants }} as treatments
            inner join {{ experiments }} as experiments using (experiment_id)
            inner join {{ variants }} as controls using (experiment_id, phase)
            inner join {{ enrollments }} as enrollments using (experiment_id, phase)
            where
                treatments.is_control is not true
                and controls.is_control
                and least(treatments.allocation, controls.allocation) > 0
                and enrollments.variant in (treatments.variant, controls.variant)
                and segment_name = 'all'
                and segment_value = 'all'
            group by
                treatments.experiment_id,
                treatments.variant,
                batch_date,
                experiments.starts_on,
                experiments.ends_on
            window pair as (partition by treatments.experiment_id, treatments.variant)
        )

    select
        experiment_id,
        variant,
        sum(new_unit_count) as enrolled_count,
        max(batch_date) filter (new_unit_count > 0) as last_enrollment_date,
        sum(if(last_date - batch_date between 0 and day_count - 1, new_unit_count, 0))
        / nullif(greatest(max(day_count), 0), 0) as recent_rate
    from pair_days
    group by all
{% endmacro %}

{# The days until `required` units count. Units count `lag_days` after they enroll. Null if too few will. #}
{% macro estimate_days_until(required) %}
    case
        when {{ required }} <= unit_count
        then 0
        when {{ required }} <= expected_count
        then lag_days * ({{ required }} - unit_count) / (expected_count - unit_count)
        else lag_days + ({{ required }} - expected_count) / nullif(units_per_day, 0)
    end
{% endmacro %}

{# `verdicts` with the days that each open goal or guardrail needs, and whether it will get them. #}
{% macro select_forecasts(verdicts, rates) %}
    {% set day_micros, closed_fraction = unlinked.get_day_micros(), unlinked.get_min_closed_fraction() %}
    with
        progress as (
            select
                *,
                coalesce(as_of_date, starts_on - 1) as last_date,
                last_date - starts_on + 1 as elapsed_days,
                ends_on - last_date as days_to_end,
                coalesce(entry_offset_micros, 0) / {{ day_micros }} as lag_days,
                starts_on + cast(floor(lag_days) as int) as first_count_date,
                if(enrollment_ends_on <= last_date, 0, recent_rate) as units_per_day,
                -- Enrolled units count later, and enrollment may stop before the experiment does.
                greatest(unit_count, if(lag_days > 0, enrolled_count, 0)) as expected_count,
                expected_count + units_per_day * (enrollment_ends_on - last_date) as max_count,
                -- The distance from the estimate to the threshold that its interval can clear
                -- first.
                if(
                    metric_role = 'goal',
                    greatest(direction * lift, target_lift - direction * lift),
                    abs(direction * lift + margin)
                ) as distance,
                -- Power is planned for a true lift on a threshold. One between them takes longer.
                case
                    when
                        verdict = 'windows_open'
                        and (
                            benefit_lower > 0
                            or metric_role = 'guardrail'
                            and (margin is null or relative_lower > - margin)
                        )
                    then 0
                    when units_needed > unit_count
                    then units_needed
                    when verdict <> 'insufficient_data' and not is_interval_doubtful
                    then
                        unit_count
                        * pow((relative_upper - relative_lower) / 2 / nullif(distance, 0), 2)
                end as required_count,
                coalesce(
                    required_count * units_needed_at_end / units_needed, required_count
                ) as required_at_end
            from {{ verdicts }}
            left join {{ rates }} using (experiment_id, variant)
        ),

        waits as (
            select
                *,
                {{ unlinked.estimate_days_until("required_count") }} as days_to_count,
                {{ unlinked.estimate_days_until("required_at_end") }} <= days_to_end
                and required_at_end <= coalesce(max_count, 'inf') as is_powered_at_end,
                if(
                    is_powered_at_end and days_to_end > 0,
                    least(days_to_count, days_to_end),
                    days_to_count
                ) as power_days,
                -- Windows close once enrollment has stopped, or the open ones are a small share.
                coalesce(window_end_micros, 0) / {{ day_micros }} as window_days,
                case
                    when closed_fraction >= {{ closed_fraction }}
                    then 0
                    when units_per_day = 0
                    then last_enrollment_date - last_date + window_days
                    else
                        least(
                            enrollment_ends_on - last_date + window_days,
                            (window_days - lag_days) / (1 - {{ closed_fraction }})
                            - unit_count / units_per_day
                        )
                end as closing_days,
                case
                    when not is_open
                    then 0
                    when verdict in ('unreliable', 'no_estimate')
                    then null
                    when power_days + closing_days is not null
                    then ceil(greatest(power_days, closing_days, window_days - elapsed_days, 1))
                end as days_needed,
                -- With no new units, precision grows at most with the time that each is measured.
                units_per_day = 0
                and (window_end_micros is null or closed_fraction < 1)
                and required_at_end
                <= unit_count * (1 + coalesce(days_to_end, 28) / elapsed_days) as may_accumulate,
                case
                    when not is_open or verdict = 'unreliable'
                    then null
                    when first_count_date > ends_on
                    then 'window_too_long'
                    when is_empty and elapsed_days >= min_days + lag_days
                    then 'no_data'
                    when is_empty
                    then null
                    when closing_days > days_to_end
                    then 'open_windows'
                    when units_per_day = 0 and power_days is null
                    then if(may_accumulate, null, 'no_enrollment')
                    when required_at_end > max_count
                    then 'enrollment_ends'
                    when days_needed > days_to_end
                    then 'ends'
                    when ends_on is null and days_needed > {{ unlinked.get_max_wait_days() }}
                    then 'too_slow'
                end as obstacle,
                metric
                || ' needs about '
                || {{ unlinked.format_count("round(required_at_end, 2 - cast(log10(greatest(required_at_end, 1)) as int))", "unit") }}
                || printf(' to resolve a change of %g%%', 100 * coalesce(margin, target_lift))
                || format(', and has {:,}', unit_count) as shortfall_text,
                'It ends in '
                || {{ unlinked.format_count("days_to_end", "day") }}
                || ', and is unlikely to give an answer: ' as ending_text
            from progress
        )

    select
        *,
        case
            when obstacle is not null then false when days_needed is not null then true
        end as is_reachable,
        case
            when not is_open or verdict = 'unreliable' or days_to_end <= 0
            then null
            when obstacle = 'window_too_long'
            then
                'Waiting won''t help: the window of ' || metric || ' is longer than the experiment.'
            when obstacle = 'no_data'
            then 'Waiting won''t help while ' || metric || ' has no data. Check its event name.'
            when obstacle = 'open_windows'
            then ending_text || 'too many windows of ' || metric || ' will still be open.'
            when obstacle = 'no_enrollment'
            then 'Waiting won''t help: no new units are arriving, and ' || shortfall_text || '.'
            when obstacle = 'enrollment_ends'
            then
                'Waiting won''t help: enrollment ends on '
                || enrollment_ends_on
                || ', and '
                || shortfall_text
                || '.'
            when obstacle = 'ends'
            then ending_text || shortfall_text || '.'
            when obstacle = 'too_slow'
            then
                'Waiting won''t help: '
                || shortfall_text
                || '. That would take '
                || {{ unlinked.format_count("days_needed", "more day") }}
                || '.'
            when is_empty and first_count_date > last_date and lag_days > 0
            then 'The first units of ' || metric || ' count on ' || first_count_date || '.'
            when days_needed is null and may_accumulate
            then 'No new units are arriving, but more days of activity may settle ' || metric || '.'
        end as outlook
    from waits
{% endmacro %}
