{# The table that `table` names. It must be one of `scanned_tables`, which the input `role` reads. #}
{% macro get_raw_table(table, role, scanned_tables) %}
    {% set name = unlinked.qualify_table_name(unlinked.split_qualified_name(table | string)) %}
    {% set names = [] %}
    {% for relation in scanned_tables %}
        {% do names.append(unlinked.format_table_name(relation)) %}
        {% if names[-1] == name %}
            {% do unlinked.validate_not_a_copy(relation) %}
            {{ return(load_relation(relation) or relation) }}
        {% endif %}
    {% endfor %}
    {% do unlinked.raise_error(
        table ~ " is not a table that the " ~ role ~ " input reads, so nothing was deleted. "
        ~ ("The input reads " ~ names | join(", ") ~ ". Name the raw table under your view." if names
           else "The input reads only files. Delete those through the date in the view rolled_through.")
    ) %}
{% endmacro %}

{# Refuses a table that dbt fills from elsewhere: its origin would keep the rows, and load them again. #}
{% macro validate_not_a_copy(table) %}
    {% for node in graph.sources.values() | list + graph.nodes.values() | list %}
        {% set name = unlinked.format_table_name({
            "database": node.database, "schema": node.schema, "identifier": node.identifier or node.alias,
        }) if node.resource_type in ["source", "model", "seed"] %}
        {% if name == unlinked.format_table_name(table) %}
            {% set plugin = node.meta.plugin or node.config.plugin or (node.config.meta or {}).plugin %}
            {% set origin = "the plugin " ~ plugin if plugin and node.resource_type == "source"
                else {"table": "a model", "seed": "a seed"}.get(node.config.materialized) %}
            {% if origin %}
                {% do unlinked.raise_error(
                    name ~ " is a copy that " ~ origin ~ " fills, so a delete would leave the original rows. "
                    ~ "Nothing was deleted. Read the original through views and purge that, "
                    ~ "or delete it yourself through the date in the view rolled_through."
                ) %}
            {% endif %}
        {% endif %}
    {% endfor %}
{% endmacro %}

{# A query over `table` alone. PostgreSQL runs that of its own tables, so only the result is transferred. #}
{% macro render_table_query(table, select_list, clauses="") %}
    {% if unlinked.is_in_postgres(table) %}
        {% set query = "select " ~ select_list ~ " from " ~ unlinked.format_postgres_name(table) ~ " " ~ clauses %}
        {{ return("select * from " ~ unlinked.render_postgres_query(table.database, query)) }}
    {% endif %}
    {{ return("select " ~ select_list ~ " from " ~ table ~ " " ~ clauses) }}
{% endmacro %}

{# A SQL expression over `relation`, as a column: {"sql", "type"}. #}
{% macro describe_expression(relation, expression) %}
    {% set columns = adapter.get_column_schema_from_query(unlinked.render_table_query(relation, expression ~ " as expression", "where false")) %}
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
    {% set loaded_at = unlinked.describe_expression(relation, request.loaded_at_sql) if request.loaded_at_sql else columns[column] %}
    {% set is_in_postgres = unlinked.is_in_postgres(relation) %}
    {% if is_in_postgres %}
        {% do unlinked.validate_postgres_delete(relation, {"loaded_at": loaded_at}, "`loaded_at_sql`") %}
    {% endif %}
    {{ return({
        "relation": relation,
        "is_in_postgres": is_in_postgres,
        "label": request.table,
        "loaded_at": loaded_at,
        "event_name": unlinked.describe_expression(relation, request.event_name_sql) if request.event_name_sql
            else columns.get("event_name") or unlinked.find_event_name_column(operation, relation, columns),
        "condition": request.where or "true",
        "include_filtered_rows": request.include_filtered_rows,
    }) }}
{% endmacro %}

{# The only text column that holds declared event names, or none. Verification catches a wrong choice. #}
{% macro find_event_name_column(operation, relation, columns) %}
    {% set names = unlinked.list_declared_event_names(operation.plan) %}
    {% set candidates, counts = [], [] %}
    {% for column in columns.values() if names and modules.re.match("varchar$|string$|enum", column.type) %}
        {% set text = unlinked.cast_raw_text(column, unlinked.is_in_postgres(relation)) %}
        {% do candidates.append(column) %}
        {% do counts.append(
            "count(case when " ~ text ~ " in (" ~ unlinked.quote_literals(names) ~ ") then 1 end) as column_" ~ loop.index
        ) %}
    {% endfor %}
    {% if not candidates %} {{ return(none) }} {% endif %}
    {% set query = unlinked.render_table_query(relation, counts | join(", ")) %}
    {% set matches = [] %}
    {% for column, row_count in zip(candidates, run_query(query)[0]) if row_count %}
        {% do matches.append(column) %}
    {% endfor %}
    {{ return(matches[0] if matches | length == 1 else none) }}
{% endmacro %}

{% macro cast_raw_text(column, is_in_postgres) %}
    {{ return("cast(" ~ column.sql ~ " as text)" if is_in_postgres else unlinked.cast_column_text(column)) }}
{% endmacro %}

{# Whether a raw row is in `selection`: loaded through its last day, and in none of its retained partitions. #}
{% macro is_selected_row(selection, source) %}
    {% set utc_offsets = selection.utc_offsets %}
    ({{ source.condition }})
    and {{ unlinked.is_within_days(utc_offsets, source.loaded_at, 0, selection.last_day) }}
    {% for name, ranges in selection.retained_ranges.items() %}
        and not (
            {% if not selection.whole_days %}
                {% set raw_name = unlinked.cast_raw_text(source.event_name, source.is_in_postgres) %}
                {% if name is none %}
                    not coalesce(
                        {{ raw_name }} in (
                            {{ unlinked.quote_literals(selection.declared_names) if selection.declared_names else "null" }}
                        ),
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
        {% if is_executed and source.is_in_postgres %}
            {% do row_counts.append(unlinked.delete_in_postgres(source.relation, "where " ~ condition)) %}
        {% else %}
            {% set query = unlinked.render_table_query(source.relation, "count(*) as row_count", "where " ~ condition) %}
            {% do row_counts.append(unlinked.fetch_rows(query)[0].row_count) %}
            {% if is_executed %}
                {% do run_query("delete from " ~ source.relation ~ " where " ~ condition) %}
            {% endif %}
        {% endif %}
    {% endfor %}
    {{ return(row_counts | sum) }}
{% endmacro %}

{# Says where a table's format keeps deleted rows readable. Expiring them would affect more than this delete. #}
{% macro report_residual_rows(tables) %}
    {% set commands = {
        "ducklake": "ducklake_rewrite_data_files (with delete_threshold => 0), ducklake_expire_snapshots and ducklake_cleanup_old_files",
        "delta": "REORG TABLE ... APPLY (PURGE) and VACUUM",
        "iceberg": "rewrite_data_files and expire_snapshots",
        "hudi": "compaction and cleaning",
    } %}
    {% for table in tables %}
        {% set format = unlinked.get_table_format(table) %}
        {% if format in commands %}
            {% do unlinked.log_info(
                "the deleted rows of " ~ unlinked.format_table_name(table) ~ " remain readable by time travel, "
                ~ "because it is a " ~ format ~ " table. To erase them, run its " ~ commands[format] ~ "."
            ) %}
        {% endif %}
    {% endfor %}
{% endmacro %}
