{#
    A pass is the specs that one statement computes for one date range. Specs share one if their units
    enter together, their periods agree, and they read the same earlier events. Its columns are:
        entering_from_day    the first day on which earlier events of entering units can have occurred
        history_from_day     the same for the other units, if a spec looks back
        reads_entering_only  whole windows are read as their units enter, and no late row adds to them
        shares_sums          ids are in enough experiments to pay for summing each id's events once
#}
{% macro select_passes(context, group, steps) %}
    {% set pass_key = "first_day, lookback, lead_micros, entry_micros, own_index" %}
    {% set entry_days = unlinked.divide_integers("entry_micros", unlinked.get_day_micros()) %}
    {% set first_entry_day = "greatest(arrival_day, if(entry_micros > 0, start_day + " ~ entry_days ~ " - 1, 0))" %}
    {% set can_share = group.overlap > 1 and not group.enrolled_aliases %}
    with
        specs as (
            select
                spec_index,
                event_name,
                lookback as spec_lookback,
                lead_days,
                least(window_start_micros, 0) as lead_micros,
                coalesce(entry_offset_micros, 0) as entry_micros,
                coalesce(window_days, {{ unlinked.get_last_readable_day() }}) as window_days,
                coalesce(window_end_micros <= entry_offset_micros + 1, false) as is_closed_on_entry,
                prior_funnel_steps is not null as is_funnel,
                if(
                    prior_funnel_steps is null and quantile_level is null, 0, spec_index
                ) as own_index,
                min(batch_day) as first_batch_day,
                max(batch_day) as last_batch_day,
                count(distinct experiment_index) as experiment_count
            from {{ steps.batches }} as batches
            group by all
        ),

        classified as (
            select
                *,
                case
                    when spec_lookback <> 'day' or has_late_rows then spec_lookback else 'none'
                end as lookback
            from ({{ unlinked.select_date_ranges(context, group, steps) }}) as ranges
            inner join specs on first_batch_day <= last_day and last_batch_day >= first_day
        ),

        ranked as (
            select
                *,
                row_number() over (partition by {{ pass_key }} order by event_name, spec_index)
                - 1 as spec_rank
            from classified
        ),

        passes as (
            select
                {{ pass_key }},
                last_day,
                has_late_rows,
                first_occurred_day,
                lead_days,
                is_funnel,
                {{ unlinked.divide_integers("spec_rank", unlinked.get_limits().metrics_at_a_time) }}
                as part_index,
                {{ unlinked.join_array("array_agg(" ~ unlinked.cast_text("spec_index") ~ ")", "','") }}
                as spec_indexes,
                greatest(max(window_days), {{ group.pre_period_days + 1 }}) as span_days,
                bool_and(
                    is_closed_on_entry and not has_late_rows and {{ not group.daily_names }}
                ) as reads_entering_only,
                max(experiment_count) = {{ group.experiment_count }} as is_for_all_experiments
            from ranked
            group by all
        ),

        -- The time of day and a change of clocks can each move an entry by a day.
        entered as (
            select
                passes.*,
                min(
                    case
                        when
                            {{ first_entry_day }}
                            between first_day - if(entry_micros > 0, 3, 0) and last_day
                        then greatest(pre_day + lead_days, 0)
                    end
                ) as entering_from_day,
                min(pre_day + lead_days) as earliest_day,
                sum(case when arrival_day < first_day then unit_count end) as earlier_units
            from passes
            left join
                ({{ unlinked.select_arrival_summary(context, steps.units) }}) as arrivals on true
            group by all
        )

    select
        *,
        case
            when reads_entering_only
            then null
            when lookback = 'day'
            then greatest(first_occurred_day, 0)
            when lookback = 'window'
            then greatest(first_occurred_day - span_days, earliest_day, 0)
        end as history_from_day,
        has_late_rows
        or lookback <> 'none'
        or coalesce(entering_from_day < last_day, false) as has_multiple_days,
        not reads_entering_only
        and not is_funnel
        and earlier_units
        >= 1.5
        * {{ "(select count(*) from " ~ steps.digests ~ ")" if can_share else "null" }}
        as shares_sums
    from entered
{% endmacro %}
