{# Refuses assignments and events whose columns have types that lose or hide their meaning. #}
{% macro validate_column_types(context) %}
    {% do unlinked.validate_time_types("assignments", context.assignment_columns, ["assigned_at", "loaded_at"]) %}
    {% do unlinked.validate_time_types("events", context.event_columns, ["occurred_at", "loaded_at"]) %}
    {% do unlinked.validate_id_precision("assignments", context.assignments, context.assignment_columns, "unit_id") %}
    {% if context.identities %}
        {% do unlinked.validate_time_types("identities", context.identity_columns, ["loaded_at"]) %}
        {% for name in ["alias_id", "unit_id"] %}
            {% do unlinked.validate_id_precision("identities", context.identities, context.identity_columns, name) %}
        {% endfor %}
    {% endif %}
    {% for name in (["unit_id", "event_id"] + context.unit_id_columns) | select("in", context.event_columns) %}
        {% do unlinked.validate_id_precision("events", context.events, context.event_columns, name) %}
    {% endfor %}
{% endmacro %}

{# Refuses times stored as numbers, whose unit can't be known, and names the conversion. #}
{% macro validate_time_types(role, columns, names) %}
    {% for name in names if unlinked.is_numeric_type(columns[name].type) %}
        {% do unlinked.raise_error(
            "the column " ~ name ~ " of the " ~ role ~ " input has the type " ~ columns[name].type
            ~ ", and must be a timestamp, a date or text. For microseconds since 1970, select `"
            ~ unlinked.convert_micros_to_timestamp(name) ~ "` in your view. Multiply milliseconds by 1000 "
            ~ "and seconds by 1000000 first."
        ) %}
    {% endfor %}
{% endmacro %}

{# Refuses floating-point ids that are too large to be exact, since distinct units would merge. #}
{% macro validate_id_precision(role, relation, columns, name) %}
    {% set bits = {"double": 53, "float": 24, "real": 24}.get(columns[name].type) %}
    {% if bits and run_query(
        "select 1 from " ~ relation ~ " where abs(" ~ columns[name].sql ~ ") >= " ~ 2 ** bits
        ~ " and not isnan(" ~ columns[name].sql ~ ") limit 1"
    ) | length %}
        {% do unlinked.raise_error(
            "the column " ~ name ~ " of the " ~ role ~ " input has the type " ~ columns[name].type
            ~ " and ids of 2^" ~ bits ~ " or more, whose last digits that type has lost. "
            ~ "Load the ids from their origin as text or bigint; a cast can't restore them."
        ) %}
    {% endif %}
{% endmacro %}
