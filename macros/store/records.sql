{# A select list of `columns` (names to types). `values` maps names to expressions, those in `same` keep their name, and the rest are null. #}
{% macro select_typed_columns(columns, values={}, same=[]) %}
    {% set items = [] %}
    {% for name, type in columns.items() %}
        {% do items.append("cast(" ~ values.get(name, name if name in same else "null") ~ " as " ~ type ~ ") as " ~ name) %}
    {% endfor %}
    {{ return(items | join(",\n")) }}
{% endmacro %}

{# A select list in the store's columns, for records of one kind. #}
{% macro select_records(kind, values={}, same=[]) %}
    {% set schemas = unlinked.get_record_schemas() %}
    {% do unlinked.validate_known_names(
        values | list + same | list, dict(schemas[kind], write_id="bigint"), "a column of the record type " ~ kind
    ) %}
    {{ return(unlinked.select_typed_columns(unlinked.get_store_columns(schemas), dict(values, kind="'" ~ kind ~ "'"), same)) }}
{% endmacro %}

{% macro compute_moment_id() %}
    {% set key = [] %}
    {% for name in unlinked.get_moment_key() %}
        {% do key.append("coalesce(" ~ unlinked.cast_text(name) ~ ", '')") %}
    {% endfor %}
    {{ return(unlinked.parse_hex_digits(unlinked.sha256(unlinked.join_parts(key)), 1)) }}
{% endmacro %}

{# Records in the columns of the store's table. Those without a write id of their own get `write_id`. #}
{% macro select_stamped_records(records, write_id) %}
    select
        {{ unlinked.get_format_version() }} as format_version,
        cast(coalesce(write_id, {{ write_id }}) as bigint) as write_id,
        {{ unlinked.get_store_columns() | reject("eq", "write_id") | join(", ") }}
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
    {{ return(unlinked.fetch_column("select coalesce(max(write_id), 0) from " ~ store)[0]) }}
{% endmacro %}

{# Appends a query's records in one statement, and returns the write id. #}
{% macro append_records(store, records, write_id=none) %}
    {% set write_id = write_id or unlinked.get_next_write_id(unlinked.get_last_write_id(store)) %}
    {% do unlinked.insert_by_name(
        store, ["format_version"] + unlinked.get_store_columns() | list, unlinked.select_stamped_records(records, write_id)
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

{# A relation of the records of one kind, with their batch_date as `batch_day`. #}
{% macro read_records(rows, kind) -%}
    (
        select *, {{ unlinked.convert_date_to_day("batch_date") }} as batch_day
        from {{ rows }}
        where kind = '{{ kind }}'
    )
{%- endmacro %}

{# The body of a record type's view. #}
{% macro define_record_view(kind) %}
    {{ config(enabled=unlinked.is_enabled("experiments")) }}
    {{ unlinked.select_record_type(ref("unlinked", "unlinked_store"), kind) }}
{% endmacro %}
