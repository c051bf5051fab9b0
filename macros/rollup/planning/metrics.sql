{#
    Per experiment and metric: its spec, its days, and `history_days`, the days of loaded events that a batch
    reads. `available_from` is the first day after the source's last loss of the metric's events.
#}
{% macro select_metric_progress(context, steps) %}
    {% set batch_day = unlinked.convert_date_to_day("batch_date") %}
    {% set fields = unlinked.get_metric_spec_fields() %}
    {% set day_micros = unlinked.get_day_micros() ~ "e0" %}
    {% set window_start = "coalesce(declared.window_start_micros, 0)" %}
    {% set key = ["experiment_id", "metric"] %}
    {# When the clocks go forward, a window that is read as it closes can reach into one more day. #}
    {% set clock_change_micros %}
        case
            when declared.entry_offset_micros <= {{ window_start }} then 0
            {% for offset in context.utc_offsets[:-1] %}
                {% set shift_micros = offset.offset_micros - context.utc_offsets[loop.index].offset_micros %}
                {% if shift_micros > 0 %}
                when {{ offset.first_day }} between start_day and coalesce({{ unlinked.convert_date_to_day("ends_on") }}, {{ context.through_day }} + 7) + 1
                then {{ shift_micros }}
                {% endif %}
            {% endfor %}
            else 0
        end
    {% endset %}
    with
        stored as (
            select
                experiment_id,
                metric,
                min({{ batch_day }}) as first_day,
                max({{ batch_day }}) as stored_through,
                count(*) as stored_days,
                max(
                    case when events_attributed is not null then {{ batch_day }} end
                ) as counted_through
                {% for name in fields %}, max({{ name }}) as {{ name }}{% endfor %}
            from {{ context.store }}
            where kind = 'ledger'
            group by experiment_id, metric
        ),

        sources as (
            select
                experiment_id,
                metric,
                max(losses.loaded_day) + 1 as available_from,
                min(losses.first_live_day) as first_live_day,
                min({{ unlinked.get_retention_days("names.event_name") }}) as retention_days
            from {{ steps.metric_event_names }} as names
            left join
                (
                    select
                        event_name,
                        max(case when lost_write_id is not null then loaded_day end) as loaded_day,
                        min(
                            case when events_read > 0 and not is_deleted then loaded_day end
                        ) as first_live_day
                    from {{ steps.partitions }}
                    group by event_name
                ) as losses
                on names.event_name = losses.event_name
            group by experiment_id, metric
        ),

        declared as (
            select *, {{ unlinked.get_lookback() }} as lookback
            from
                (
                    select
                        *,
                        row_number() over (
                            partition by experiment_id, metric order by metric_spec_id
                        ) as copy_rank
                    from {{ context.metrics }}
                ) as ranked
            where copy_rank = 1
        ),

        spans as (
            select
                declared.experiment_id,
                declared.metric,
                metric_spec_id,
                event_names,
                lookback,
                declared.validation_error,
                {% for name in fields %} declared.{{ name }}, {% endfor %}
                ratio_key,
                declared.definition_changes,
                stored_days > 0
                and (
                    {% for name in fields %}
                        {{ "or" if not loop.first }} stored.{{ name }}
                        is distinct from declared.{{ name }}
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
                coalesce(
                    stored.first_day,
                    greatest(
                        experiments.first_day,
                        case
                            when experiments.first_day is not null
                            then
                                max(available_from) over (
                                    partition by declared.experiment_id, ratio_key, stored_days > 0
                                )
                        end
                    )
                ) as first_day,
                experiments.last_day as experiment_last_day,
                start_day,
                end_day,
                is_closed,
                is_immutable,
                cast(floor(least({{ window_start }}, 0) / {{ day_micros }}) as int) as lead_days,
                cast(
                    start_day + floor({{ window_start }} / {{ day_micros }}) as int
                ) as earliest_day,
                lookback = 'window'
                and declared.window_end_micros is null
                and ends_on is null as is_unbounded,
                cast(
                    ceil((declared.window_end_micros - {{ window_start }}) / {{ day_micros }})
                    + 1 as int
                ) as window_days,
                cast(
                    case
                        when declared.entry_offset_micros is not null
                        then
                            ceil(
                                (
                                    declared.entry_offset_micros
                                    - {{ window_start }}
                                    + {{ clock_change_micros }}
                                )
                                / {{ day_micros }}
                            )
                        else floor(- least({{ window_start }}, 0) / {{ day_micros }})
                    end
                    + 1 as int
                ) as entry_days
            from declared
            inner join
                {{ steps.experiments }} as experiments
                on declared.experiment_id = experiments.experiment_id
            left join stored on {{ unlinked.match_columns("declared", "stored", key) }}
            left join sources on {{ unlinked.match_columns("declared", "sources", key) }}
        )

    select
        *,
        greatest(
            entry_days,
            case
                when is_unbounded
                then retention_days
                when lookback = 'window'
                then least(window_days, end_day - earliest_day + 1)
            end
        ) as history_days,
        -- With no window and no ends_on, a metric ends when it reaches the policy.
        greatest(
            least(
                experiment_last_day,
                case when is_unbounded then earliest_day + retention_days - 1 end
            ),
            stored_through
        ) as last_day
    from spans
{% endmacro %}

{# Per stored batch: its partitions' rows, and whether they have changed, or were deleted, without being counted. #}
{% macro select_uncounted_batches(context, steps, records) %}
    select
        ledger.experiment_id,
        ledger.metric,
        partitions.batch_day,
        min(partitions.loaded_day) as loaded_day,
        bool_or(
            not partitions.is_deleted and partitions.grown_write_id > ledger.write_id
        ) as is_stale,
        sum(partitions.events_read) - min(ledger.events_read) as added_rows,
        sum(partitions.events_read) as row_count
    from {{ records }} as ledger
    inner join
        {{ steps.experiments }} as experiments
        on ledger.experiment_id = experiments.experiment_id
        and is_same_timezone
    inner join
        {{ steps.metric_event_names }} as names
        on {{ unlinked.match_columns("ledger", "names", ["experiment_id", "metric"]) }}
    inner join
        {{ steps.partitions }} as partitions
        on names.event_name = partitions.event_name
        and {{ unlinked.convert_date_to_day("ledger.batch_date") }} = partitions.batch_day
    where ledger.kind = 'ledger' and partitions.events_read > 0
    group by ledger.experiment_id, ledger.metric, partitions.batch_day
    having
        bool_or(
            (
                partitions.grown_write_id > ledger.write_id
                or partitions.is_deleted
                and partitions.lost_write_id <= ledger.write_id
            )
            and coalesce(
                {{ unlinked.convert_date_to_day("partitions.occurred_from") }} <= end_day, true
            )
        )
{% endmacro %}

{#
    The days from which a metric should be rolled again, because rows or assignments were added or the operator
    asked. It can be if they are pending, and the source has lost nothing that they read since they were stored.
#}
{% macro select_restatements(context, steps, request) %}
    {% set key = ["experiment_id", "metric"] %}
    with
        candidates as (
            select experiment_id, metric, batch_day, false as is_for_assignments
            from
                (
                    {{ unlinked.select_uncounted_batches(context, steps, context.store) }}
                ) as uncounted
            where is_stale
            union all
            select metrics.experiment_id, metric, greatest(backdated_from, metrics.first_day), true
            from {{ steps.metrics }} as metrics
            inner join
                {{ steps.experiments }} as experiments
                on metrics.experiment_id = experiments.experiment_id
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
                candidates.experiment_id,
                candidates.metric,
                batch_day,
                is_for_assignments,
                ledger.write_id,
                greatest(
                    earliest_day,
                    least(batch_day - history_days + 1, min(first_assigned_day) + lead_days)
                ) as lookback_start_day
            from candidates
            inner join
                {{ steps.metrics }} as metrics
                on {{ unlinked.match_columns("candidates", "metrics", key) }}
                and not is_immutable
            inner join
                {{ context.store }} as ledger
                on ledger.kind = 'ledger'
                and {{ unlinked.match_columns("candidates", "ledger", key) }}
                and ledger.batch_date = {{ unlinked.convert_day_to_date("batch_day") }}
            left join
                {{ steps.assignment_days }} as days
                on candidates.experiment_id = days.experiment_id
                and arrival_day >= batch_day
            group by
                candidates.experiment_id,
                candidates.metric,
                batch_day,
                is_for_assignments,
                ledger.write_id,
                earliest_day,
                history_days,
                lead_days
        ),

        checked as (
            select
                lookback_ranges.experiment_id,
                lookback_ranges.metric,
                lookback_ranges.batch_day,
                is_for_assignments,
                count(lost.loaded_day) = 0 and count(pending.write_id) > 0 as is_whole
            from lookback_ranges
            inner join
                {{ steps.metric_event_names }} as names
                on {{ unlinked.match_columns("lookback_ranges", "names", key) }}
            left join
                {{ steps.partitions }} as lost
                on names.event_name = lost.event_name
                and lost.lost_write_id > lookback_ranges.write_id
                and lost.batch_day >= least(lookback_start_day, lookback_ranges.batch_day)
            left join
                {{ unlinked.get_pending_table(context.store) }} as pending
                on {{ unlinked.match_columns("lookback_ranges", "pending", key + ["write_id"]) }}
                and pending.batch_date
                = {{ unlinked.convert_day_to_date("lookback_ranges.batch_day") }}
                and pending.period = 'outcome'
                and pending.moment_id is null
            group by all
        )

    -- Assignments are restated for all of an experiment's metrics or for none.
    select
        experiment_id,
        metric,
        batch_day,
        is_for_assignments,
        case
            when is_for_assignments
            then bool_and(is_whole) over (partition by experiment_id, is_for_assignments)
            else is_whole
        end as is_possible
    from checked
{% endmacro %}

{# The batches to roll or restate, blocked ones included. `lookback_start_day` is the first loaded day that each
   needs, and `outcome_start_day` and `pre_start_day` are the first that each period finds in the source. #}
{% macro select_pending_batches(context, steps) %}
    {% set key = ["experiment_id", "metric"] %}
    with
        spans as (
            select
                metrics.*,
                restate_from,
                least(restate_from, coalesce(stored_through + 1, first_day)) as next_day
            from {{ steps.metrics }} as metrics
            left join
                (
                    select experiment_id, metric, min(batch_day) as restate_from
                    from {{ steps.restatements }}
                    where is_possible
                    group by all
                ) as restatements
                on {{ unlinked.match_columns("metrics", "restatements", key) }}
            where not (is_immutable and stored_days = 0)
        ),

        days as (
            select
                *,
                {{ unlinked.unnest_array(unlinked.list_integers("next_day", "least(last_day, next_day + " ~ unlinked.get_limits().days ~ ")")) }}
                as day
            from spans
            where next_day <= last_day
        )

    select
        days.experiment_id,
        days.metric,
        cast(day as int) as batch_day,
        ledger.kind is not null as is_restatement,
        cast(
            least(
                day,
                greatest(earliest_day, day - history_days + 1),
                arrivals.assigned_day
                + lead_days
                - least(
                    experiments.pre_period_days,
                    case when stored_days > 0 then retention_days - 1 end
                )
            ) as int
        ) as lookback_start_day,
        {% set outcome_start = "least(day, greatest(earliest_day, day - history_days + 1), arrivals.assigned_day + lead_days)" %}
        {% for name, start in [("outcome", outcome_start), ("pre", outcome_start ~ " - experiments.pre_period_days")] %}
            cast(
                least(day, greatest({{ start }}, coalesce(first_live_day, day))) as int
            ) as {{ name }}_start_day{{ "," if not loop.last }}
        {% endfor %}
    from days
    inner join
        {{ steps.experiments }} as experiments on days.experiment_id = experiments.experiment_id
    left join
        (
            select experiment_id, arrival_day, min(first_assigned_day) as assigned_day
            from {{ steps.assignment_days }}
            where is_readable
            group by all
        ) as arrivals
        on days.experiment_id = arrivals.experiment_id
        and day = arrivals.arrival_day
    left join
        {{ context.store }} as ledger
        on ledger.kind = 'ledger'
        and {{ unlinked.match_columns("days", "ledger", key) }}
        and ledger.batch_date = {{ unlinked.convert_day_to_date("day") }}
    where ledger.kind is null or day >= restate_from
{% endmacro %}

{# The pending batches that no error blocks. A restatement runs whole or not at all. #}
{% macro select_runnable_batches(context, plan) %}
    select pending.*, metrics.metric_spec_id
    from {{ plan.pending_batches }} as pending
    inner join
        {{ plan.metrics }} as metrics
        on {{ unlinked.match_columns("pending", "metrics", ["experiment_id", "metric"]) }}
    where
        (batch_day <= {{ context.through_day }} or is_restatement)
        and not {{ unlinked.has_unresolved_cap() }}
        and not exists (
            select 1
            from {{ plan.errors }} as errors
            where
                errors.is_hold
                and errors.experiment_id = pending.experiment_id
                and coalesce(errors.metric, pending.metric) = pending.metric
                and errors.from_day <= greatest(pending.batch_day, metrics.stored_through)
        )
{% endmacro %}
