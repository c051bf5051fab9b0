{#
    A pass reads earlier days for a few units or event ids, which PostgreSQL picks by a join of its
    own, so that no id is sent to it. Each macro returns a context whose `events` has at least the
    rows that its scan uses. Where PostgreSQL can't make the join, that is the given context.
#}
{# For a scan of list_pass_scans: the earlier events that meet `condition`, of entering or active units. #}
{% macro restrict_lookback(context, group, pass, condition, is_entering) %}
    {% set names = unlinked.list_event_names(pass) %}
    {% if not context.postgres or context.postgres.cached_from is none %} {{ return(context) }}
    {% elif is_entering %}
        {% set units = "select unit_id from unlinked__units where " ~ unlinked.get_pass_entry_day(context, pass)
            ~ " between " ~ pass.first_day ~ " and " ~ pass.last_day %}
        {{ return(unlinked.restrict_to_units(context, group, names, condition, units)) }}
    {% elif pass.lookback == "window" %}
        {{ return(unlinked.restrict_to_matches(
            context, group, names, condition, group.unit_id_column, pass.first_day, pass.last_day
        )) }}
    {% endif %}
    {{ return(context) }}
{% endmacro %}

{# Each unit in the query `units` has an assignment that was loaded on some first day or later. #}
{% macro restrict_to_units(context, group, names, condition, units) %}
    {% set assignments = context.postgres.assignments %}
    {% if not assignments or not assignments.is_plain %} {{ return(context) }} {% endif %}
    {% set query %}
        select min(arrival_day) as day
        from
            (
                select max(arrival_day) as arrival_day
                from {{ unlinked.read_exposures(context, context.event_columns[group.unit_id_column]) }}
                where is_readable and unit_id in ({{ units }})
                group by unit_id
            )
    {% endset %}
    {% set last_day = unlinked.get_last_readable_day() %}
    {% set first_day = [unlinked.fetch_rows(query)[0].day, last_day] | reject("none") | first %}
    {{ return(unlinked.restrict_earlier_events(context, group.unit_id_column, names, condition, {
        "input": assignments,
        "column": assignments.columns.unit_id,
        "condition": unlinked.is_within_days(context.utc_offsets, assignments.columns.loaded_at, first_day, last_day),
    })) }}
{% endmacro %}

{# For the earlier events that share their `column_name` with one loaded from `first_day` to `last_day`. #}
{% macro restrict_to_matches(context, group, names, condition, column_name, first_day, last_day) %}
    {% set events = context.postgres and context.postgres.events %}
    {% if not events or group.late_partitions %} {{ return(context) }} {% endif %}
    {{ return(unlinked.restrict_earlier_events(context, column_name, names, condition, {
        "input": events,
        "column": events.columns[column_name],
        "condition": unlinked.is_within_days(context.utc_offsets, events.columns.loaded_at, first_day, last_day)
            ~ " and " ~ unlinked.has_event_name(events, names),
    })) }}
{% endmacro %}

{% macro has_event_name(input, names) %}
    {{ return(
        unlinked.cast_column_text(input.columns.event_name) ~ " in (" ~ unlinked.quote_literals(names) ~ ")"
    ) }}
{% endmacro %}

{# Of the days before the cached ones, keeps the events whose `column_name` is among `keys`. #}
{% macro restrict_earlier_events(context, column_name, names, condition, keys) %}
    {% set events, cached_from = context.postgres.events, context.postgres.cached_from %}
    {# PostgreSQL would match ids before their links. #}
    {% if cached_from is none or context.identities and column_name != "event_id" %}
        {{ return(context) }}
    {% endif %}
    {% set tables = events.tables.values() | list + keys.input.tables.values() | list %}
    {% set raw_columns = unlinked.find_raw_columns(events, events.columns[column_name]) %}
    {% set key_query = unlinked.select_postgres_keys(keys) %}
    {% if not raw_columns or not key_query or tables | unique(attribute="relation.database") | list | length > 1 %}
        {{ return(context) }}
    {% endif %}

    {% set is_earlier = unlinked.is_before_day(context.utc_offsets, events.columns.loaded_at, cached_from) %}
    {% set conditions = [is_earlier, condition, unlinked.has_event_name(events, names)] %}
    {% set replacements = {} %}
    {% for scan in unlinked.list_postgres_scans(events, conditions | join(" and ")) %}
        {% set key = unlinked.render_postgres_key(raw_columns[scan.table.identifier]) %}
        {% set query = "select * " ~ scan.from_clause ~ " and " ~ key ~ " in (" ~ key_query ~ ")" %}
        {% do replacements.update({
            unlinked.format_table_name(scan.table): unlinked.render_postgres_query(scan.table.database, query)
        }) %}
    {% endfor %}
    {% set relation %}
        (
            select * from unlinked__cached_events
            union all
            select {{ context.postgres.select_list }}
            from {{ unlinked.inline_view(events.relation, replacements) }}
            where {{ is_earlier }}
        )
    {% endset %}
    {{ return(dict(context, events=relation)) }}
{% endmacro %}

{# PostgreSQL's query for `keys.column` of the rows of `keys.input` that meet `keys.condition`, or none. #}
{% macro select_postgres_keys(keys) %}
    {% set raw_columns = unlinked.find_raw_columns(keys.input, keys.column) %}
    {% set queries = [] %}
    {% for scan in (unlinked.list_postgres_scans(keys.input, keys.condition) if raw_columns else []) %}
        {% set key = unlinked.render_postgres_key(raw_columns[scan.table.identifier]) %}
        {% do queries.append("select " ~ key ~ " " ~ scan.from_clause) %}
    {% endfor %}
    {{ return(queries | join(" union all ") or none) }}
{% endmacro %}

{# Ids of different types match as text, and event ids are trimmed. #}
{% macro render_postgres_key(column) %}
    {{ return("btrim(cast(" ~ column ~ " as text))") }}
{% endmacro %}
