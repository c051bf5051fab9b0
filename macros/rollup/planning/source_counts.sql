{# The event names that each metric reads, its funnel's steps included. With the `prefix` "declared_spec.", those that it declares. #}
{% macro select_metric_event_names(metrics, prefix="") %}
    select distinct experiment_id, metric, event_name
    from
        (
            select
                experiment_id,
                metric,
                {{ unlinked.unnest_array(prefix ~ "event_names") }} as event_name
            from {{ metrics }}
            union all
            select
                experiment_id,
                metric,
                {{ unlinked.unnest_array(unlinked.split_string(prefix ~ "prior_funnel_steps", "|")) }}
            from {{ metrics }}
        ) as named
    where event_name is not null
{% endmacro %}

{# The event names that each metric reads or declares. They differ while it goes on under its stored definition. #}
{% macro select_possible_event_names(context, steps) %}
    select *
    from {{ steps.metric_event_names }}
    union
    {{ unlinked.select_metric_event_names(context.metrics, "declared_spec.") }}
{% endmacro %}

{#
    The stored source partitions, and those that only the purge log knows. `is_purged` marks a purge that the
    store has not recorded yet, and `is_live` a partition whose rows the source should still hold.
#}
{% macro select_stored_partitions(context, purge_log) %}
    {% set columns = unlinked.get_record_schemas().source | reject("in", ["batch_date", "loaded_date", "events_read"]) | list %}
    with
        stored as (
            select
                *,
                {{ unlinked.convert_date_to_day("loaded_date") }} as loaded_day,
                {{ unlinked.convert_date_to_day("batch_date") }} as batch_day
            from ({{ unlinked.select_record_type(context.store, "source") }}) as records
            where timezone = {{ unlinked.quote_literal(context.timezone) }}
        ),

        ranked as (
            select
                *,
                batch_day = max(batch_day) over (partition by loaded_day, event_name) as is_latest
            from stored
        ),

        purge_log as ({{ purge_log }}),

        purged as (
            select purge_log.loaded_day, purge_log.event_name, sum(row_count) as row_count
            from purge_log
            left join
                ranked
                on purge_log.loaded_day = ranked.loaded_day
                and purge_log.event_name is not distinct from ranked.event_name
                and is_latest
            where row_count > 0 and purge_id > coalesce(write_id, 0)
            group by purge_log.loaded_day, purge_log.event_name
        )

    select
        coalesce(ranked.loaded_day, purged.loaded_day) as loaded_day,
        coalesce(batch_day, purged.loaded_day) as batch_day,
        coalesce(ranked.event_name, purged.event_name) as event_name,
        cast(greatest(events_read, purged.row_count) as bigint) as events_read,
        {{ columns | reject("eq", "event_name") | join(", ") }},
        coalesce(is_latest, true) as is_latest,
        write_id is not null as is_stored,
        purged.row_count is not null as is_purged,
        coalesce(not is_deleted and events_read > 0 and purged.row_count is null, false) as is_live
    from ranked
    full join
        purged
        on ranked.loaded_day = purged.loaded_day
        and coalesce(ranked.event_name, '') = coalesce(purged.event_name, '')
        and is_latest
{% endmacro %}

{# The names that are counted apart. Others are merged under null, so that stray text is never stored. #}
{% macro select_known_names(plan) %}
    select event_name, max(is_stored) = 0 as is_new_name
    from
        (
            select event_name, 0 as is_stored
            from {{ plan.possible_event_names }} as names
            union all
            select event_name, 1
            from {{ plan.stored_partitions }}
            {% for name in unlinked.get_retention_policy() if name != "default" %}
                union all
                select {{ unlinked.quote_literal(name) }}, 0
            {% endfor %}
        ) as listed
    where event_name is not null
    group by event_name
{% endmacro %}

{#
    One row that bounds the counting. `count_from` is the first day that is new, or must be counted again even if its
    total is unchanged: one that a running metric has yet to roll, that a purge found changed, or that lacks a
    count for a known name.
#}
{% macro select_source_bounds(context, steps, purge_log, request) %}
    {% set batch_day = unlinked.convert_date_to_day("batch_date") %}
    {% set end_day = unlinked.convert_end_to_day("ends_on") %}
    with
        known as (
            select
                coalesce(max(case when is_stored then loaded_day end), -1) as last_known_day,
                coalesce(sum(case when is_live then events_read end), 0) as expected_rows
            from {{ steps.stored_partitions }}
        ),

        progress as (
            select
                experiment_id,
                metric,
                min({{ batch_day }}) as first_day,
                max({{ batch_day }}) as stored_through
            from {{ context.store }}
            where kind = 'ledger'
            group by experiment_id, metric
        ),

        recounts as (
            select coalesce(stored_through + 1, arrivals.arrival_day) as day
            from {{ context.metrics }} as metrics
            inner join
                {{ context.experiments }} as experiments
                on metrics.experiment_id = experiments.experiment_id
            inner join
                (
                    select experiment_id, min(arrival_day) as arrival_day
                    from {{ steps.assignment_days }}
                    group by experiment_id
                ) as arrivals
                on metrics.experiment_id = arrivals.experiment_id
            left join
                progress
                on metrics.experiment_id = progress.experiment_id
                and metrics.metric = progress.metric
            cross join known
            where
                coalesce(stored_through, -1) < {{ end_day }}
                and (
                    stored_through is not null
                    or {{ end_day }} + {{ unlinked.get_limits().grace_days }} > last_known_day
                )
            union all
            select loaded_day
            from {{ steps.stored_partitions }}
            where is_live and checksum < 0
            union all
            select loaded_day
            from {{ steps.stored_partitions }}
            cross join (select count(*) as name_count from {{ steps.known_names }}) as names
            group by loaded_day, name_count
            having bool_or(is_live) and count(distinct event_name) < name_count
        )

    select
        known.*,
        greatest(
            least(
                last_known_day + 1,
                (select min(day) from recounts),
                {{ request.day if request else "null" }}
            ),
            0
        ) as count_from,
        greatest(last_known_day, {{ context.through_day }}) as count_through,
        (
            select coalesce(min(first_day), {{ unlinked.get_last_readable_day() }}) from progress
        ) as first_batch_day,
        greatest(last_known_day, (select max(stored_through) from progress)) as high_watermark,
        (select coalesce(max(purge_id), 0) from ({{ purge_log }}) as purge_log) as last_purge_id
    from known
{% endmacro %}
