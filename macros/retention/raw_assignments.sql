{# The raw table's columns for the five that identify an assignment. #}
{% macro describe_raw_assignments(relation, label, expressions) %}
    {% set names = ["experiment_id", "unit_id", "variant", "assigned_at", "loaded_at"] %}
    {% if expressions is not mapping %}
        {% do unlinked.raise_error("columns is '" ~ expressions ~ "'. Give a map, such as {unit_id: user_id}.") %}
    {% endif %}
    {% do unlinked.validate_known_names(expressions, names, "a key of `columns`") %}
    {% set columns = unlinked.get_relation_columns(relation, label, []) %}
    {% for name in names %}
        {% if name in expressions %}
            {% do columns.update({name: unlinked.describe_expression(relation, expressions[name])}) %}
        {% elif name not in columns %}
            {% do unlinked.raise_error(
                label ~ " has no column " ~ name ~ ". Give your assignments view's expression for it, as in `columns: {" ~ name ~ ": my_column}`."
            ) %}
        {% endif %}
    {% endfor %}
    {% if unlinked.is_in_postgres(relation) %}
        {% do unlinked.validate_postgres_delete(
            relation, {"assigned_at": columns.assigned_at, "loaded_at": columns.loaded_at}, "its entry in `columns`"
        ) %}
    {% endif %}
    {{ return(columns) }}
{% endmacro %}

{# An assignment's typed columns, as SQL over its raw table. arrival_day is null if a time is unreadable. #}
{% macro render_raw_assignment(utc_offsets, columns) %}
    {% set assigned_at = unlinked.parse_instant(utc_offsets, columns.assigned_at) %}
    {% set loaded_at = unlinked.parse_instant(utc_offsets, columns.loaded_at) %}
    {{ return({
        "experiment_id": unlinked.trim_to_null(columns.experiment_id),
        "unit_id": unlinked.cast_text(columns.unit_id.sql),
        "variant": "trim(" ~ unlinked.cast_column_text(columns.variant) ~ ")",
        "assigned_at": assigned_at,
        "arrival_day": "case when " ~ unlinked.is_readable_time(assigned_at) ~ " and " ~ unlinked.is_readable_time(loaded_at)
            ~ " then " ~ unlinked.convert_micros_to_day(utc_offsets, loaded_at) ~ " end",
    }) }}
{% endmacro %}

{#
    What follows `delete from <table> using` to delete the repeats, and the experiments `finished_ids`, in
    DuckDB or PostgreSQL. A unit's first row in each arm stays, so that a conflict still shows.
#}
{% macro join_first_assignments(table_name, row, condition, finished_ids) %}
    {% set arm = [row.experiment_id, "coalesce(" ~ row.unit_id ~ ", '')", "coalesce(" ~ row.variant ~ ", '')"] %}
    {% set is_candidate = "(" ~ condition ~ ") and " ~ row.arrival_day ~ " is not null" %}
    (
        select distinct
            on (1, 2, 3)
            {% for expression in arm %}
                {{ expression }} as unlinked_key_{{ loop.index }},
            {% endfor %}
            {{ row.arrival_day }} as unlinked_first_day,
            {{ row.assigned_at }} as unlinked_first_time
        from {{ table_name }}
        where {{ is_candidate }}
        order by 1, 2, 3, 4, 5
    ) as firsts
    where
        {{ is_candidate }}
        {% for expression in arm %}
            and {{ expression }} = unlinked_key_{{ loop.index }}
        {% endfor %}
        and (
            ({{ row.arrival_day }}, {{ row.assigned_at }})
            > (unlinked_first_day, unlinked_first_time)
            {% if finished_ids %}
                or unlinked_key_1 in ({{ unlinked.quote_literals(finished_ids) }})
            {% endif %}
        )
{% endmacro %}

{# Returns the number of raw rows that are repeats or finished, and deletes them if `is_executed`. #}
{% macro delete_raw_assignments(context, table, columns, condition, finished_ids, is_executed) %}
    {% if not unlinked.is_in_postgres(table) %}
        {% set row = unlinked.render_raw_assignment(context.utc_offsets, columns) %}
        {% set join = unlinked.join_first_assignments(table, row, condition, finished_ids) %}
        {{ return(run_query("delete from " ~ table ~ " using " ~ join)[0][0] | int) }}
    {% endif %}
    {% set row = unlinked.render_postgres_assignment(context.utc_offsets, columns) %}
    {% set join = unlinked.join_first_assignments(unlinked.format_postgres_name(table), row, condition, finished_ids) %}
    {% if is_executed %}
        {{ return(unlinked.delete_in_postgres(table, "using " ~ join)) }}
    {% endif %}
    {{ return(unlinked.fetch_rows(unlinked.render_table_query(table, "count(*) as row_count", ", " ~ join))[0].row_count) }}
{% endmacro %}

{# What a purge of assignments must leave unchanged, and the number of assignment rows. #}
{% macro summarize_inputs(context, finished_ids) %}
    {% set query %}
        select {{ unlinked.render_checksum(["experiment_id", "unit_id", "variant", "first_row"]) }} as checksum
        from
            (
                select
                    trim(experiment_text) as experiment_id,
                    unit_id,
                    trim(variant_text) as variant,
                    min((arrival_day, assigned_at)) as first_row
                from {{ unlinked.read_exposures(context) }} as exposures
                where not list_contains([{{ unlinked.quote_literals(finished_ids) }}], trim(experiment_text))
                group by all
            ) as first_assignments
    {% endset %}
    {{ return({
        "assignment_rows": unlinked.count_input_rows(context, "assignments"),
        "events_checksum": [unlinked.get_input_checksum(context, "events"), unlinked.get_input_checksum(context, "identities")],
        "first_assignments_checksum": unlinked.fetch_rows(query)[0].checksum,
    }) }}
{% endmacro %}

{% macro describe_assignments_error(label, before, after, raw_rows, include_filtered_rows) %}
    {% set deleted_rows = before.assignment_rows - after.assignment_rows %}
    {% if before.events_checksum != after.events_checksum %}
        {{ return(label ~ " holds events or identities that the delete would remove or change. Give your assignments view's condition as `where`.") }}
    {% elif before.first_assignments_checksum != after.first_assignments_checksum %}
        {{ return(
            "a unit would lose its first assignment. Give your assignments view's condition as `where`, and its expressions as `columns`."
        ) }}
    {% elif raw_rows != deleted_rows and not include_filtered_rows %}
        {{ return(
            "the purge would delete " ~ raw_rows ~ " rows of " ~ label ~ ", and the assignments input has " ~ deleted_rows
            ~ " of them. If your view filters or deduplicates rows on purpose, add `include_filtered_rows: true`."
        ) }}
    {% endif %}
    {{ return(none) }}
{% endmacro %}
