{#
    A select list in the store's columns, for records of one kind. `values` maps columns to expressions,
    `same` lists columns that keep their name, and the rest are null.
#}
{% macro select_records(kind, values={}, same=[]) %}
    {% set schemas = unlinked.get_record_schemas() %}
    {% do unlinked.validate_known_names(
        values | list + same | list, schemas[kind], "a column of the record type " ~ kind
    ) %}
    {% set items = ["'" ~ kind ~ "' as kind"] %}
    {% for name, type in unlinked.get_store_columns(schemas).items() if name != "kind" %}
        {% do items.append("cast(" ~ (name if name in same else values.get(name, "null")) ~ " as " ~ type ~ ") as " ~ name) %}
    {% endfor %}
    {{ return(items | join(",\n")) }}
{% endmacro %}

{# An aggregate: a group's rows as a list of cells. `values` maps fields to expressions; the rest are null. #}
{% macro collect_cells(cell, values) %}
    {% set fields = {} %}
    {% for name, type in unlinked.get_cell_fields(cell).items() %}
        {% do fields.update({name: "cast(" ~ values.get(name, "null") ~ " as " ~ type ~ ")"}) %}
    {% endfor %}
    {{ return("array_agg(" ~ unlinked.build_struct(fields) ~ ")") }}
{% endmacro %}

{# The records that are stored together or not at all. #}
{% macro get_batch_key() %} {{ return("experiment_id, metric, batch_date") }} {% endmacro %}

{# A hash of the moment key, and of the phase after the first. #}
{% macro compute_moment_id() %}
    {% set key = [] %}
    {% for name in unlinked.get_moment_key() %}
        {% do key.append("coalesce(" ~ unlinked.cast_text(name) ~ ", '')") %}
    {% endfor %}
    {% set phase = "case when phase > 0 then '#' || " ~ unlinked.cast_text("phase") ~ " else '' end" %}
    {{ return(unlinked.parse_hex_digits(unlinked.sha256(unlinked.join_parts(key) ~ " || " ~ phase), 1)) }}
{% endmacro %}

{# Records with the marks of one write. #}
{% macro select_stamped_records(records, write_id) %}
    {% set columns = unlinked.get_store_columns() | reject("eq", "moment_id") | join(", ") %}
    select
        {{ unlinked.get_format_version() }} as format_version,
        cast({{ write_id }} as bigint) as write_id,
        count(*) over (partition by {{ unlinked.get_batch_key() }}) as write_rows,
        case when period is not null then {{ unlinked.compute_moment_id() }} end as moment_id,
        {{ columns }}
    from ({{ records }}) as new_records
{% endmacro %}

{% macro select_empty_store() %}
    {{ unlinked.select_stamped_records("select " ~ unlinked.select_records("source") ~ " where false", 0) }}
{% endmacro %}

{# Write ids follow the clock, so none is reused after a restore. #}
{% macro get_next_write_id(last_write_id) %}
    {{ return([last_write_id + 1, (modules.datetime.datetime.now().timestamp() * 1000) | int] | max) }}
{% endmacro %}

{% macro get_last_write_id(store) %}
    {{ return(unlinked.fetch_rows("select coalesce(max(write_id), 0) as write_id from " ~ store)[0].write_id) }}
{% endmacro %}

{# Appends a query's records in one statement, and returns the write id. #}
{% macro append_records(store, records, write_id=none) %}
    {% set write_id = write_id or unlinked.get_next_write_id(unlinked.get_last_write_id(store)) %}
    {% do unlinked.insert_by_name(
        store,
        ["format_version", "write_id", "write_rows"] + unlinked.get_store_columns() | list,
        unlinked.select_stamped_records(records, write_id),
    ) %}
    {{ return(write_id) }}
{% endmacro %}

{# One record type with only its own columns. A source partition is its latest record. #}
{% macro select_record_type(rows, kind) %}
    select format_version, write_id, {{ unlinked.get_record_schemas()[kind] | join(", ") }}
    from {{ rows }}
    where kind = '{{ kind }}'
    {% if kind == "source" %}
        qualify
            row_number() over (
                partition by timezone, loaded_date, event_name, batch_date order by write_id desc
            )
            = 1
    {% endif %}
{% endmacro %}

{# The body of a record type's view. #}
{% macro define_record_view(kind) %}
    {{ config(enabled=unlinked.is_enabled("experiments"), materialized="view") }}
    {{ unlinked.select_record_type(unlinked.get_whole_records(ref("unlinked", "unlinked_store")), kind) }}
{% endmacro %}
