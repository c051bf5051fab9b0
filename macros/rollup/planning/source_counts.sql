{# The event names that each metric reads, its funnel's steps included. #}
{% macro select_metric_event_names(metrics) %}
    select distinct experiment_id, metric, event_name
    from
        (
            select experiment_id, metric, {{ unlinked.unnest_array("event_names") }} as event_name
            from {{ metrics }}
            union all
            select
                experiment_id,
                metric,
                {{ unlinked.unnest_array(unlinked.split_string("prior_funnel_steps", "|")) }}
            from {{ metrics }}
        ) as named
    where event_name is not null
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
{% macro select_known_names(metric_event_names, stored_partitions) %}
    select event_name, max(is_stored) = 0 as is_new_name
    from
        (
            select event_name, 0 as is_stored
            from {{ metric_event_names }}
            union all
            select event_name, 1
            from {{ stored_partitions }}
            {% for name in unlinked.get_retention_policy() if name != "default" %}
                union all
                select {{ unlinked.quote_literal(name) }}, 0
            {% endfor %}
        ) as listed
    where event_name is not null
    group by event_name
{% endmacro %}

{#
    One row that bounds the counting. `recount_from` is the first day that must be counted again even if its
    total is unchanged: one that a running metric has yet to roll, or that lacks a count for a known name.
#}
{% macro select_source_bounds(context, steps, purge_log) %}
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
            cross join (select count(*) as name_count from {{ steps.known_names }}) as names
            group by loaded_day, name_count
            having bool_or(is_live) and count(distinct event_name) < name_count
        )

    select
        known.*,
        (select min(day) from recounts) as recount_from,
        (
            select coalesce(min(first_day), {{ unlinked.get_last_readable_day() }}) from progress
        ) as first_batch_day,
        greatest(last_known_day, (select max(stored_through) from progress)) as high_watermark,
        (select coalesce(max(purge_id), 0) from ({{ purge_log }}) as purge_log) as last_purge_id
    from known
{% endmacro %}

{#
    The source's rows in small groups: those loaded from `first_day` to `last_day`, and those whose loaded_at
    is unreadable or over a week ahead, which have a null day. For text, it may hold other days too, and of
    the unreadable rows only those that sort among the days'.
#}
{% macro select_source_groups(context, first_day, last_day) %}
    {% set columns, offsets = context.event_columns, context.utc_offsets %}
    {% set future_day = unlinked.get_yesterday() + 9 %}
    {% set text = none if unlinked.has_typed_times(columns.loaded_at) else unlinked.cast_text(columns.loaded_at.sql) %}
    {% set conditions = [unlinked.can_be_from_day(offsets, text, first_day) if first_day else "true"] if text else [
        unlinked.is_within_days(offsets, columns.loaded_at, first_day, last_day),
        columns.loaded_at.sql ~ " is null",
        unlinked.is_before_day(offsets, columns.loaded_at, 0),
        "not (" ~ unlinked.is_before_day(offsets, columns.loaded_at, future_day) ~ ")",
    ] %}
    select
        case
            when
                loaded_at between 0 and {{ unlinked.get_day_start_micros(offsets, future_day) - 1 }}
            then {{ unlinked.convert_micros_to_day(offsets, "loaded_at") }}
        end as loaded_day,
        case
            when {{ unlinked.is_readable_time("occurred_at") }}
            then {{ unlinked.convert_micros_to_day(offsets, "occurred_at") }}
        end as occurred_day,
        event_name,
        has_unit,
        has_value,
        count(*) as row_count,
        {% if text %} min(loaded_text) as first_text, max(loaded_text) as last_text, {% endif %}
        min(occurred_at) as first_occurred_at,
        max(occurred_at) as last_occurred_at,
        min(loaded_at) as first_loaded_at,
        max(loaded_at) as last_loaded_at
    from
        (
            {% for condition in conditions %}
                select
                    {{ unlinked.cast_column_text(columns.event_name) }} as event_name,
                    {{ unlinked.has_unit(columns.unit_id) }} as has_unit,
                    {{ columns.value.sql }} is not null as has_value,
                    {% if text %} {{ text }} as loaded_text, {% endif %}
                    {{ unlinked.parse_instant(offsets, columns.occurred_at) }} as occurred_at,
                    {{ unlinked.parse_instant(offsets, columns.loaded_at) }} as loaded_at
                from {{ context.events }}
                where {{ condition }} {{ "union all" if not loop.last }}
            {% endfor %}
        ) as typed
    group by all
{% endmacro %}

{# The source's rows by loaded day and known name, from `first_day` to `last_day`, and those without a day. #}
{% macro select_source_counts(context, source_groups, known_names, first_day, last_day) %}
    {% set offsets = context.utc_offsets %}
    {% set day_start = unlinked.convert_day_to_micros(offsets, "loaded_day") %}
    with
        named as (
            select
                loaded_day,
                occurred_day,
                known.event_name,
                sum(row_count) as row_count,
                sum(case when has_unit then 0 else row_count end) as events_without_unit,
                sum(case when has_value then 0 else row_count end) as events_without_value,
                bool_and(
                    first_occurred_at = last_occurred_at
                    and {{ unlinked.is_midnight(offsets, "first_occurred_at") }}
                ) as is_at_midnight,
                min(first_loaded_at) as first_loaded_at,
                max(last_loaded_at) as last_loaded_at
            from {{ source_groups }} as counted
            left join {{ known_names }} as known on counted.event_name = known.event_name
            where coalesce(loaded_day between {{ first_day }} and {{ last_day }}, true)
            group by all
        )

    select
        loaded_day,
        event_name,
        cast(sum(row_count) as bigint) as events_read,
        cast(sum(events_without_unit) as bigint) as events_without_unit,
        cast(sum(events_without_value) as bigint) as events_without_value,
        cast(
            sum(case when occurred_day is null then row_count else 0 end) as bigint
        ) as unreadable_rows,
        bool_and(is_at_midnight) as is_at_midnight,
        {% for edge, extreme in [("first", "min"), ("last", "max")] %}
            cast(
                case
                    when loaded_day is not null
                    then
                        {{ unlinked.divide_integers(extreme ~ "(" ~ edge ~ "_loaded_at) - " ~ day_start, 60000000) }}
                end as int
            ) as {{ edge }}_minute,
        {% endfor %}
        {{ unlinked.convert_day_to_date("min(occurred_day)") }} as occurred_from,
        {{ unlinked.collect_cells("occurred", {"occurred_on": unlinked.convert_day_to_date("occurred_day"), "events": "row_count"}) }}
        filter (where occurred_day <> loaded_day) as occurred_counts
    from named
    group by loaded_day, event_name
{% endmacro %}
