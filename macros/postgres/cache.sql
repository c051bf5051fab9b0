{#
    The roll-up scans its inputs several times. Rows in PostgreSQL are copied once into a temporary
    table, and `context.assignments` and `context.events` are pointed at it. The rows are the same
    either way, so an input that would not fit in memory is read in place.
#}
{# The context's `postgres`: the description of each input that PostgreSQL holds. #}
{% macro describe_postgres_inputs(settings) %}
    {% set inputs = {
        "assignments": unlinked.describe_postgres_input(settings.assignments, settings.assignment_columns),
        "events": unlinked.describe_postgres_input(settings.events, settings.event_columns),
        "cached_from": none,
    } %}
    {% if inputs.events and not inputs.events.is_plain %}
        {% do exceptions.warn(
            "unlinked: " ~ unlinked.get_input_label("events") ~ " defeats pushdown, so every run "
            ~ "transfers all of its rows from PostgreSQL. Select loaded_at as it is stored, as a date "
            ~ "or timestamp, and filter only by comparing columns with constants. "
            ~ "Move conversions of loaded_at, other filters and joins into a view in PostgreSQL."
        ) %}
    {% endif %}
    {{ return(inputs) }}
{% endmacro %}

{% macro cache_assignments(context, segment_names) %}
    {% set input = context.postgres.assignments %}
    {% if input %}
        {% set names = ["experiment_id", "unit_id", "variant", "assigned_at", "loaded_at"] %}
        {% set select_list = unlinked.render_select_list(input, names + segment_names) %}
        {% set table = unlinked.copy_to_memory(context, "cached_assignments", input, select_list) %}
        {% do context.update(assignments=table or input.relation) %}
    {% endif %}
{% endmacro %}

{# Copies the events loaded from `first_day` to `last_day`. Other days are still read in place. #}
{% macro cache_events(context, specs, first_day, last_day) %}
    {% set input, offsets = context.postgres.events, context.utc_offsets %}
    {% if not input %} {{ return(none) }} {% endif %}
    {% set select_list = unlinked.render_select_list(input, unlinked.list_read_event_columns(context, specs)) %}
    {% do context.postgres.update(select_list=select_list) %}
    {% if not input.is_plain %}
        {% set table = unlinked.copy_to_memory(context, "cached_events", input, select_list) %}
        {% do context.update(events=table or input.relation) %}
        {{ return(none) }}
    {% endif %}

    {% set loaded_at = input.columns.loaded_at %}
    {% set is_earlier = unlinked.is_before_day(offsets, loaded_at, first_day) %}
    {% set is_later = "not (" ~ unlinked.is_before_day(offsets, loaded_at, last_day + 1) ~ ")" %}
    {% set is_cached = unlinked.is_within_days(offsets, loaded_at, first_day, last_day) ~ " or " ~ loaded_at.sql ~ " is null" %}
    {% set table = first_day <= last_day and unlinked.copy_to_memory(context, "cached_events", input, select_list, is_cached) %}
    {% if table %}
        {% set statement %}
            create or replace temporary view unlinked__events as
            select * from {{ table }}
            union all
            select {{ select_list }} from {{ input.relation }} where {{ is_earlier }}
            union all
            select {{ select_list }} from {{ input.relation }} where {{ is_later }}
        {% endset %}
        {% do unlinked.execute_statement(statement) %}
        {% do context.update(events="unlinked__events") %}
        {% do context.postgres.update(cached_from=first_day) %}
    {% endif %}
{% endmacro %}

{# The context with the input views in place of their copies, which a delete would not change. #}
{% macro release_cached_inputs(context) %}
    {% set views = {} %}
    {% for role in ["assignments", "events"] if context.postgres[role] %}
        {% do unlinked.release_temp_tables(["unlinked__cached_" ~ role]) %}
        {% do views.update({role: context.postgres[role].relation}) %}
    {% endfor %}
    {{ return(dict(context, postgres=dict(context.postgres, cached_from=none), **views)) }}
{% endmacro %}

{# The names of the standard event columns, and of those that a definition reads. #}
{% macro list_read_event_columns(context, specs) %}
    {% set names = ["unit_id", "event_name", "occurred_at", "loaded_at", "value", "event_id"] + context.unit_id_columns %}
    {% do names.extend(specs.values() | map(attribute="value_column")) %}
    {% set filters = specs.values() | map(attribute="filter_sql") | select | join(" ") %}
    {% for name, column in context.event_columns.items() if column.sql in filters %}
        {% do names.append(name) %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}

{% macro render_select_list(input, names) %}
    {% set columns = [] %}
    {% for name, column in input.columns.items() if name in names and column.type != "absent" %}
        {% do columns.append(column.sql) %}
    {% endfor %}
    {{ return(columns | join(", ")) }}
{% endmacro %}

{#
    Copies rows into a temporary table, takes their size from `context.memory_bytes`, and returns the
    table's name. Returns none if they would need over a third of that memory.
#}
{% macro copy_to_memory(context, name, input, select_list, condition="true") %}
    {% set sizes = [] %}
    {% for scan in unlinked.list_postgres_scans(input, condition, select_list) %}
        {% set query = unlinked.select_scan_bytes(scan, input.tables[scan.table.identifier].types) %}
        {% do sizes.append(unlinked.fetch_postgres_rows(scan.table.database, query)[0].byte_count) %}
    {% endfor %}
    {% if sizes | sum > context.memory_bytes / 3 %} {{ return(none) }} {% endif %}
    {% do context.update(memory_bytes=context.memory_bytes - sizes | sum) %}
    {% set query = "select " ~ select_list ~ " from " ~ input.relation ~ " where " ~ condition %}
    {{ return(unlinked.create_sensitive_temp_table(name, query)) }}
{% endmacro %}

{# An upper estimate of a scan's size in DuckDB: 16 bytes a value, plus any of variable length. #}
{% macro select_scan_bytes(scan, column_types) %}
    {% set sizes = [16 * scan.columns | length] %}
    {% for name in scan.columns if modules.re.search("(?i)varchar|blob|struct|\\[", column_types[name]) %}
        {% do sizes.append("coalesce(octet_length(cast(" ~ unlinked.quote_identifier(name) ~ " as text)), 0)") %}
    {% endfor %}
    {{ return("select coalesce(sum(" ~ sizes | join(" + ") ~ "), 0) as byte_count " ~ scan.from_clause) }}
{% endmacro %}
