{#
    Reads the time columns of assignments and events. No expression here can fail, because an engine's
    cast error would print somebody's value. A `column` is {sql, type}, from `get_input_columns`.
#}
{# Times must fall from 1970 until 2200-01-01. #}
{% macro get_last_readable_day() %} {{ return(84006) }} {% endmacro %}

{# Text dates are year first: DuckDB would read 01/02/26 as a day in the year 1. #}
{% macro get_date_pattern() %} {{ return("[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}") }} {% endmacro %}

{% macro is_date_text(text) %}
    {{ return("(" ~ text ~ " not like '%:%' and " ~ unlinked.matches_pattern(text, " *" ~ unlinked.get_date_pattern() ~ " *") ~ ")") }}
{% endmacro %}

{#
    Microseconds since 1970 of a text time, which is UTC unless it ends in an offset or an Area/City
    zone. Null if unreadable. So is an abbreviation: BST names the time of Britain and of Bangladesh.
    The usual spellings come first, because trimming and matching cost more than parsing.
#}
{% macro parse_text_micros(text) -%}
    {%- set date, time = unlinked.get_date_pattern(), "[ T]+[0-9:.]+" -%}
    {%- set zone = " ?(UTC|GMT|(UTC|GMT)?[+-][0-9:]+|[A-Za-z]+/[A-Za-z0-9_/+-]+)" -%}
    case
        when {{ text }} like '____-__-_____:__:__'
        then {{ unlinked.parse_utc_text(text) }}
        {% for spelling in [text, "trim(" ~ text ~ ")"] %}
            when
                {{ unlinked.matches_pattern(spelling, date ~ "(" ~ time ~ "(Z| UTC|[+]00|[+]00:00)?)?") }}
            then {{ unlinked.parse_utc_text(spelling) }}
            when {{ unlinked.matches_pattern(spelling, date ~ time ~ zone) }}
            then {{ unlinked.parse_zoned_text(spelling) }}
        {% endfor %}
    end
{%- endmacro %}

{% macro has_typed_times(column) %}
    {{ return(column.type == "date" or column.type.startswith("timestamp")) }}
{% endmacro %}

{# A time column in microseconds, null if unreadable. A date, typed or text, is its local midnight. #}
{% macro parse_instant(utc_offsets, column) %}
    {% if column.type == "date" %}
        {% set day = unlinked.divide_integers(unlinked.convert_time_to_micros(column.sql, "date"), unlinked.get_day_micros()) %}
        {{ return(unlinked.convert_day_to_micros(utc_offsets, day)) }}
    {% elif column.type.startswith("timestamp") %}
        {{ return(unlinked.convert_time_to_micros(column.sql, column.type)) }}
    {% endif %}
    {% set text = unlinked.cast_text(column.sql) %}
    {% if utc_offsets | length == 1 and not utc_offsets[0].offset_micros %}
        {{ return(unlinked.parse_text_micros(text)) }}
    {% endif %}
    {% set day = unlinked.divide_integers(unlinked.parse_utc_text("trim(" ~ text ~ ")"), unlinked.get_day_micros()) %}
    {{ return(
        "case when " ~ unlinked.is_date_text(text) ~ " then " ~ unlinked.convert_day_to_micros(utc_offsets, day)
        ~ " else " ~ unlinked.parse_text_micros(text) ~ " end"
    ) }}
{% endmacro %}

{# Whether a typed time falls before a local day, in a form that lets the engine skip files and row groups. #}
{% macro is_before_day(utc_offsets, column, day) %}
    {{ return(column.sql ~ " < " ~ (
        "date '" ~ unlinked.format_day(day) ~ "'" if column.type == "date"
        else unlinked.build_timestamp(unlinked.get_day_start_micros(utc_offsets, day), column.type)
    )) }}
{% endmacro %}

{#
    False for most text times before a local day, without parsing. Text that sorts before an ISO date is
    earlier than it, unless it starts with a space. The day before covers any offset.
#}
{% macro can_be_from_day(utc_offsets, text, day) %}
    {% set utc_day = unlinked.get_day_start_micros(utc_offsets, day) // unlinked.get_day_micros() %}
    {{ return("(" ~ text ~ " >= '" ~ unlinked.format_day(utc_day - 1) ~ "' or " ~ text ~ " < '0')") }}
{% endmacro %}

{#
    Whether a time falls in a range of local days. Text is parsed where its date is near the range.
    Text that sorts after an ISO date is later only if it is zero-padded.
#}
{% macro is_within_days(utc_offsets, column, first, last) %}
    {% if unlinked.has_typed_times(column) %}
        {{ return(
            "not (" ~ unlinked.is_before_day(utc_offsets, column, first) ~ ") and "
            ~ unlinked.is_before_day(utc_offsets, column, last + 1)
        ) }}
    {% endif %}
    {% set text = unlinked.cast_text(column.sql) %}
    {% set predicate -%}
        {{ unlinked.can_be_from_day(utc_offsets, text, first) }}
        and case
            when {{ text }} >= '{{ unlinked.format_day(last + 3) }}'
                and {{ unlinked.matches_pattern(text, "[0-9]{4}-[0-9]{2}-[0-9]{2}.*") }}
            then false
            else {{ unlinked.parse_instant(utc_offsets, column) }}
                between {{ unlinked.get_day_start_micros(utc_offsets, first) }}
                and {{ unlinked.get_day_start_micros(utc_offsets, last + 1) - 1 }}
        end
    {%- endset %}
    {{ return(predicate) }}
{% endmacro %}

{% macro is_readable_time(instant) %}
    {{ return(
        "coalesce(" ~ instant ~ " between 0 and " ~ unlinked.get_last_readable_day() * unlinked.get_day_micros() ~ ", false)"
    ) }}
{% endmacro %}
