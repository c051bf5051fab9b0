{#
    Per experiment and metric: its spec, its days, and `history_days`, the days of loaded events that a batch
    reads. `available_from` is the first day after the source's last loss of the metric's events.
#}
{% macro select_metric_progress(context, steps) %}
    {% set fields, day_micros = unlinked.get_metric_spec_fields(), unlinked.get_day_micros() ~ "e0" %}
    {# When the clocks go forward, a window that is read as it closes can reach into one more day. #}
    {% set clock_change_micros %}
        case
            when declared.entry_offset_micros <= start_micros then 0
            {% for offset in context.utc_offsets[:-1] %}
                {% set shift_micros = offset.offset_micros - context.utc_offsets[loop.index].offset_micros %}
                when {{ shift_micros }} > 0 and {{ offset.first_day }}
                    between start_day and case when ends_on is null then {{ context.through_day }} + 7 else end_day end + 1
                then {{ shift_micros }}
            {% endfor %}
            else 0
        end
    {% endset %}
    with
        stored as (
            select
                experiment_id,
                metric,
                min(batch_day) as first_day,
                max(batch_day) as stored_through,
                count(*) as stored_days,
                max(batch_day) filter (where events_attributed is not null) as counted_through
                {% for name in fields %}, max({{ name }}) as {{ name }}{% endfor %}
            from {{ context.ledger }}
            group by experiment_id, metric
        ),

        sources as (
            select
                experiment_id,
                metric,
                max(loaded_day) filter (where lost_write_id is not null) + 1 as available_from,
                min(if(events_read > 0 and not is_deleted, loaded_day, null)) as first_live_day,
                min({{ unlinked.get_retention_days("event_name") }}) as retention_days
            from {{ steps.metric_event_names }}
            left join {{ steps.partitions }} using (event_name)
            group by experiment_id, metric
        ),

        declared as (
            select
                *,
                {{ unlinked.get_lookback() }} as lookback,
                coalesce(window_start_micros, 0) as start_micros
            from {{ context.metrics }}
            qualify
                row_number() over (partition by experiment_id, metric order by metric_spec_id) = 1
        ),

        spans as (
            select
                declared.* except (declared_spec),
                stored_days > 0
                and (
                    false
                    {% for name in fields %}
                        or stored.{{ name }} is distinct from declared.{{ name }}
                    {% endfor %}
                ) as is_stale_spec,
                stored_through,
                coalesce(stored_days, 0) as stored_days,
                coalesce(
                    stored_days <> counted_through - stored.first_day + 1, stored_days > 0, false
                ) as has_lost_batches,
                available_from,
                first_live_day,
                retention_days,
                -- A new metric takes the days whose events the source still has, as do the other
                -- parts of its ratio.
                case
                    when stored_days > 0
                    then stored.first_day
                    when experiments.first_day is not null
                    then greatest(experiments.first_day, max(available_from) over ratio)
                end as first_day,
                last_day as experiment_last_day,
                start_day,
                end_day,
                is_closed,
                is_immutable,
                cast(floor(least(start_micros, 0) / {{ day_micros }}) as int) as lead_days,
                cast(start_day + floor(start_micros / {{ day_micros }}) as int) as earliest_day,
                lookback = 'window'
                and declared.window_end_micros is null
                and ends_on is null as is_unbounded,
                declared.window_end_micros - start_micros as window_micros,
                declared.entry_offset_micros
                - start_micros
                + {{ clock_change_micros }} as entry_micros
            from declared
            inner join {{ steps.experiments }} as experiments using (experiment_id)
            left join stored using (experiment_id, metric)
            left join sources using (experiment_id, metric)
            window ratio as (partition by experiment_id, ratio_key, stored_days > 0)
        )

    select
        * except (entry_micros),
        cast(ceil(window_micros / {{ day_micros }}) + 1 as int) as window_days,
        cast(
            greatest(
                coalesce(
                    ceil(entry_micros / {{ day_micros }}),
                    floor(- least(start_micros, 0) / {{ day_micros }})
                )
                + 1,
                case
                    when is_unbounded
                    then retention_days
                    when lookback = 'window'
                    then least(window_days, end_day - earliest_day + 1)
                end
            ) as int
        ) as history_days,
        -- With no window and no ends_on, a metric ends when it reaches the policy.
        greatest(
            least(experiment_last_day, if(is_unbounded, earliest_day + retention_days - 1, null)),
            stored_through
        ) as last_day
    from spans
{% endmacro %}

{# Per stored batch: its partitions' rows, and whether they have changed, or were deleted, without being counted. #}
{% macro select_uncounted_batches(context, steps) %}
    select
        experiment_id,
        metric,
        batch_day,
        min(loaded_day) as loaded_day,
        bool_or(not is_deleted and grown_write_id > write_id) as is_stale,
        sum(events_read) - min(counted_rows) as added_rows,
        sum(events_read) as row_count
    from
        (
            select experiment_id, metric, batch_day, write_id, events_read as counted_rows
            from {{ context.ledger }}
        ) as ledger
    inner join {{ steps.experiments }} using (experiment_id)
    inner join {{ steps.metric_event_names }} using (experiment_id, metric)
    inner join {{ steps.partitions }} using (event_name, batch_day)
    where is_same_timezone and events_read > 0
    group by experiment_id, metric, batch_day
    having
        bool_or(
            (grown_write_id > write_id or is_deleted and lost_write_id <= write_id)
            and coalesce({{ unlinked.convert_date_to_day("occurred_from") }} <= end_day, true)
        )
{% endmacro %}

{#
    The days from which a metric should be rolled again, because rows or assignments were added or the operator
    asked. It can be if they are pending, and the source has lost nothing that they read since they were stored.
#}
{% macro select_restatements(context, steps, request) %}
    with
        candidates as (
            select experiment_id, metric, batch_day, false as is_for_assignments
            from ({{ unlinked.select_uncounted_batches(context, steps) }}) as uncounted
            where is_stale
            union all
            select experiment_id, metric, greatest(backdated_from, metrics.first_day), true
            from {{ steps.metrics }} as metrics
            inner join {{ steps.experiments }} using (experiment_id)
            where backdated_from <= stored_through
            {% if context.identities %}
                union all
                select experiment_id, metric, batch_day, false
                from ({{ unlinked.select_linked_batches(context, steps) }}) as batches
                where backdated_links > 0
            {% endif %}
            {% if request %}
                union all
                select experiment_id, metric, {{ request.day }}, false
                from {{ steps.metrics }}
                where
                    {{ request.day }} between first_day and stored_through
                    and {{ request.condition }}
            {% endif %}
        ),

        lookback_ranges as (
            select
                candidates.*,
                write_id,
                is_pending,
                min(history_days) as history_days,
                min(earliest_day) as earliest_day,
                min(first_assigned_day + lead_days) filter (
                    where arrival_day >= batch_day
                ) as assigned_day
            from candidates
            inner join {{ steps.metrics }} using (experiment_id, metric)
            inner join
                {{ unlinked.read_pending_flags(context) }} as ledger using (
                    experiment_id, metric, batch_day
                )
            left join {{ steps.assignment_days }} using (experiment_id)
            where not is_immutable
            group by all
        ),

        checked as (
            select
                experiment_id,
                metric,
                ranges.batch_day,
                is_for_assignments,
                count(lost.loaded_day) = 0 and bool_or(is_pending) as is_whole
            from lookback_ranges as ranges
            inner join {{ steps.metric_event_names }} as names using (experiment_id, metric)
            left join
                {{ steps.partitions }} as lost
                on names.event_name = lost.event_name
                and lost_write_id > write_id
                and lost.batch_day >= least(
                    ranges.batch_day,
                    greatest(earliest_day, least(ranges.batch_day - history_days + 1, assigned_day))
                )
            group by all
        )

    -- Assignments are restated for all of an experiment's metrics or for none.
    select *, if(is_for_assignments, bool_and(is_whole) over reason, is_whole) as is_possible
    from checked
    window reason as (partition by experiment_id, is_for_assignments)
{% endmacro %}

{# The batches to roll or restate, blocked ones included. `lookback_start_day` is the first loaded day that each
   needs, and `outcome_start_day` and `pre_start_day` are the first that each period finds in the source. #}
{% macro select_pending_batches(context, steps) %}
    {% set days = unlinked.list_integers("next_day", "least(last_day, next_day + " ~ unlinked.get_limits().days ~ ")") %}
    with
        restatements as (
            select experiment_id, metric, min(batch_day) as restate_from
            from {{ steps.restatements }}
            where is_possible
            group by all
        ),

        spans as (
            select *, least(restate_from, coalesce(stored_through + 1, first_day)) as next_day
            from {{ steps.metrics }}
            left join restatements using (experiment_id, metric)
            where not (is_immutable and stored_days = 0)
        ),

        arrivals as (
            select experiment_id, arrival_day as batch_day, min(first_assigned_day) as assigned_day
            from {{ steps.assignment_days }}
            where is_readable
            group by all
        ),

        days as (
            select
                *,
                least(
                    batch_day,
                    greatest(earliest_day, batch_day - history_days + 1),
                    assigned_day + lead_days
                ) as read_day
            from
                (
                    select *, {{ unlinked.unnest_array(days) }} as batch_day
                    from spans
                    where next_day <= last_day
                ) as listed
            left join arrivals using (experiment_id, batch_day)
        )

    select
        experiment_id,
        metric,
        cast(batch_day as int) as batch_day,
        is_restatement is not null as is_restatement,
        {% for name, day in {
            "lookback": "assigned_day + lead_days - least(pre_period_days, if(stored_days > 0, retention_days - 1, null)), read_day",
            "outcome": "batch_day, greatest(read_day, coalesce(first_live_day, batch_day))",
            "pre": "batch_day, greatest(read_day - pre_period_days, coalesce(first_live_day, batch_day))",
        }.items() %}
            cast(least({{ day }}) as int) as {{ name }}_start_day{{ "," if not loop.last }}
        {% endfor %}
    from days
    inner join {{ steps.experiments }} using (experiment_id)
    left join
        (
            select experiment_id, metric, batch_day, true as is_restatement
            from {{ context.ledger }}
        ) as ledger using (experiment_id, metric, batch_day)
    where is_restatement is null or batch_day >= restate_from
{% endmacro %}

{# The pending batches that no error blocks. A restatement runs whole or not at all. #}
{% macro select_runnable_batches(context, plan) %}
    select pending.*
    from {{ plan.pending_batches }} as pending
    inner join {{ plan.metrics }} as metrics using (experiment_id, metric)
    where
        (batch_day <= {{ context.through_day }} or is_restatement)
        and not {{ unlinked.has_unresolved_cap() }}
        and
        not {{ unlinked.is_held(plan, "pending", "from_day <= greatest(pending.batch_day, metrics.stored_through)") }}
{% endmacro %}
