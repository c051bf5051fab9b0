{#
    Queries on the inputs that confirm a suspect. Each takes the suspects of one check and their `scope`
    (see select_confirmation_scopes), and selects experiment_id, metric, day and row_count.
#}
{# The events loaded on the scope's days. `scoped_text` is the scope's column. #}
{% macro select_scoped_events(context, scope, days_before=0) %}
    {% set columns, offsets = context.event_columns, context.utc_offsets %}
    select *, {{ unlinked.convert_micros_to_day(offsets, "loaded_at") }} as day
    from
        (
            select
                {{ unlinked.cast_column_text(columns.event_name) }} as event_name,
                {{ unlinked.cast_column_text(columns[scope.column_name]) }} as scoped_text,
                {{ unlinked.cast_text(columns.value.sql) }} as value_text,
                {{ columns.event_id.sql }} is not null as has_event_id,
                {{ unlinked.parse_instant(offsets, columns.occurred_at) }} as occurred_at,
                {{ unlinked.parse_instant(offsets, columns.loaded_at) }} as loaded_at
            from {{ context.events }}
            where
                {{ unlinked.is_within_days(offsets, columns.loaded_at, scope.first_day - days_before, scope.last_day) }}
        ) as typed
{% endmacro %}

{# The assignment rows of the suspects' experiments, with their ids as text. #}
{% macro select_scoped_assignments(context, suspects) %}
    select
        trim(experiment_text) as experiment_id,
        trim(variant_text) as variant,
        {{ unlinked.cast_text("unit_id") }} as unit_id,
        assigned_at,
        arrival_day
    from ({{ unlinked.select_exposures(context, {"type": "string"}) }}) as exposures
    where trim(experiment_text) in (select experiment_id from {{ suspects }} as suspects)
{% endmacro %}

{# A query that groups by id reads one in this many, which bounds its memory. #}
{% macro get_sampling_interval(row_count) %}
    {{ return((row_count / 200000) | round(0, "ceil") | int or 1) }}
{% endmacro %}

{#
    Events whose id matches an assignment only once case, zero padding and a UUID's punctuation are ignored.
    If the assignments have ids that differ only in those ways, such ids are different units.
#}
{% macro select_unmatched_unit_ids(context, plan, suspects, scope) %}
    {% set interval = unlinked.get_sampling_interval([scope.assignment_rows, scope.event_rows] | max) %}
    {% set lowered_id = "lower(trim(unit_id))" %}
    {% set normalized_id = unlinked.replace_all(
        "case when " ~ unlinked.matches_pattern(lowered_id, "[{]?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[}]?")
        ~ " then " ~ unlinked.replace_all(lowered_id, "[-{}]", "") ~ " else " ~ lowered_id ~ " end", "^0+|[.]0+$", ""
    ) %}
    {% set is_sampled = unlinked.hash_quickly([normalized_id], interval) ~ " = 0" %}
    with
        days as (
            select experiment_id, day, max(expected_count - row_count) as missing_rows
            from {{ suspects }} as suspects
            group by experiment_id, day
        ),

        units as (
            select distinct experiment_id, unit_id, {{ normalized_id }} as normalized_id
            from ({{ unlinked.select_scoped_assignments(context, suspects) }}) as assignments
            where {{ is_sampled }}
        ),

        events as (
            select
                day,
                event_name,
                unit_id,
                {{ normalized_id }} as normalized_id,
                count(*) * {{ interval }} as row_count
            from
                (
                    select day, event_name, scoped_text as unit_id
                    from ({{ unlinked.select_scoped_events(context, scope) }}) as scoped
                ) as events
            where {{ is_sampled }} and day in (select day from days)
            group by day, event_name, unit_id
        ),

        matches as (
            select
                experiment_id,
                day,
                event_name,
                max(row_count) as row_count,
                bool_or(events.unit_id = units.unit_id) as is_exact
            from events
            inner join units on events.normalized_id = units.normalized_id
            group by experiment_id, day, event_name, events.unit_id
        ),

        counts as (
            select
                days.experiment_id,
                names.metric,
                days.day,
                missing_rows,
                sum(row_count) as matched_rows,
                sum(case when is_exact then 0 else row_count end) as row_count,
                max(sum(case when is_exact then 0 else row_count end)) over (
                    partition by days.experiment_id, days.day
                ) as max_row_count
            from days
            inner join
                matches on {{ unlinked.match_columns("days", "matches", ["experiment_id", "day"]) }}
            inner join
                {{ plan.metric_event_names }} as names
                on {{ unlinked.match_columns("matches", "names", ["experiment_id", "event_name"]) }}
            group by days.experiment_id, names.metric, days.day, missing_rows
        )

    select experiment_id, metric, day, row_count
    from counts
    where
        row_count >= 0.05 * matched_rows
        and max_row_count >= greatest(10, missing_rows / 2)
        and experiment_id in (
            select experiment_id
            from units
            group by experiment_id
            having count(*) <= 1.01 * count(distinct normalized_id)
        )
{% endmacro %}

{# Events whose undeclared name equals a declared one once case and punctuation are ignored. #}
{% macro select_renamed_events(context, plan, suspects, scope) %}
    {% set normalized = [] %}
    {% for table in ["suspects", "names"] %}
        {% do normalized.append(unlinked.replace_all("lower(" ~ table ~ ".event_name)", "[- _.]", "")) %}
    {% endfor %}
    select experiment_id, metric, suspects.day, sum(names.row_count) as row_count
    from {{ suspects }} as suspects
    inner join
        (
            select day, event_name, count(*) as row_count
            from ({{ unlinked.select_scoped_events(context, scope) }}) as events
            group by day, event_name
        ) as names
        on suspects.day = names.day
        and {{ normalized | join(" = ") }}
    where names.event_name not in (select event_name from {{ plan.metric_event_names }})
    group by experiment_id, metric, suspects.day
    having sum(names.row_count) >= greatest(5, 0.05 * max(suspects.row_count))
{% endmacro %}

{# A metric whose events are all blank in the column that it measures. #}
{% macro select_missing_values(context, plan, suspects, scope) %}
    select suspects.experiment_id, suspects.metric, suspects.day, sum(counts.row_count) as row_count
    from {{ suspects }} as suspects
    inner join
        {{ plan.metric_event_names }} as names
        on {{ unlinked.match_columns("suspects", "names", ["experiment_id", "metric"]) }}
    inner join
        (
            select
                day,
                event_name,
                count(*) as row_count,
                count(nullif(trim(scoped_text), '')) as value_count
            from ({{ unlinked.select_scoped_events(context, scope) }}) as events
            group by day, event_name
        ) as counts
        on suspects.day = counts.day
        and names.event_name = counts.event_name
    group by suspects.experiment_id, suspects.metric, suspects.day
    having sum(value_count) = 0
{% endmacro %}

{#
    A replay repeats every row, so nearly all distinct rows occur a multiple of two or three times. Rows
    that are equal by chance don't. The roll-up itself drops repeats of an event_id.
#}
{% macro select_duplicate_events(context, plan, suspects, scope) %}
    {% set interval = unlinked.get_sampling_interval(scope.event_rows) %}
    with
        distinct_rows as (
            select day, event_name, count(*) as copy_count
            from ({{ unlinked.select_scoped_events(context, scope) }}) as events
            where
                scoped_text is not null
                and not has_event_id
                and day in (select day from {{ suspects }} as suspects)
                and {{ unlinked.hash_quickly(["scoped_text"], interval) }} = 0
            group by day, event_name, scoped_text, occurred_at, value_text
        ),

        replayed as (
            select day, event_name, sum(copy_count - 1) * {{ interval }} as row_count
            from distinct_rows
            group by day, event_name
            having
                count(*) >= 10
                and greatest(avg(1 - sign(copy_count % 2)), avg(1 - sign(copy_count % 3))) >= 0.9
        )

    select experiment_id, metric, suspects.day, replayed.row_count
    from {{ suspects }} as suspects
    inner join
        replayed on {{ unlinked.match_columns("suspects", "replayed", ["day", "event_name"]) }}
{% endmacro %}

{#
    A file that was cut short lacks its last hours or its last ids, in about the share of rows that is
    missing. A quiet day lacks neither.

    If loaded_at stops early too, the loader may only be behind. That day is rolled, since its other
    rows are counted when they land, and the health check `truncated_days` reports it until then.
#}
{% macro select_partial_loads(context, plan, suspects, scope) %}
    {% set offsets, day_micros = context.utc_offsets, unlinked.get_day_micros() %}
    {% set day_start = unlinked.convert_day_to_micros(offsets, "occurred_day") %}
    {% set sort_key = "lpad(%s, 64, ' ')" %}
    with
        spans as (
            select
                day,
                occurred_day,
                count(*) as row_count,
                min(occurred_at) as first_occurred_at,
                max(occurred_at) as last_occurred_at,
                min(loaded_at) as first_loaded_at,
                max(loaded_at) as last_loaded_at,
                max({{ sort_key % "scoped_text" }}) as last_id
            from
                (
                    select
                        *,
                        {{ unlinked.convert_micros_to_day(offsets, "occurred_at") }} as occurred_day
                    from
                        (
                            {{ unlinked.select_scoped_events(context, scope, days_before=1) }}
                        ) as scoped
                    where {{ unlinked.is_readable_time("occurred_at") }}
                ) as events
            group by day, occurred_day
        ),

        days as (
            select
                day,
                max(last_id) as last_id,
                max(row_count) / sum(row_count) as main_share,
                max_by(occurred_day, row_count) as occurred_day,
                max_by(
                    (first_occurred_at - {{ day_start }}) / {{ day_micros }}, row_count
                ) as first_fraction,
                max_by(
                    (last_occurred_at - {{ day_start }}) / {{ day_micros }}, row_count
                ) as last_fraction,
                max_by(
                    last_loaded_at - first_loaded_at < (last_occurred_at - first_occurred_at) / 2,
                    row_count
                ) as is_batch_load
            from spans
            group by day
        ),

        scored as (
            select distinct
                experiment_id,
                days.*,
                suspects.row_count,
                suspects.row_count / expected_count as loaded_share
            from {{ suspects }} as suspects
            inner join days on suspects.day = days.day
        ),

        cut_days as (
            select experiment_id, scored.day
            from scored
            left join days as previous on scored.day = previous.day + 1
            left join
                (
                    select occurred_day, loaded_day, sum(row_count) as row_count
                    from ({{ unlinked.select_arrivals(plan.partitions) }}) as arrivals
                    group by all
                ) as later
                on scored.occurred_day = later.occurred_day
                and later.loaded_day > scored.day
            where
                scored.is_batch_load
                and scored.main_share >= 0.9
                and scored.first_fraction < 1 / 24
                and scored.last_fraction between 0.1 and 0.8
                and abs(scored.last_fraction - loaded_share) < 0.2
                and coalesce(previous.last_fraction, 1) > scored.last_fraction + 0.15
            group by experiment_id, scored.day, scored.row_count
            having coalesce(sum(later.row_count), 0) < scored.row_count / 4
            union
            select scored.experiment_id, day
            from scored
            inner join
                ({{ unlinked.select_scoped_assignments(context, suspects) }}) as assignments
                on scored.experiment_id = assignments.experiment_id
                and arrival_day <= day
            where row_count >= 50
            group by scored.experiment_id, day, loaded_share
            having
                avg(case when {{ sort_key % "unit_id" }} > last_id then 1 else 0 end)
                between greatest(0.2, 0.8 - loaded_share) and 1.2 - loaded_share
        )

    select suspects.experiment_id, metric, suspects.day, row_count
    from {{ suspects }} as suspects
    inner join
        cut_days on {{ unlinked.match_columns("suspects", "cut_days", ["experiment_id", "day"]) }}
{% endmacro %}

{#
    An id that is spelled like a missing one, or is assigned to several arms many times, and that has the
    assignments or events of many units. A number such as 0 may be a real id, so it needs the events.
#}
{% macro select_placeholder_ids(context, plan, suspects, scope) %}
    {% set interval = unlinked.get_sampling_interval(scope.assignment_rows) %}
    {% set is_word = unlinked.matches_pattern(
        "lower(trim(unit_id))", "[^a-z0-9]?(nil|null|none|nan|n/?a|undefined|unknown|anon|anonymous|guest|default|not set|object object)[^a-z0-9]?|0+(-0+)+|[-? ]*"
    ) %}
    {% set is_spelled = "(" ~ is_word ~ " or unit_id in ('0', '-1'))" %}
    with
        days as (
            select
                experiment_id,
                day,
                max(row_count) as attributed_rows,
                min(expected_count) as mean_unit_rows
            from {{ suspects }} as suspects
            group by experiment_id, day
        ),

        candidates as (
            select
                experiment_id,
                unit_id,
                {{ is_word }} as is_word,
                sum(weight) as assignment_rows,
                min(arrival_day) as arrival_day
            from
                (
                    select *, case when {{ is_spelled }} then 1 else {{ interval }} end as weight
                    from ({{ unlinked.select_scoped_assignments(context, suspects) }}) as scoped
                    where
                        {{ is_spelled }}
                        or {{ unlinked.hash_quickly(["unit_id", "assigned_at"], interval) }} = 0
                ) as assignments
            group by experiment_id, unit_id
            having {{ is_spelled }} or count(*) >= 20 and min(variant) <> max(variant)
        ),

        events as (
            select day, scoped_text as unit_id, count(*) as row_count
            from ({{ unlinked.select_scoped_events(context, scope) }}) as scoped
            where
                scoped_text in (select unit_id from candidates)
                and event_name in (select event_name from {{ plan.metric_event_names }})
            group by day, scoped_text
        )

    select
        days.experiment_id,
        {{ unlinked.cast_text("null") }} as metric,
        days.day,
        greatest(events.row_count, assignment_rows) as row_count
    from days
    inner join
        candidates on days.experiment_id = candidates.experiment_id and arrival_day <= days.day
    left join events on days.day = events.day and candidates.unit_id = events.unit_id
    where
        is_word
        and (
            assignment_rows >= 20
            or events.row_count >= 10 * mean_unit_rows
            and events.row_count >= 8
        )
        or events.row_count >= greatest(20 * mean_unit_rows, 0.02 * attributed_rows, 20)
{% endmacro %}
