{#
    Decides which days of the source to count, from `first_day` or the first earlier one that has changed. One
    cheap total shows whether any has gained or lost rows. Returns that `first_day`, the relation of `groups`,
    and `day_counts` or `text_bounds` where they were needed.
#}
{% macro scan_source(context, steps, bounds, requested_day, last_day) %}
    {% set loaded_at = context.event_columns.loaded_at %}
    {% set first_day = unlinked.find_first_changed_day(context, steps, requested_day) %}
    {% set row_count = unlinked.count_input_rows(context, "events") if first_day %}
    {% if not unlinked.has_typed_times(loaded_at) %}
        {{ return(unlinked.scan_text_source(context, steps, bounds, first_day if first_day and row_count >= bounds.expected_rows else 0, row_count)) }}
    {% endif %}

    {# Engines take the total from metadata, and skip the older files for the newer rows' count. #}
    {% set is_newer = "not (" ~ unlinked.is_before_day(context.utc_offsets, loaded_at, bounds.last_known_day + 1) ~ ")" %}
    {% set scan = {"first_day": first_day, "day_counts": none, "text_bounds": {}} %}
    {% if first_day and row_count - unlinked.count_input_rows(context, "events", is_newer) != bounds.expected_rows %}
        {% set day_counts = unlinked.build_step(context, "day_counts", unlinked.select_day_counts(context, steps.stored_partitions, bounds.last_known_day)) %}
        {% do scan.update(day_counts=day_counts, first_day=unlinked.fetch_rows(
            "select least(min(loaded_day), " ~ first_day ~ ") as day from " ~ day_counts ~ " where row_count not in (0, expected_count)"
        )[0].day) %}
    {% endif %}
    {{ return(dict(scan, groups="(" ~ unlinked.select_source_groups(context, steps.content, scan.first_day, last_day) ~ ")")) }}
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
            from {{ context.metrics }} as metrics
            inner join
                {{ steps.metric_event_names }} as names
                on {{ unlinked.match_columns("metrics", "names", ["experiment_id", "metric"]) }}
            inner join
                {{ context.experiments }} as experiments
                on metrics.experiment_id = experiments.experiment_id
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

    select partitions.event_name, min(loaded_day) as first_day
    from partitions
    left join lookback_ranges on partitions.event_name = lookback_ranges.event_name
    where total_rows <= {{ unlinked.get_limits().verified_rows }} or loaded_day >= first_day
    group by partitions.event_name
{% endmacro %}

{# Parsing costs more than the rest, so the newer rows' count comes from the groups themselves. #}
{% macro scan_text_source(context, steps, bounds, first_day, row_count) %}
    {% set groups = unlinked.build_step(context, "source_groups", unlinked.select_source_groups(context, steps.content, first_day, none), true) %}
    {% set days = unlinked.fetch_rows(
        "select loaded_day, sum(row_count) as row_count, min(first_text) as first_text, max(last_text) as last_text from "
        ~ groups ~ " group by loaded_day order by loaded_day"
    ) %}
    {% set readable_days = days | rejectattr("loaded_day", "none") | list %}
    {% set newer_rows = readable_days | selectattr("loaded_day", "gt", bounds.last_known_day) | sum(attribute="row_count") %}
    {% if first_day and row_count - newer_rows != bounds.expected_rows %}
        {{ return(unlinked.scan_text_source(context, steps, bounds, 0, row_count)) }}
    {% endif %}
    {{ return({
        "first_day": first_day,
        "day_counts": none,
        "groups": groups,
        "text_bounds": unlinked.find_text_bounds(context.utc_offsets, days, first_day) if days == readable_days else {},
    }) }}
{% endmacro %}

{#
    For each day from `first_day` on, a text that sorts after every earlier loaded_at and not after any other,
    if a usual spelling of the day's start is one. Later scans compare with it, and so don't parse again.
    `days` has each day's least and greatest text, in order. Those are users' values, and reach no query.
#}
{% macro find_text_bounds(utc_offsets, days, first_day) %}
    {% set text_bounds, least_texts, earlier = {0: ""}, [], namespace(last_text="") %}
    {% for day in days | reverse %}
        {% do least_texts.append(([day.first_text] + least_texts[-1:]) | min(case_sensitive=true)) %}
    {% endfor %}
    {% for index in range(days | length + 1) if days %}
        {% set first_text = least_texts.pop() if least_texts else none %}
        {% for day in ([days[index - 1].loaded_day + 1] if index else []) + days[index:index + 1] | map(attribute="loaded_day") | list if day >= first_day %}
            {% set start = modules.datetime.datetime(1970, 1, 1) + modules.datetime.timedelta(microseconds=unlinked.get_day_start_micros(utc_offsets, day)) %}
            {% for text in [unlinked.format_day(day), start.isoformat(" ", "minutes"), start.isoformat("T", "minutes")]
                if earlier.last_text < text and (first_text is none or text <= first_text) %}
                {% do text_bounds.setdefault(day, text) %}
            {% endfor %}
        {% endfor %}
        {% if first_text is not none %}
            {% set earlier.last_text = [earlier.last_text, days[index].last_text] | max(case_sensitive=true) %}
        {% endif %}
    {% endfor %}
    {{ return(text_bounds) }}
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
