{#
    Queries on the inputs that confirm an anomaly. Each takes the candidates of one check and their `scope`
    (see select_confirmation_scopes), and selects experiment_id, metric, day, row_count and expected_count.
#}
{# A relation of the events loaded on the scope's days. `scoped_text` is the scope's column. #}
{% macro render_scoped_events(context, scope, days_before=0) %}
    {% set columns, offsets = context.event_columns, context.utc_offsets %}
    {% set loaded_at = unlinked.parse_instant(offsets, columns.loaded_at) %}
    {% set query %}(
        select
            {{ unlinked.cast_column_text(columns.event_name) }} as event_name,
            {{ unlinked.cast_column_text(columns[scope.column_name]) }} as scoped_text,
            {{ unlinked.cast_text(columns.value.sql) }} as value_text,
            {{ unlinked.trim_to_null(columns.event_id) }} as event_id,
            {{ unlinked.parse_instant(offsets, columns.occurred_at) }} as occurred_at,
            {{ loaded_at }} as loaded_at,
            {{ unlinked.convert_micros_to_day(offsets, loaded_at) }} as day
        from {{ context.events }}
        where {{ unlinked.is_within_days(offsets, columns.loaded_at, scope.first_day - days_before, scope.last_day) }}
    ){% endset %}
    {{ return(query) }}
{% endmacro %}

{# The assignment rows of the candidates' experiments, with their ids as `scoped_text`. #}
{% macro select_scoped_assignments(context, candidates) %}
    select
        trim(experiment_text) as experiment_id,
        trim(variant_text) as variant,
        {{ unlinked.cast_text("unit_id") }} as scoped_text,
        assigned_at,
        arrival_day
    from {{ unlinked.read_exposures(context, {"type": "string"}) }} as exposures
    where trim(experiment_text) in (select experiment_id from {{ candidates }} as candidates)
{% endmacro %}

{# A query that groups by id reads one in this many, which bounds its memory. #}
{% macro get_sampling_interval(row_count) %}
    {{ return((row_count / 200000) | round(0, "ceil") | int or 1) }}
{% endmacro %}

{#
    Events whose id matches an assignment only once case, zero padding and a UUID's punctuation are ignored.
    If the assignments have ids that differ only in those ways, such ids are different units.
#}
{% macro select_unmatched_unit_ids(context, plan, candidates, scope) %}
    {% set interval = unlinked.get_sampling_interval([scope.assignment_rows, scope.event_rows] | max) %}
    {% set lowered_id = "lower(trim(scoped_text))" %}
    {% set normalized_id = unlinked.replace_all(
        "case when " ~ unlinked.matches_pattern(lowered_id, "[{]?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[}]?")
        ~ " then " ~ unlinked.replace_all(lowered_id, "[-{}]", "") ~ " else " ~ lowered_id ~ " end", "^0+|[.]0+$", ""
    ) %}
    {% set is_sampled = unlinked.compute_noncryptographic_hash([normalized_id], interval) ~ " = 0" %}
    with
        days as (
            select experiment_id, day, max(expected_count - row_count) as missing_rows
            from {{ candidates }} as candidates
            group by experiment_id, day
        ),

        units as (
            select distinct
                experiment_id, scoped_text as unit_id, {{ normalized_id }} as normalized_id
            from ({{ unlinked.select_scoped_assignments(context, candidates) }}) as assignments
            where {{ is_sampled }}
        ),

        events as (
            select
                day,
                event_name,
                scoped_text,
                {{ normalized_id }} as normalized_id,
                count(*) as row_count
            from {{ unlinked.render_scoped_events(context, scope) }} as events
            where {{ is_sampled }} and day in (select day from days)
            group by all
        ),

        matches as (
            select
                experiment_id,
                day,
                event_name,
                max(row_count) * {{ interval }} as row_count,
                if(
                    bool_or(scoped_text = unit_id), 0, max(row_count) * {{ interval }}
                ) as inexact_rows
            from events
            inner join units using (normalized_id)
            group by experiment_id, day, event_name, scoped_text
        ),

        counts as (
            select
                experiment_id,
                metric,
                day,
                missing_rows,
                sum(row_count) as matched_rows,
                sum(inexact_rows) as row_count,
                max(sum(inexact_rows)) over (partition by experiment_id, day) as max_row_count
            from days
            inner join matches using (experiment_id, day)
            inner join {{ plan.metric_event_names }} as names using (experiment_id, event_name)
            group by experiment_id, metric, day, missing_rows
        )

    select experiment_id, metric, day, row_count, matched_rows as expected_count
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
{% macro select_renamed_events(context, plan, candidates, scope) %}
    {% set normalized = unlinked.replace_all("lower(%s.event_name)", "[- _.]", "") %}
    with
        names as (
            select day, event_name, count(*) as name_rows
            from {{ unlinked.render_scoped_events(context, scope) }} as events
            where event_name not in (select event_name from {{ plan.metric_event_names }})
            group by day, event_name
        )

    select experiment_id, metric, day, sum(name_rows) as row_count, 0 as expected_count
    from {{ candidates }} as candidates
    inner join names using (day)
    where {{ normalized % "candidates" }} = {{ normalized % "names" }}
    group by experiment_id, metric, day
    having sum(name_rows) >= greatest(5, 0.05 * max(candidates.row_count))
{% endmacro %}

{#
    A replay either repeats every row of an hour two or three times, or brings rows that an earlier load had.
    Rows that are equal by chance do neither, or as often within one load as between loads. Where times are
    coarse, a whole day counts as one load. The roll-up itself drops repeats of an event_id.
#}
{% macro select_duplicate_events(context, plan, candidates, scope) %}
    {% set interval = unlinked.get_sampling_interval(scope.event_rows) %}
    {% set key = "event_name, scoped_text, occurred_at, value_text" %}
    {% set days_before = [scope.max_expected_count or 1, unlinked.get_limits().days] | min - 1 %}
    with
        loads as (
            select
                {{ key }},
                day,
                case
                    when occurred_at % 900000000 <> 0
                    then {{ unlinked.divide_integers("loaded_at", 600000000) }}
                    else day
                end as load_number,
                count(*) as copy_count
            from {{ unlinked.render_scoped_events(context, scope, days_before) }} as events
            where
                scoped_text is not null
                and event_id is null
                and event_name in (select event_name from {{ candidates }} as candidates)
                and {{ unlinked.compute_noncryptographic_hash(["scoped_text"], interval) }} = 0
            group by all
        ),

        ordered as (
            select *, load_number > min(load_number) over (partition by {{ key }}) as is_reloaded
            from loads
        ),

        distinct_rows as (
            select
                event_name,
                day,
                {{ unlinked.convert_micros_to_hour(context.utc_offsets, "occurred_at") }}
                as occurred_hour,
                sum(copy_count) as copy_count,
                sum(copy_count - 1) as equal_rows,
                sum(if(is_reloaded, copy_count, 0)) as reloaded_rows
            from ordered
            group by {{ key }}, day
        ),

        hours as (
            select
                event_name,
                day,
                count(*) as distinct_count,
                sum(copy_count) as row_count,
                sum(equal_rows) as equal_rows,
                sum(reloaded_rows) as reloaded_rows,
                greatest(avg(1 - sign(copy_count % 2)), avg(1 - sign(copy_count % 3)))
                >= 0.9 as is_repeated
            from distinct_rows
            group by event_name, day, occurred_hour
        ),

        replayed as (
            select
                event_name,
                day,
                greatest(
                    sum(case when is_repeated then row_count - distinct_count end),
                    sum(reloaded_rows)
                )
                * {{ interval }} as row_count
            from hours
            group by event_name, day
            having
                sum(case when is_repeated then distinct_count end) >= 10
                or sum(reloaded_rows) >= greatest(10, 0.02 * sum(row_count) + sum(equal_rows) / 3)
        )

    select experiment_id, metric, day, replayed.row_count, expected_count
    from {{ candidates }} as candidates
    inner join replayed using (day, event_name)
{% endmacro %}

{# A source that repeats an event_id within a day also does so across the purge. #}
{% macro select_retried_events(context, plan, candidates, scope) %}
    {% set bucket = unlinked.compute_noncryptographic_hash(["event_id"], unlinked.get_sampling_interval(scope.event_rows)) %}
    with
        retries as (
            select event_name
            from
                {{ unlinked.render_scoped_events(context, scope, unlinked.get_limits().grace_days) }}
                as events
            where event_id is not null and {{ bucket }} = 0
            group by event_name, scoped_text, event_id
            having max(loaded_at) - min(loaded_at) >= {{ unlinked.get_hour_micros() }}
        )

    select experiment_id, metric, day, row_count, expected_count
    from {{ candidates }} as candidates
    where event_name in (select event_name from retries group by event_name having count(*) >= 3)
{% endmacro %}

{# A file in the order of its ids that was cut short lacks the last ones, in about the share of rows that is missing. #}
{% macro select_truncated_ids(context, plan, candidates, scope) %}
    {% set sort_key = "lpad(scoped_text, 64, ' ')" %}
    with
        files as (
            select day, event_name, max({{ sort_key }}) as last_id
            from {{ unlinked.render_scoped_events(context, scope) }} as events
            group by day, event_name
        ),

        assignments as ({{ unlinked.select_scoped_assignments(context, candidates) }})

    select experiment_id, metric, day, expected_count - row_count as row_count, expected_count
    from
        (select *, 1 - row_count / expected_count as lost_share from {{ candidates }}) as candidates
    inner join files using (day, event_name)
    inner join assignments using (experiment_id)
    where arrival_day <= day
    group by experiment_id, metric, day, candidates.row_count, expected_count, lost_share
    having
        avg(if({{ sort_key }} > last_id, 1, 0))
        between greatest(0.2, lost_share - 0.2) and lost_share + 0.2
{% endmacro %}

{#
    An id that is spelled like a missing one, or is assigned to several arms many times, and that has the
    assignments or events of many units. A number such as 0 may be a real id, so it needs the events.
#}
{% macro select_placeholder_ids(context, plan, candidates, scope) %}
    {% set interval = unlinked.get_sampling_interval(scope.assignment_rows) %}
    {% set is_word = unlinked.matches_pattern(
        "lower(trim(scoped_text))", "[^a-z0-9]?(nil|null|none|nan|n/?a|undefined|unknown|anon|anonymous|guest|default|not set|object object)[^a-z0-9]?|0+(-0+)+|[-? ]*"
    ) %}
    {% set is_spelled = "(" ~ is_word ~ " or scoped_text in ('0', '-1'))" %}
    {% set is_sampled = unlinked.compute_noncryptographic_hash(["scoped_text", "assigned_at"], interval) ~ " = 0" %}
    with
        days as (
            select
                experiment_id,
                day,
                max(row_count) as attributed_rows,
                min(expected_count) as mean_unit_rows
            from {{ candidates }} as candidates
            group by experiment_id, day
        ),

        ids as (
            select
                experiment_id,
                scoped_text,
                {{ is_word }} as is_word,
                count(*) * if({{ is_spelled }}, 1, {{ interval }}) as assignment_rows,
                min(arrival_day) as arrival_day
            from ({{ unlinked.select_scoped_assignments(context, candidates) }}) as assignments
            where {{ is_spelled }} or {{ is_sampled }}
            group by experiment_id, scoped_text
            having {{ is_spelled }} or count(*) >= 20 and min(variant) <> max(variant)
        ),

        events as (
            select day, scoped_text, count(*) as row_count
            from {{ unlinked.render_scoped_events(context, scope) }} as scoped
            where
                scoped_text in (select scoped_text from ids)
                and event_name in (select event_name from {{ plan.metric_event_names }})
            group by day, scoped_text
        )

    select
        experiment_id,
        {{ unlinked.cast_text("null") }} as metric,
        day,
        greatest(row_count, assignment_rows) as row_count,
        0 as expected_count
    from days
    inner join ids using (experiment_id)
    left join events using (day, scoped_text)
    where
        arrival_day <= day
        and (
            is_word
            and (assignment_rows >= 20 or events.row_count >= greatest(10 * mean_unit_rows, 8))
            or events.row_count >= greatest(20 * mean_unit_rows, 0.02 * attributed_rows, 20)
        )
{% endmacro %}
