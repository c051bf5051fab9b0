{# Aggregates of an input. PostgreSQL computes those of a plain one (see describe_postgres_input). #}
{# The rows of the input `role` that meet `condition`, which may only compare loaded_at with constants. #}
{% macro count_input_rows(context, role, condition="true") %}
    {% set input = context.postgres[role] %}
    {% if not input or not input.is_plain %}
        {{ return(unlinked.count_rows(context[role], condition)) }}
    {% endif %}
    {% set row_counts = [] %}
    {% for scan in unlinked.list_postgres_scans(input, condition) %}
        {% set query = "select count(*) as row_count " ~ scan.from_clause %}
        {% do row_counts.append(unlinked.fetch_postgres_rows(scan.table.database, query)[0].row_count) %}
    {% endfor %}
    {{ return(row_counts | sum) }}
{% endmacro %}

{# The events loaded through `last_day`, as (loaded_day, row_count). A day may have several rows. #}
{% macro select_loaded_day_counts(context, last_day) %}
    {% set input, offsets = context.postgres.events, context.utc_offsets %}
    {% set loaded_at = context.event_columns.loaded_at %}
    {% set condition = unlinked.is_within_days(offsets, loaded_at, 0, last_day) %}
    {% set scans = unlinked.list_postgres_scans(input, condition) if input and input.is_plain %}
    {% for scan in scans or [] %}
        {% set column = dict(loaded_at, sql=unlinked.find_raw_columns(input, loaded_at)[scan.table.identifier]) %}
        {% set query %}
            select {{ unlinked.convert_postgres_time_to_day(offsets, column) }} as loaded_day, count(*) as row_count
            {{ scan.from_clause }}
            group by 1
        {% endset %}
        select *
        from
            {{ unlinked.render_postgres_query(scan.table.database, query) }}
            {{ "union all" if not loop.last }}
    {% else %}
        select
            {{ unlinked.convert_micros_to_day(offsets, "loaded_at") }} as loaded_day,
            count(*) as row_count
        from
            (
                select {{ unlinked.parse_instant(offsets, loaded_at) }} as loaded_at
                from {{ context.events }}
                where {{ condition }}
            ) as typed
        group by 1
    {% endfor %}
{% endmacro %}

{# The local day of a finite date or timestamp, in PostgreSQL's SQL. #}
{% macro convert_postgres_time_to_day(utc_offsets, column) %}
    {% if column.type == "date" %}
        {{ return(unlinked.convert_date_to_day(column.sql)) }}
    {% endif %}
    {# date_part gives a double, which is exact for whole seconds and faster than extract's numeric. #}
    {% set instant = "(cast(floor(date_part('epoch', " ~ column.sql ~ ")) as bigint) * 1000000)" %}
    {% set offset = unlinked.render_utc_offset(utc_offsets, " + ", instant, "start_micros") %}
    {{ return("cast((" ~ instant ~ offset ~ ") / " ~ unlinked.get_day_micros() ~ " as int)") }}
{% endmacro %}

{#
    A value that changes if a delete changes the rows that meet `condition`. A table's rows can only
    vanish, so they are counted. Those of a PostgreSQL view are hashed too.
#}
{% macro get_postgres_checksum(input, condition="true") %}
    {% set checksums = [] %}
    {% for scan in unlinked.list_postgres_scans(input, condition) %}
        {% set is_view = unlinked.find_postgres_class(scan.table).kind == "v" %}
        {% set row_hash = "hashtextextended(cast(scanned.* as text), 0)" if is_view else "0" %}
        {% set query = "select count(*) || ':' || sum(" ~ row_hash ~ ") as checksum " ~ scan.from_clause %}
        {% do checksums.append(unlinked.fetch_postgres_rows(scan.table.database, query)[0].checksum) %}
    {% endfor %}
    {{ return(checksums) }}
{% endmacro %}
