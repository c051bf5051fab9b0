{#
    The first day to count: `bounds.count_from`, or an earlier one that has changed. One cheap total
    shows whether any has gained or lost rows, and only then are `day_counts` added to the plan.
#}
{% macro find_first_counted_day(context, plan, bounds) %}
    {% set offsets, loaded_at = context.utc_offsets, context.event_columns.loaded_at %}
    {% set first_day = unlinked.find_first_changed_day(context, plan, bounds.count_from) %}
    {% set is_typed, next_day = unlinked.has_typed_times(loaded_at), bounds.last_known_day + 1 %}
    {# Engines take the total from metadata, and skip the older files for the newer rows' count. #}
    {% set is_newer = "not (" ~ unlinked.is_before_day(offsets, loaded_at, next_day) ~ ")" if is_typed
        else unlinked.is_within_days(offsets, loaded_at, next_day, unlinked.get_yesterday() + 8) %}
    {% if not first_day or bounds.expected_rows
        == unlinked.count_input_rows(context, "events") - unlinked.count_input_rows(context, "events", is_newer) %}
        {{ return(first_day) }}
    {% elif not is_typed %}
        {# Unreadable text can sort anywhere, so only a whole scan finds it. #}
        {{ return(0) }}
    {% endif %}
    {% set day_counts = unlinked.select_day_counts(context, plan.stored_partitions, bounds.last_known_day) %}
    {% do unlinked.add_step(context, plan, "day_counts", day_counts) %}
    {{ return(unlinked.fetch_rows(
        "select least(min(loaded_day), " ~ first_day ~ ") as day from " ~ plan.day_counts
        ~ " where row_count not in (0, expected_count)"
    )[0].day) }}
{% endmacro %}

{# The first loaded day whose content is not as stored, among those of `select_verified_names`, or else `first_day`. #}
{% macro find_first_changed_day(context, steps, first_day) %}
    {# From PostgreSQL every compared row would be transferred, so only `purge` compares. #}
    {% set is_verified = first_day and not (context.postgres.events and context.postgres.events.is_plain) %}
    {% set names = unlinked.fetch_rows(unlinked.select_verified_names(context, steps, first_day)) if is_verified %}
    {% if not names %} {{ return(first_day) }} {% endif %}
    {% set columns = context.event_columns %}
    {% set condition = unlinked.is_within_days(context.utc_offsets, columns.loaded_at, names | map(attribute="first_day") | min, first_day - 1)
        ~ " and " ~ unlinked.cast_column_text(columns.event_name) ~ " in (" ~ unlinked.quote_literals(names | map(attribute="event_name")) ~ ")" %}
    {% set query %}
        select coalesce(min(observed.loaded_day), {{ first_day }}) as day
        from ({{ unlinked.select_partition_checksums(context, steps, condition) }}) as observed
        inner join {{ steps.stored_partitions }} as stored
            on {{ unlinked.match_columns("observed", "stored", ["loaded_day", "event_name"]) }}
        where is_live and (
            {{ unlinked.has_changed_content(steps.content, "observed", "stored") }}
            or stored.checksum_version is distinct from {{ steps.content.checksum_version }}
        )
    {% endset %}
    {{ return(unlinked.fetch_rows(query)[0].day) }}
{% endmacro %}

{#
    The event names whose counted partitions are compared by checksum, each from its `first_day` until
    `next_day`: all if they have few rows, and otherwise those that a metric's window reads again.
#}
{% macro select_verified_names(context, steps, next_day) %}
    with
        lookback_ranges as (
            select
                names.event_name,
                min(
                    coalesce(
                        {{ next_day }} - 1 - window_end_micros / {{ unlinked.get_day_micros() }}, 0
                    )
                ) as first_day
            from {{ context.metrics }}
            inner join {{ steps.metric_event_names }} as names using (experiment_id, metric)
            inner join {{ context.experiments }} using (experiment_id)
            where
                {{ unlinked.get_lookback() }} = 'window'
                and {{ unlinked.convert_end_to_day("ends_on") }}
                >= {{ next_day - unlinked.get_limits().grace_days }}
            group by names.event_name
        ),

        partitions as (
            select event_name, loaded_day, sum(events_read) over () as total_rows
            from {{ steps.stored_partitions }}
            where is_live and loaded_day < {{ next_day }} and event_name is not null
        )

    select event_name, min(loaded_day) as first_day
    from partitions
    left join lookback_ranges using (event_name)
    where total_rows <= {{ unlinked.get_limits().verified_rows }} or loaded_day >= first_day
    group by event_name
{% endmacro %}

{# For days already counted: how many rows the source has, and how many the store expects. #}
{% macro select_day_counts(context, stored_partitions, last_day) %}
    select loaded_day, sum(row_count) as row_count, sum(expected_count) as expected_count
    from
        (
            select loaded_day, row_count, 0 as expected_count
            from ({{ unlinked.select_loaded_day_counts(context, last_day) }}) as loaded
            union all
            select loaded_day, 0, events_read
            from {{ stored_partitions }}
            where is_live
        ) as counts
    group by loaded_day
{% endmacro %}
