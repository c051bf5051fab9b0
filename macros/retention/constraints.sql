{#
    What keeps events in the source: per event name (null for undeclared names), a first batch day
    and a reason. A constraint covers every later day too, unless `is_single_day`. `is_stalled` marks one that
    only the operator can end. `high_watermark` is the last day that the store has counted.
#}
{% macro select_retention_constraints(context, plan, high_watermark) %}
    {% set next_day, grace_days = high_watermark + 1, unlinked.get_limits().grace_days %}
    {% set policy_days = "(" ~ unlinked.get_retention_days("names.event_name") ~ ")" %}
    {% set text, label = unlinked.render_text, "Metric {metric} of experiment {experiment_id} " %}
    {% set names = plan.metric_event_names ~ " as names using (experiment_id, metric)" %}
    {% set read_days %}
        {{ grace_days }} + greatest(history_days, if(
            enrollment_end_day + entry_lag_days + {{ grace_days }} >= {{ next_day }}, entry_lag_days + pre_period_days + 1, 0
        ))
    {% endset %}
    {% set reads_whole_policy = context.event_columns.event_id.type != "absent" or context.identities is defined %}
    with
        event_names as (
            select event_name
            from {{ plan.known_names }}
            union all
            select null
        ),

        -- The plan was made before the run, so it doesn't know the experiments that have just
        -- been stored.
        stored as (
            select
                experiment_id,
                max(batch_day) as last_stored_day,
                max_by({{ unlinked.convert_end_to_day("ends_on") }}, batch_day) as last_stored_end
            from {{ context.enrollments }}
            group by experiment_id
        ),

        open_experiments as (
            select *
            from {{ plan.experiments }}
            where not {{ unlinked.is_finished(high_watermark) }}
        ),

        -- A unit's pre-period is read when it enters.
        open_metrics as (
            select
                metrics.*,
                last_stored_day,
                pre_period_days,
                least(metrics.start_day, experiments.first_day)
                + lead_days
                - pre_period_days as pre_start_day,
                ceil(
                    coalesce(entry_offset_micros, 0) / {{ unlinked.get_day_micros() }}e0
                ) as entry_lag_days,
                enrollment_end_day
            from {{ plan.metrics }} as metrics
            inner join open_experiments as experiments using (experiment_id)
            left join stored using (experiment_id)
        ),

        -- What an experiment or metric could read. One that names nothing could read anything.
        readable_names as (
            select experiment_id, metric, event_name
            from {{ plan.possible_event_names }}
            union
            select experiment_id, metric, event_name
            from ({{ unlinked.select_stored_spans(context.store) }}) as spans
        ),

        invalid_definitions as (
            select
                experiment_id,
                {{ unlinked.cast_text("null") }} as metric,
                last_stored_day + 1 as from_day,
                {{ text("Experiment {experiment_id} is running, and missing from the experiments input. "
                "Put its row back, with an ends_on if it is over.") }}
                as reason
            from stored
            anti join {{ plan.experiments }} using (experiment_id)
            where last_stored_day < last_stored_end
            union all
            -- A misspelt goal means some metric of its experiment.
            select
                experiment_id,
                if(coalesce(aggregation, event_name) is null, null, metric),
                case
                    when stored_through is not null
                    then stored_through + 1
                    when coalesce(aggregation, event_name) is null and is_stored
                    then enrolled_through + 1
                    else coalesce(least(metrics.first_day, experiments.start_day), 0)
                end,
                {{ text("Experiment {experiment_id} has an invalid definition: {message}") }}
            from {{ plan.errors }} as errors
            inner join open_experiments as experiments using (experiment_id)
            left join {{ plan.metrics }} as metrics using (experiment_id, metric)
            where is_hold and check_name = 'definition'
        )

    select
        event_name,
        {{ next_day }} as from_day,
        false as is_single_day,
        false as is_stalled,
        9 as priority,
        'Nothing needs these events once they are rolled.' as reason
    from event_names

    union all
    select names.event_name, from_day - {{ policy_days }} + 1, false, true, 1, reason
    from invalid_definitions as invalid
    left join
        readable_names as readable
        on invalid.experiment_id = readable.experiment_id
        and coalesce(invalid.metric = readable.metric, true)
    inner join
        event_names as names
        on readable.event_name is null
        or readable.event_name = names.event_name

    {% for name, days in unlinked.get_retention_policy().items() if name != "default" %}
        union all
        select
            {{ unlinked.quote_literal(name) }},
            {{ next_day + 1 - days }},
            false,
            false,
            11,
            'unlinked_event_retention_days lists this name.'
    {% endfor %}

    union all
    select
        event_name,
        first_day,
        false,
        false,
        2,
        {{ text(label ~ "has a new definition, which the next run restates.") }}
    from ({{ unlinked.select_restatable_metrics(plan) }}) as metrics
    inner join {{ plan.possible_event_names }} using (experiment_id, metric)

    -- A batch that has not been counted yet can't have history beyond the policy.
    union all
    select
        event_name,
        min(
            greatest(
                lookback_start_day,
                if(batch_day < {{ next_day }}, null, batch_day - {{ policy_days }} + 1)
            )
        ),
        false,
        min(batch_day) < {{ next_day }},
        2,
        {{ text(label ~ "has yet to roll {min(batch_day):date}. If a run does not roll it, unlinked_holds says why.") }}
    from {{ plan.pending_batches }}
    inner join {{ names }}
    group by event_name, experiment_id, metric

    union all
    select distinct
        names.event_name,
        start_day + lead_days,
        false,
        true,
        3,
        {{ text("Experiment {experiment_id} started on {start_day:date}, and none of its assignments has been rolled. "
            "Load them, or move its starts_on.") }}
    from open_metrics
    inner join {{ names }}
    where last_stored_day is null and start_day < {{ next_day }}

    -- History within the policy. Repeats of an event_id, and an alias's earlier events, are
    -- sought as far back as it allows.
    union all
    select
        names.event_name,
        cast(
            greatest(
                pre_start_day,
                if(last_stored_day is null, start_day, {{ next_day }})
                + 1
                - least({{ policy_days }}, {{ "null" if reads_whole_policy else read_days }})
            ) as int
        ),
        false,
        false,
        10,
        {{ text(label ~ "reads earlier events, for its window, its pre-period or rows that arrive late.") }}
    from open_metrics
    inner join {{ names }}
    where
        start_day is not null
        and not (is_unbounded and earliest_day + retention_days <= {{ next_day }})

    union all
    select
        event_name,
        from_day,
        true,
        true,
        4,
        {{ text(label ~ "has not counted rows loaded on {from_day:date}. Restate that day, or give them up with unlinked.acknowledge.") }}
    from
        (
            select *
            from {{ plan.errors }} as errors
            where
                check_name = 'missed_events'
                and not {{ unlinked.is_acknowledged(context.store, "errors", "errors.from_day") }}
        ) as missed
    inner join {{ names }}

    union all
    select
        live.event_name,
        loaded_day,
        true,
        false,
        5,
        {{ text("The rows loaded on {loaded_day:date} have changed since the last run, which must count them first.") }}
    from ({{ unlinked.select_live_partitions(plan) }}) as live
    anti join
        ({{ unlinked.select_record_type(context.store, "source") }}) as counted
        on live.event_name is not distinct from counted.event_name
        and loaded_day = {{ unlinked.convert_date_to_day("loaded_date") }}
        and stored_batch_day = {{ unlinked.convert_date_to_day("batch_date") }}
        and timezone = {{ unlinked.quote_literal(context.timezone) }}
        and not is_deleted
        and live.events_read = counted.events_read
{% endmacro %}

{# Whether a row of plan.experiments needs no more input. History that is loaded late may reach a closed one. #}
{% macro is_finished(high_watermark) %}
    {{ return("(is_closed and validation_error is null and end_day <= " ~ high_watermark ~ ")") }}
{% endmacro %}

{# The partitions that the source holds. No batch reads undeclared names, so they go by their loaded day. #}
{% macro select_live_partitions(plan) %}
    select
        loaded_day,
        event_name,
        events_read,
        batch_day as stored_batch_day,
        case when event_name is null then loaded_day else batch_day end as batch_day
    from {{ plan.partitions }}
    where not is_deleted and events_read > 0
{% endmacro %}

{# Whether a constraint covers a partition. A single day's constraint includes rows that landed after their day was purged. #}
{% macro is_needed(partitions, constraints) -%}
    {{ partitions }}.event_name is not distinct from {{ constraints }}.event_name
    and case
        when {{ constraints }}.is_single_day
        then
            {{ partitions }}.loaded_day = {{ constraints }}.from_day
            or {{ partitions }}.loaded_day > {{ constraints }}.from_day
            and {{ partitions }}.batch_day > {{ partitions }}.loaded_day
        else {{ partitions }}.batch_day >= {{ constraints }}.from_day
    end
{%- endmacro %}

{# The store's last counted day, and its size as of its last write. #}
{% macro get_store_progress(store) %}
    {% set query %}
        select
            coalesce(max(case kind
                when 'source' then {{ unlinked.convert_date_to_day("loaded_date") }}
                when 'ledger' then {{ unlinked.convert_date_to_day("batch_date") }}
            end), -1) as high_watermark,
            coalesce(max(write_id), 0) as write_id,
            count(case when kind in ('source', 'ledger') then 1 end) as record_count
        from {{ store }}
    {% endset %}
    {{ return(unlinked.fetch_rows(query)[0]) }}
{% endmacro %}
