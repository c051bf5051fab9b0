{# Turns anomalies into the blocking errors of new batches, and into notices about stored ones. #}
{# The batches of `records` from their experiment's start, with each event name that they read. #}
{% macro select_batch_names(plan, records) %}
    select
        experiment_id,
        metric,
        batch_day as day,
        names.event_name,
        write_id,
        start_day,
        end_day,
        lookback,
        case
            when metrics.aggregation in ('sum', 'event_mean', 'event_quantile')
            then coalesce(metrics.value_column, 'value')
        end as measured_column
    from {{ unlinked.read_records(records, "ledger") }} as ledger
    inner join {{ plan.metrics }} as metrics using (experiment_id, metric)
    inner join {{ plan.metric_event_names }} as names using (experiment_id, metric)
    where batch_day >= start_day
{% endmacro %}

{# The source's anomalies that concern a batch. #}
{% macro select_batch_anomalies(plan, batches) %}
    select
        experiment_id,
        metric,
        event_name,
        day,
        check_name,
        action,
        row_count,
        expected_count,
        column_name,
        deleted_write_id
    from {{ batches }} as batches
    inner join {{ plan.anomalies }} as anomalies using (event_name, day)
    where
        least(day, occurred_day) <= end_day
        and (column_name = 'unit_id' or column_name = measured_column)
        and (check_name <> 'early_events' or lookback = 'day')
        and coalesce(deleted_write_id <= write_id, true)
{% endmacro %}

{# The anomalies of `new_records` that would hold a batch, as they are or once confirmed, and are not acknowledged. #}
{% macro select_anomaly_candidates(context, plan, new_records) %}
    {% set attributions = unlinked.select_attribution_anomalies(context, plan, new_records) %}
    with
        candidates as (
            {{ unlinked.select_batch_anomalies(plan, "(" ~ unlinked.select_batch_names(plan, new_records) ~ ")") }}
            union all
            select *
            from ({{ attributions }}) as attributions
        ),

        -- Events that are dated after the experiment are attributed to no unit, whatever their ids.
        ranked as (
            select *
            from candidates
            where action <> 'notify'
            qualify
                check_name <> 'unmatched_unit_ids'
                or not bool_or(check_name = 'future_events') over (
                    partition by experiment_id, metric, day
                )
        )

    select *
    from ranked
    where not {{ unlinked.is_acknowledged(context.store, "ranked", "ranked.day") }}
{% endmacro %}

{# A select of the blocking errors of one experiment group: each check's first day. `new_records` are about to be stored. #}
{% macro find_quality_errors(context, plan, new_records) %}
    {% set candidates = unlinked.create_temp_table("anomaly_candidates", unlinked.select_anomaly_candidates(context, plan, new_records)) %}
    {% set columns = "select experiment_id, metric, day, row_count, expected_count, " %}
    {% set incidents = [columns ~ "check_name from " ~ candidates ~ " where action = 'hold'"] %}
    {% for scope in unlinked.fetch_rows(unlinked.select_confirmation_scopes(plan, candidates)) %}
        {% set selected = "(select * from " ~ candidates ~ " where action = 'confirm' and check_name = '" ~ scope.check_name ~ "'"
            ~ " and column_name = " ~ unlinked.quote_literal(scope.column_name) ~ ")" %}
        {% set confirmed = unlinked.create_temp_table(
            "confirmed_anomalies_" ~ loop.index, unlinked.get_checks()[scope.check_name].confirmation(context, plan, selected, scope)
        ) %}
        {% do incidents.append(columns ~ "'" ~ scope.check_name ~ "' from " ~ confirmed) %}
    {% endfor %}
    {% set first_incidents %}
        select *
        from ({{ incidents | join(" union all ") }}) as incidents
        qualify row_number() over (partition by experiment_id, metric, check_name order by day, row_count desc) = 1
    {% endset %}
    {{ return(unlinked.select_incident_rows(first_incidents, true)) }}
{% endmacro %}

{# One row per confirming query: a check, the events column that it reads, and the size of its input. #}
{% macro select_confirmation_scopes(plan, candidates) %}
    select
        check_name,
        column_name,
        min(day) as first_day,
        max(day) as last_day,
        cast(max(expected_count) as bigint) as max_expected_count,
        max(assignment_rows) as assignment_rows,
        max(event_rows) as event_rows
    from {{ candidates }}
    cross join
        (
            select coalesce(sum(assignment_rows), 0) as assignment_rows
            from {{ plan.experiments }}
            semi join {{ candidates }} using (experiment_id)
        )
    cross join
        (
            select coalesce(sum(events_read), 0) as event_rows
            from {{ plan.partitions }}
            semi join {{ candidates }} on batch_day = day
        )
    where action = 'confirm'
    group by check_name, column_name
{% endmacro %}

{# The notices about the batches in the store. An acknowledged partial load has its caveat already. #}
{% macro select_quality_notices(context, plan) %}
    {% set closing_day = "end_day + " ~ unlinked.get_limits().grace_days %}
    {% set incidents %}
        with
            batches as (
                select * from ({{ unlinked.select_batch_names(plan, context.store) }}) as batch_names
                where experiment_id in (select experiment_id from {{ plan.experiments }} where is_same_timezone)
            ),

            notices as (
                select experiment_id, metric, day, row_count, expected_count, check_name as notice_name, 'partial_load' as check_name
                from ({{ unlinked.select_batch_anomalies(plan, "batches") }}) as anomalies
                where action = 'notify'
            )

        select experiment_id, metric, day, sum(row_count) as row_count, max(expected_count) as expected_count, notice_name as check_name
        from notices
        where notice_name not in ('truncated_days', 'missing_days') or not {{ unlinked.is_acknowledged(context.store, "notices", "notices.day") }}
        group by experiment_id, metric, day, notice_name
        union all
        select experiment_id, metric, min(occurred_day), sum(row_count), null, 'events_after_close'
        from (select distinct experiment_id, metric, event_name, start_day, end_day from batches) as metrics
        inner join ({{ unlinked.select_arrivals(plan.partitions) }}) as arrivals using (event_name)
        where loaded_day > {{ closing_day }} and occurred_day between start_day and end_day
        group by experiment_id, metric
    {% endset %}
    {{ unlinked.select_incident_rows(incidents, false) }}
{% endmacro %}

{# Incidents as rows of the run report, with their checks' messages. #}
{% macro select_incident_rows(incidents, is_hold) %}
    {% set message %}
        case check_name
            {% for name, check in unlinked.get_checks().items() if check.message %}
                {% set advice = " To roll the day as it is, use `dbt run-operation unlinked.acknowledge --args \"{check_name: " ~ name ~ "}\"`." %}
                when '{{ name }}' then {{ unlinked.quote_literal(check.message ~ (advice if is_hold else "")) }}
            {% endfor %}
        end
    {% endset %}
    {% set text = "replace(replace(replace(%s, '{count}', %s), '{date}', %s), '{days}', %s)" | format(
        message, unlinked.format_integer("row_count"), unlinked.format_date("day"), unlinked.format_integer("coalesce(expected_count, 0)")
    ) %}
    {% set rows = "(select *, " ~ text ~ " as text from (" ~ incidents ~ ") as incidents)" %}
    {{ unlinked.select_errors("{check_name}", rows, "{text}", "row_count", "metric", "day", is_hold) }}
{% endmacro %}
