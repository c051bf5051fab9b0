{#
    Reads the values and ids of assignments and events. No expression here can fail, because an
    engine's cast error would print somebody's value.
#}
{% macro is_numeric_type(type) %}
    {{ return(modules.re.fullmatch("u?(tiny|small|big|huge)?int(eger)?|long|double|float|real|decimal.*", type) is not none) }}
{% endmacro %}

{# An event's value: `blank_value` if blank, NaN if unreadable. #}
{% macro parse_event_value(column, blank_value="0") %}
    {% if unlinked.is_numeric_type(column.type) or column.type == "boolean" %}
        {{ return("coalesce(cast(" ~ column.sql ~ " as double), " ~ blank_value ~ ")") }}
    {% endif %}
    {% set text = unlinked.trim_to_null(column) %}
    {{ return(
        "coalesce(try_cast(" ~ text ~ " as double), case when " ~ text ~ " is null then " ~ blank_value ~ " else cast('NaN' as double) end)"
    ) }}
{% endmacro %}

{# Both engines sort NaN above every number. #}
{% macro is_readable_value(value) %}
    {{ return("abs(" ~ value ~ ") <= " ~ unlinked.get_limits().value) }}
{% endmacro %}

{% macro has_unit(column) %}
    {% if column.type in ["varchar", "string", "text"] %}
        {{ return("coalesce(" ~ column.sql ~ " <> '', false)") }}
    {% endif %}
    {{ return(column.sql ~ " is not null") }}
{% endmacro %}

{# Ids are text. Two columns of one integer or UUID type match the same way uncast, and faster, unless links join them to text. #}
{% macro cast_unit_id(column, other) %}
    {% set integer_types = "(tiny|small|big)?int(eger)?" %}
    {% set is_alike = modules.re.fullmatch(integer_types, column.type) and modules.re.fullmatch(integer_types, other.type)
        or column.type == other.type == "uuid" %}
    {% if is_alike and not (column.is_linked or other.is_linked) %}
        {{ return(column.sql) }}
    {% endif %}
    {{ return(unlinked.cast_column_text(column)) }}
{% endmacro %}
