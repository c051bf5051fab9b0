{#
    What is recorded of a partition's content: a checksum, which shows that it has changed, and an arrival
    profile, which the checks compare with those of other days (docs/storage.md).
#}
{% macro get_profile_columns() %}
    {{ return(["arrival_hours", "arrival_counts", "value_columns", "value_counts", "value_scales"]) }}
{% endmacro %}

{#
    The events columns that the definitions read: `value_columns` are measured, and `row_hash` is a keyed hash of all.
    Checksums are comparable if their `checksum_version` is equal. It changes with the key, those columns and
    the engine's hash function.
#}
{% macro describe_content(context, specs) %}
    {% set value_columns = [] %}
    {% for spec in specs.values() if not spec.error and spec.aggregate != "count" %}
        {% do value_columns.append(spec.value_column or "value") %}
    {% endfor %}
    {% set names = unlinked.list_read_event_columns(context, specs) | reject("in", ["event_name", "loaded_at"]) | list %}
    {% set columns = [] %}
    {% for name, column in context.event_columns | dictsort if name in names and column.type != "absent" %}
        {% do columns.append(column) %}
    {% endfor %}
    {% set signature = unlinked.quote_literal(columns | map(attribute="sql") | join ~ columns | map(attribute="type") | join) %}
    {{ return({
        "value_columns": value_columns | unique | sort,
        "row_hash": unlinked.compute_noncryptographic_hash(columns | map(attribute="sql") | list + [context.checksum_salt], 2 ** 30),
        "checksum_version": unlinked.compute_noncryptographic_hash([signature, "1.5e0", context.checksum_salt], 2 ** 31 - 1),
    }) }}
{% endmacro %}

{# An expression for the salt of the checksums, which comes from the newest key. #}
{% macro declare_checksum_salt(key_ring) %}
    {% set salt = unlinked.parse_hex_digits(unlinked.compute_salt(["'checksum'", "secret"]), 1) %}
    {{ return(unlinked.declare_scalar("checksum_salt", "select min(" ~ salt ~ ") from " ~ key_ring ~ " where key_rank = 1")) }}
{% endmacro %}

{# The stored part of a sum of row hashes. Two bits a row are too few to identify a small partition's units. #}
{% macro truncate_checksum(hash_sum, row_count) %}
    {{ return("cast(" ~ hash_sum ~ " % cast(power(4, least(" ~ row_count ~ ", 10)) as int) as int)") }}
{% endmacro %}

{# The events input by partition, with the sum of its row hashes. loaded_day is null if unreadable. #}
{% macro select_partition_checksums(context, plan, condition="true") %}
    {% set columns = context.event_columns %}
    select
        case
            when {{ unlinked.is_readable_time("loaded_micros") }}
            then {{ unlinked.convert_micros_to_day(context.utc_offsets, "loaded_micros") }}
        end as loaded_day,
        known.event_name,
        count(*) as row_count,
        sum(row_hash) as checksum
    from
        (
            select
                {{ unlinked.parse_instant(context.utc_offsets, columns.loaded_at) }}
                as loaded_micros,
                {{ unlinked.cast_column_text(columns.event_name) }} as event_name,
                {{ plan.content.row_hash }} as row_hash
            from {{ context.events }}
            where {{ condition }}
        ) as events
    left join {{ plan.known_names }} as known on events.event_name = known.event_name
    group by 1, 2
{% endmacro %}

{# Whether a row of `select_partition_checksums` differs from a recorded partition. #}
{% macro has_changed_content(content, observed, recorded) -%}
    coalesce(
        {{ observed }}.row_count <> {{ recorded }}.events_read
        or {{ recorded }}.checksum_version = {{ content.checksum_version }}
        and {{ recorded }}.checksum
        <> {{ unlinked.truncate_checksum(observed ~ ".checksum", observed ~ ".row_count") }},
        false
    )
{%- endmacro %}

{#
    The source's rows in small groups: those loaded from `first_day` to `last_day`, and those whose loaded_at
    is unreadable or over a week ahead, which have a null day. For text, it may hold other days too, and of
    the unreadable rows only those that sort among the days'.
#}
{% macro select_source_groups(context, content, first_day, last_day) %}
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
            then {{ unlinked.convert_micros_to_hour(offsets, "occurred_at") }}
        end as occurred_hour,
        event_name,
        count(*) as row_count,
        count(case when has_unit then 1 end) as identified_rows,
        bool_or(has_event_id) as has_event_ids,
        sum(row_hash) as hash_sum,
        bit_xor(row_hash) as hash_xor,
        {% for name in content.value_columns %}
            {% set value = "value_" ~ loop.index %}
            {% set is_scaled = "abs(" ~ value ~ ") between 1e-100 and " ~ unlinked.get_limits().value %}
            count({{ value }}) as {{ value }}_rows,
            count(case when {{ is_scaled }} then 1 end) as {{ value }}_scaled_rows,
            sum(case when {{ is_scaled }} then log2(abs({{ value }})) end) as {{ value }}_log_sum,
        {% endfor %}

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
                    {{ columns.event_id.sql }} is not null as has_event_id,
                    {{ content.row_hash }} as row_hash,
                    {% for name in content.value_columns %}
                        {{ unlinked.parse_event_value(columns[name], "null") }}
                        as value_{{ loop.index }},
                    {% endfor %}

                    {{ unlinked.parse_occurred_at(offsets, columns.occurred_at) }} as occurred_at,
                    {{ unlinked.parse_instant(offsets, columns.loaded_at) }} as loaded_at
                from {{ context.events }}
                where {{ condition }} {{ "union all" if not loop.last }}
            {% endfor %}
        ) as typed
    group by all
{% endmacro %}

{#
    The source's rows by loaded day and known name, within `bounds`, and those without a day.
    Hours and scales are withheld where they would describe fewer rows than the minimum group size.
#}
{% macro select_source_counts(context, steps, bounds) %}
    {% set first_day, last_day = bounds.count_from, bounds.count_through %}
    {% set offsets, content = context.utc_offsets, steps.content %}
    {% set day_start = unlinked.convert_day_to_micros(offsets, "loaded_day") %}
    {% set is_profiled = "sum(row_count) >= " ~ context.min_group_size %}
    {% set value_sums, value_counts, value_scales = [], [], [] %}
    {% for name in content.value_columns %}
        {% set value = "value_" ~ loop.index %}
        {% do value_sums.extend([value ~ "_rows", value ~ "_scaled_rows", value ~ "_log_sum"]) %}
        {% do value_counts.append("cast(sum(" ~ value ~ "_rows) as bigint)") %}
        {% do value_scales.append(
            "case when sum(" ~ value ~ "_scaled_rows) >= " ~ context.min_group_size
            ~ " then round(2 * sum(" ~ value ~ "_log_sum) / sum(" ~ value ~ "_scaled_rows)) / 2 end"
        ) %}
    {% endfor %}
    with
        hours as (
            select
                loaded_day,
                known.event_name,
                occurred_hour,
                {% for name in ["row_count", "identified_rows", "hash_sum"] + value_sums %}
                    sum({{ name }}) as {{ name }},
                {% endfor %}
                bool_or(has_event_ids) as has_event_ids,
                bit_xor(hash_xor) as hash_xor,
                min(first_occurred_at) as first_occurred_at,
                max(last_occurred_at) as last_occurred_at,
                min(first_loaded_at) as first_loaded_at,
                max(last_loaded_at) as last_loaded_at
            from
                (
                    {{ unlinked.select_source_groups(context, content, first_day, last_day) }}
                ) as counted
            left join {{ steps.known_names }} as known on counted.event_name = known.event_name
            where coalesce(loaded_day between {{ first_day }} and {{ last_day }}, true)
            group by all
        ),

        days as (
            select
                *,
                sum(row_count) over (partition by loaded_day, event_name, occurred_day) as day_rows,
                occurred_hour = min(occurred_hour) over (
                    partition by loaded_day, event_name, occurred_day
                ) as is_first_hour
            from
                (
                    select
                        *,
                        case
                            when occurred_hour is not null
                            then {{ unlinked.convert_micros_to_day(offsets, "first_occurred_at") }}
                        end as occurred_day
                    from hours
                ) as dated
        )

    select
        loaded_day,
        event_name,
        cast(sum(row_count) as bigint) as events_read,
        cast(sum(row_count - identified_rows) as bigint) as events_without_unit,
        cast(
            sum(case when occurred_day is null then row_count else 0 end) as bigint
        ) as unreadable_rows,
        bool_or(has_event_ids) as has_event_ids,
        -- The hashes of an hour cancel if each of its rows occurs an even number of times.
        -- An hour that is loaded again has loads far apart.
        cast(
            sum(
                case
                    when
                        hash_xor = 0
                        or last_loaded_at - first_loaded_at > {{ 2 * unlinked.get_hour_micros() }}
                    then row_count
                    else 0
                end
            ) as bigint
        ) as repeated_rows,
        bool_and(
            first_occurred_at = last_occurred_at
            and {{ unlinked.is_midnight(offsets, "first_occurred_at") }}
        ) as is_at_midnight,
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
        {% for name, key, count, condition, is_kept in [
            (["occurred_days", "occurred_counts"], "occurred_day", "day_rows", "is_first_hour and occurred_day <> loaded_day", "bool_or(occurred_day <> loaded_day)"),
            (["arrival_hours", "arrival_counts"], "occurred_hour", "row_count", "occurred_hour is not null", is_profiled),
        ] %}
            {% set cell = unlinked.build_struct({"field_1": key, "field_2": "cast(" ~ count ~ " as bigint)"}) %}
            {% set cells = "array_sort(array_agg(" ~ cell ~ ") filter (where " ~ condition ~ "))" %}
            {% for column in name %}
                case
                    when {{ is_kept }}
                    then {{ unlinked.transform_array(cells, "cell", "cell.field_" ~ loop.index) }}
                end as {{ column }},
            {% endfor %}
        {% endfor %}
        {% for name, type, value in [
            ("value_columns", "string", unlinked.quote_literal(content.value_columns | join("|"))),
            ("value_counts", unlinked.get_array_type("bigint"), unlinked.build_array(value_counts)),
            ("value_scales", unlinked.get_array_type("double"), unlinked.build_array(value_scales)),
        ] %}
            cast(
                case
                    when event_name is not null and {{ is_profiled }}
                    then {{ value if value_counts else "null" }}
                end as {{ type }}
            ) as {{ name }},
        {% endfor %}
        case
            when event_name is not null
            then {{ unlinked.truncate_checksum("sum(hash_sum)", "sum(row_count)") }}
        end as checksum
    from days
    group by loaded_day, event_name
{% endmacro %}

{#
    Erases, in every version of the source records, the checksums of partitions that the source no longer
    holds as they were, and the profiles that are older than the checks look.
#}
{% macro expire_source_profiles(context, plan) %}
    {% set first_day %}
        (
            select min(day) - {{ 2 * unlinked.get_limits().baseline_days + 1 }}
            from (
                select max(loaded_day) as day from {{ plan.partitions }}
                union all
                select min(batch_day) from {{ plan.pending_batches }}
            ) as days
        )
    {% endset %}
    {% set is_expired = unlinked.convert_date_to_day("batch_date") ~ " < " ~ first_day %}
    {% set key = "concat_ws(':', event_name, checksum, events_read, %s)" %}
    {% set is_stale %}
        checksum >= 0 and {{ key % unlinked.convert_date_to_day("loaded_date") }} not in (
            select {{ key % "loaded_day" }} from {{ plan.partitions }} where not is_deleted
        )
    {% endset %}
    {% set updates = {"checksum": "case when " ~ is_stale ~ " then null else checksum end"} %}
    {% for name in unlinked.get_profile_columns() %}
        {% do updates.update({name: "case when " ~ is_expired ~ " then null else " ~ name ~ " end"}) %}
    {% endfor %}
    {% do unlinked.update_rows(context.store, updates, is_stale ~ " or arrival_hours is not null and " ~ is_expired) %}
{% endmacro %}

{#
    Replaces the stored checksums of `partitions`, which are rows with a loaded_day and an event_name. Null
    erases them. -1 matches no content, so the next run counts those partitions again.
#}
{% macro replace_checksums(store, partitions, checksum) %}
    {% set keys = [] %}
    {% for partition in partitions if partition.event_name is not none %}
        {% do keys.append(unlinked.format_day(partition.loaded_day) ~ partition.event_name) %}
    {% endfor %}
    {% if keys %}
        {% do unlinked.update_rows(
            store,
            {"checksum": checksum},
            "checksum is not null and " ~ unlinked.cast_text("loaded_date") ~ " || event_name in (" ~ unlinked.quote_literals(keys) ~ ")",
        ) %}
    {% endif %}
{% endmacro %}
