{# Notices about events that the stored batches lack, and about metrics that ended at the policy. #}
{% macro select_notices(context, plan, records) %}
    {% set key = ["experiment_id", "metric"] %}
    {% set missed_rows = "case when added_rows > 0 then added_rows else row_count end" %}
    {% set closing_day = "end_day + " ~ unlinked.get_limits().grace_days %}
    select
        {{ unlinked.select_error_columns(
        "missed_events",
        unlinked.format_integer(missed_rows) ~ " || ' rows loaded on ' || " ~ unlinked.format_date("loaded_day") ~ " || case"
        ~ " when added_rows > 0 then ' were not counted, and the source no longer has all that rolling that day needs. Restore those events and restate the day'"
        ~ " else ' may differ from those that were counted, since the source has changed or lost part of that day. If that was a correction, restate the day' end"
        ~ " || ' with `dbt run-operation unlinked.restate_day`, or give them up with `unlinked.acknowledge`.'",
        missed_rows, "uncounted.metric", "loaded_day", "false", "uncounted.experiment_id",
    ) }}
    from ({{ unlinked.select_uncounted_batches(context, plan) }}) as uncounted
    inner join
        {{ plan.metrics }} as metrics on {{ unlinked.match_columns("uncounted", "metrics", key) }}
    left join
        {{ plan.pending_batches }} as pending
        on {{ unlinked.match_columns("uncounted", "pending", key + ["batch_day"]) }}
    where pending.batch_day is null and uncounted.batch_day >= earliest_day

    {% for check_name, condition, outcome in [
        ("pending_events", "batch_day between " ~ (context.through_day + 1) ~ " and " ~ closing_day, "They join the next batch."),
        ("missed_events", "batch_day > " ~ closing_day, "The experiment has closed, so they are not counted."),
    ] %}
        union all
        select
            {{ unlinked.select_error_columns(
            check_name,
            unlinked.format_integer("sum(events_read)") ~ " || ' rows landed for days that were already purged. " ~ outcome ~ "'",
            "sum(events_read)", "metrics.metric", "min(loaded_day)", "false", "metrics.experiment_id",
        ) }}
        from {{ plan.metrics }} as metrics
        inner join
            {{ plan.metric_event_names }} as names
            on {{ unlinked.match_columns("metrics", "names", key) }}
        inner join {{ plan.partitions }} as partitions on names.event_name = partitions.event_name
        where
            batch_day > greatest(loaded_day, stored_through)
            and stored_days > 0
            and {{ condition }}
            and loaded_day between earliest_day and {{ closing_day }}
            and {{ unlinked.convert_date_to_day("occurred_from") }} <= end_day
        group by metrics.experiment_id, metrics.metric
    {% endfor %}

    union all
    select
        {{ unlinked.select_error_columns(
        "retention_ended",
        "'It has no window and the experiment no ends_on, so it ended on ' || " ~ unlinked.format_date("last_day")
        ~ " || ', when it reached the ' || " ~ unlinked.format_integer("retention_days") ~ " || ' days that unlinked_event_retention_days allows.'",
        "retention_days", "metric", "last_day + 1", "false",
    ) }}
    from {{ plan.metrics }}
    where is_unbounded and last_day < least(experiment_last_day, {{ context.through_day }})

    union all
    select
        {{ unlinked.select_error_columns(
        "stored_definition",
        "'It goes on under its stored definition, since the source no longer has all of its days: ' || definition_changes || '. To measure the new one from the days"
        ~ " that the source has, run `dbt run-operation unlinked.restart_metric --args \"{experiment_id: ' || experiment_id || ', metric: ' || metric || ', confirm: true}\"`.'",
        metric="metric", is_hold="false",
    ) }}
    from {{ plan.metrics }}
    where definition_changes is not null

    union all
    select
        {{ unlinked.select_error_columns(
        "late_phase",
        "'A phase was declared after the events of ' || " ~ unlinked.format_date("changed_day") ~ " || ' were deleted, so it is measured from ' || "
        ~ unlinked.format_date(unlinked.convert_micros_to_day(context.utc_offsets, "stored_micros"))
        ~ " || '. The units that were assigned in between stay in the earlier phase.'",
        from_day="changed_day", is_hold="false",
    ) }}
    from ({{ unlinked.select_changed_phases(context) }}) as phases
    where declared_micros < stored_micros
    {% if context.identities %}
        union all
        {{ unlinked.select_link_notices(context, plan) }}
    {% endif %}
{% endmacro %}

{# The pending batches that this run did not store. #}
{% macro select_remaining_batches(plan, records) %}
    select pending.*
    from {{ plan.pending_batches }} as pending
    left join
        (
            select * from {{ records }} where kind = 'ledger' and write_id > {{ plan.write_id }}
        ) as stored
        on {{ unlinked.match_columns("pending", "stored", ["experiment_id", "metric"]) }}
        and stored.batch_date = {{ unlinked.convert_day_to_date("batch_day") }}
    where stored.kind is null
{% endmacro %}

{% macro select_report(errors) %}
    select
        experiment_id,
        metric,
        check_name,
        is_hold,
        case when from_day > 0 then {{ unlinked.convert_day_to_date("from_day") }} end as from_date,
        value,
        message,
        '{{ invocation_id }}' as invocation_id
    from {{ errors }}
{% endmacro %}
