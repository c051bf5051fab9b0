{# Notices about events that the stored batches lack, and about metrics that ended at the policy. #}
{% macro select_notices(context, plan) %}
    {% set select, closing_day = unlinked.select_errors, "end_day + " ~ unlinked.get_limits().grace_days %}
    {% set uncounted %}(
        select uncounted.*, if(added_rows > 0, added_rows, row_count) as missed_rows,
            if(
                added_rows > 0,
                'were not counted, and the source no longer has all that rolling that day needs. Restore those events and',
                'may differ from those that were counted, since the source has changed or lost part of that day. If that was a correction,'
            ) as cause
        from ({{ unlinked.select_uncounted_batches(context, plan) }}) as uncounted
        anti join {{ plan.pending_batches }} using (experiment_id, metric, batch_day)
        inner join {{ plan.metrics }} using (experiment_id, metric)
        where batch_day >= earliest_day
    ){% endset %}
    {% set landed %}
        (select * except (event_name) from {{ plan.metrics }})
        inner join {{ plan.metric_event_names }} using (experiment_id, metric)
        inner join {{ plan.partitions }} using (event_name)
        where batch_day > greatest(loaded_day, stored_through) and stored_days > 0 and loaded_day between earliest_day and {{ closing_day }}
        and {{ unlinked.convert_date_to_day("occurred_from") }} <= end_day and batch_day %s
        group by experiment_id, metric
    {% endset %}
    {% set late_phases %}(
        select *, {{ unlinked.convert_micros_to_day(context.utc_offsets, "stored_micros") }} as stored_day
        from ({{ unlinked.select_changed_phases(context) }}) where declared_micros < stored_micros
    ){% endset %}
    {% set was_purged = "{sum(events_read)} rows landed for days that were already purged. " %}
    {{ unlinked.union_queries([
        select("missed_events", uncounted,
            "{missed_rows} rows loaded on {loaded_day:date} {cause} restate the day with "
            "`dbt run-operation unlinked.restate_day`, or give them up with `unlinked.acknowledge`.",
            "missed_rows", "metric", "loaded_day", false),
        select("pending_events", landed % ("between " ~ (context.through_day + 1) ~ " and " ~ closing_day),
            was_purged ~ "They join the next batch.", "sum(events_read)", "metric", "min(loaded_day)", false),
        select("missed_events", landed % ("> " ~ closing_day),
            was_purged ~ "The experiment has closed, so they are not counted.", "sum(events_read)", "metric", "min(loaded_day)", false),
        select("retention_ended", plan.metrics ~ " where is_unbounded and last_day < least(experiment_last_day, " ~ context.through_day ~ ")",
            "It has no window and the experiment no ends_on, so it ended on {last_day:date}, when it reached the "
            "{retention_days} days that unlinked_event_retention_days allows.", "retention_days", "metric", "last_day + 1", false),
        select("stored_definition", plan.metrics ~ " where definition_changes is not null",
            "It goes on under its stored definition, since the source no longer has all of its days: {definition_changes}. "
            "To measure the new one from the days that the source has, run `dbt run-operation unlinked.restart_metric "
            '--args "{experiment_id: {experiment_id}, metric: {metric}, confirm: true}"`.', metric="metric", is_hold=false),
        select("late_phase", late_phases,
            "A phase was declared after the events of {changed_day:date} were deleted, so it is measured from {stored_day:date}. "
            "The units that were assigned in between stay in the earlier phase.", from_day="changed_day", is_hold=false),
        unlinked.select_link_notices(context, plan) if context.identities,
    ]) }}
{% endmacro %}

{# The pending batches that this run did not store. #}
{% macro select_remaining_batches(context, plan) %}
    select *
    from {{ plan.pending_batches }}
    anti join
        (select * from {{ context.ledger }} where write_id > {{ plan.write_id }}) as stored using (
            experiment_id, metric, batch_day
        )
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
