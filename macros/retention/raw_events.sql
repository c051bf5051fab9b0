{# The table that `table` names. It must be one of `scanned_tables`, which the input `role` reads. #}
{% macro get_raw_table(table, role, scanned_tables) %}
    {% set parts = (table | string | lower).split(".") %}
    {% set name = unlinked.format_table_name({
        "database": (parts[-3] if parts | length > 2 else target.database) if scanned_tables and scanned_tables[0].database,
        "schema": parts[-2] if parts | length > 1 else target.schema,
        "identifier": parts[-1],
    }) %}
    {% set names = [] %}
    {% for relation in scanned_tables %}
        {% do names.append(unlinked.format_table_name(relation)) %}
        {% if names[-1] == name %} {{ return(load_relation(relation)) }} {% endif %}
    {% endfor %}
    {% do unlinked.raise_error(
        table ~ " is not a table that the " ~ role ~ " input reads, so nothing was deleted. "
        ~ ("The input reads " ~ names | join(", ") ~ ". Name the raw table under your view." if names
           else "The input reads only files. Delete those through the date in the view rolled_through.")
    ) %}
{% endmacro %}

{# A SQL expression over `relation`, as a column: {"sql", "type"}. #}
{% macro describe_expression(relation, expression) %}
    {% set columns = adapter.get_column_schema_from_query("select " ~ expression ~ " as expression from " ~ relation ~ " where false") %}
    {{ return({"sql": "(" ~ expression ~ ")", "type": columns[0].dtype | lower}) }}
{% endmacro %}

{# How to find the partition of a raw table's rows, from the arguments of `purge`. #}
{% macro describe_raw_events(operation, request) %}
    {% set relation = unlinked.get_raw_table(request.table, "events", operation.context.event_tables) %}
    {% set columns = unlinked.get_relation_columns(relation, request.table, []) %}
    {% set column = unlinked.normalize_header(request.column or "loaded_at") %}
    {% if not request.loaded_at_sql and column not in columns %}
        {% do unlinked.raise_error(
            request.table ~ " has no column " ~ column ~ ". Name the column that your events view reads as loaded_at with `column`, "
            ~ "or give the view's expression as `loaded_at_sql`."
        ) %}
    {% endif %}
    {{ return({
        "relation": relation,
        "label": request.table,
        "loaded_at": unlinked.describe_expression(relation, request.loaded_at_sql) if request.loaded_at_sql else columns[column],
        "event_name": unlinked.describe_expression(relation, request.event_name_sql) if request.event_name_sql
            else columns.get("event_name") or unlinked.find_event_name_column(operation, relation, columns),
        "condition": request.where or "true",
        "include_filtered_rows": request.include_filtered_rows,
    }) }}
{% endmacro %}

{# The only text column that holds declared event names, or none. Verification catches a wrong choice. #}
{% macro find_event_name_column(operation, relation, columns) %}
    {% set candidates = columns.values() | selectattr("type", "in", ["varchar", "string"]) | list %}
    {% set names = unlinked.list_declared_event_names(operation.plan) %}
    {% if not candidates or not names %} {{ return(none) }} {% endif %}
    {% set query %}
        select
            {% for column in candidates %}
                count(case when {{ column.sql }} in ({{ unlinked.quote_literals(names) }}) then 1 end) as column_{{ loop.index }}{{ "," if not loop.last }}
            {% endfor %}
        from {{ relation }}
    {% endset %}
    {% set matches = [] %}
    {% for column, row_count in zip(candidates, run_query(query)[0]) if row_count %}
        {% do matches.append(column) %}
    {% endfor %}
    {{ return(matches[0] if matches | length == 1 else none) }}
{% endmacro %}

{# Whether a raw row is in `selection`: loaded through its last day, and in none of its retained partitions. #}
{% macro is_selected_row(selection, source) %}
    {% set utc_offsets = selection.utc_offsets %}
    ({{ source.condition }})
    and {{ unlinked.is_within_days(utc_offsets, source.loaded_at, 0, selection.last_day) }}
    {% for name, ranges in selection.retained_ranges.items() %}
        and not (
            {% if not selection.whole_days %}
                {% set raw_name = unlinked.cast_column_text(source.event_name) %}
                {% if name is none %}
                    not coalesce(
                        {{ raw_name }} in ({{ unlinked.quote_literals(selection.declared_names) }}),
                        false
                    )
                    and
                {% else %}coalesce({{ raw_name }} = {{ unlinked.quote_literal(name) }}, false) and
                {% endif %}
            {% endif %}
            (
                {% for first_day, last_day in ranges %}
                    {{ "or" if not loop.first }} {{ unlinked.is_within_days(utc_offsets, source.loaded_at, first_day, last_day) }}
                {% endfor %}
            )
        )
    {% endfor %}
{% endmacro %}

{# The delete of `purge`. Returns the number of raw rows, and deletes them if `is_executed`. #}
{% macro delete_raw_events(selection, is_executed, sources) %}
    {% set row_counts = [] %}
    {% for source in sources %}
        {% set condition = unlinked.is_selected_row(selection, source) %}
        {% do row_counts.append(unlinked.count_rows(source.relation, condition)) %}
        {% if is_executed %}
            {% do run_query("delete from " ~ source.relation ~ " where " ~ condition) %}
        {% endif %}
    {% endfor %}
    {{ return(row_counts | sum) }}
{% endmacro %}
