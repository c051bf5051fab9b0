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
    with
        stored as (
            select
                * except (batch_date, loaded_date, timezone, format_version),
                {{ unlinked.convert_date_to_day("loaded_date") }} as loaded_day,
                {{ unlinked.convert_date_to_day("batch_date") }} as batch_day,
                batch_date
                = max(batch_date) over (partition by loaded_date, event_name) as is_latest
            from ({{ unlinked.select_record_type(context.store, "source") }}) as records
            where timezone = {{ unlinked.quote_literal(context.timezone) }}
        ),

        purged as (
            select purge_log.loaded_day, purge_log.event_name, sum(row_count) as row_count
            from ({{ purge_log }}) as purge_log
            left join stored on {{ unlinked.match_partitions("purge_log", "stored") }} and is_latest
            where row_count > 0 and purge_id > coalesce(write_id, 0)
            group by all
        )

    select
        stored.* except (loaded_day, batch_day, event_name, events_read, is_latest, write_id),
        coalesce(stored.loaded_day, purged.loaded_day) as loaded_day,
        coalesce(batch_day, purged.loaded_day) as batch_day,
        coalesce(stored.event_name, purged.event_name) as event_name,
        cast(greatest(events_read, row_count) as bigint) as events_read,
        coalesce(is_latest, true) as is_latest,
        write_id is not null as is_stored,
        row_count is not null as is_purged,
        coalesce(not is_deleted and events_read > 0 and row_count is null, false) as is_live
    from stored
    full join purged on {{ unlinked.match_partitions("stored", "purged") }} and is_latest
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
                experiment_id, metric, min(batch_day) as first_day, max(batch_day) as stored_through
            from {{ context.ledger }}
            group by experiment_id, metric
        ),

        recounts as (
            select coalesce(stored_through + 1, arrival_day) as day
            from {{ context.metrics }}
            inner join {{ context.experiments }} using (experiment_id)
            inner join {{ steps.assignment_days }} using (experiment_id)
            left join progress using (experiment_id, metric)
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
        coalesce(
            (select min(first_day) from progress), {{ unlinked.get_last_readable_day() }}
        ) as first_batch_day,
        greatest(last_known_day, (select max(stored_through) from progress)) as high_watermark,
        (select coalesce(max(purge_id), 0) from ({{ purge_log }}) as purge_log) as last_purge_id
    from known
{% endmacro %}

{# A join condition on a loaded day and an event name. Undeclared names share the name null. #}
{% macro match_partitions(left, right) -%}
    {{ left }}.loaded_day = {{ right }}.loaded_day
    and {{ left }}.event_name is not distinct from {{ right }}.event_name
{%- endmacro %}
