{% macro select_event_name_lists(metric_event_names) %}
    select experiment_id, metric, array_sort(array_agg(event_name)) as event_names
    from {{ metric_event_names }} as names
    group by experiment_id, metric
{% endmacro %}

{# One record for each batch, with or without events. #}
{% macro select_ledger_records(plan, group, steps) %}
    {% set values = {
        "batch_date": unlinked.convert_day_to_date("batches.batch_day"),
        "max_unit_events": "case when max_events > 0 then power(2, ceil(log2(max_events) - 1e-9)) else 0 end",
        "has_few_contributors": "coalesce(has_few_contributors, false)",
        "outcome_reads_from": unlinked.convert_day_to_date("outcome_start_day"),
        "pre_reads_from": unlinked.convert_day_to_date("pre_start_day"),
    } %}
    {% for name in unlinked.get_event_counters() | list + ["source_rows", "events_read", "events_without_unit", "units_missing_history"] %}
        {% do values.setdefault(name, "coalesce(" ~ name ~ ", 0)") %}
    {% endfor %}
    {% do values.update(unlinked.get_link_counts(plan, group, steps) if group.links else {}) %}
    with
        days as (
            select batch_day, sum(events_read) as source_rows
            from {{ plan.partitions }}
            where batch_day = loaded_day
            group by batch_day
        ),

        sources as (
            select
                metric_index,
                batch_day,
                sum(events_read) as events_read,
                sum(events_without_unit) as events_without_unit
            from
                (
                    select experiment_id, metric, metric_index, batch_day from {{ steps.batches }}
                ) as batches
            inner join {{ plan.metric_event_names }} using (experiment_id, metric)
            inner join {{ plan.partitions }} using (event_name, batch_day)
            where not is_deleted
            group by metric_index, batch_day
        ),

        outcomes as (
            select
                metric_index,
                batch_day,
                sum(events) as events_attributed,
                sum(if(is_stored, 0, events)) as events_withheld,
                {{ unlinked.has_few_contributors() }} as has_few_contributors,
                sum(late) as events_late,
                sum(incomplete) as incomplete_units,
                sum(negative) as negative_events,
                max(max_events) as max_events
            from {{ steps.moments }}
            where period = 'outcome' and segmentation = 0
            group by metric_index, batch_day
        ),

        entries as (
            select metric_index, batch_day, sum(units_missing_history) as units_missing_history
            from {{ steps.unit_cells }}
            inner join {{ steps.populations }} using (population)
            where segmentation = 0
            group by metric_index, batch_day
        )

    select
        {{ unlinked.select_records("ledger", values, ["experiment_id", "metric", "event_names"] + unlinked.get_metric_spec_fields() | list) }}
    from {{ steps.batches }} as batches
    inner join
        ({{ unlinked.select_event_name_lists(plan.metric_event_names) }}) as name_lists using (
            experiment_id, metric
        )
    left join days using (batch_day)
    left join sources using (metric_index, batch_day)
    left join outcomes using (metric_index, batch_day)
    left join entries using (metric_index, batch_day)
{% endmacro %}

{#
    The records that no error blocks. An error within a restatement blocks all of it, and enrollments stop with
    the last batch that is stored.
#}
{% macro select_unblocked_records(records, errors, steps) %}
    {% set batch_day = unlinked.convert_date_to_day("batch_date") %}
    with
        blocked as (
            select experiment_id, metric, min(from_day) as from_day
            from {{ errors }} as errors
            where is_hold
            group by experiment_id, metric
        ),

        kept as (
            select batches.experiment_id, batches.metric, batch_day
            from {{ steps.batches }} as batches
            inner join {{ steps.experiments }} as experiments using (experiment_index)
            anti join
                blocked
                on batches.experiment_id = blocked.experiment_id
                and (
                    coalesce(blocked.metric, batches.metric) = batches.metric
                    and from_day <= greatest(batch_day, stored_through)
                    or first_new_day <= enrolled_through
                    and from_day <= enrolled_through
                )
        ),

        spans as (select experiment_id, max(batch_day) as last_day from kept group by experiment_id)

    select records.*
    from {{ records }} as records
    left join
        kept
        on {{ unlinked.match_columns("records", "kept", ["experiment_id", "metric"]) }}
        and {{ batch_day }} = kept.batch_day
    left join spans on records.experiment_id = spans.experiment_id
    where kept.batch_day is not null or kind = 'enrollment' and {{ batch_day }} <= last_day
{% endmacro %}
