{#
    Decides which days of the source to count, from `first_day` or the first earlier one that has changed. One
    cheap total shows whether any has, so a source that is kept is not read again. Returns that `first_day`,
    the relation of `groups`, and `day_counts` or `text_bounds` where they were needed.
#}
{% macro scan_source(context, steps, bounds, first_day, last_day) %}
    {% set loaded_at = context.event_columns.loaded_at %}
    {% set row_count = unlinked.count_input_rows(context, "events") if first_day %}
    {% if not unlinked.has_typed_times(loaded_at) %}
        {{ return(unlinked.scan_text_source(context, bounds, first_day if first_day and row_count >= bounds.expected_rows else 0, row_count)) }}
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
    {{ return(dict(scan, groups="(" ~ unlinked.select_source_groups(context, scan.first_day, last_day) ~ ")")) }}
{% endmacro %}

{# Parsing costs more than the rest, so the newer rows' count comes from the groups themselves. #}
{% macro scan_text_source(context, bounds, first_day, row_count) %}
    {% set groups = unlinked.build_step(context, "source_groups", unlinked.select_source_groups(context, first_day, none), true) %}
    {% set days = unlinked.fetch_rows(
        "select loaded_day, sum(row_count) as row_count, min(first_text) as first_text, max(last_text) as last_text from "
        ~ groups ~ " group by loaded_day order by loaded_day"
    ) %}
    {% set readable_days = days | rejectattr("loaded_day", "none") | list %}
    {% set newer_rows = readable_days | selectattr("loaded_day", "gt", bounds.last_known_day) | sum(attribute="row_count") %}
    {% if first_day and row_count - newer_rows != bounds.expected_rows %}
        {{ return(unlinked.scan_text_source(context, bounds, 0, row_count)) }}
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
