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
    {{ return(columns) }}
{% endmacro %}

{# The rowids to delete. A unit's first row in each arm stays, so that a conflict still shows. #}
{% macro select_deletable_assignments(context, relation, columns, condition, finished) %}
    select row_id
    from
        (
            select
                *,
                {{ unlinked.convert_micros_to_day(context.utc_offsets, "loaded_at") }}
                as arrival_day
            from
                (
                    select
                        rowid as row_id,
                        {{ unlinked.trim_to_null(columns.experiment_id) }} as experiment_id,
                        {{ columns.unit_id.sql }} as unit_id,
                        {{ unlinked.trim_to_null(columns.variant) }} as variant,
                        {{ unlinked.parse_instant(context.utc_offsets, columns.assigned_at) }}
                        as assigned_at,
                        {{ unlinked.parse_instant(context.utc_offsets, columns.loaded_at) }}
                        as loaded_at
                    from {{ relation }}
                    where {{ condition }}
                ) as typed
            where
                experiment_id is not null
                and {{ unlinked.is_readable_time("assigned_at") }}
                and {{ unlinked.is_readable_time("loaded_at") }}
        ) as assignments
    qualify
        rank() over (partition by experiment_id, unit_id, variant order by arrival_day, assigned_at)
        > 1
        or experiment_id in ({{ finished }})
{% endmacro %}

{# What a purge of assignments must leave unchanged, and the number of assignment rows. #}
{% macro select_input_summary(context, finished) %}
    select
        (select count(*) from {{ context.assignments }}) as assignment_rows,
        (
            select
                {{ unlinked.render_checksum(context.event_columns.values() | map(attribute="sql")) }}
            from {{ context.events }}
        ) as events_checksum,
        {{ unlinked.render_checksum(["experiment_id", "unit_id", "variant", "first_row"]) }}
        as first_assignments_checksum
    from
        (
            select
                trim(experiment_text) as experiment_id,
                unit_id,
                trim(variant_text) as variant,
                min((arrival_day, assigned_at)) as first_row
            from
                (
                    {{ unlinked.select_exposures(context, context.assignment_columns.unit_id) }}
                ) as exposures
            where trim(experiment_text) not in ({{ finished }})
            group by all
        ) as first_assignments
{% endmacro %}

{% macro describe_assignments_error(label, before, after, raw_rows, include_filtered_rows) %}
    {% set deleted_rows = before.assignment_rows - after.assignment_rows %}
    {% if before.events_checksum != after.events_checksum %}
        {{ return(label ~ " holds events that the delete would remove or change. Give your assignments view's condition as `where`.") }}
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
